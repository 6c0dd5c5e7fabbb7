//! Gives blocks their places in the image, and queues their elements.
//!
//! A task puts the blocks of each plan one after another in a *span*. When the task is full, what it still
//! finds is left to other tasks. Every pass makes these choices alike, from the sizes alone.

use super::block::{Access, Anchor, Block, HostLayout, LARGE, Pair, SPAN_ALIGN, Spot};
use super::pass::HostPass;
use super::task::{Budget, FULL, GROUP, SCOUT};
use crate::engine::plan::{Plan, Program};
use crate::engine::walk::{BATCH, HostPtr, WalkPosition, WorkList, copy_bytes, copy_spaced, prefetch};
use smallvec::SmallVec;

pub(super) const CHANGED: &str = "the value changed while it was being uploaded";

/// How far a task has filled one span, or one group.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub anchor: Anchor,
    pub used: usize,
    /// How many of the used bytes are sure to be written.
    pub filled: usize,
    /// In a replay: the span's device address, the room for its bytes, and its length.
    pub address: usize,
    pub out: HostPtr,
    pub len: usize,
}

impl Cursor {
    pub fn new(anchor: Anchor) -> Self {
        Cursor { anchor, used: 0, filled: 0, address: 0, out: HostPtr::NULL, len: 0 }
    }

    /// The offset of a new block. After it come `more` bytes that hold no element.
    #[inline(always)]
    pub fn advance<P: HostPass>(&mut self, align: usize, bytes: usize, more: usize) -> usize {
        let offset = (self.used + align - 1) & !(align - 1);
        (self.used, self.filled) = (offset + bytes + more, self.filled + bytes);
        assert!(!P::WRITES || self.used <= self.len, "{CHANGED}");
        offset
    }
}

/// Small blocks that a later task will place in a row, so that their offsets from the first are known now.
struct OpenGroup {
    plan: usize,
    index: usize,
    blocks: usize,
    cursor: Cursor,
}

/// The state of one thread's walk.
///
/// Invariant: each element in `work` is a valid host element of its plan and, if the pass writes, has room for
/// its device bytes, which are zero if the plan is padded.
pub(super) struct Placer<P> {
    pub program: &'static Program,
    pub pass: P,
    pub position: WalkPosition,
    /// A block comes with the room for its first element.
    pub work: WorkList<Pair, (Block, HostPtr)>,
    /// By plan.
    pub cursors: SmallVec<[Cursor; 8]>,
    groups: Vec<OpenGroup>,
    groups_opened: usize,
    /// The bytes of this task so far.
    pub used: usize,
    pub budget: Budget,
    /// The current batch was gathered, so its nodes have had their children placed.
    pub has_children: bool,
    /// Unused bytes after each block.
    pub guard_bytes: usize,
    /// Whether to look for raw pointers that lead to the same small array.
    pub raw_may_alias: bool,
}

impl<P: HostPass> Placer<P> {
    pub fn new(program: &'static Program, pass: P, guard_bytes: usize, raw_may_alias: bool) -> Self {
        Placer {
            program,
            pass,
            position: WalkPosition::new(false),
            work: WorkList::default(),
            cursors: SmallVec::new(),
            groups: Vec::new(),
            groups_opened: 0,
            used: 0,
            budget: Budget::default(),
            has_children: false,
            guard_bytes,
            raw_may_alias,
        }
    }

    /// Starts a task, whose spans have the anchors from `anchors` on.
    pub fn start_task(&mut self, anchors: Anchor, budget: Budget) {
        self.cursors.clear();
        self.cursors.extend((anchors..anchors + self.program.plans.len()).map(Cursor::new));
        self.groups.clear();
        (self.groups_opened, self.used, self.budget) = (0, 0, budget);
    }

    /// The offset in a plan's span from which this task starts no more blocks.
    #[inline]
    pub fn end_for(&self, plan: &Plan) -> usize {
        let full = match self.budget {
            _ if plan.leaf => FULL,
            Budget { needs_caller: true, .. } if !plan.reach.needs_caller => SCOUT,
            Budget { bytes, .. } => bytes,
        };
        let end = self.cursors[plan.id].used + full.saturating_sub(self.used);
        // A list's span runs on to a multiple of `SPAN_ALIGN`, so that no padding parts it from the next span. A
        // download can then check the list on every thread.
        let whole = plan.stride << SPAN_ALIGN.ilog2().saturating_sub(plan.stride.trailing_zeros());
        if plan.children.len() == 1 && whole <= LARGE && self.used < full + LARGE {
            end.next_multiple_of(whole)
        } else {
            end
        }
    }

    #[inline(always)]
    pub fn is_full_for(&self, plan: &Plan) -> bool {
        self.cursors[plan.id].used >= self.end_for(plan)
    }

    /// The unused bytes after a block.
    #[inline(always)]
    pub fn gap(&self, plan: &Plan, is_indexed: bool) -> usize {
        self.guard_bytes.max(plan.gap(is_indexed))
    }

    /// The bytes from one single element of a plan to the next.
    #[inline(always)]
    pub fn spacing(&self, plan: &Plan) -> usize {
        (plan.stride + self.gap(plan, false) + plan.align - 1) & !(plan.align - 1)
    }

    /// Takes back a cursor that a loop has advanced.
    #[inline(always)]
    pub fn set_cursor(&mut self, plan: &Plan, cursor: Cursor) {
        self.used += cursor.used - self.cursors[plan.id].used;
        self.cursors[plan.id] = cursor;
    }

    /// Finds a block its place, in this task or another.
    ///
    /// # Safety
    ///
    /// The block must be valid elements of its plan, and stay so for the whole upload.
    #[inline]
    pub unsafe fn place(&mut self, block: &Block, access: Access) -> Spot {
        let plan = block.plan;
        let spot = if self.position.records_paths() {
            // SAFETY: the block is valid, and a pass that records paths writes nothing.
            unsafe { self.visit(block, HostPtr::NULL) };
            Spot::default()
        } else if block.bytes() >= LARGE {
            Spot { anchor: self.pass.keep(|first| first.defer_large(block)), offset: 0 }
        } else if self.is_full_for(plan) {
            self.defer(block)
        } else {
            let (spot, out) = self.allot(block);
            // SAFETY: the block is valid, and that is its room.
            unsafe { self.visit(block, out) };
            spot
        };
        self.pass.if_first(|first| first.note_block(block, spot, access));
        spot
    }

    /// Takes the next bytes of a span for a small block.
    #[inline(always)]
    pub fn allot(&mut self, block: &Block) -> (Spot, HostPtr) {
        let (mut cursor, filled) = (self.cursors[block.plan.id], block.len * block.plan.stride);
        let offset =
            cursor.advance::<P>(block.align(), filled, block.bytes() - filled + self.gap(block.plan, block.is_indexed));
        self.set_cursor(block.plan, cursor);
        (Spot { anchor: cursor.anchor, offset }, cursor.out.add(offset))
    }

    #[inline(never)]
    fn defer(&mut self, block: &Block) -> Spot {
        // The nodes that a tree leaves differ so much in what they lead to that each must be shared on its own.
        let most = if block.plan.children.len() > 1 { 1 } else { GROUP };
        self.groups.retain(|group| group.plan != block.plan.id || (group.blocks < most && group.cursor.used < LARGE));
        let known = self.groups.iter().position(|group| group.plan == block.plan.id);
        let index = known.unwrap_or_else(|| {
            let cursor = Cursor { len: usize::MAX, ..Cursor::new(self.pass.keep(|first| first.open_group())) };
            self.groups.push(OpenGroup { plan: block.plan.id, index: self.groups_opened, blocks: 0, cursor });
            self.groups_opened += 1;
            self.groups.len() - 1
        });
        let (gap, group) = (self.gap(block.plan, block.is_indexed), &mut self.groups[index]);
        group.blocks += 1;
        self.pass.if_first(|first| first.add_to_group(group.index, block));
        Spot { anchor: group.cursor.anchor, offset: group.cursor.advance::<P>(block.align(), block.bytes(), gap) }
    }

    /// Whether the pass has anything to do with the elements of a plan.
    #[inline(always)]
    pub fn visits(&self, plan: &Plan) -> bool {
        plan.class.goes_up() && (!plan.leaf || self.pass.needs_leaves(plan))
    }

    /// Copies a block if it has the same bytes on both sides, and otherwise queues it.
    ///
    /// # Safety
    ///
    /// The block must be valid elements of its plan. If the pass writes, `out` must be the room for them, and zero if
    /// the plan is padded.
    #[inline]
    pub unsafe fn visit(&mut self, block: &Block, mut out: HostPtr) {
        let plan = block.plan;
        // SAFETY: the block is valid.
        unsafe { meet_end(&mut self.pass, block, out) };
        if !self.visits(plan) || block.len == 0 {
            return;
        }
        if let Some(offset) = plan.member.filter(|_| P::WRITES) {
            let first = block.host.add(block.first * plan.shape.size + offset);
            // SAFETY: a projection is an array, each of whose elements has its device bytes at that offset.
            return unsafe {
                copy_spaced((first.raw(), plan.shape.size), (out.raw(), plan.stride), block.len, plan.stride)
            };
        }
        let is_whole = block.len >= BATCH || block.row_lens > 0 || !matches!(block.layout, HostLayout::Array);
        if !plan.same_bytes && (is_whole || self.position.records_paths()) {
            return self.work.blocks.push((*block, out));
        }
        // SAFETY: the block is valid.
        for (host, len) in unsafe { block.runs() } {
            if !plan.same_bytes {
                enqueue(self.work.queue(plan, false), plan, Pair { host, out }, len);
            } else if P::WRITES {
                // SAFETY: the elements have the same bytes on both sides, and this is their part of the room.
                unsafe { copy_bytes(host.raw(), out.raw(), len * plan.stride) };
            } else {
                meet_plain_targets(&mut self.pass, plan, Pair { host, out }, len);
            }
            out = out.add(len * plan.stride);
        }
    }
}

/// Adds `len` elements in a row to their plan's queue. They are fetched while other batches have their turn.
#[inline(always)]
pub(super) fn enqueue(queue: &mut Vec<Pair>, plan: &Plan, first: Pair, len: usize) {
    let (size, stride) = (plan.shape.size, plan.stride);
    prefetch(first.host.raw(), len * size);
    for index in (0..len).rev() {
        queue.push(Pair { host: first.host.add(index * size), out: first.out.add(index * stride) });
    }
}

/// Shows a pass the end of a block, if that is an array whose end a link can point at.
///
/// # Safety
///
/// That of [`Block::runs`].
#[inline(always)]
pub(super) unsafe fn meet_end(pass: &mut impl HostPass, block: &Block, out: HostPtr) {
    if let Some(end) = block.plan.end.filter(|_| block.is_indexed) {
        // SAFETY: the block's `host` is still what its `layout` says.
        let (start, len) = unsafe { block.runs() }.last().unwrap_or((block.host, 0));
        pass.end(end, start.add(len * block.plan.shape.size), out.addr() + block.len * block.plan.stride);
    }
}

/// Shows a pass the link targets in `len` plain elements.
#[inline(always)]
pub(super) fn meet_plain_targets(pass: &mut impl HostPass, plan: &Plan, first: Pair, len: usize) {
    plan.plain_targets(len, |site, offset, stride, count| {
        pass.target_run(site, first.host.add(offset), first.out.addr() + offset, stride, count);
    });
}
