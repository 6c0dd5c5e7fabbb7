//! Finds the borrowed arrays that touch on the host, so that they can touch on the device too.
//!
//! C programs often cut the rows of a `T**` from one allocation, and then use the first row as the whole matrix. Such
//! arrays make a *slab*, which goes up as one block.

use crate::engine::plan::Plan;
use crate::engine::schedule::{WorkerPool, sort_by_key};
use crate::engine::walk::HostPtr;

/// Arrays of one plan that lie side by side on the host.
#[derive(Clone, Copy)]
pub(super) struct Slab {
    plan: &'static Plan,
    pub start: HostPtr,
    end: usize,
    /// The row lengths of each.
    row_lens: usize,
    has_several: bool,
}

impl Slab {
    pub fn len(&self) -> usize {
        (self.end - self.start.addr()) / self.plan.shape.size
    }

    /// Takes in an array that starts inside it or at its end, if that is of the same kind.
    #[inline(always)]
    fn join(&mut self, next: &Slab) -> bool {
        let joins = (self.start.addr()..=self.end).contains(&next.start.addr())
            && (self.plan.id, self.row_lens) == (next.plan.id, next.row_lens)
            && (next.start.addr() - self.start.addr()).is_multiple_of(self.plan.shape.size);
        if joins {
            self.has_several |= next.has_several || (next.start, next.end) != (self.start, self.end);
            self.end = self.end.max(next.end);
        }
        joins
    }
}

/// The arrays that one worker has met.
#[derive(Default)]
pub(super) struct SlabList(Vec<Slab>);

impl SlabList {
    #[inline(always)]
    pub fn add(&mut self, plan: &'static Plan, start: HostPtr, len: usize, row_lens: usize) {
        let slab = Slab { plan, start, end: start.addr() + len * plan.shape.size, row_lens, has_several: false };
        if plan.shape.size > 0 && !self.0.last_mut().is_some_and(|last| last.join(&slab)) {
            self.0.push(slab);
        }
    }
}

/// The slabs of more than one array, in the order of their plans and then of their addresses.
#[derive(Default)]
pub(super) struct Slabs(Vec<Slab>);

impl Slabs {
    pub const NONE: &'static Slabs = &Slabs(Vec::new());

    pub fn new<'a>(lists: impl Iterator<Item = &'a mut SlabList>, pool: &WorkerPool) -> Self {
        let mut slabs = Vec::new();
        lists.for_each(|list| slabs.append(&mut std::mem::take(&mut list.0)));
        // Addresses leave the high bits free, so the arrays of a plan come together.
        sort_by_key(pool, &mut slabs, |slab| (slab.plan.id as u64) << 48 ^ slab.start.addr() as u64);
        slabs.dedup_by(|later, earlier| earlier.join(later));
        slabs.retain(|slab| slab.has_several && slab.len() > 0);
        slabs.sort_by_key(|slab| (slab.plan.id, slab.start.addr()));
        Slabs(slabs)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The slab that holds an array, and the index there of the array's first element.
    pub fn find(&self, plan: &Plan, start: HostPtr, len: usize, row_lens: usize) -> Option<(&Slab, usize)> {
        let before = self.0.partition_point(|slab| (slab.plan.id, slab.start.addr()) <= (plan.id, start.addr()));
        let slab = self.0[..before].last().filter(|slab| (slab.plan.id, slab.row_lens) == (plan.id, row_lens))?;
        let (offset, size) = (start.addr() - slab.start.addr(), plan.shape.size);
        (offset.is_multiple_of(size) && offset / size + len <= slab.len()).then_some((slab, offset / size))
    }
}
