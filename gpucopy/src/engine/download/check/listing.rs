//! What a check lists so that a value can be moved to other addresses: its pointers, and the memory that they reach.

use super::pointer_table::{Held, PointerTable};
use crate::engine::download::memory::Memory;
use crate::engine::plan::{Plan, Program};
use crate::engine::schedule::WorkerPool;
use crate::engine::walk::{LinkMaps, ObjectTables, ObjectView, RangeSet, union_of};
use foldhash::{HashMap, HashSet};
use std::ops::Range;

/// What blocks must have in common to be listed in one set.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct BlockKind {
    /// The start of their region, and the index of their plan.
    pub region: usize,
    pub plan: usize,
    pub align: usize,
    /// Padding may lie before a block that starts at a multiple of this, back to the last such multiple.
    pub granule: usize,
    /// The unused bytes that an upload leaves before the next.
    pub gap: usize,
}

/// Blocks of one zone that lie side by side, with at most their padding between them.
#[derive(Clone, Copy)]
pub(crate) struct BlockRun {
    pub start: usize,
    pub end: usize,
    /// Where the padding before it may start.
    padding: usize,
    /// Its blocks stay aligned if it moves by a multiple of this.
    pub align: usize,
    /// The start of the region that it lies in.
    region: usize,
    /// That of its zone. In a heap, that of its blocks.
    pub plan: &'static Plan,
}

impl BlockRun {
    /// Takes in a run of the same type that overlaps it or is its neighbour, and returns whether it did.
    #[inline]
    pub fn absorb(&mut self, other: &BlockRun) -> bool {
        let joins = (self.region, self.plan.signature) == (other.region, other.plan.signature)
            && other.padding <= self.end
            && self.padding <= other.end;
        if joins {
            (self.start, self.padding) = (self.start, self.padding).min((other.start, other.padding));
            (self.end, self.align) = (self.end.max(other.end), self.align.max(other.align));
        }
        joins
    }
}

/// What one worker has listed.
#[derive(Default)]
pub(crate) struct Listing {
    /// If the goal is only to find the pointers: the address of each, and what it holds.
    pub(in crate::engine::download) pointers: Vec<(usize, usize)>,
    /// For a save: the blocks that the value reaches.
    blocks: Vec<(BlockKind, RangeSet)>,
    /// Where each kind is in `blocks`.
    indices: HashMap<BlockKind, usize>,
    /// Where the last block went.
    last_index: usize,
    /// The spare capacity in those blocks.
    pub spares: Vec<Range<usize>>,
    /// The address and the length of each array whose length is recorded.
    pub lengths: Vec<(usize, usize)>,
    /// The address of each such pointer to no elements, and what it holds.
    pub empties: Vec<(usize, usize)>,
    /// The address where each hashed map has the number of its field, and that number in this process.
    pub field_numbers: Vec<(usize, usize)>,
    /// For each `Weak`, until it is known whether its object lives: its address, what it holds, and its kind of object.
    pub(super) weaks: Vec<(usize, usize, usize)>,
    /// For each link, until it is known whether it points at an end: its address, what it holds, and its target type.
    pub(super) links: Vec<(usize, usize, usize)>,
    /// The address of each empty array that has a run, and the target that its end is.
    pub(super) empty_arrays: Vec<(usize, usize)>,
    /// For [`PointerTable::set`].
    pub(super) last_region: usize,
}

impl Listing {
    /// Adds the bytes of a block of this plan.
    #[inline]
    pub(super) fn add_block(&mut self, kind: BlockKind, plan: &Plan, bytes: Range<usize>) {
        if self.blocks.get(self.last_index).is_none_or(|(last, _)| *last != kind) {
            self.find_kind(kind);
        }
        self.blocks[self.last_index].1.add(bytes, kind.granule.min(plan.align).trailing_zeros());
    }

    fn find_kind(&mut self, kind: BlockKind) {
        self.last_index = *self.indices.entry(kind).or_insert_with(|| {
            self.blocks.push((kind, RangeSet::default()));
            self.blocks.len() - 1
        });
    }

    /// All that the value reaches, but for the root, in no order. Runs may overlap.
    pub fn runs(all: &[Listing], program: &'static Program, memory: &Memory) -> Vec<BlockRun> {
        let mut blocks: Vec<_> = all.iter().flat_map(|listing| &listing.blocks).collect();
        blocks.sort_unstable_by_key(|(kind, _)| *kind);
        let mut runs = Vec::new();
        for sets in blocks.chunk_by(|a, b| a.0 == b.0) {
            let BlockKind { region, plan, align, granule, gap } = sets[0].0;
            let region = memory.region(region).expect("each block was found in a region");
            let (plan, region) = (region.plan.unwrap_or(&program.plans[plan]), region.start);
            let padding =
                |start: usize| start.saturating_sub(gap + if start & (granule - 1) == 0 { granule - 1 } else { 0 });
            let run = |Range { start, end }| BlockRun { start, end, padding: padding(start), align, region, plan };
            runs.extend(union_of(sets.iter().map(|(_, set)| set), padding, memory.pool).into_iter().map(run));
        }
        runs
    }

    /// Completes the listings of a check that has passed. `links` is what it has found of their targets.
    pub(super) fn complete(
        all: &mut [Listing],
        table: &PointerTable,
        objects: &ObjectTables,
        links: &LinkMaps,
        pool: &WorkerPool,
    ) {
        let empty_arrays: HashSet<_> = all.iter().flat_map(|listing| listing.empty_arrays.iter().copied()).collect();
        pool.for_each(all.iter_mut(), |listing| {
            let (mut objects, last) = (ObjectView::new(objects), &mut listing.last_region);
            for (pointer_at, address, kind) in std::mem::take(&mut listing.weaks) {
                let lives = objects.get(kind, &[address, 0, 0]).is_some();
                table.set(last, pointer_at, if lives { Held::Inside } else { Held::Nothing });
            }
            for (pointer_at, address, target_type) in std::mem::take(&mut listing.links) {
                let (ends, end) = (&links[target_type + 1], target_type + 1);
                let is_end = !ends.is_empty() && ends.get(address).is_some() && !empty_arrays.contains(&(address, end));
                table.set(last, pointer_at, if is_end { Held::End } else { Held::Inside });
            }
            listing.field_numbers.iter().for_each(|(pointer_at, _)| table.set(last, *pointer_at, Held::Nothing));
        });
    }
}
