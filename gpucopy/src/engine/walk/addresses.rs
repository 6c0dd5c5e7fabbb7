//! Sets of addresses, each of which can be given a value.
//!
//! Each worker lists the addresses that it meets. When the walk has ended, the lists become one map that
//! all threads fill, as they come to the targets. Neighbouring addresses share a word of bits, so that the
//! usual links, to parents and siblings, take a few bytes each and stay in the cache.

use super::batch::{Batch, InlinedMap};
use super::pages::zeroed_atomics_on;
use super::prefetch::prefetch;
use crate::engine::schedule::WorkerPool;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Some of the addresses in a run of 64 granules.
#[derive(Clone, Copy, Default)]
struct Word {
    /// One more than the run's number, so that 0 is no run.
    key: usize,
    bits: usize,
}

impl Word {
    #[inline(always)]
    fn of(address: usize, shift: u32) -> Word {
        Word { key: (address >> shift) / 64 + 1, bits: 1 << ((address >> shift) % 64) }
    }

    fn addresses(mut self, shift: u32) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let bit = std::num::NonZero::new(self.bits)?.trailing_zeros() as usize;
            self.bits &= self.bits - 1;
            Some(((self.key - 1) * 64 + bit) << shift)
        })
    }
}

/// A kernel chooses the addresses that a download hashes, so it must not know the hash.
pub(super) static SEED: LazyLock<usize> = LazyLock::new(|| RandomState::new().hash_one(0) as usize);

/// A slot for a key among `slots`.
#[inline(always)]
pub(super) fn first_slot(key: usize, seed: usize, slots: usize) -> usize {
    let product = (key ^ seed) as u128 * 0x9e37_79b9_7f4a_7c15;
    ((u128::from(product as u64 ^ (product >> 64) as u64) * slots as u128) >> 64) as usize
}

/// One worker's addresses, each a multiple of `1 << shift`.
pub(crate) struct AddressList {
    shift: u32,
    /// Words that may get more bits, by the hash of their keys.
    open: Vec<Word>,
    /// In pieces, since one list that doubled would take twice the memory.
    closed: Vec<Vec<Word>>,
}

impl AddressList {
    const PIECE: usize = 512;

    pub fn new(shift: u32) -> Self {
        AddressList { shift, open: Vec::new(), closed: Vec::new() }
    }

    /// Adds all that are not 0. Returns whether they are multiples of the granule.
    #[inline(always)]
    pub fn add(&mut self, addresses: impl Iterator<Item = usize>) -> bool {
        let (mut last, mut all, shift) = (Word::default(), 0, self.shift);
        for address in addresses.filter(|address| *address != 0) {
            let word = Word::of(address, shift);
            if word.key != last.key {
                self.add_word(std::mem::replace(&mut last, word));
            }
            (last.bits, all) = (last.bits | word.bits, all | address);
        }
        self.add_word(last);
        all.trailing_zeros() >= shift
    }

    /// Adds `count` addresses that are a granule apart.
    #[inline(always)]
    pub fn add_run(&mut self, start: usize, count: usize) {
        let (mut next, end) = (start >> self.shift, (start >> self.shift) + count);
        while next < end {
            let len = (64 - next % 64).min(end - next);
            self.add_word(Word { key: next / 64 + 1, bits: usize::MAX >> (64 - len) << (next % 64) });
            next += len;
        }
    }

    pub fn granule(&self) -> usize {
        1 << self.shift
    }

    #[inline(never)]
    fn add_word(&mut self, word: Word) {
        if word.key == 0 {
            return;
        }
        self.open.resize(Self::PIECE, Word::default());
        let open = &mut self.open[(word.key ^ word.key >> 9) % Self::PIECE];
        if open.key == word.key {
            open.bits |= word.bits;
        } else if let old @ Word { key: 1.., .. } = std::mem::replace(open, word) {
            self.close(old);
        }
    }

    fn close(&mut self, word: Word) {
        if self.closed.last().is_none_or(|piece| piece.len() == Self::PIECE) {
            self.closed.push(Vec::with_capacity(Self::PIECE));
        }
        self.closed.last_mut().into_iter().for_each(|piece| piece.push(word));
    }

    fn pieces(&self) -> impl Iterator<Item = &[Word]> {
        self.closed.iter().chain([&self.open]).filter(|piece| !piece.is_empty()).map(Vec::as_slice)
    }
}

/// The word that a map was last asked for, and the index of its first value.
#[derive(Default)]
pub(super) struct LastWord(Word, usize);

/// A fixed set of addresses, each with a value that starts as 0.
#[derive(Default)]
pub(crate) struct AddressMap {
    shift: u32,
    seed: usize,
    /// A hash table with three numbers to a slot: a word's key, its bits, and the index of its first value.
    slots: Box<[AtomicUsize]>,
    /// The key of slot 0, if the keys lie close enough to index the slots directly.
    first_key: Option<usize>,
    values: Box<[AtomicUsize]>,
    /// Every address is in here.
    bounds: Range<usize>,
}

impl AddressMap {
    /// The lists must all have the same granule.
    pub fn new<'a>(lists: impl Iterator<Item = &'a AddressList>, pool: &WorkerPool) -> Self {
        let mut map = AddressMap { seed: *SEED, ..AddressMap::default() };
        let pieces: Vec<_> = lists.inspect(|list| map.shift = list.shift).flat_map(AddressList::pieces).collect();
        if pieces.is_empty() {
            return map;
        }
        let words = |range: Range<usize>| pieces[range].iter().copied().flatten().filter(|word| word.key != 0);
        let [least, most, listed, count] = [usize::MAX, 0, 0, 0].map(AtomicUsize::new);
        pool.each_range(pieces.len(), 64, |range| {
            let widen = |(low, high, len), word: &Word| (word.key.min(low), word.key.max(high), len + 1);
            let (low, high, len) = words(range).fold((usize::MAX, 0, 0), widen);
            least.fetch_min(low, Relaxed);
            most.fetch_max(high, Relaxed);
            listed.fetch_add(len, Relaxed);
        });
        let [least, most, listed] = [least, most, listed].map(AtomicUsize::into_inner);
        let (hashed, direct) = (listed * 4 / 3 + 1, most - least + 1);
        let slots = hashed.min(direct);
        (map.slots, map.first_key) = (zeroed_atomics_on(pool, 3 * slots), (direct <= hashed).then_some(least));
        pool.each_range(pieces.len(), 8, |range| words(range).for_each(|word| map.insert(word)));
        pool.each_range(slots, 8192, |range| {
            let slots = &map.slots.as_chunks::<3>().0[range];
            let len = |[_, bits, _]: &[AtomicUsize; 3]| bits.load(Relaxed).count_ones() as usize;
            let mut next = count.fetch_add(slots.iter().map(len).sum(), Relaxed);
            for slot in slots {
                slot[2].store(next, Relaxed);
                next += len(slot);
            }
        });
        let word_bytes = 64 << map.shift;
        map.bounds = (least - 1) * word_bytes..most.saturating_mul(word_bytes);
        map.values = zeroed_atomics_on(pool, count.into_inner());
        map
    }

    /// The slots to try for a key, in order. A link may hold any number, and one round of the hash leaves numbers that
    /// collide with no seed close together with many seeds. So it takes two.
    #[inline(always)]
    fn probe(&self, key: usize) -> impl Iterator<Item = &[AtomicUsize; 3]> {
        let slots = self.slots.as_chunks().0;
        let mut index = match self.first_key {
            Some(first) => key.wrapping_sub(first),
            None => first_slot(first_slot(key, self.seed, usize::MAX), 0, slots.len()),
        };
        std::iter::from_fn(move || {
            let slot = slots.get(index)?;
            index = if index + 1 == slots.len() { 0 } else { index + 1 };
            Some(slot)
        })
    }

    fn insert(&self, word: &Word) {
        let takes = |[key, ..]: &&[AtomicUsize; 3]| {
            let claim = || key.compare_exchange(0, word.key, Relaxed, Relaxed).err().is_none_or(|its| its == word.key);
            key.load(Relaxed) == word.key || claim()
        };
        // Many links lead to one target, and a write would take the slot from the other threads' caches.
        let slot = self.probe(word.key).find(takes).filter(|[_, bits, _]| word.bits & !bits.load(Relaxed) != 0);
        slot.into_iter().for_each(|[_, bits, _]| _ = bits.fetch_or(word.bits, Relaxed));
    }

    /// The bits of a word, and the index of its first value. A hashed table always has an empty slot, so the search ends.
    #[inline(always)]
    fn word(&self, key: usize) -> Option<(usize, usize)> {
        let [found, bits, first] = self.probe(key).find(|slot| [0, key].contains(&slot[0].load(Relaxed)))?;
        (found.load(Relaxed) == key).then(|| (bits.load(Relaxed), first.load(Relaxed)))
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn get(&self, address: usize) -> Option<&AtomicUsize> {
        self.get_next(&mut LastWord::default(), address)
    }

    /// The same in a loop, where the next address is often near the last.
    #[inline(always)]
    pub(super) fn get_next(&self, LastWord(last, first): &mut LastWord, address: usize) -> Option<&AtomicUsize> {
        let word = Word::of(address, self.shift);
        if word.key != last.key {
            ((last.bits, *first), last.key) = (self.word(word.key).unwrap_or_default(), word.key);
        }
        let is_here = last.bits & word.bits != 0 && address & ((1 << self.shift) - 1) == 0;
        is_here.then(|| &self.values[*first + (last.bits & (word.bits - 1)).count_ones() as usize])
    }

    /// The same for each of some addresses, which may be 0. The list is empty if the map is. Every value is asked for
    /// before any is read, so that their cache misses overlap.
    #[inline(always)]
    pub fn get_each<'m, 'b>(
        &'m self,
        addresses: impl Iterator<Item = usize>,
        values: &'b mut Batch<Option<&'m AtomicUsize>>,
    ) -> &'b [Option<&'m AtomicUsize>] {
        if self.is_empty() {
            return &[];
        }
        let mut last = LastWord::default();
        values.fill(InlinedMap(
            addresses,
            #[inline(always)]
            move |address| {
                let value = if address == 0 { None } else { self.get_next(&mut last, address) };
                value.inspect(|value| prefetch(value.as_ptr().cast(), 1))
            },
        ))
    }

    /// Visits those of `count` evenly spaced addresses that it has, each with its index among them.
    #[inline(always)]
    pub fn for_each_in(&self, start: usize, stride: usize, count: usize, mut visit: impl FnMut(usize, &AtomicUsize)) {
        let last = start + count.saturating_sub(1) * stride;
        if last < self.bounds.start || start > self.bounds.end || count == 0 {
            return;
        }
        if last == start || stride >= 64 << self.shift {
            let indices = 0..if last == start { 1 } else { count };
            return indices
                .for_each(|index| self.get(start + index * stride).into_iter().for_each(|v| visit(index, v)));
        }
        let key_of = |address| Word::of(address, self.shift).key;
        for key in key_of(start.max(self.bounds.start))..=key_of(last.min(self.bounds.end)) {
            let Some((bits, first)) = self.word(key) else { continue };
            for (address, value) in (Word { key, bits }).addresses(self.shift).zip(&self.values[first..]) {
                if (start..=last).contains(&address) && (address - start).is_multiple_of(stride) {
                    visit((address - start) / stride, value);
                }
            }
        }
    }

    /// Visits the value of each address that a list of the same granule has too.
    pub fn for_each_of(&self, list: &AddressList, mut visit: impl FnMut(&AtomicUsize)) {
        for word in list.pieces().flatten().filter(|word| word.key != 0) {
            let Some((bits, first)) = self.word(word.key) else { continue };
            let positions = (Word { key: 1, bits }).addresses(0).zip(&self.values[first..]);
            positions.filter(|(bit, _)| word.bits >> bit & 1 != 0).for_each(|(_, value)| visit(value));
        }
    }

    /// Each address, with its value.
    pub fn entries(&self) -> impl Iterator<Item = (usize, &AtomicUsize)> {
        self.slots.as_chunks().0.iter().flat_map(|slot| {
            let [key, bits, first] = slot.each_ref().map(|word| word.load(Relaxed));
            Word { key, bits }.addresses(self.shift).zip(&self.values[first..])
        })
    }

    pub fn values(&self) -> &[AtomicUsize] {
        &self.values
    }

    /// A new map of the addresses whose value is still 0.
    pub(super) fn missing(&self, pool: &WorkerPool) -> AddressMap {
        let mut list = AddressList::new(self.shift);
        list.add(self.entries().filter(|(_, value)| value.load(Relaxed) == 0).map(|(address, _)| address));
        AddressMap::new([&list].into_iter(), pool)
    }

    /// Gives each address the value that it has in such a map.
    pub(super) fn complete(&self, missing: &AddressMap) {
        let mut last = LastWord::default();
        for (address, value) in missing.entries() {
            self.get_next(&mut last, address).inspect(|own| own.store(value.load(Relaxed), Relaxed));
        }
    }

    /// Whether it may have an address in this range. It is quick, and errs towards yes.
    pub fn may_have(&self, range: &Range<usize>) -> bool {
        let keys = Word::of(range.start, self.shift).key..=Word::of(range.end, self.shift).key;
        let is_inside = |[key, ..]: &[AtomicUsize; 3]| keys.contains(&key.load(Relaxed));
        let overlaps = !self.is_empty() && range.start <= self.bounds.end && self.bounds.start <= range.end;
        overlaps && (self.slots.len() > 4096 || self.slots.as_chunks().0.iter().any(is_inside))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_has_just_its_addresses_whether_they_are_dense_or_sparse() {
        for (step, is_dense) in [(200, true), (200_000, false)] {
            let (mut list, addresses) = (AddressList::new(3), (500..900).map(move |index| index * step));
            list.add(addresses.clone());
            let map = AddressMap::new([&list].into_iter(), &WorkerPool::default());
            assert_eq!(map.first_key.is_some(), is_dense);
            addresses.for_each(|address| map.get(address).unwrap().store(address, Relaxed));
            for address in (0..1500).flat_map(|index| [0, 4, 8].map(|offset| index * step + offset)).chain([!7]) {
                let is_there = address.is_multiple_of(step) && (500..900).contains(&(address / step));
                assert_eq!(map.get(address).map(|value| value.load(Relaxed)), is_there.then_some(address));
            }
        }
    }

    #[test]
    fn addresses_that_were_chosen_to_collide_take_few_probes() {
        const COUNT: usize = 2000;
        // A kernel can know the hash, but not its seed. With none, these crowd the first slots after one round or two.
        let rounds: [fn(usize) -> usize; 2] = [|key| key, |key| first_slot(key, 0, usize::MAX)];
        for mix in rounds {
            let keys: Vec<_> = (1..).filter(|key| first_slot(mix(*key), 0, 512) == 0).take(COUNT).collect();
            let mut list = AddressList::new(0);
            list.add(keys.iter().map(|key| (key - 1) * 64 + 1));
            let map = AddressMap::new([&list].into_iter(), &WorkerPool::default());
            let probes = |key: &usize| 1 + map.probe(*key).position(|slot| slot[0].load(Relaxed) == *key).unwrap();
            let probes: usize = keys.iter().map(probes).sum();
            // Random keys take about two and a half each, and keys that all collide would take a thousand.
            assert!(probes < 8 * COUNT, "{probes}");
        }
    }
}
