//! What the links of a value hold, and what each of those addresses is on the other side.

use super::addresses::{AddressList, AddressMap, LastWord};
use super::strip::{Element, Strip};
use crate::engine::plan::{Program, Site};
use crate::engine::schedule::WorkerPool;
use std::ops::Deref;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A map for each of a program's targets. An address has the value 0 until a target is found there.
#[derive(Default)]
pub(crate) struct LinkMaps(Vec<AddressMap>);

impl Deref for LinkMaps {
    type Target = [AddressMap];

    #[inline(always)]
    fn deref(&self) -> &[AddressMap] {
        &self.0
    }
}

impl LinkMaps {
    /// `lists` gives each worker's list of the links to a target.
    #[inline]
    pub fn new<'a, I: Iterator<Item = &'a AddressList>>(
        program: &Program,
        lists: impl Fn(usize) -> I,
        pool: &WorkerPool,
    ) -> Self {
        LinkMaps((0..program.target_types.len()).map(|target_type| AddressMap::new(lists(target_type), pool)).collect())
    }

    /// Whether every link is null.
    pub fn are_null(&self) -> bool {
        self.iter().all(AddressMap::is_empty)
    }

    /// Whether any link points at the end of an array.
    pub fn has_ends(&self) -> bool {
        self.as_chunks().0.iter().any(|[_, ends]| !ends.is_empty())
    }

    /// The first target that has a value for which `test` holds.
    pub fn target_with(&self, pool: &WorkerPool, test: impl Fn(usize) -> bool + Sync) -> Option<usize> {
        let lacks_one = |values: &[AtomicUsize]| !values.iter().any(|value| test(value.load(Relaxed)));
        self.iter().position(|map| !pool.all(map.values().chunks(1 << 15), lacks_one))
    }

    /// Has `find` give values to the targets that it meets. If some links have then found no element, it runs again with
    /// `true`, to find the ends of arrays for those. Returns the first target that has a link to nothing.
    pub fn resolve(&mut self, pool: &WorkerPool, find: impl Fn(&LinkMaps, bool)) -> Option<usize> {
        if self.are_null() {
            return None;
        }
        find(self, false);
        self.target_with(pool, |value| value == 0)?;
        self.0.as_chunks_mut().0.iter_mut().for_each(|[elements, ends]| *ends = elements.missing(pool));
        find(self, true);
        self.copy_ends();
        self.target_with(pool, |value| value == 0)
    }

    /// Gives each link to the end of an array the value that was found for that end.
    pub fn copy_ends(&self) {
        self.as_chunks().0.iter().for_each(|[elements, ends]| elements.complete(ends));
    }

    /// Gives values to the targets at one site of each element, where links point at them. `entry` gives the address of
    /// a target, and its value.
    #[inline(always)]
    pub fn store<E: Element>(&self, site: &Site, targets: Strip<E>, entry: impl Fn(E) -> [usize; 2]) {
        let map = &self[site.target_type];
        let store_run = |first: E, [host, device]: [usize; 2], count: usize| {
            let nth = |index: usize| entry(first.part(index * host, index * device));
            map.for_each_in(nth(0)[0], nth(1)[0] - nth(0)[0], count, |index, value| {
                value.store(nth(index)[1], Relaxed)
            });
        };
        match targets.as_array() {
            _ if map.is_empty() => {}
            _ if site.count > 1 => targets.for_each(|first| store_run(first, [site.stride; 2], site.count)),
            Some((first, spacing)) => store_run(first, spacing, targets.len()),
            None => {
                let mut last = LastWord::default();
                for [address, found] in targets.map(&entry) {
                    map.get_next(&mut last, address).inspect(|value| value.store(found, Relaxed));
                }
            }
        }
    }
}
