//! The steps for containers whose elements do not lie on the device as they do on the host.

use super::key::Key;
use super::table::{HashLayout, TableHeader};
use crate::types::shape::{self, Sequence, Shape};
use std::mem::offset_of;

pub(crate) struct MapStep {
    pub access: &'static shape::Map,
    /// The plan of the entries.
    pub plan: usize,
    /// For the key and then the value: a plan that walks it from its own host address, and its host offset in an entry.
    pub parts: [(usize, usize); 2],
    pub key: Key,
    /// Its index in `Program::defaults`.
    pub empty: usize,
    /// What `access` says.
    pub is_standard: bool,
    /// With none, the entries are an array in the order of their keys.
    pub table: Option<HashLayout>,
}

/// An array in columns. On the device it is the address of each, and then the length.
pub(crate) struct ColumnsStep {
    pub sequence: &'static Sequence,
    pub element: &'static Shape,
    /// For each column, the plan of the element's projection to that member.
    pub plans: Vec<usize>,
    /// The way to each of those members, as in `.position.x`.
    pub labels: Vec<String>,
    /// For each skipped or opaque member: its host offset, and its index in `Program::defaults`.
    pub defaults: Vec<(usize, usize)>,
    /// The element or a part of it has `validate`.
    pub validates: bool,
}

/// A pointer in a container: its offset there, the plan of its elements, their address, and their number.
pub(crate) type OwnPointer = (usize, usize, usize, usize);

fn word(bytes: &[u8], index: usize) -> usize {
    usize::from_le_bytes(bytes.as_chunks().0[index])
}

impl MapStep {
    /// The pointers of a map, given device bytes that start with it. The first leads to its entries, or to all of its slots.
    pub fn pointers(&self, bytes: &[u8]) -> Vec<OwnPointer> {
        let Some(table) = &self.table else { return vec![(0, self.plan, word(bytes, 0), word(bytes, 1))] };
        let TableHeader { entries, slots, words, next, capacity, .. } = TableHeader::from_bytes(bytes);
        vec![
            (offset_of!(TableHeader, entries), self.plan, entries, slots),
            (offset_of!(TableHeader, words), table.words, words, table.words_for(capacity.min(HashLayout::MOST_KEYS))),
            (offset_of!(TableHeader, next), table.next, next, usize::from(next != 0)),
        ]
    }
}

impl ColumnsStep {
    /// The pointer to each column, given device bytes that start with the array.
    pub fn pointers(&self, bytes: &[u8]) -> impl Iterator<Item = OwnPointer> {
        self.plans
            .iter()
            .enumerate()
            .map(|(index, plan)| (8 * index, *plan, word(bytes, index), word(bytes, self.plans.len())))
    }
}
