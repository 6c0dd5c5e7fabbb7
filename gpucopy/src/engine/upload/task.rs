//! What the first walk cuts a value into.

use super::block::{Anchor, Block, LARGE_ALIGN, SPAN_ALIGN, Spot};
use crate::engine::plan::{Plan, Program};
use smallvec::SmallVec;
use std::ops::Range;

/// The anchor of the root.
pub(super) const ROOT: Anchor = 0;

/// A task that has this many bytes leaves all that it then finds to other tasks.
pub(super) const FULL: usize = 512 << 10;
/// The byte limit of a task whose purpose is to find work for other threads.
pub(super) const SCOUT: usize = 8 << 10;
/// A strip whose blocks have more bytes than this is placed one block at a time, so that a task can end inside it.
pub(super) const STRIP_BYTES: usize = 128 << 10;
/// The most blocks in a group. Threads can share groups, but not the blocks of one.
pub(super) const GROUP: usize = 16;

/// What a large block is padded to, so that the next starts as it must. The root has a zone to itself.
pub(super) fn padding_of(anchor: Anchor) -> usize {
    if anchor == ROOT { SPAN_ALIGN } else { LARGE_ALIGN }
}

/// Work that one staging chunk can hold, and that any thread can repeat alone.
#[derive(Default)]
pub(super) struct Task {
    pub parts: SmallVec<[TaskInput; 1]>,
    /// The anchor of its span of the first plan. Those of the other plans follow it.
    pub anchors: Anchor,
    pub budget: Budget,
    /// Those that are not empty.
    pub spans: SmallVec<[Span; 4]>,
    /// What a replay cannot work out for itself, in the order that it will ask.
    pub tape: Vec<usize>,
    /// For each pointer to an object that others may lead to, whether it was the first.
    pub firsts: Vec<bool>,
    /// The host addresses between which all its link targets lie.
    pub target_bounds: [usize; 2],
    /// What it needs of a staging chunk.
    pub bytes: usize,
}

/// When a task is full.
#[derive(Clone, Copy, Default)]
pub(super) struct Budget {
    /// At this many bytes it leaves blocks that have pointers to other tasks.
    pub bytes: usize,
    /// Only the calling thread may measure the task. After [`SCOUT`] bytes it leaves to other tasks what any thread
    /// may.
    pub needs_caller: bool,
}

/// Where a task starts from.
pub(super) enum TaskInput {
    /// Small blocks of one plan, which the task places in a row in its own span.
    Group(Anchor, SmallVec<[Block; 1]>),
    Piece(Piece),
}

/// Some of the elements of a large block.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub anchor: Anchor,
    pub block: Block,
    /// If it stands for those elements in each column of an array, the plans of these. Their anchors start at `anchor`.
    pub columns: &'static [usize],
    pub is_last: bool,
}

impl Piece {
    /// Itself, or what it stands for in each column that goes up.
    pub fn each(self, program: &'static Program) -> impl Iterator<Item = Piece> + Clone {
        let column = move |(anchor, plan): (Anchor, &usize)| Piece {
            anchor,
            block: Block { plan: &program.plans[*plan], ..self.block },
            columns: &[],
            ..self
        };
        let columns = (self.anchor..).zip(self.columns).map(column).filter(|piece| piece.block.plan.class.goes_up());
        self.columns.is_empty().then_some(self).into_iter().chain(columns)
    }

    /// Its bytes in its block. The last piece has the padding too.
    pub fn bytes(&self) -> Range<usize> {
        let (start, stride) = (self.block.first, self.block.plan.stride);
        let end = (start + self.block.len) * stride;
        start * stride..if self.is_last { end.next_multiple_of(padding_of(self.anchor)) } else { end }
    }

    /// Keeps the first `len` elements, and returns the rest if there is one.
    pub fn split(&mut self, len: usize) -> Option<TaskInput> {
        let is_cut = len < self.block.len;
        is_cut.then(|| {
            TaskInput::Piece(Piece {
                block: self.block.split(len),
                is_last: std::mem::take(&mut self.is_last),
                ..*self
            })
        })
    }
}

/// The bytes that a task, or a large block, has in one zone.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub plan: &'static Plan,
    pub anchor: Anchor,
    pub len: usize,
    /// Up to this offset, the steps write every byte.
    pub written: usize,
}

/// A block with an address of its own.
pub(super) struct Large {
    pub block: Block,
    /// Its bytes from `written` on are not copied, and must be zeroed.
    pub span: Span,
    /// The device can read it where it is, so it needs no staging.
    pub is_pinned: bool,
}

/// What one worker has measured from the work that it was given at one time.
#[derive(Default)]
pub(super) struct TaskList {
    pub tasks: SmallVec<[Task; 1]>,
    pub larges: Vec<Large>,
    /// Where each group was placed.
    pub groups: SmallVec<[(Anchor, Spot); 2]>,
}
