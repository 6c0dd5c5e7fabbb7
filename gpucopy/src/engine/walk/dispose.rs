//! Decides which thread drops what. The user's code, and the counts of an `Rc`, stay on the calling thread.

use super::arenas::group_by_arena;
use super::array::ErasedVec;
use super::dropper::Dropper;
use crate::engine::plan::DropFacts;
use crate::engine::schedule::{MOST_EFFORT, Walked, Worker, WorkerPool, share, spare_items};
use foldhash::HashMap;
use std::panic::resume_unwind;

/// A panic in one `Drop` does not stop the rest; the first is resumed at the end.
///
/// # Safety
///
/// Each array must own valid, aligned values, and its allocation unless its capacity is 0. The caller gives them up.
pub(super) unsafe fn dispose(values: Vec<ErasedVec>, pool: Option<&WorkerPool>) {
    let mut dropper = Dropper { work: values, has_helpers: pool.is_some(), ..Dropper::default() };
    let mut for_any_thread = Vec::new();
    while !dropper.work.is_empty() {
        match dropper.work.pop_if(|array| pool.is_some() && !DropFacts::of(array.shape).stays_on_caller) {
            Some(array) => for_any_thread.push(array),
            None => _ = dropper.drop_newest(),
        }
    }
    if let Some(pool) = pool.filter(|_| !for_any_thread.is_empty()) {
        let mut disposer = Disposer::new(pool, pool.threads() > 1);
        // Handles lead anywhere, so the arrays that they come from cannot be grouped by arena. A second round groups them.
        let last_handles = disposer.drop_together(for_any_thread);
        disposer.drop_together(last_handles);
        // SAFETY: by the invariant each group owns its values, and any thread may drop them.
        pool.for_each(disposer.groups.into_iter(), |group| unsafe { dispose(group, None) });
        // SAFETY: their values have all been dropped, and they own their allocations.
        unsafe { dispose(disposer.emptied, None) };
    }
    if let Some(panic) = dropper.panic.filter(|_| !std::thread::panicking()) {
        resume_unwind(panic);
    }
}

/// One of the workers that drop what any thread may. Invariant: all its arrays are as a [`Dropper`] has them.
struct Disposer<'a> {
    pool: &'a WorkerPool,
    dropper: Dropper,
    /// Arrays that one thread should drop together, after the work list.
    groups: Vec<Vec<ErasedVec>>,
    /// The allocations of the arrays that were cut into pieces. No worker knows when all the pieces are done.
    emptied: Vec<ErasedVec>,
}

impl<'a> Disposer<'a> {
    fn new(pool: &'a WorkerPool, keeps_last_handles: bool) -> Self {
        let last_handles = keeps_last_handles.then(HashMap::default);
        let dropper = Dropper { has_helpers: true, last_handles, ..Dropper::default() };
        Disposer { pool, dropper, groups: Vec::new(), emptied: Vec::new() }
    }

    /// Drops arrays on all threads, but for those that it leaves in `groups`. Returns the last handles that were kept, and
    /// keeps none from then on.
    fn drop_together(&mut self, arrays: Vec<ErasedVec>) -> Vec<ErasedVec> {
        self.queue(arrays);
        let mut others = Vec::new();
        // Only the user's code can fail, and none is left.
        let _ = share(self, Some(self.pool), &mut others);
        for other in &mut others {
            self.emptied.append(&mut other.emptied);
            self.groups.append(&mut other.groups);
        }
        let kept = others.iter_mut().chain([self]).filter_map(|worker| worker.dropper.last_handles.take());
        kept.flatten().flat_map(|(_, list)| list.arrays).collect()
    }

    fn queue(&mut self, mut arrays: Vec<ErasedVec>) {
        // Whoever drops the last handle of a deep object gets all that is below it, so groups of those would not be even.
        let is_uneven =
            |array: &mut ErasedVec| matches!(DropFacts::of(array.shape), DropFacts { is_deep: true, shares: true, .. });
        self.dropper.work.extend(arrays.extract_if(.., is_uneven));
        // SAFETY: by the invariant their values are valid.
        match unsafe { group_by_arena(&arrays, self.pool) } {
            Some(groups) => self.groups.extend(groups),
            None => self.dropper.work.append(&mut arrays),
        }
    }

    /// Queues a long array in pieces.
    fn cut(&mut self, array: ErasedVec) {
        let piece =
            |first| ErasedVec { start: array.at(first), len: MOST_EFFORT.min(array.len - first), capacity: 0, ..array };
        self.queue((0..array.len).step_by(MOST_EFFORT).map(piece).collect());
        self.emptied.push(ErasedVec { len: 0, ..array });
    }
}

impl Worker for Disposer<'_> {
    type Work = Vec<ErasedVec>;

    fn next_len(&self) -> Option<usize> {
        self.dropper.work.last().map(|array| array.len)
    }

    fn spare(&mut self) -> Option<Self::Work> {
        spare_items(&mut self.dropper.work, |_| None)
    }

    fn fork(&self) -> Self {
        Disposer::new(self.pool, self.dropper.last_handles.is_some())
    }

    fn begin(&mut self, work: Self::Work) {
        self.dropper.work = work;
    }

    fn advance(&mut self) -> Walked {
        let mut done = 0;
        while done < MOST_EFFORT && !self.dropper.work.is_empty() {
            if let Some(long) = self.dropper.work.pop_if(|array| array.len > MOST_EFFORT && array.shape.drop.is_some())
            {
                self.cut(long);
                break;
            }
            done += self.dropper.drop_newest().min(MOST_EFFORT);
        }
        Ok(())
    }
}
