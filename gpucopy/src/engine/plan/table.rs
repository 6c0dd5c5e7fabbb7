//! How a `hashed` map lies on the device. hash_probe.cuh describes the same tables, and has the terms.

use super::hash::{mix, word_of};
use super::key::Key;
use crate::types::shape::{Kind, Scalar, Shape};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// Two of the three marks of a slot that holds no key. The third, 2, is that of a slot whose key was erased.
pub(crate) const EMPTY: u64 = 0;
pub(crate) const LOCKED: u64 = 1;
/// The least mark that stands for a key.
pub(crate) const FIRST_KEY_MARK: u64 = 3;

/// The path of each field that has been compiled as a table.
static FIELDS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// What a [`Map`](super::Map) has besides if it is `hashed`.
pub(crate) struct HashLayout {
    /// How many entries the host's map has room for.
    pub capacity: unsafe fn(*const u8) -> usize,
    /// The plans of its words, which are marks, counters and erase bits, and of a table that follows another.
    pub words: usize,
    pub next: usize,
    /// The size of a key, if keys are their own marks.
    pub mark_in_key: Option<usize>,
    /// The number that [`field_numbered`] turns into this field's path, for the error about a full map.
    pub field: usize,
}

/// `gpucopy::detail::HashTable`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct TableHeader {
    pub entries: usize,
    pub slots: usize,
    pub words: usize,
    pub next: usize,
    pub capacity: usize,
    pub has_erased: usize,
    pub seed: u64,
    pub field: usize,
}

impl TableHeader {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let [entries, slots, words, next, capacity, has_erased, seed, field] =
            std::array::from_fn(|index| usize::from_le_bytes(bytes.as_chunks().0[index]));
        TableHeader { entries, slots, words, next, capacity, has_erased, seed: seed as u64, field }
    }
}

/// Where a search for one key goes.
pub(crate) struct KeySearch {
    /// The slots that it stays in. The first follows the last.
    pub slots: Range<usize>,
    pub home: usize,
    /// The mark of the slot that holds the key.
    pub mark: u64,
}

impl HashLayout {
    /// With more, the number of a slot would not fit in 32 bits.
    pub const MOST_KEYS: usize = 1 << 31;

    /// The size of a key that is its own mark, which is one that C++ sees as an integer of 32 or 64 bits.
    pub(super) fn mark_in_key(key: &Shape) -> Option<usize> {
        use Scalar::{Char, I32, I64, Isize, U32, U64, Usize};
        match key.kind {
            Kind::Transparent(inner) => Self::mark_in_key(inner()),
            Kind::Scalar(scalar) | Kind::NonZero(scalar) => {
                matches!(scalar, U32 | I32 | Char | U64 | I64 | Usize | Isize).then_some(scalar.size())
            }
            _ => None,
        }
    }

    /// Gives a field the number that its tables carry, by which the error for a full map can name it.
    pub(super) fn number_field(path: String) -> usize {
        let mut fields = FIELDS.lock().unwrap_or_else(PoisonError::into_inner);
        fields.push(path);
        fields.len()
    }

    /// How many slots come first, for keys that would read as other marks.
    pub fn slots_aside(&self) -> usize {
        if self.mark_in_key.is_some() { 2 * FIRST_KEY_MARK as usize } else { 0 }
    }

    /// A table is at most two thirds full. A small one has more room, so that erasing never leaves it no empty slot.
    pub fn slots_for(&self, capacity: usize) -> usize {
        if capacity == 0 { 0 } else { capacity + capacity / 2 + 32 + self.slots_aside() }
    }

    /// How many marks are not in keys. They are the first of the table's words.
    pub fn marks_for(&self, capacity: usize) -> usize {
        if self.mark_in_key.is_some() && capacity > 0 { self.slots_aside() } else { self.slots_for(capacity) }
    }

    /// The words that count the keys, as `KeyCount` in hash_count.cuh has them. They follow the marks.
    pub fn counters(&self, capacity: usize) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator + use<> {
        let count = match capacity {
            0 => 0,
            1..0x1000 => 1,
            0x1000..0x2_0000 => 16,
            _ => 256,
        };
        let first = self.marks_for(capacity);
        (0..count).map(move |index| first + 16 * index)
    }

    /// The last words, which have a bit for each slot. A bit is set only while a thread erases a key.
    pub fn erase_bits(&self, capacity: usize) -> Range<usize> {
        let first = self.counters(capacity).next_back().map_or(0, |last| last + 2);
        first..first + self.slots_for(capacity).div_ceil(64)
    }

    /// How many words a table has beside its entries.
    pub fn words_for(&self, capacity: usize) -> usize {
        self.erase_bits(capacity).end
    }

    /// The word that stands for a key in every table of a map. `bytes` are as for [`Key::sorting_bytes`].
    #[inline(always)]
    pub fn word_for(&self, key: &Key, bytes: &[u8], seed: u64) -> u64 {
        if self.mark_in_key.is_some() { word_of(bytes) } else { key.hash(bytes, seed) | 1 << 63 }
    }

    /// `slots` must be more than those aside.
    #[inline(always)]
    pub fn search(&self, word: u64, slots: usize, seed: u64) -> KeySearch {
        let (slots, seed, mark) = match word {
            ..FIRST_KEY_MARK => (2 * word as usize..2 * word as usize + 2, 0, FIRST_KEY_MARK),
            _ => (self.slots_aside()..slots, seed, word),
        };
        let len = slots.len() as u64;
        let home = ((mix((mark ^ seed).wrapping_add(len)) >> 32) * len) >> 32;
        KeySearch { home: slots.start + home as usize, slots, mark }
    }
}

/// The path of the field whose tables have this number.
pub(crate) fn field_numbered(number: usize) -> Option<String> {
    FIELDS.lock().unwrap_or_else(PoisonError::into_inner).get(number.checked_sub(1)?).cloned()
}
