//! Finds a key of a `hashed` map that is there twice, or in the wrong slot. It runs when the walk has ended, so that
//! strings are known not to overlap.

use crate::engine::download::memory::Memory;
use crate::engine::download::pairing::device_key;
use crate::engine::download::reader::Reader;
use crate::engine::download::table::DeviceTable;
use crate::engine::plan::{EMPTY, KeySearch, Program, SortingBytes};
use crate::engine::walk::{BATCH, Batch, DevicePtr, prefetch, zeroed_atomics_on};
use foldhash::quality::RandomState;
use smallvec::SmallVec;
use std::hash::BuildHasher;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Fewer keys than this are not worth another thread.
const SHARE: usize = 4096;

/// All the tables of one map.
pub(super) struct HashedMap {
    pub tables: SmallVec<[DeviceTable; 1]>,
    pub seed: u64,
}

/// The lowest entry whose key a search would not find there.
pub(super) fn misplaced_key(memory: &Memory, program: &'static Program, maps: &[&HashedMap]) -> Option<DevicePtr> {
    let (keys, lowest): (usize, _) = (maps.iter().map(|map| map.len()).sum(), AtomicUsize::new(usize::MAX));
    memory.pool.each_range(maps.len(), maps.len().div_ceil(keys / SHARE + 1).max(1), |range| {
        maps[range]
            .iter()
            .for_each(|map| map.find_faults(memory, program, &|entry| _ = lowest.fetch_min(entry.addr(), Relaxed)));
    });
    Some(lowest.into_inner()).filter(|lowest| *lowest != usize::MAX).map(DevicePtr::new)
}

impl HashedMap {
    fn len(&self) -> usize {
        self.tables.iter().map(|table| table.taken().len()).sum()
    }

    fn find_faults(&self, memory: &Memory, program: &'static Program, report: &(impl Fn(DevicePtr) + Sync)) {
        let seen = SeenKeys {
            map: self,
            program,
            slots: zeroed_atomics_on(memory.pool, 2 * self.len()),
            hasher: RandomState::default(),
        };
        // Each share looks for the start of its first run, so there must be few if the runs are endless.
        let shares = self.tables.iter().enumerate().flat_map(|(index, table)| {
            table.taken().chunks(SHARE.max(table.taken().len() / 256)).map(move |slots| (index, slots))
        });
        memory.pool.for_each(shares.collect::<SmallVec<[_; 1]>>().into_iter(), |(table, slots)| {
            let mut reader = Reader::new(memory, program);
            let misplaced = self.misplaced(&mut reader, program, table, slots);
            let fault = misplaced.or_else(|| seen.add_all(&mut reader, table, slots));
            fault.into_iter().for_each(report);
        });
    }

    /// The first of some slots whose key has the wrong mark, or lies beyond the end of its run.
    fn misplaced(
        &self,
        reader: &mut Reader,
        program: &'static Program,
        table: usize,
        slots: &[u32],
    ) -> Option<DevicePtr> {
        let table = &self.tables[table];
        // The last slot that it has seen, and how many just before that are not empty.
        let mut last = None;
        let mut is_found = |slot: usize| {
            let word = table.table.word_for(&table.map.key, key_in(reader, program, table, slot), self.seed);
            let KeySearch { slots: ring, home, mark } = table.table.search(word, table.slots, self.seed);
            if !ring.contains(&slot) || table.mark(slot) != mark {
                return false;
            }
            let mut run = 0;
            for before in (ring.start..slot).rev().chain((slot + 1..ring.end).rev()) {
                if table.mark(before) == EMPTY {
                    break;
                }
                run += 1;
                if let Some((_, more)) = last.filter(|(last, _)| *last == before) {
                    run += more;
                    break;
                }
            }
            last = Some((slot, run));
            (if home <= slot { slot - home } else { slot + ring.len() - home }) <= run
        };
        slots.iter().find(|slot| !is_found(**slot as usize)).map(|slot| table.entry(*slot as usize).0)
    }
}

/// The bytes of the key in a slot that is taken. A string that cannot be read has failed the walk or the driver.
#[inline(always)]
fn key_in<'a>(reader: &mut Reader, program: &'static Program, table: &'a DeviceTable, slot: usize) -> &'a [u8] {
    assert!(slot < table.slots);
    // SAFETY: that is an entry of the map, whose bytes outlive the table.
    unsafe { device_key(reader, program, table.map, table.entry(slot).1) }.unwrap_or_default()
}

/// A set of the keys of one map, which all threads fill. It has a hash of its own, since a kernel knows the map's.
struct SeenKeys<'a> {
    map: &'a HashedMap,
    program: &'static Program,
    /// 0, or from the top: some bits of a key's hash, a bit that is set, its table in 7 bits, and its slot in 32.
    slots: Box<[AtomicUsize]>,
    hasher: RandomState,
}

impl SeenKeys<'_> {
    /// Adds the keys in some slots of a table. If one is there already, returns the later of the two entries.
    fn add_all(&self, reader: &mut Reader, index: usize, slots: &[u32]) -> Option<DevicePtr> {
        let (table, [own, other]) = (&self.map.tables[index], &mut <[SortingBytes; 2]>::default());
        let (key, mut hashes) = (&table.map.key, Batch::new());
        for slots in slots.chunks(BATCH) {
            let hashes = hashes.fill(slots.iter().map(|slot| {
                let hash =
                    self.hasher.hash_one(key.sorting_bytes(key_in(reader, self.program, table, *slot as usize), own));
                let home = ((u128::from(hash) * self.slots.len() as u128) >> 64) as usize;
                prefetch(self.slots[home].as_ptr().cast(), 1);
                (home, (hash as usize) << 40 | 1 << 39 | index << 32 | *slot as usize)
            }));
            for (&slot, &(mut at, word)) in slots.iter().zip(&*hashes) {
                while let Err(earlier) = self.slots[at].compare_exchange(0, word, Relaxed, Relaxed) {
                    if earlier >> 40 == word >> 40 {
                        let (its_table, its_slot) = (&self.map.tables[earlier >> 32 & 0x7f], earlier as u32 as usize);
                        let ours = key.sorting_bytes(key_in(reader, self.program, table, slot as usize), own);
                        if ours == key.sorting_bytes(key_in(reader, self.program, its_table, its_slot), other) {
                            return Some(table.entry(slot as usize).0.max(its_table.entry(its_slot).0));
                        }
                    }
                    at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
                }
            }
        }
        None
    }
}
