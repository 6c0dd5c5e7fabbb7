//! Follows links on the host, safely.

use super::first_walk::{FirstWalker, Root};
use super::job::{HostTargets, Options, Purpose};
use crate::engine::plan::Program;
use crate::engine::schedule::WorkerPool;
use crate::types::value::Value;
use crate::{DeviceCopy, Link};
use std::marker::PhantomData;

/// Indexes everything in `root` that its links can point at. It takes one walk of the value, so keep
/// the index to follow many.
///
/// ```
/// use gpucopy::{DeviceCopy, Link};
///
/// #[derive(DeviceCopy)]
/// struct Pool {
///     items: Vec<u32>,
///     best: Link<u32>,
/// }
///
/// let mut pool = Pool { items: vec![10, 20, 30], best: Link::null() };
/// pool.best = Link::to(&pool.items[1]);
/// assert_eq!(gpucopy::links(&pool).get(pool.best), Some(&20));
/// ```
// `'static`, because types are compared with their lifetimes erased.
pub fn links<R: Value + ?Sized + 'static>(root: &R) -> Links<'_> {
    let program = Program::for_reading(R::Element::SHAPE);
    let (start, len) = root.elements();
    let (options, pool) = (Options::default(), WorkerPool::default());
    // SAFETY: the root is valid, and what the walk holds is dropped here.
    let walk = unsafe { FirstWalker::new(Root { program, start, len }, Purpose::Index, &options, &pool) }.walk();
    let mut sites = vec![Vec::new(); program.sites];
    let runs = walk.iter().flat_map(|walk| &walk.found.tables).flat_map(|tables| &tables.targets);
    runs.for_each(|run| sites[run.site.id].push(*run));
    sites.retain(|runs| !runs.is_empty());
    for runs in &mut sites {
        runs.sort_unstable_by_key(|run| (run.start, run.count));
        // Two references can lead to parts of one array.
        let last = |run: &HostTargets| run.start + run.count.saturating_sub(1) * run.stride;
        runs.dedup_by(|later, earlier| last(later) < last(earlier));
    }
    Links { program, sites, root: PhantomData }
}

/// The index that [`links`] makes.
pub struct Links<'root> {
    program: &'static Program,
    /// For each place in a type where a target lies, its runs in order. None lies inside an earlier one.
    sites: Vec<Vec<HostTargets>>,
    // Not `Send`, since the root need not be `Sync`.
    root: PhantomData<&'root *const ()>,
}

impl<'root> Links<'root> {
    /// What the link points at. `None` if it is null or leaves the value, or if its target is behind
    /// a cell, a lock or a raw pointer, where a shared borrow of the root does not keep it still.
    pub fn get<T: DeviceCopy + 'static>(&self, link: Link<T>) -> Option<&'root T> {
        let has_it = |runs: &&Vec<HostTargets>| {
            let Some(run) = runs[..runs.partition_point(|run| run.start <= link.address)].last() else { return false };
            let index = (link.address - run.start).checked_div(run.stride).unwrap_or(0);
            let is_of_type = self.program.target_types[run.site.target_type].shape.id() == T::SHAPE.id();
            is_of_type && index < run.count && run.start + index * run.stride == link.address
        };
        self.sites.iter().find(has_it)?;
        // SAFETY: the walk found a `T` at that address, and exposed it. It reached it through owning
        // pointers and references alone, so the root's borrow covers it.
        Some(unsafe { &*std::ptr::with_exposed_provenance(link.address) })
    }
}
