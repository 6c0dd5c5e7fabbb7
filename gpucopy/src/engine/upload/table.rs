//! Gives the entries of a `hashed` map their slots.

use super::block::Entry;
use super::order::{EqualKeys, KeyBytes, host_key, sorting_bytes};
use crate::engine::plan::{HashLayout, MapStep, Program, SortingBytes};
use crate::engine::schedule::WorkerPool;
use crate::engine::walk::{AHEAD, prefetch, zeroed_atomics_on};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// How many entries a thread takes at a time.
const SHARE: usize = 4096;

/// It differs from run to run, so that no input can be made of keys that collide.
pub(super) static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

pub(super) struct HostTable {
    entries: Vec<Entry>,
    /// For each slot, one more than the index of its entry, or 0.
    slots: Box<[AtomicU32]>,
    /// The marks that are not in keys, and the counters.
    pub words: Box<[AtomicUsize]>,
}

impl HostTable {
    /// # Safety
    ///
    /// Each entry must have a valid key of this map. They must be no more than the capacity.
    pub unsafe fn new(
        program: &'static Program,
        (map, table): (&MapStep, &HashLayout),
        mut entries: Vec<Entry>,
        capacity: usize,
        pool: &WorkerPool,
    ) -> Result<Self, EqualKeys> {
        let (seed, slots, marks) = (*SEED, table.slots_for(capacity), table.marks_for(capacity));
        pool.for_each(entries.chunks_mut(SHARE), |some| {
            let mut buffer = KeyBytes::new();
            for index in 0..some.len() {
                some.get(index + AHEAD).into_iter().for_each(|later| prefetch(later.parts[0].raw(), 1));
                // SAFETY: the key is valid.
                let key = unsafe { host_key(program, map, some[index].parts[0], &mut buffer) };
                some[index].digit = table.word_for(&map.key, key, seed);
            }
        });

        let filled = HostTable {
            entries,
            slots: zeroed_atomics_on(pool, slots),
            words: zeroed_atomics_on(pool, table.words_for(capacity)),
        };
        // The counters share the keys as they share the capacity.
        let counters = table.counters(capacity).len();
        for (index, word) in table.counters(capacity).enumerate() {
            filled.words[word].store((filled.entries.len() + counters - 1 - index) / counters, Relaxed);
        }
        let (entries, search) = (&filled.entries, |entry: &Entry| table.search(entry.digit, slots, seed));
        let is_same_key = |a: &Entry, b: &Entry| {
            let [own, other] = &mut <[SortingBytes; 2]>::default();
            // SAFETY: both keys are valid.
            unsafe { sorting_bytes(program, map, a.parts[0], own) == sorting_bytes(program, map, b.parts[0], other) }
        };
        pool.try_each((0..entries.len()).step_by(SHARE), |first| {
            for (index, entry) in entries.iter().enumerate().skip(first).take(SHARE) {
                if let Some(later) = entries.get(index + AHEAD) {
                    prefetch(filled.slots[search(later).home].as_ptr().cast(), 1);
                }
                let search = search(entry);
                let mut slot = search.home;
                while let Err(taken) = filled.slots[slot].compare_exchange(0, index as u32 + 1, Relaxed, Relaxed) {
                    // The keys of a standard map all travel whole, and so differ.
                    let other = &entries[taken as usize - 1];
                    if (!map.is_standard && other.digit == entry.digit) && is_same_key(other, entry) {
                        return Err(EqualKeys);
                    }
                    slot = if slot + 1 == search.slots.end { search.slots.start } else { slot + 1 };
                }
                filled.words[..marks].get(slot).inspect(|mark| mark.store(search.mark as usize, Relaxed));
            }
            Ok(())
        })?;
        Ok(filled)
    }

    /// The entry of each of some slots, and whether the slot has one. It takes no branch on that.
    #[inline(always)]
    pub fn entries_of(&self, first: usize, len: usize) -> impl Iterator<Item = (&Entry, bool)> {
        let entry = |slot: &AtomicU32| {
            let number = slot.load(Relaxed) as usize;
            (&self.entries[number.saturating_sub(1)], number > 0)
        };
        self.slots[first.min(self.slots.len())..].iter().take(len).map(entry)
    }
}
