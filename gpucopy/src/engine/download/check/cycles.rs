//! Finds a cycle of shared objects that passes through no cell. Safe Rust can neither make nor break one.

use crate::engine::schedule::{WorkerPool, sort_by_key};
use crate::engine::walk::{DevicePtr, advise_huge_pages, zeroed_atomics_on};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};

/// From one shared object to another, by a handle that is in no cell.
pub(super) type Edge = (DevicePtr, DevicePtr);

/// How many edges or objects a thread takes at a time.
const SHARE: usize = 4096;
/// A search on every thread gives up at this depth, which a cycle always reaches.
const MOST_DEPTH: usize = 32;

/// An object that the search is inside.
const OPEN: u8 = 1;
/// An object that leads to no cycle.
const CLEAR: u8 = 2;

/// The objects that have edges, numbered in the order of their addresses.
struct Graph {
    /// For each object, the index of its first edge. One more ends the last object's.
    firsts: Vec<usize>,
    /// For each edge, one more than the number of the object that it leads to, or 0 if that has no edges.
    targets: Box<[AtomicUsize]>,
    states: Box<[AtomicU8]>,
}

/// An edge that closes a cycle.
pub(super) fn closing_edge(lists: Vec<Vec<Edge>>, pool: &WorkerPool) -> Option<Edge> {
    if lists.is_empty() {
        return None;
    }
    let mut edges = Vec::<Edge>::with_capacity(lists.iter().map(Vec::len).sum());
    advise_huge_pages(edges.as_mut_ptr().cast(), edges.capacity() * size_of::<Edge>());
    lists.into_iter().for_each(|list| edges.extend(list));
    sort_by_key(pool, &mut edges, |(from, _)| from.addr() as u64);
    let graph = Graph::new(&edges, pool);
    // Threads clear what is shallow, which is usually all. They stop at the first object that is not, since each that leads
    // to it would repeat the same search.
    let (len, clear) = (graph.states.len(), |object| graph.clear(object, MOST_DEPTH));
    let is_shallow = pool.all((0..len).step_by(SHARE), |first| (first..len.min(first + SHARE)).all(clear));
    if is_shallow { None } else { graph.search().map(|edge| edges[edge]) }
}

impl Graph {
    /// The edges must be sorted by where they start.
    fn new(edges: &[Edge], pool: &WorkerPool) -> Self {
        let mut firsts: Vec<_> =
            (0..edges.len()).filter(|&edge| edge == 0 || edges[edge - 1].0 != edges[edge].0).collect();
        let addresses: Vec<_> = firsts.iter().map(|edge| edges[*edge].0).collect();
        firsts.push(edges.len());
        let targets: Box<[AtomicUsize]> = zeroed_atomics_on(pool, edges.len());
        pool.each_range(edges.len(), SHARE, |range| {
            for (target, (_, to)) in targets[range.clone()].iter().zip(&edges[range]) {
                target.store(addresses.binary_search(to).map_or(0, |object| object + 1), Relaxed);
            }
        });
        Graph { firsts, targets, states: zeroed_atomics_on(pool, addresses.len()) }
    }

    fn edges_of(&self, object: usize) -> Range<usize> {
        self.firsts[object]..self.firsts[object + 1]
    }

    fn target_of(&self, edge: usize) -> Option<usize> {
        self.targets[edge].load(Relaxed).checked_sub(1)
    }

    /// Marks an object and all that it leads to as clear, unless they go on for more than `depth` objects.
    fn clear(&self, object: usize, depth: usize) -> bool {
        if self.states[object].load(Relaxed) == CLEAR {
            return true;
        }
        let mut targets = self.edges_of(object).filter_map(|edge| self.target_of(edge));
        let is_clear = depth > 0 && targets.all(|target| self.clear(target, depth - 1));
        if is_clear {
            self.states[object].store(CLEAR, Relaxed);
        }
        is_clear
    }

    /// Searches the objects that are not yet clear, depth first, for an edge back to an open one.
    fn search(&self) -> Option<usize> {
        let mut open = Vec::new();
        for start in (0..self.states.len()).filter(|start| self.states[*start].load(Relaxed) != CLEAR) {
            open.push((start, self.edges_of(start)));
            while let Some((object, edges)) = open.last_mut() {
                self.states[*object].store(if Range::is_empty(edges) { CLEAR } else { OPEN }, Relaxed);
                let Some(edge) = edges.next() else {
                    open.pop();
                    continue;
                };
                match self.target_of(edge).map(|target| (target, self.states[target].load(Relaxed))) {
                    Some((_, OPEN)) => return Some(edge),
                    Some((_, CLEAR)) | None => {}
                    Some((target, _)) => open.push((target, self.edges_of(target))),
                }
            }
        }
        None
    }
}
