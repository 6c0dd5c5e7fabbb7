//! Proves that each byte has one owner, which also proves that there is no cycle.
//!
//! Claims are ranges, sorted at the end. A walk that meets blocks in the order of their addresses,
//! as it does where a kernel has not moved them, joins them as it goes, and has next to none to sort.

use crate::walk::Place;
use rayon::slice::ParallelSliceMut;
use smallvec::SmallVec;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claim {
    start: usize,
    end: usize,
    place: Place,
}

pub(super) struct Claims {
    /// For each plan, the claim that may still grow.
    open: SmallVec<[Claim; 8]>,
    closed: SmallVec<[Claim; 8]>,
    /// How many there will be at the next early search, which ends a cycle long before the memory does.
    next_search: usize,
}

impl Claims {
    pub fn new(plans: usize) -> Self {
        Claims { open: SmallVec::from_elem(Claim::default(), plans), closed: SmallVec::new(), next_search: 1 << 16 }
    }

    /// Claims a block, with the gap before it if that is under `padding`. An overlap in such a gap is
    /// a false alarm, which a careful walk then clears.
    #[inline(always)]
    pub fn join(&mut self, plan: usize, start: usize, bytes: usize, padding: usize) {
        let open = &mut self.open[plan];
        if start.wrapping_sub(open.end) >= padding {
            if open.end != 0 {
                self.closed.push(*open);
            }
            open.start = start;
        }
        open.end = start + bytes;
    }

    pub fn exactly(&mut self, start: usize, bytes: usize, place: Place) {
        self.closed.push(Claim { start, end: start + bytes, place });
    }

    pub fn is_due(&self) -> bool {
        self.closed.len() >= self.next_search
    }

    pub fn absorb(&mut self, other: &Claims) {
        self.closed.extend_from_slice(&other.closed);
        self.closed.extend(other.open.iter().copied().filter(|claim| claim.end != 0));
    }

    /// Of the places that claim a byte, the pair that the walk met first, in the order that it did.
    pub fn overlap(&mut self) -> Option<(Place, Place)> {
        self.closed.extend(self.open.iter_mut().map(std::mem::take).filter(|claim| claim.end != 0));
        self.next_search = self.next_search.max(self.closed.len() * 8);
        if self.closed.len() < 1 << 17 {
            self.closed.sort_unstable()
        } else {
            self.closed.par_sort_unstable()
        }
        let mut furthest = *self.closed.first()?;
        let mut first = None;
        for claim in &self.closed[1..] {
            if claim.start < furthest.end {
                let pair = (claim.place.min(furthest.place), claim.place.max(furthest.place));
                first = first.filter(|(_, later)| *later <= pair.1).or(Some(pair));
            }
            if claim.end > furthest.end {
                furthest = *claim;
            }
        }
        first
    }
}
