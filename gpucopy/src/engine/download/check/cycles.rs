//! Finds a cycle of shared objects that passes through no cell. Safe Rust can neither make nor break one.

use crate::engine::plan::Program;
use crate::engine::schedule::{WorkerPool, sort_by_key};
use crate::engine::walk::{AddressList, AddressMap, DevicePtr};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// From one shared object to another, by a handle that is in no cell.
pub(super) type Edge = (DevicePtr, DevicePtr);

/// How many edges or objects a thread takes at a time.
const SHARE: usize = 4096;
/// A search on every thread gives up at this depth, which a cycle always reaches.
const MOST_DEPTH: usize = 32;

/// An object that has edges. It holds the number of its first edge, or 0 once it is known to lead to no cycle.
type Object = AtomicUsize;
/// This bit of an object is set while the search on one thread is inside it.
const OPEN: usize = 1 << 63;

/// For each edge: the object that it leads to, if that has edges, and the number of the next edge from the same object, or 0.
/// They are in shares, and numbered from 1 as if each share were full.
struct Graph<'a>(Vec<Vec<(Option<&'a Object>, usize)>>);

/// An edge that closes a cycle, given each worker's edges.
pub(super) fn closing_edge(lists: &[&[Edge]], program: &Program, pool: &WorkerPool) -> Option<Edge> {
    let shares: Vec<_> = lists.iter().flat_map(|list| list.chunks(SHARE)).collect();
    let align = program.plans.iter().filter(|plan| plan.reach.handles).map(|plan| plan.align).min()?;
    let mut starts: Vec<_> = lists.iter().map(|_| AddressList::new(align.ilog2())).collect();
    pool.for_each(starts.iter_mut().zip(lists), |(starts, list)| {
        assert!(starts.add(list.iter().map(|(from, _)| from.addr())), "the check has found each object to be aligned");
    });
    let objects = AddressMap::new(starts.iter(), pool);
    let graph = Graph::new(&shares, &objects, pool);
    // Threads clear what is shallow, which is usually all. They stop at the first object that is not, since each that leads
    // to it would repeat the same search.
    if pool.all(objects.values().chunks(SHARE), |some| some.iter().all(|object| graph.clear(object, MOST_DEPTH))) {
        return None;
    }
    // Which edge is reported must not depend on the map's hash.
    let mut left: Vec<_> = objects.entries().filter(|(_, object)| object.load(Relaxed) != 0).collect();
    sort_by_key(pool, &mut left, |(address, _)| *address as u64);
    let index = left.iter().find_map(|(_, object)| graph.search(object))? - 1;
    Some(shares[index / SHARE][index % SHARE])
}

impl<'a> Graph<'a> {
    fn new(shares: &[&[Edge]], objects: &'a AddressMap, pool: &WorkerPool) -> Self {
        let mut graph = Graph(vec![Vec::new(); shares.len()]);
        pool.for_each(shares.iter().zip(&mut graph.0).enumerate(), |(share, (edges, linked))| {
            linked.reserve_exact(edges.len());
            for run in edges.chunk_by(|a, b| a.0 == b.0) {
                let first = share * SHARE + linked.len() + 1;
                let older = objects.get(run[0].0.addr()).expect("each start was listed").swap(first, Relaxed);
                let nexts = (first + 1..first + run.len()).chain([older]);
                linked.extend(run.iter().map(|(_, to)| objects.get(to.addr())).zip(nexts));
            }
        });
        graph
    }

    fn edge(&self, number: usize) -> Option<(Option<&'a Object>, usize)> {
        number.checked_sub(1).map(|index| self.0[index / SHARE][index % SHARE])
    }

    /// Clears an object and all that it leads to, unless they go on for more than `depth` objects.
    fn clear(&self, object: &Object, depth: usize) -> bool {
        let Some(first) = self.edge(object.load(Relaxed)) else { return true };
        let mut ends = std::iter::successors(Some(first), |(_, next)| self.edge(*next)).filter_map(|(end, _)| end);
        let is_clear = depth > 0 && ends.all(|end| self.clear(end, depth - 1));
        if is_clear {
            object.store(0, Relaxed);
        }
        is_clear
    }

    /// The same at any depth, on one thread. Returns the number of an edge back to an object that the search is inside.
    fn search(&self, start: &Object) -> Option<usize> {
        let mut open = vec![start];
        while let Some(object) = open.last() {
            let number = object.load(Relaxed) & !OPEN;
            let Some((end, next)) = self.edge(number) else {
                object.store(0, Relaxed);
                open.pop();
                continue;
            };
            object.store(next | OPEN, Relaxed);
            match end.map_or(0, |end| end.load(Relaxed)) {
                0 => {}
                OPEN.. => return Some(number),
                _ => open.extend(end),
            }
        }
        None
    }
}
