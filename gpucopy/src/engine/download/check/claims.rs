//! Proves that each byte has one owner, which also proves that there is no cycle.
//!
//! Each block is a claim on its bytes. Claims that follow one another join up, as they do where a kernel has
//! moved nothing, and the others go in a [`RangeSet`].

use crate::engine::download::memory::Region;
use crate::engine::plan::Plan;
use crate::engine::walk::{Batch, DevicePtr, InlinedMap, Place, RangeSet};
use smallvec::SmallVec;
use std::hint::select_unpredictable;

/// The logarithm of what a heap's blocks are a multiple of.
const HEAP_SHIFT: u32 = 4;
pub(super) const HEAP_GRANULE: usize = 1 << HEAP_SHIFT;

/// The claim of one plan that may still grow, and how the blocks of its region are claimed.
#[derive(Clone, Copy, Default)]
pub(super) struct OpenClaim {
    start: usize,
    end: usize,
    /// The bytes of the blocks that were added since it was opened.
    bytes: usize,
    shift: u32,
    /// A block's end is rounded up to a multiple of one more than this.
    round: usize,
    /// All ones if a claim may take in the padding before a block, and otherwise 0.
    gap_mask: usize,
}

impl OpenClaim {
    /// Claims a block. `align` is what an upload would have aligned it to.
    #[inline(always)]
    pub fn add(&mut self, closed: &mut RangeSet, address: DevicePtr, bytes: usize, align: usize) {
        if let ([start, end], true) = self.extend_or_replace(address, bytes, align) {
            closed.add(start..end, self.shift);
        }
    }

    /// The same for the blocks of a strip. It takes no branch on which of them join up.
    #[inline(always)]
    pub fn add_each(&mut self, closed: &mut RangeSet, blocks: impl Iterator<Item = (DevicePtr, usize, usize)>) {
        let mut ended = Batch::new();
        let replaced = InlinedMap(blocks, |(address, bytes, align)| self.extend_or_replace(address, bytes, align));
        ended.select(replaced).iter().for_each(|&[start, end]| closed.add(start..end, self.shift));
    }

    /// Makes the claim end with a block. Returns the claim as it was, and whether the block has replaced it.
    #[inline(always)]
    fn extend_or_replace(&mut self, address: DevicePtr, bytes: usize, align: usize) -> ([usize; 2], bool) {
        let OpenClaim { start, end, .. } = *self;
        let is_apart = address.addr().wrapping_sub(end) > (align - 1) & self.gap_mask;
        self.start = select_unpredictable(is_apart, address.addr(), start);
        (self.end, self.bytes) = ((address.addr() + bytes + self.round) & !self.round, self.bytes + bytes);
        ([start, end], is_apart & (end != 0))
    }

    #[inline(always)]
    fn close(&self, closed: &mut RangeSet) {
        if self.end != 0 {
            closed.add(self.start..self.end, self.shift);
        }
    }
}

/// One worker's claims.
pub(super) struct Claims {
    /// Unless it is exact, a claim takes in the padding around its block. Two blocks that share only padding,
    /// which a kernel can bring about, then look like an overlap.
    is_exact: bool,
    /// By plan.
    open: SmallVec<[OpenClaim; 6]>,
    pub closed: RangeSet,
    /// The bytes that it has claimed, and not yet taken from what all workers may.
    pub bytes: usize,
    /// While paths are recorded, every claim is listed here instead: its start, its end and its place.
    listed: Vec<(usize, usize, Place)>,
    next_search: usize,
}

impl Claims {
    #[inline(always)]
    pub fn new(plans: usize, is_exact: bool) -> Self {
        let open = SmallVec::from_elem(OpenClaim::default(), plans);
        Claims { is_exact, open, closed: RangeSet::default(), bytes: 0, listed: Vec::new(), next_search: 1 << 16 }
    }

    /// Whether a claim in this region takes in the padding before its block.
    pub fn joins(&self, region: &Region) -> bool {
        !self.is_exact && region.plan.is_some()
    }

    /// Lends a plan's open claim, for blocks in this region.
    #[inline(always)]
    pub fn open(&mut self, plan: &Plan, region: &Region) -> OpenClaim {
        let (shift, round, gap_mask) = match region.plan {
            _ if self.is_exact => (0, 0, 0),
            Some(zone) => (zone.align.ilog2(), 0, usize::MAX),
            None => (HEAP_SHIFT, HEAP_GRANULE - 1, 0),
        };
        let open = &mut self.open[plan.id];
        if !(region.start..region.end).contains(&open.start) {
            std::mem::take(open).close(&mut self.closed);
        }
        OpenClaim { bytes: 0, shift, round, gap_mask, ..*open }
    }

    #[inline(always)]
    pub fn give_back(&mut self, plan: &Plan, open: OpenClaim) {
        (self.open[plan.id], self.bytes) = (open, self.bytes + open.bytes);
    }

    /// Claims one block in a region. `align` is what an upload would have aligned it to.
    #[inline(always)]
    pub fn add(&mut self, plan: &Plan, region: &Region, address: DevicePtr, bytes: usize, align: usize) {
        let mut open = self.open(plan, region);
        open.add(&mut self.closed, address, bytes, align);
        self.give_back(plan, open);
    }

    pub fn add_with_place(&mut self, address: DevicePtr, bytes: usize, place: Place) {
        self.listed.push((address.addr(), address.addr() + bytes, place));
        self.bytes += bytes;
    }

    pub fn close_all(&mut self) {
        self.open.iter_mut().for_each(|open| std::mem::take(open).close(&mut self.closed));
    }

    /// Whether it is known to have an overlap. Looking now and then ends a cycle long before the memory does.
    pub fn has_overlap(&mut self) -> bool {
        self.closed.overlaps_itself || (self.listed.len() >= self.next_search && self.first_overlap().is_some())
    }

    /// Of the places that claim a byte twice, the pair that the walk met first, in the order that it did.
    pub fn first_overlap(&mut self) -> Option<(Place, Place)> {
        self.next_search = self.next_search.max(self.listed.len() * 8);
        self.listed.sort_unstable();
        let (&(_, mut furthest, mut its_place), rest) = self.listed.split_first()?;
        let mut first = None;
        for &(start, end, place) in rest {
            if start < furthest {
                let pair = (place.min(its_place), place.max(its_place));
                first = first.filter(|(_, later)| *later <= pair.1).or(Some(pair));
            }
            if end > furthest {
                (furthest, its_place) = (end, place);
            }
        }
        first
    }
}
