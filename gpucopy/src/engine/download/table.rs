//! Finds the slots of a hash table on the device that hold keys.

use super::frontier::DeviceBlock;
use super::memory::Memory;
use super::reader::{DeviceBytes, Reader};
use crate::engine::plan::{FIRST_KEY_MARK, HashLayout, LOCKED, MapStep, Plan, Program, TableHeader};
use crate::engine::schedule::{Stop, Walked};
use crate::engine::walk::{DevicePtr, HostPtr};
use smallvec::SmallVec;

/// How many slots a thread reads at a time.
const SHARE: usize = 1 << 15;

/// One table of a map. Invariant: `entries` has `slots` entries of the plan, `words` has those of the capacity, and
/// `taken` is in order and has only such slots.
#[derive(Clone, Copy)]
pub(super) struct DeviceTable {
    pub map: &'static MapStep,
    pub table: &'static HashLayout,
    plan: &'static Plan,
    address: DevicePtr,
    entries: DeviceBytes,
    words: DeviceBytes,
    capacity: usize,
    pub slots: usize,
    /// The memory keeps it, and no table outlives its download.
    taken: *const [u32],
}

impl DeviceTable {
    /// The header must have a capacity that a table can, and the slots for that. It stops if their memory cannot be read.
    pub fn read(
        reader: &mut Reader,
        program: &'static Program,
        (map, table): (&'static MapStep, &'static HashLayout),
        header: &TableHeader,
    ) -> Walked<Self> {
        let (plan, address, slots) = (&program.plans[map.plan], DevicePtr::new(header.entries), header.slots);
        let entries = reader.bytes(plan, address, slots).ok_or(Stop)?;
        let (capacity, words) = (header.capacity, DevicePtr::new(header.words));
        let words = reader.bytes(&program.plans[table.words], words, table.words_for(capacity)).ok_or(Stop)?;
        let found = DeviceTable { map, table, plan, address, entries, words, capacity, slots, taken: &[] };
        Ok(DeviceTable { taken: found.list_taken(reader.memory), ..found })
    }

    /// The slots that hold keys, and any that is locked.
    pub fn taken(&self) -> &[u32] {
        // SAFETY: the memory keeps the list for as long as the table's bytes.
        unsafe { &*self.taken }
    }

    fn list_taken<'a>(&self, memory: &'a Memory) -> &'a [u32] {
        let is_taken = |slot: usize| {
            let mark = self.mark(slot);
            (mark >= FIRST_KEY_MARK) | (mark == LOCKED)
        };
        let share = |index: usize| index * SHARE..self.slots.min((index + 1) * SHARE);
        let mut counts = SmallVec::<[usize; 1]>::from_elem(0, self.slots.div_ceil(SHARE));
        memory.pool.for_each(counts.iter_mut().enumerate(), |(index, count)| {
            *count = share(index).filter(|slot| is_taken(*slot)).count();
        });
        let mut taken = vec![0; counts.iter().sum()];
        let mut rest = &mut taken[..];
        let lists = counts.iter().map(|count| rest.split_off_mut(..*count).unwrap_or_default());
        memory.pool.for_each(lists.enumerate(), |(index, list)| {
            // It takes no branch on which slots are taken.
            share(index).fold(0, |len, slot| {
                list.get_mut(len).into_iter().for_each(|next| *next = slot as u32);
                len + usize::from(is_taken(slot))
            });
        });
        memory.keep(taken)
    }

    /// Whether each slot with no key is zero but for its mark, as a kernel that adds a key takes it to be.
    pub fn are_free_slots_zero(&self, memory: &Memory) -> bool {
        let is_sound = |slot: usize| {
            let mark = self.table.mark_in_key.filter(|_| slot >= self.table.slots_aside()).unwrap_or(0);
            // SAFETY: by the invariant the table has that entry.
            let entry = unsafe { self.entry(slot).1.slice(self.plan.stride) };
            (self.mark(slot) >= FIRST_KEY_MARK) | (entry[mark..].iter().fold(0, |bits, byte| bits | byte) == 0)
        };
        memory.pool.all((0..self.slots).step_by(SHARE), |first| (first..self.slots.min(first + SHARE)).all(is_sound))
    }

    /// How many keys its counters say that it has.
    pub fn counted(&self) -> i64 {
        self.counters().map(count_in).fold(0, i64::wrapping_add)
    }

    /// Whether it takes no more keys, because a kernel has made a table to follow it.
    pub fn is_closed(&self) -> bool {
        self.counters().any(|counter| counter != count_in(counter))
    }

    /// Whether a bit says that a key is being erased. The next thread to need that bit would wait for ever.
    pub fn is_erasing(&self) -> bool {
        // SAFETY: by the invariant it has these words.
        self.table.erase_bits(self.capacity).any(|word| unsafe { self.words.add(8 * word).read::<u64>() } != 0)
    }

    fn counters(&self) -> impl Iterator<Item = i64> {
        // SAFETY: by the invariant it has these words.
        self.table.counters(self.capacity).map(|word| unsafe { self.words.add(8 * word).read() })
    }

    #[inline(always)]
    pub fn mark(&self, slot: usize) -> u64 {
        assert!(slot < self.slots);
        let is_in_key = self.table.mark_in_key.is_some() && slot >= self.table.slots_aside();
        let mark = if is_in_key { self.entry(slot).1 } else { self.words.add(8 * slot) };
        // SAFETY: by the invariant the slot has its mark there, which is as wide as a key that can be one.
        unsafe { if self.table.mark_in_key == Some(4) { mark.read::<u32>().into() } else { mark.read() } }
    }

    /// The address and the bytes of the entry in a slot.
    #[inline(always)]
    pub fn entry(&self, slot: usize) -> (DevicePtr, DeviceBytes) {
        (self.address.add(slot * self.plan.stride), self.entries.add(slot * self.plan.stride))
    }

    /// The entries in the slots that are taken, with no host memory yet.
    pub fn entries(&self) -> DeviceBlock {
        let all = DeviceBlock::new(self.plan, self.entries.into(), self.address, HostPtr::NULL, self.slots);
        // SAFETY: by the invariant the table has these slots. The memory keeps the list until the download ends.
        unsafe { all.in_slots(self.taken()) }
    }
}

/// A counter without its top two bits, which closing the table changes.
fn count_in(counter: i64) -> i64 {
    counter << 2 >> 2
}

// SAFETY: all that it points at is only read.
unsafe impl Send for DeviceTable {}
// SAFETY: as for `Send`.
unsafe impl Sync for DeviceTable {}
