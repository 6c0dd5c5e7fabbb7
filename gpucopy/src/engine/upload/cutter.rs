//! Cuts a value into tasks: first what needs the calling thread, and then the rest on every thread.

use super::block::{Access, Block, LARGE, SPAN_ALIGN, Spot};
use super::holdings::Holdings;
use super::job::{MeasureJob, MeasureTables, Purpose};
use super::measure::Measure;
use super::placer::Placer;
use super::steps::{drain, start_group, start_piece};
use super::task::{Budget, FULL, Piece, ROOT, SCOUT, Span, TaskInput, TaskList};
use crate::engine::schedule::{LIST_CAPACITY, Walked, Worker, share, spare_items};
use crate::engine::walk::{BATCH, HostPtr, PathTree, WalkPosition};
use smallvec::{SmallVec, smallvec};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;

/// The byte limit of a worker's early tasks.
const SMALL: usize = 128 << 10;

/// One worker of a first walk.
///
/// Invariant: each part that it has left is valid elements of the root that `walk` was given.
struct Cutter<'a> {
    placer: Placer<Measure<'a>>,
    /// The parts that any thread may measure, and those that only the calling thread may. The next is last.
    parts: [Vec<TaskInput>; 2],
    /// The bytes of its tasks so far, and the least limit of its next one.
    done: usize,
    least: usize,
    /// What it has measured in other parts of the value.
    earlier: Vec<TaskList>,
}

/// All that a first walk has found.
pub(super) struct Findings {
    /// In the order of the image. They are not joined, since one thread would do that while all the others waited.
    pub lists: SmallVec<[TaskList; 1]>,
    /// Those of each worker that has any.
    pub tables: Vec<MeasureTables>,
    pub held: Holdings,
    pub paths: PathTree,
}

/// Walks a whole value, or as far as a fault, which is then in its side tables. This must be the calling thread.
///
/// # Safety
///
/// The root must be valid elements of its plan, and stay borrowed for as long as what is found lives.
#[inline]
pub(super) unsafe fn cut_into_tasks(job: &MeasureJob, root: Block) -> Findings {
    let (mut cutter, mut others) = (Cutter::new(job), Vec::new());
    // SAFETY: the root is valid and stays borrowed.
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| unsafe { cutter.walk(root, &mut others) })) {
        // An adapter panicked. The guards go first, so that their locks are not poisoned.
        drop(cutter);
        resume_unwind(panic);
    }
    let Cutter { placer: Placer { pass: Measure { list, tables, held, .. }, position, .. }, .. } = cutter;
    let mut tables: Vec<_> = tables.map_or_else(Vec::new, |tables| vec![*tables]);
    let mut lists: SmallVec<[_; 1]> = smallvec![list];
    lists.reserve(others.iter().map(|other| other.earlier.len() + 1).sum());
    for Cutter { placer: Placer { pass, .. }, earlier, .. } in others {
        tables.extend(pass.tables.map(|tables| *tables));
        lists.extend(earlier.into_iter().chain([pass.list]).filter(|list| !list.tasks.is_empty()));
    }
    // Threads finish in any order, and neighbours in an array should be neighbours on the device.
    lists[1..].sort_by_cached_key(|list| match list.tasks.first()?.parts.first()? {
        TaskInput::Group(anchor, _) => Some((*anchor, 0)),
        TaskInput::Piece(piece) => Some((piece.anchor, piece.block.first)),
    });
    Findings { lists, tables, held, paths: position.into_tree() }
}

impl<'a> Cutter<'a> {
    #[inline(always)]
    fn new(job: &'a MeasureJob<'a>) -> Self {
        let mut placer = Placer::new(job.program, Measure::new(job), job.options.guard_bytes, job.raw_may_alias);
        placer.position = WalkPosition::new(job.suspect.is_some());
        Cutter { placer, parts: Default::default(), done: 0, least: SMALL / 2, earlier: Vec::new() }
    }

    /// # Safety
    ///
    /// That of [`cut_into_tasks`].
    unsafe fn walk(&mut self, root: Block, others: &mut Vec<Self>) -> Walked {
        let MeasureJob { purpose, pool, .. } = *self.placer.pass.job;
        if self.placer.position.records_paths() {
            // SAFETY: the root is valid.
            unsafe { self.placer.place(&root, Access::OWNER) };
            return drain(&mut self.placer, true);
        }
        self.placer.pass.note_block(&root, Spot { anchor: ROOT, offset: 0 }, Access::OWNER);
        let is_large = root.bytes() >= LARGE;
        if is_large {
            self.placer.pass.add_large(&root, ROOT);
        }
        self.cut(root.plan.reach.needs_caller, (!is_large).then(|| TaskInput::Group(ROOT, [root].into())))?;
        // Nothing that any thread may measure leads back to what only this one may. So every guard is held, and every
        // adapter that needs this thread has run, before another thread reads the value.
        while !self.parts[1].is_empty() {
            self.cut(true, None)?;
        }
        // The next task is short, so that other threads soon have work.
        self.least = SCOUT;
        share(self, matches!(purpose, Purpose::Upload | Purpose::Overlaps).then_some(pool), others)
    }

    fn queue(parts: &mut [Vec<TaskInput>; 2], part: TaskInput) {
        let plan = match &part {
            TaskInput::Group(_, blocks) => blocks[0].plan,
            TaskInput::Piece(piece) => piece.block.plan,
        };
        parts[usize::from(plan.reach.needs_caller)].push(part);
    }

    /// The part to take next: a large block that this task has just found, or else the newest that is left.
    fn next_part(&mut self, needs_caller: bool) -> Option<TaskInput> {
        let mut found = self.placer.pass.pieces.drain(..).peekable();
        let first = found.next_if(|piece| piece.block.plan.reach.needs_caller == needs_caller);
        found.rev().for_each(|piece| Self::queue(&mut self.parts, TaskInput::Piece(piece)));
        first.map(TaskInput::Piece).or_else(|| self.parts[usize::from(needs_caller)].pop())
    }

    /// Makes one task.
    fn cut(&mut self, needs_caller: bool, first: Option<TaskInput>) -> Walked {
        let mut next = first.or_else(|| self.next_part(needs_caller));
        // A task's limit is a fraction of what this worker has measured, so that threads can share tasks evenly. A tree
        // yields work for other threads only when a task ends, so its first tasks are smaller than an array's.
        let is_array = matches!(next, Some(TaskInput::Piece(_)));
        let bytes = if is_array { (self.done / 2).max(SMALL) } else { (self.done / 3).max(self.least) }.min(FULL);
        let (budget, job) = (Budget { bytes, needs_caller }, self.placer.pass.job);
        let anchors = job.anchors.fetch_add(job.program.plans.len(), Relaxed);
        self.placer.start_task(anchors, budget);
        self.placer.pass.task.target_bounds = [usize::MAX, 0];
        while let Some(part) = next {
            let part = self.take(part)?;
            self.placer.pass.task.parts.push(part);
            next = if self.placer.used < bytes / 2 { self.next_part(needs_caller) } else { None };
        }
        drain(&mut self.placer, true)?;

        let Placer { pass, cursors, used, .. } = &mut self.placer;
        pass.groups.drain(..).for_each(|group| Self::queue(&mut self.parts, group));
        pass.pieces.drain(..).rev().for_each(|piece| Self::queue(&mut self.parts, TaskInput::Piece(piece)));
        pass.objects.release();
        let mut task = std::mem::take(&mut pass.task);
        (task.anchors, task.budget) = (anchors, budget);
        for (plan, cursor) in job.program.plans.iter().zip(&*cursors).filter(|(_, cursor)| cursor.used > 0) {
            let len = cursor.used.next_multiple_of(plan.align.max(SPAN_ALIGN));
            let written = if plan.padded || cursor.filled < cursor.used { 0 } else { cursor.used };
            task.spans.push(Span { plan, anchor: cursor.anchor, len, written });
            task.bytes += if plan.class.goes_up() { len } else { 0 };
        }
        pass.list.tasks.push(task);
        (self.done, self.least) = (self.done + *used, SMALL);
        Ok(())
    }

    /// Measures as much of a part as fits in this task, and returns that. The rest is queued.
    fn take(&mut self, part: TaskInput) -> Walked<TaskInput> {
        let placer = &mut self.placer;
        let mut piece = match part {
            TaskInput::Group(anchor, ref blocks) => {
                blocks.iter().for_each(|block| placer.pass.widen_target_bounds(block));
                // SAFETY: by the invariant, the blocks are valid. This pass writes nothing.
                let offset = unsafe { start_group(placer, blocks)? };
                let spot = Spot { anchor: placer.cursors[blocks[0].plan.id].anchor, offset };
                placer.pass.list.groups.push((anchor, spot));
                return Ok(part);
            }
            TaskInput::Piece(piece) => piece,
        };
        let Block { plan, len, .. } = piece.block;
        // Columns hold no pointers, so they have nothing to measure.
        let len = if placer.visits(plan) && piece.columns.is_empty() {
            // SAFETY: by the invariant, the block is valid. This pass writes nothing.
            unsafe { start_piece(placer, &piece.block, HostPtr::NULL, placer.budget.bytes / 2)? }
        } else {
            // Padding is zeroed first, which is quick only while the piece fits in the cache.
            let stride: usize = piece.each(placer.program).map(|piece| piece.block.plan.stride).sum();
            let bytes = if len * stride > 32 << 20 && !plan.padded { 1 << 20 } else { 256 << 10 };
            let len = (bytes / stride).clamp(1, len);
            placer.used += len * stride;
            len
        };
        piece.split(len).into_iter().for_each(|rest| Self::queue(&mut self.parts, rest));
        placer.pass.widen_target_bounds(&piece.block);
        placer.pass.task.bytes += piece.each(placer.program).map(|piece| piece.bytes().len()).sum::<usize>();
        Ok(TaskInput::Piece(piece))
    }
}

// SAFETY: a worker that is forked takes only parts that need no guard, and whose adapters run on any thread. So its
// holdings stay empty, and it only reads the value. The calling thread is inside the walk meanwhile. The only user's
// code that it runs is that of such adapters. A program that has one reads inside no `Cell`, and holds a guard on each
// `RefCell`. So nothing that a worker reads can change, even in the parts of the value that are not `Sync`.
unsafe impl Send for Cutter<'_> {}

impl Worker for Cutter<'_> {
    type Work = Vec<TaskInput>;

    fn next_len(&self) -> Option<usize> {
        self.parts[0].last().map(|part| match part {
            TaskInput::Piece(Piece { block, .. }) if self.placer.visits(block.plan) => block.len,
            _ => 1,
        })
    }

    fn spare(&mut self) -> Option<Self::Work> {
        spare_items(&mut self.parts[0], |part| match part {
            TaskInput::Piece(piece) if self.placer.visits(piece.block.plan) && piece.block.len >= 2 * BATCH => {
                piece.split(piece.block.len / 2 / BATCH * BATCH)
            }
            _ => None,
        })
    }

    fn fork(&self) -> Self {
        Cutter::new(self.placer.pass.job)
    }

    fn begin(&mut self, parts: Self::Work) {
        let list = &mut self.placer.pass.list;
        self.earlier.push(std::mem::take(list));
        list.tasks.reserve(LIST_CAPACITY / 16);
        list.groups.reserve(LIST_CAPACITY / 4);
        self.parts[0].reserve(LIST_CAPACITY / 8);
        self.parts[0].extend(parts);
        (self.done, self.least) = (0, SCOUT);
    }

    fn advance(&mut self) -> Walked {
        self.cut(false, None)
    }
}
