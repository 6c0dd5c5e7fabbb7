//! What one worker of a first walk finds: its tasks, what they leave to others, and where the blocks lie on the host.

use super::block::{Access, Anchor, Block, HostLayout, Spot};
use super::holdings::Holdings;
use super::job::{MeasureJob, MeasureTables, Options, Purpose};
use super::task::{GROUP, Large, Piece, Span, Task, TaskInput, TaskList, padding_of};
use crate::engine::plan::Plan;
use crate::engine::schedule::{LIST_CAPACITY, Stop, Walked};
use crate::engine::walk::{HostPtr, ObjectView, WalkPosition};
use crate::error::Problem;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// Asking the driver whether an array is pinned costs as much as staging a smaller one.
const WORTH_ASKING: usize = 1 << 20;

pub(super) struct Measure<'a> {
    pub job: &'a MeasureJob<'a>,
    pub objects: ObjectView<'a>,
    /// The task that is being made, and what it leaves to others.
    pub task: Task,
    pub pieces: SmallVec<[Piece; 1]>,
    pub groups: Vec<TaskInput>,
    pub list: TaskList,
    /// Most values need none, so they are made on first use.
    pub tables: Option<Box<MeasureTables>>,
    /// Only the worker on the calling thread has any.
    pub held: Holdings,
}

impl<'a> Measure<'a> {
    #[inline]
    pub fn new(job: &'a MeasureJob<'a>) -> Self {
        Measure {
            job,
            objects: ObjectView::new(&job.objects),
            task: Task::default(),
            pieces: SmallVec::new(),
            groups: Vec::new(),
            list: TaskList::default(),
            tables: None,
            held: Holdings::default(),
        }
    }

    #[inline(always)]
    pub fn tables(&mut self) -> &mut MeasureTables {
        self.tables.get_or_insert_with(|| MeasureTables::new(self.job.program))
    }

    /// The tape of the task that is being made.
    #[inline(always)]
    pub fn tape(&mut self) -> &mut Vec<usize> {
        if self.task.tape.capacity() == 0 {
            self.task.tape.reserve(LIST_CAPACITY);
        }
        &mut self.task.tape
    }

    /// Stops at a fault of the current part.
    #[cold]
    pub fn fail<T>(&mut self, position: &mut WalkPosition, problem: Problem, message: impl Into<String>) -> Walked<T> {
        self.tables().fault = Some(position.fault(problem, message.into()));
        Err(Stop)
    }

    /// Gives a large block its span, and leaves its elements to be cut into pieces.
    pub fn add_large(&mut self, block: &Block, anchor: Anchor) {
        let (plan, Options { is_pinned, guard_bytes, .. }) = (block.plan, self.job.options);
        let bytes = if plan.class.goes_up() { block.len * plan.stride } else { 0 };
        let is_bytes = plan.same_bytes && matches!(block.layout, HostLayout::Array);
        let is_pinned = is_bytes && bytes >= WORTH_ASKING && is_pinned.is_some_and(|ask| ask(block.host.raw(), bytes));
        if bytes > 0 && !is_pinned {
            // It is cut as bytes, since one element may be larger than a task.
            let is_cut = is_bytes && self.job.purpose == Purpose::Upload;
            let block = if is_cut { Block::new(self.job.program.bytes(), block.host, bytes, true) } else { *block };
            self.pieces.push(Piece { anchor, block, columns: &[], is_last: true });
        }
        let len = (block.bytes() + plan.gap(block.is_indexed).max(*guard_bytes))
            .next_multiple_of(plan.align.max(padding_of(anchor)));
        let written = if is_pinned { bytes } else { bytes.next_multiple_of(padding_of(anchor)) };
        self.list.larges.push(Large { block: *block, span: Span { plan, anchor, len, written }, is_pinned });
    }

    /// Leaves a large block to other tasks.
    #[inline(never)]
    pub fn defer_large(&mut self, block: &Block) -> Anchor {
        let anchor = self.job.anchors.fetch_add(1, Relaxed);
        self.add_large(block, anchor);
        anchor
    }

    /// The same for all the columns of an array, given their plans. Their anchors follow the one that it returns.
    pub fn defer_columns(&mut self, plans: &'static [usize], start: HostPtr, len: usize) -> Anchor {
        let (first, pieces) = (self.job.anchors.fetch_add(plans.len(), Relaxed), self.pieces.len());
        for (anchor, plan) in (first..).zip(plans) {
            self.add_large(&Block::new(&self.job.program.plans[*plan], start, len, true), anchor);
        }
        // One piece stands for all that go up.
        self.pieces.truncate(pieces + 1);
        self.pieces[pieces..].iter_mut().for_each(|piece| (piece.anchor, piece.columns) = (first, plans));
        first
    }

    /// Starts a group of small blocks that are left to another task.
    pub fn open_group(&mut self) -> Anchor {
        let anchor = self.job.anchors.fetch_add(1, Relaxed);
        self.groups.push(TaskInput::Group(anchor, SmallVec::new()));
        anchor
    }

    /// Adds a block to a group, which is given by its index among those of this task.
    pub fn add_to_group(&mut self, group: usize, block: &Block) {
        if let TaskInput::Group(_, blocks) = &mut self.groups[group] {
            blocks.reserve(if blocks.len() == 1 { GROUP - 1 } else { 0 });
            blocks.push(*block);
        }
    }

    /// Gives this spot to the object of an `Rc` or an `Arc`, unless it has been met before.
    #[inline(always)]
    pub fn claim_object(&mut self, kind: usize, address: usize, spot: Spot) -> bool {
        self.objects.insert(kind, &[address, 0, 0]).is_none().then(|| self.placed_object(spot)).is_some()
    }

    /// Gives this spot to the object that was just met for the first time.
    #[inline(always)]
    pub fn placed_object(&mut self, spot: Spot) {
        self.objects.set(spot.to_word());
    }

    /// Whether it has a use for where the blocks of this plan lie on the host.
    #[inline(always)]
    pub fn notes(&self, plan: &Plan) -> bool {
        plan.has_targets || self.job.notes_all
    }

    /// Meets small arrays, while no paths are recorded: the start, length and spot of each. They may have spare capacity
    /// only if there are no guard bytes.
    #[inline(always)]
    pub fn note_arrays(
        &mut self,
        plan: &'static Plan,
        arrays: impl Iterator<Item = (HostPtr, usize, Spot)> + Clone,
        access: Access,
    ) {
        if !self.notes(plan) {
            return;
        }
        self.note_runs(plan, arrays.clone().map(|(host, len, _)| (host, len)), access);
        if access.may_touch && self.job.purpose == Purpose::Upload {
            let slabs = &mut self.tables().slabs;
            arrays.clone().for_each(|(host, len, _)| slabs.add(plan, host, len, 0));
        }
        if self.job.options.guard_bytes > 0 {
            let blocks = arrays.map(|(host, len, spot)| (Block::new(plan, host, len, true), spot, access));
            self.tables().blocks.extend(blocks);
        }
    }

    /// Meets any other block.
    #[inline]
    pub fn note_block(&mut self, block: &Block, spot: Spot, access: Access) {
        if !self.notes(block.plan) {
            return;
        }
        // SAFETY: the walk found the block in the value, or keeps what it points at.
        let runs = unsafe { block.runs() };
        self.note_runs(block.plan, runs.filter(|(start, _)| !start.is_null()), access);
        if access.may_touch && self.job.purpose == Purpose::Upload {
            self.tables().slabs.add(block.plan, block.host, block.len, block.row_lens);
        }
        if self.job.options.guard_bytes > 0 || self.job.suspect.is_some() {
            self.tables().blocks.push((*block, spot, access));
        }
    }

    /// Notes the host bytes of some elements, each run given by its start and its length, which is not 0.
    #[inline(always)]
    fn note_runs(&mut self, plan: &Plan, runs: impl Iterator<Item = (HostPtr, usize)> + Clone, access: Access) {
        self.widen_target_bounds_by(plan, runs.clone());
        if let (Some(shift), size @ 1.., false) = (self.job.range_shift, plan.shape.size, access.is_repeat) {
            // Raw pointers that are taken to be distinct must prove to be.
            let may_overlap = access.is_const && (self.job.raw_may_alias || !access.is_raw);
            let ranges = &mut self.tables().ranges[usize::from(may_overlap)];
            runs.for_each(|(start, len)| ranges.add(start.addr()..start.addr() + len * size, shift));
        }
    }

    /// Notes that this task may meet link targets in a block that another has found.
    pub fn widen_target_bounds(&mut self, block: &Block) {
        // SAFETY: the walk found the block in the value, or keeps what it points at.
        self.widen_target_bounds_by(block.plan, unsafe { block.runs() });
    }

    #[inline(always)]
    fn widen_target_bounds_by(&mut self, plan: &Plan, runs: impl Iterator<Item = (HostPtr, usize)>) {
        if plan.has_targets {
            let runs = runs.map(|(start, len)| start.addr()..start.addr() + len * plan.shape.size);
            let widen = |[start, end]: [usize; 2], run: Range<usize>| [start.min(run.start), end.max(run.end)];
            self.task.target_bounds = runs.fold(self.task.target_bounds, widen);
        }
    }
}
