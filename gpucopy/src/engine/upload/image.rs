//! A measured value, laid out in one allocation: a zone for each plan, in the order of their classes.
//!
//! Keeping types apart lets a download tell a pointer to another type, skip `read_only` data, and
//! leave plain arrays on the device until their destination exists.

use super::block::{LARGE_ALIGN, SPAN_ALIGN};
use super::first_walk::FirstWalk;
use super::holdings::Holdings;
use super::job::MeasureTables;
use super::placer::Placer;
use super::replay::Replay;
use super::slabs::Slabs;
use super::task::{FULL, Large, ROOT, Span, Task, TaskList};
use crate::engine::plan::{LengthLog, Plan, Program, RecordedLengths};
use crate::engine::schedule::{Idle, WorkerPool};
use crate::engine::walk::{LinkMaps, ObjectTables, ObjectView};
use smallvec::SmallVec;
use std::any::Any;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

/// The part of an allocation that holds the blocks of one plan.
#[derive(Clone)]
pub(crate) struct Zone {
    pub plan: &'static Plan,
    pub bytes: Range<usize>,
    /// Most of it is in small blocks.
    pub is_fine: bool,
}

/// Pinned host bytes that go to the device as they are.
pub(crate) struct Direct {
    pub from: *const u8,
    pub to: Range<usize>,
}

/// All that a replay of the tasks looks up. Any thread may.
pub(super) struct Script {
    pub program: &'static Program,
    lists: SmallVec<[TaskList; 1]>,
    /// The offset of each anchor.
    pub offsets: SmallVec<[usize; 16]>,
    objects: ObjectTables,
    pub links: LinkMaps,
    guard_bytes: usize,
    raw_may_alias: bool,
    slabs: Slabs,
    /// What the threads have recorded while they packed.
    pub logs: Mutex<Vec<LengthLog>>,
}

impl Script {
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.lists.iter().flat_map(|list| &list.tasks)
    }

    pub fn larges(&self) -> impl Iterator<Item = &Large> {
        self.lists.iter().flat_map(|list| &list.larges)
    }

    /// One thread's walker, for an image at the device address `base`.
    pub fn replayer<'a, const WRITES: bool>(&'a self, base: usize, links: &'a LinkMaps) -> Placer<Replay<'a, WRITES>> {
        let pass = Replay::new(base, &self.offsets, ObjectView::new(&self.objects), links, &self.slabs);
        Placer::new(self.program, pass, self.guard_bytes, self.raw_may_alias)
    }
}

/// It borrows the value, and holds guards on its cells and locks, so it stays on the thread that measured it.
pub(crate) struct Image {
    pub(super) script: Script,
    pub(super) tables: Vec<MeasureTables>,
    _held: Holdings,
    /// See `Retries`. It comes after the guards, so that it is let go after them.
    pub(super) turn: Option<MutexGuard<'static, ()>>,
    pub zones: SmallVec<[Zone; 4]>,
    /// What no task writes, and must be zeroed.
    pub zeros: Vec<Range<usize>>,
    pub direct: Vec<Direct>,
    pub size: usize,
    pub align: usize,
}

impl Image {
    /// Its links are yet to be resolved.
    #[inline]
    pub(super) fn new(program: &'static Program, walk: FirstWalk, guard_bytes: usize) -> Self {
        let FirstWalk { found, anchors, objects, raw_may_alias, slabs } = walk;
        let (lists, (offsets, links, logs)) = (found.lists, Default::default());
        let mut script = Script { program, lists, offsets, objects, links, guard_bytes, raw_may_alias, slabs, logs };
        let spans = || script.larges().map(|large| &large.span).chain(script.tasks().flat_map(|task| &task.spans));

        let mut lens = SmallVec::<[usize; 8]>::from_elem(0, program.plans.len());
        spans().for_each(|span| lens[span.plan.id] = add(lens[span.plan.id], span.len));
        let mut large = SmallVec::<[usize; 8]>::from_elem(0, program.plans.len());
        script.larges().for_each(|Large { span, .. }| large[span.plan.id] = add(large[span.plan.id], span.len));
        let mut plans: SmallVec<[&Plan; 8]> = program.plans.iter().filter(|plan| lens[plan.id] > 0).collect();
        // A download fetches zones in this order. Its check of a root would wait for a short zone behind a long one.
        plans.sort_unstable_by_key(|plan| (plan.class, plan.is_unread(), lens[plan.id] >= FULL, plan.id));

        let (mut zones, mut zeros) = (SmallVec::<[Zone; 4]>::new(), Vec::new());
        let (mut size, mut align, mut next) = (0usize, SPAN_ALIGN, lens);
        for plan in plans {
            // A zone starts with its large blocks.
            let zone_align = plan.align.max(if large[plan.id] > 0 { LARGE_ALIGN } else { 1 });
            let start = size.next_multiple_of(zone_align);
            let end = add(start, std::mem::replace(&mut next[plan.id], start));
            zero(&mut zeros, size..if plan.class.goes_up() { start } else { end });
            zones.push(Zone { plan, bytes: start..end, is_fine: large[plan.id] < (end - start) / 2 });
            (size, align) = (end, align.max(zone_align));
        }

        let mut offsets = SmallVec::<[usize; 16]>::from_elem(0, anchors);
        for &Span { plan, anchor, len, .. } in spans() {
            offsets[anchor] = next[plan.id];
            next[plan.id] = add(next[plan.id], len);
        }
        let groups = script.lists.iter().flat_map(|list| &list.groups);
        groups.for_each(|&(anchor, spot)| offsets[anchor] = offsets[spot.anchor] + spot.offset);

        let mut direct = Vec::new();
        for Large { block, span, is_pinned } in script.larges().filter(|large| large.span.plan.class.goes_up()) {
            let start = offsets[span.anchor];
            direct.extend(is_pinned.then(|| Direct { from: block.host.raw(), to: start..start + span.written }));
            zero(&mut zeros, start + span.written..start + span.len);
        }

        script.offsets = offsets;
        Image { script, tables: found.tables, _held: found.held, turn: None, zones, zeros, direct, size, align }
    }

    /// The offset of the root.
    pub fn root(&self) -> usize {
        self.script.offsets[ROOT]
    }

    /// Whether any link points into these bytes of the image.
    pub fn has_link_into(&self, bytes: Range<usize>, pool: &WorkerPool) -> bool {
        self.script.links.target_with(pool, |value| bytes.contains(&(value - 1))).is_some()
    }

    /// Whether any link points at the end of an array.
    pub fn has_ends(&self) -> bool {
        self.script.links.has_ends()
    }

    /// The lengths that the device has no number for, at the addresses for which it was last packed.
    pub fn take_lengths(&self) -> RecordedLengths {
        RecordedLengths::new(std::mem::take(&mut Idle::lock(&self.script.logs)))
    }

    /// What keeps other libraries' buffers alive.
    pub fn take_retained(&mut self) -> Vec<Box<dyn Any + Send + Sync>> {
        self.tables.iter_mut().flat_map(|tables| std::mem::take(&mut tables.retained)).collect()
    }

    /// The bytes of every block, in no order. They are listed only if the options ask for guard bytes.
    pub fn blocks(&self) -> impl Iterator<Item = Range<usize>> {
        self.tables.iter().flat_map(|tables| &tables.blocks).map(|(block, spot, _)| {
            let start = self.script.offsets[spot.anchor] + spot.offset;
            start..start + block.bytes()
        })
    }
}

/// Stops at a size that no device has, so that allocating it fails and nothing overflows.
fn add(bytes: usize, more: usize) -> usize {
    (bytes + more).min(1 << 60)
}

fn zero(zeros: &mut Vec<Range<usize>>, range: Range<usize>) {
    match zeros.last_mut() {
        _ if range.is_empty() => {}
        Some(last) if last.end == range.start => last.end = range.end,
        _ => zeros.push(range),
    }
}
