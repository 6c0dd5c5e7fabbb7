//! The objects that several pointers may lead to, in hash tables that all threads fill at once.
//!
//! Finding an object takes no lock and writes nothing. Entries are never removed, so a table grows simply:
//! threads close each empty slot of the old one, and copy each entry to a new one.

use super::addresses::{SEED, first_slot};
use super::batch::{Batch, InlinedMap};
use super::pages::{zeroed_atomics, zeroed_atomics_on};
use super::prefetch::prefetch;
use crate::engine::plan::{ObjectKind, Program};
use crate::engine::schedule::{Idle, WorkerPool};
use crossbeam_utils::CachePadded;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};

/// An object's address, which is neither 0 nor [`CLOSED`], and then whatever else tells it from others there.
/// A table whose keys have one word ignores the rest.
pub(crate) type ObjectKey = [usize; 3];

/// The first word of an empty slot in a table that has been outgrown.
const CLOSED: usize = usize::MAX;
/// A table is copied in this many pieces. They are long, so that threads do not wait for the same new page.
const PIECES: usize = 32;
/// A kernel can choose addresses that crowd together in a table that keeps them in order. So a search that takes this
/// many slots there has the table replaced by a hashed one.
const MOST_PROBES: usize = 64;

pub(crate) struct ObjectTable {
    /// Each slot has `key_words` words of a key, and then a value. The first word is claimed first, and the
    /// value, which is never 0, is stored last.
    words: Box<[AtomicUsize]>,
    key_words: usize,
    slots: usize,
    seed: usize,
    /// Addresses in this range get their homes in order, and not by a hash, so that neighbours share cache lines.
    in_order: Range<usize>,
    /// How many slots there are for each of those bytes, times 2^32.
    scale: usize,
    /// On a cache line of its own, since inserting writes it and every search reads the rest.
    progress: CachePadded<Progress>,
    next: CachePadded<Mutex<Option<Arc<ObjectTable>>>>,
}

#[derive(Default)]
struct Progress {
    /// About how many entries there are.
    len: AtomicUsize,
    /// How many pieces have been handed out to be copied to the next table, and how many are done.
    started: AtomicUsize,
    copied: AtomicUsize,
}

enum Lookup<'a> {
    Found(&'a AtomicUsize),
    /// The index of a value that the caller must store, if it asked to insert.
    Vacant(usize),
    Outgrown,
}

impl ObjectTable {
    /// The words must be zeros, for a whole number of slots. `len` entries are about to be copied to it.
    fn new(key_words: usize, words: Box<[AtomicUsize]>, len: usize, in_order: Range<usize>) -> Arc<Self> {
        let (slots, progress) = (words.len() / (key_words + 1), Progress { len: len.into(), ..<_>::default() }.into());
        let scale = (((slots as u128) << 32) / in_order.len().max(1) as u128) as usize;
        Arc::new(ObjectTable { words, key_words, slots, seed: *SEED, in_order, scale, progress, next: <_>::default() })
    }

    #[inline(always)]
    fn home(&self, key: &ObjectKey) -> usize {
        let mixed = if self.key_words == 1 { key[0] } else { key[0] ^ key[1].rotate_left(32) ^ key[2].rotate_left(48) };
        self.home_of_word(mixed)
    }

    #[inline(always)]
    fn home_of_word(&self, word: usize) -> usize {
        match word.wrapping_sub(self.in_order.start) {
            offset if offset < self.in_order.end - self.in_order.start => {
                ((offset as u128 * self.scale as u128) >> 32) as usize
            }
            _ => first_slot(word, self.seed, self.slots),
        }
    }

    #[inline(always)]
    fn probe(&self, key: &ObjectKey, inserts: bool) -> Lookup<'_> {
        let (mut index, width) = (self.home(key), self.key_words + 1);
        for _ in 0..if self.in_order.is_empty() { self.slots } else { MOST_PROBES } {
            let slot = &self.words[index * width..][..width];
            let mut first = slot[0].load(Relaxed);
            if first == 0 && inserts {
                first = slot[0].compare_exchange(0, key[0], Relaxed, Relaxed).unwrap_or_else(|other| other);
                if first == 0 {
                    (1..self.key_words).for_each(|word| slot[word].store(key[word], Relaxed));
                }
            }
            match first {
                0 => return Lookup::Vacant(index * width + self.key_words),
                CLOSED => break,
                _ if first != key[0] => {}
                _ if self.key_words == 1 || Self::entry(slot).0 == *key => return Lookup::Found(&slot[self.key_words]),
                _ => {}
            }
            index = if index + 1 == self.slots { 0 } else { index + 1 };
        }
        Lookup::Outgrown
    }

    /// The value of each object that its address alone names, if it is here. A value may still be 0.
    #[inline(always)]
    pub fn find_each<'t, 'b>(
        &'t self,
        addresses: impl Iterator<Item = usize>,
        found: &'b mut Batch<Option<&'t AtomicUsize>>,
    ) -> &'b [Option<&'t AtomicUsize>] {
        let (slots, mut homes) = (self.words.as_chunks().0, Batch::new());
        // Every slot is asked for before any is read, so that their cache misses overlap.
        let homes = homes.fill(InlinedMap(addresses, |address| {
            let home = self.home_of_word(address);
            prefetch(slots.as_ptr().wrapping_add(home).cast(), 1);
            (address, home)
        }));
        found.fill(InlinedMap(homes.iter(), |&(address, home): &(usize, usize)| {
            // Whether a key is in its home or in the next slot is hard to predict, so that takes no branch.
            let at_home = slots[home][0].load(Relaxed);
            let mut index = home + usize::from((at_home != address) & (at_home != 0));
            while let Some([key, value]) = slots.get(index) {
                match key.load(Relaxed) {
                    0 | CLOSED => return None,
                    key if key == address => return Some(value),
                    _ => index += 1,
                }
            }
            self.find_past_the_end(address)
        }))
    }

    #[cold]
    fn find_past_the_end(&self, address: usize) -> Option<&AtomicUsize> {
        if let Lookup::Found(value) = self.probe(&[address, 0, 0], false) { Some(value) } else { None }
    }

    /// The key and the value in a slot that has been claimed.
    fn entry(slot: &[AtomicUsize]) -> (ObjectKey, usize) {
        let (key, value) = slot.split_at(slot.len() - 1);
        let value = wait_for(&value[0]);
        (std::array::from_fn(|word| key.get(word).map_or(0, |word| word.load(Relaxed))), value)
    }

    /// Helps to copy the entries to a larger table, and returns that when it has them all.
    #[cold]
    fn grow(&self) -> Arc<ObjectTable> {
        // The two tables together take at most 60 bytes for each entry of one word.
        let slots = match self.slots {
            ..0x2000 => self.slots * 4,
            0x2000..0x10000 => self.slots * 2,
            _ => self.slots / 2 * 3,
        };
        let (width, len) = (self.key_words + 1, self.progress.len.load(Relaxed));
        let next = Idle::lock(&self.next)
            .get_or_insert_with(|| ObjectTable::new(self.key_words, zeroed_atomics(slots * width), len, 0..0))
            .clone();
        let pieces = self.words.chunks(self.slots.div_ceil(PIECES).max(256) * width);
        while let Some(piece) = pieces.clone().nth(self.progress.started.fetch_add(1, Relaxed)) {
            for slot in piece.chunks(width) {
                if slot[0].load(Relaxed) != 0 || slot[0].compare_exchange(0, CLOSED, Relaxed, Relaxed).is_err() {
                    next.add_copy(Self::entry(slot));
                }
            }
            self.progress.copied.fetch_add(1, AcqRel);
        }
        let mut idle = Idle::default();
        while self.progress.copied.load(Acquire) < pieces.len() {
            idle.pause();
        }
        next
    }

    /// Adds an entry of the table before. It writes without reading first: a new page that is read first must be mapped
    /// twice, and the second time interrupts every thread.
    #[inline(always)]
    fn add_copy(&self, (key, value): (ObjectKey, usize)) {
        let (home, width) = (self.home(&key), self.key_words + 1);
        let slots = (home..self.slots).chain(0..home).map(|index| &self.words[index * width..][..width]);
        let slot = { slots }.find(|slot| slot[0].compare_exchange(0, key[0], Relaxed, Relaxed).is_ok());
        let slot = slot.expect("it has more slots than the table before");
        (1..self.key_words).for_each(|word| slot[word].store(key[word], Relaxed));
        slot[self.key_words].store(value, Release);
    }
}

/// A value that another thread is about to store.
#[inline(always)]
fn wait_for(value: &AtomicUsize) -> usize {
    let mut idle = Idle::default();
    loop {
        match value.load(Acquire) {
            0 => idle.pause(),
            value => return value,
        }
    }
}

/// The newest table for each of a program's kinds of shared object.
#[derive(Default)]
pub(crate) struct ObjectTables(Vec<Mutex<Arc<ObjectTable>>>);

impl ObjectTables {
    /// `zone_of` may give the addresses where most objects of a kind lie, evenly spread, and how many fit there. The
    /// table then has room for those from the start.
    pub fn new(
        program: &Program,
        pool: &WorkerPool,
        zone_of: impl Fn(&ObjectKind) -> Option<(Range<usize>, usize)>,
    ) -> Self {
        let table = |kind: &ObjectKind| {
            let (zone, count) = zone_of(kind).unwrap_or_default();
            let words = zeroed_atomics_on(pool, (count / 2 * 3).max(128) * (kind.key_words() + 1));
            Mutex::new(ObjectTable::new(kind.key_words(), words, 0, zone))
        };
        ObjectTables(program.object_kinds.iter().map(table).collect())
    }
}

/// One worker's access to the tables.
pub(crate) struct ObjectView<'a> {
    newest: &'a ObjectTables,
    /// For each kind, its table, and how many entries this worker has added and not yet counted there.
    tables: Vec<(Arc<ObjectTable>, usize)>,
    /// The kind and the index of the value that `insert` last left to `set`.
    vacant: (usize, usize),
}

impl<'a> ObjectView<'a> {
    pub fn new(tables: &'a ObjectTables) -> Self {
        ObjectView { newest: tables, tables: Vec::new(), vacant: (0, 0) }
    }

    #[inline(always)]
    pub fn table(&mut self, kind: usize) -> &ObjectTable {
        if self.tables.is_empty() {
            self.tables.extend(self.newest.0.iter().map(|table| (Idle::lock(table).clone(), 0)));
        }
        &self.tables[kind].0
    }

    /// The value of a key. If there is none, the key is now in the table, and other threads wait until the
    /// caller has called [`set`](Self::set), which it must do before it uses the tables again.
    #[inline(always)]
    pub fn insert(&mut self, kind: usize, key: &ObjectKey) -> Option<usize> {
        loop {
            match self.table(kind).probe(key, true) {
                Lookup::Found(value) => return Some(wait_for(value)),
                Lookup::Vacant(index) => {
                    self.vacant = (kind, index);
                    return None;
                }
                Lookup::Outgrown => self.grow(kind),
            }
        }
    }

    /// Gives the key that was just inserted its value, which is not 0.
    #[inline(always)]
    pub fn set(&mut self, value: usize) {
        let (kind, index) = self.vacant;
        let (table, uncounted) = &mut self.tables[kind];
        table.words[index].store(value, Release);
        *uncounted += 1;
        if *uncounted > table.slots / 1024
            && table.progress.len.fetch_add(std::mem::take(uncounted), Relaxed) > table.slots / 5 * 4
        {
            self.grow(kind);
        }
    }

    #[cold]
    fn grow(&mut self, kind: usize) {
        let table = self.tables[kind].0.grow();
        let mut newest = Idle::lock(&self.newest.0[kind]);
        if table.slots > newest.slots {
            *newest = table;
        }
        self.tables[kind].0 = newest.clone();
    }

    /// The value of a key, once no thread inserts any more. Any key may be asked for.
    #[inline(always)]
    pub fn get(&mut self, kind: usize, key: &ObjectKey) -> Option<&AtomicUsize> {
        if let Lookup::Found(value) = self.table(kind).probe(key, false) { Some(value) } else { None }
    }

    /// Lets go of the tables, so that a worker with nothing to do does not keep outgrown ones alive.
    pub fn release(&mut self) {
        self.tables.drain(..).for_each(|(table, uncounted)| _ = table.progress.len.fetch_add(uncounted, Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_keeps_its_order_until_addresses_crowd_together() {
        const ZONE: Range<usize> = 1 << 20..2 << 20;
        for (step, keeps_order) in [(1024, true), (1, false)] {
            let tables = ObjectTables(vec![Mutex::new(ObjectTable::new(1, zeroed_atomics(2 * 1536), 0, ZONE))]);
            let mut view = ObjectView::new(&tables);
            // The last few lie elsewhere, as those that a kernel made do.
            let addresses = ZONE.step_by(step).take(1024).chain((1..50).map(|index| index << 30));
            for address in addresses.clone() {
                assert_eq!(view.insert(0, &[address, 0, 0]), None);
                view.set(address + 1);
            }
            assert_eq!(view.table(0).in_order == ZONE, keeps_order);
            for address in addresses {
                assert_eq!(view.get(0, &[address, 0, 0]).map(|value| value.load(Relaxed)), Some(address + 1));
                let found = view.table(0).find_each([address].into_iter(), &mut Batch::new())[0];
                assert_eq!(found.map(|value| value.load(Relaxed)), Some(address + 1));
            }
        }
    }
}
