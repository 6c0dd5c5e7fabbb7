//! The pass of the first walk: it counts bytes, and keeps what a replay will look up.

use super::block::{Access, Anchor, Block, Entry, Source, Spot, Strip};
use super::holdings::{Holding, Holdings};
use super::job::{Job, Options, Purpose, SideTables, Suspect, TargetRun};
use super::order::{EqualKeys, list_entries, sort_entries};
use super::pass::Pass;
use super::placer::GROUP;
use super::slabs::Slabs;
use super::table::HostTable;
use super::task::{Large, Measured, Part, Piece, Span, Task, padding_of};
use crate::engine::plan::{Adapter, Follow, Map, Mark, Plan, Sharing, Table};
use crate::engine::schedule::{LIST_CAPACITY, Stop, Walked};
use crate::engine::walk::{AddressList, AddressMap, BATCH, Batch, HostPtr, ObjectKey, ObjectView};
use crate::engine::walk::{Owned, Position};
use crate::error::{Problem, short_name};
use crate::types::shape::{Cell, Elements, Foreign, Owner, Raw, Unreadable, ValidateFn};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// Asking the driver whether an array is pinned costs as much as staging a smaller one.
const WORTH_ASKING: usize = 1 << 20;
const EQUAL_KEYS: &str = "has two keys that differ only in fields that do not travel; make those fields travel";

pub(super) struct Measure<'a> {
    pub job: &'a Job<'a>,
    pub objects: ObjectView<'a>,
    /// The task that is being made, and what it leaves to others.
    pub task: Task,
    pub pieces: SmallVec<[Piece; 1]>,
    pub groups: Vec<Part>,
    pub measured: Measured,
    pub tables: SideTables,
    /// Only the worker on the calling thread has any.
    pub held: Holdings,
}

impl<'a> Measure<'a> {
    /// The tape of the task that is being made.
    #[inline(always)]
    fn tape(&mut self) -> &mut Vec<usize> {
        if self.task.tape.capacity() == 0 {
            self.task.tape.reserve(LIST_CAPACITY);
        }
        &mut self.task.tape
    }

    pub fn new(job: &'a Job<'a>) -> Self {
        let links = job.program.targets.iter().map(|target| AddressList::new(target.host_shift)).collect();
        Measure {
            job,
            objects: ObjectView::new(&job.objects),
            task: Task::default(),
            pieces: SmallVec::new(),
            groups: Vec::new(),
            measured: Measured::default(),
            tables: SideTables { links, ranges: job.range_shift.map(|_| Box::default()), ..SideTables::default() },
            held: Holdings::default(),
        }
    }

    /// Keeps a number for the replay.
    fn record(&mut self, number: usize) -> usize {
        self.tape().push(number);
        number
    }

    /// Gives a large block its span, and leaves its elements to be cut into pieces.
    pub fn add_large(&mut self, block: &Block, anchor: Anchor) {
        let (plan, Options { is_pinned, guard, .. }) = (block.plan, self.job.options);
        let bytes = if plan.class.goes_up() { block.len * plan.stride } else { 0 };
        let is_bytes = plan.plain && matches!(block.source, Source::Array);
        let is_pinned = is_bytes && bytes >= WORTH_ASKING && is_pinned.is_some_and(|ask| ask(block.host.raw(), bytes));
        if bytes > 0 && !is_pinned {
            // One plain element may be larger than a task.
            let is_cut = is_bytes && self.job.purpose == Purpose::Upload;
            let block = if is_cut { Block::new(self.job.program.bytes(), block.host, bytes, true) } else { *block };
            self.pieces.push(Piece { anchor, block, columns: &[], is_last: true });
        }
        let len = (block.bytes() + plan.gap(block.is_indexed).max(*guard))
            .next_multiple_of(plan.align.max(padding_of(anchor)));
        let written = if is_pinned { bytes } else { bytes.next_multiple_of(padding_of(anchor)) };
        self.measured.larges.push(Large { block: *block, span: Span { plan, anchor, len, written }, is_pinned });
    }

    /// Notes the host bytes of some elements, each run given by its start and its length, which is not 0.
    #[inline(always)]
    fn note_runs(&mut self, plan: &Plan, runs: impl Iterator<Item = (HostPtr, usize)> + Clone, access: Access) {
        let size = plan.shape.size;
        let runs = runs.map(move |(start, len)| start.addr()..start.addr() + len * size);
        if plan.has_marks {
            let widen = |[start, end]: [usize; 2], run: Range<usize>| [start.min(run.start), end.max(run.end)];
            self.task.marked = runs.clone().fold(self.task.marked, widen);
        }
        if let (Some(ranges), Some(shift), 1..) = (&mut self.tables.ranges, self.job.range_shift, size)
            && !access.is_repeat
        {
            // Raw pointers that are taken to be distinct must prove to be.
            let ranges = &mut ranges[usize::from(access.is_const && (self.job.raw_may_alias || !access.is_raw))];
            runs.for_each(|run| ranges.add(run, shift));
        }
    }

    /// Notes that this task may meet link targets in a block that another has found.
    pub fn widen_marked(&mut self, block: &Block) {
        // SAFETY: the walk found the block in the value, or keeps what it points at.
        for (start, len) in unsafe { block.runs() }.filter(|_| block.plan.has_marks) {
            let end = start.addr() + len * block.plan.shape.size;
            self.task.marked = [self.task.marked[0].min(start.addr()), self.task.marked[1].max(end)];
        }
    }
}

impl Pass for Measure<'_> {
    const WRITES: bool = false;
    const IS_FIRST: bool = true;

    fn needs_leaves(&self, plan: &Plan) -> bool {
        match self.job.purpose {
            Purpose::Upload | Purpose::Overlaps => false,
            Purpose::Index => plan.has_marks,
            Purpose::Validate => plan.reach.validates,
        }
    }

    fn follows(&self, follow: &Follow, plan: &Plan) -> bool {
        match self.job.purpose {
            Purpose::Upload => true,
            Purpose::Overlaps => !matches!(follow.owner, Owner::Foreign(_)),
            Purpose::Index => plan.reach.marks && !matches!(follow.owner, Owner::Raw(_) | Owner::Foreign(_)),
            Purpose::Validate => plan.reach.validates && !follow.stays(),
        }
    }

    #[cold]
    fn refuse(&mut self, position: &mut Position, problem: Problem, message: impl FnOnce() -> String) -> Walked {
        // A download takes a null pointer, or one whose length overflows, as having no old elements.
        let is_empty = matches!(problem, Problem::Null | Problem::Length);
        if self.job.purpose == Purpose::Index || (self.job.purpose == Purpose::Overlaps && is_empty) {
            return Ok(());
        }
        self.tables.fault = Some(position.fault(problem, message()));
        Err(Stop)
    }

    fn address(&self, _: Anchor) -> usize {
        0
    }

    #[inline(never)]
    fn defer_large(&mut self, block: &Block) -> Anchor {
        let anchor = self.job.anchors.fetch_add(1, Relaxed);
        self.add_large(block, anchor);
        self.record(anchor)
    }

    fn defer_columns(&mut self, plans: &'static [usize], start: HostPtr, len: usize) -> Anchor {
        let (first, pieces) = (self.job.anchors.fetch_add(plans.len(), Relaxed), self.pieces.len());
        for (anchor, plan) in (first..).zip(plans) {
            self.add_large(&Block::new(&self.job.program.plans[*plan], start, len, true), anchor);
        }
        // One piece stands for all that go up.
        self.pieces.truncate(pieces + 1);
        self.pieces[pieces..].iter_mut().for_each(|piece| (piece.anchor, piece.columns) = (first, plans));
        self.record(first)
    }

    fn open_group(&mut self) -> Anchor {
        let anchor = self.job.anchors.fetch_add(1, Relaxed);
        self.groups.push(Part::Group(anchor, SmallVec::new()));
        self.record(anchor)
    }

    fn add_to_group(&mut self, group: usize, block: &Block) {
        if let Part::Group(_, blocks) = &mut self.groups[group] {
            blocks.reserve(if blocks.len() == 1 { GROUP - 1 } else { 0 });
            blocks.push(*block);
        }
    }

    #[inline(always)]
    fn notes(&self, plan: &Plan) -> bool {
        let finds_slabs = self.job.purpose == Purpose::Upload && self.job.program.borrows_raw;
        plan.has_marks
            || finds_slabs
            || self.tables.ranges.is_some()
            || self.job.options.guard > 0
            || self.job.suspect.is_some()
    }

    #[inline(always)]
    fn note(
        &mut self,
        plan: &'static Plan,
        arrays: impl Iterator<Item = (HostPtr, usize, Spot)> + Clone,
        access: Access,
    ) {
        self.note_runs(plan, arrays.clone().map(|(host, len, _)| (host, len)), access);
        if access.may_touch && self.job.purpose == Purpose::Upload {
            arrays.clone().for_each(|(host, len, _)| self.tables.slabs.add(plan, host, len, 0));
        }
        if self.job.options.guard > 0 {
            self.tables
                .blocks
                .extend(arrays.map(|(host, len, spot)| (Block::new(plan, host, len, true), spot, access)));
        }
    }

    fn note_block(&mut self, block: &Block, spot: Spot, access: Access) {
        // SAFETY: the walk found the block in the value, or keeps what it points at.
        let runs = unsafe { block.runs() };
        self.note_runs(block.plan, runs.filter(|(start, _)| !start.is_null()), access);
        if access.may_touch && self.job.purpose == Purpose::Upload {
            self.tables.slabs.add(block.plan, block.host, block.len, block.row);
        }
        if self.job.options.guard > 0 || self.job.suspect.is_some() {
            self.tables.blocks.push((*block, spot, access));
        }
    }

    fn keep(&mut self, find: impl FnOnce(&mut Self) -> usize) -> usize {
        let number = find(self);
        self.record(number)
    }

    #[inline(always)]
    fn slabs(&self) -> &Slabs {
        self.job.slabs
    }

    #[inline(always)]
    fn keep_lengths(&mut self, arrays: &mut [(HostPtr, usize)]) {
        if self.job.purpose == Purpose::Upload {
            self.tape().extend(arrays.iter().map(|(_, len)| *len));
        }
    }

    fn find_known<'b>(&mut self, kind: usize, objects: &[Elements], spots: &'b mut Batch<usize>) -> &'b [usize] {
        let (table, mut values) = (self.objects.table(kind), Batch::new());
        let values = table.find_each(objects.iter().map(|object| object.start.addr()), &mut values);
        let spots = spots.fill(values.iter().map(|value| value.map_or(0, |value| value.load(Relaxed))));
        // A strip of new objects takes one word, so that distinct ones cost no more memory.
        let is_any_known = spots.iter().any(|spot| *spot != 0);
        self.tape().push(usize::from(is_any_known));
        self.tape().extend_from_slice(if is_any_known { spots } else { &[] });
        spots
    }

    #[inline(always)]
    fn find_object(&mut self, kind: usize, key: &ObjectKey) -> Option<usize> {
        let found = self.objects.insert(kind, key);
        self.task.firsts.push(found.is_none());
        self.tables.has_aliases |=
            found.is_some() && self.job.program.object_kinds[kind].sharing == Sharing::Raw(Raw::Mut);
        found.map(|_| 0)
    }

    #[inline(always)]
    fn claim_object(&mut self, kind: usize, address: usize, spot: Spot) -> bool {
        self.objects.insert(kind, &[address, 0, 0]).is_none().then(|| self.placed_object(spot)).is_some()
    }

    #[inline(always)]
    fn placed_object(&mut self, spot: Spot) {
        self.objects.set(spot.to_word());
    }

    #[inline(never)]
    unsafe fn links(&mut self, position: &mut Position, target: usize, links: Strip) -> Walked {
        // SAFETY: a link is one `usize` on the host.
        let addresses = links.map(|slot| unsafe { slot.host.read::<usize>() });
        let is_missing = |map: &AddressMap| {
            addresses.clone().any(|address| map.get(address).is_some_and(|value| value.load(Relaxed) == 0))
        };
        let is_stray = matches!(self.job.suspect, Some(Suspect::Links(maps)) if is_missing(&maps[target]));
        if self.job.purpose != Purpose::Upload || (self.tables.links[target].add(addresses) && !is_stray) {
            return Ok(());
        }
        let shape = self.job.program.targets[target].shape;
        self.refuse(position, Problem::Outside, || stray_link(shape.name()))
    }

    fn marks(&mut self, mark: &Mark, targets: Strip) {
        if self.job.purpose == Purpose::Index {
            targets.for_each(|slot| self.mark(mark, slot.host, 0, mark.stride, mark.count));
        }
    }

    #[inline(always)]
    fn mark(&mut self, mark: &Mark, host: HostPtr, _: usize, stride: usize, count: usize) {
        if self.job.purpose == Purpose::Index && !self.job.program.targets[mark.target].is_end {
            self.tables.targets.push(TargetRun { mark: *mark, start: host.expose(), stride, count });
        }
    }

    fn validate(&mut self, position: &mut Position, validate: ValidateFn, values: Strip) -> Walked {
        for slot in values.iter().filter(|_| self.job.purpose == Purpose::Validate) {
            if let Some(Suspect::Rejected(refusing, value)) = self.job.suspect
                && value == slot.host
                && std::ptr::fn_addr_eq(refusing, validate)
            {
                return self.refuse(position, Problem::Rejected, String::new);
            }
            self.held.list.push(Holding::Unvalidated(validate, slot.host));
        }
        Ok(())
    }

    fn keep_ring(&mut self, halves: [Elements; 2]) -> HostPtr {
        self.tables.rings.push(Box::new(halves));
        let kept = self.tables.rings.last().map_or(HostPtr::NULL, |halves| HostPtr::new(halves.as_ptr().cast()));
        self.record(kept.expose());
        kept
    }

    unsafe fn unlock(&mut self, position: &mut Position, cell: &Cell, cells: Strip) -> Walked<Option<usize>> {
        let (Some(lock), true) = (cell.lock, self.job.purpose != Purpose::Index) else {
            return Ok((self.job.purpose != Purpose::Index).then_some(0));
        };
        let (held, guarded) = (&mut self.held, self.job.guarded);
        // SAFETY: each is a valid cell, in the borrowed value or in something that is already held.
        let message = match cells.iter().try_fold(0, |_, slot| unsafe { held.lock(cell, lock, slot.host, guarded) }) {
            Ok(offset) => return Ok(Some(self.record(offset))),
            Err(Unreadable::Borrowed) => "is a `RefCell` that is mutably borrowed; drop the borrow first",
            Err(Unreadable::Poisoned) => "is a poisoned lock; repair what it holds, and call `clear_poison`",
            Err(Unreadable::Locked) => {
                self.tables.is_busy = true;
                "is a lock that stayed locked for 3 seconds; drop its guard first"
            }
        };
        self.refuse(position, Problem::Locked, || message.to_owned()).map(|()| None)
    }

    unsafe fn convert(&mut self, adapter: usize, fields: Strip) -> Option<HostPtr> {
        let Adapter { conversion, is_shared, .. } =
            Some(self.job.program.adapters[adapter]).filter(|_| self.job.purpose == Purpose::Upload)?;
        let shape = (conversion.device)();
        // SAFETY: each is a valid field of this adapter, whose `to_device` initialises a form in the room that it gets.
        let start = unsafe {
            if is_shared {
                assert!(shape.align <= align_of::<usize>());
                let start = self.tables.stable_room.room(shape.size * fields.len());
                let rooms = (0..).map(|index| start.add(index * shape.size));
                fields.zip(rooms).for_each(|(slot, room)| (conversion.to_device)(slot.host.raw(), room.raw()));
                start
            } else {
                let mut forms = Owned::with_capacity(shape, fields.len());
                fields.for_each(|slot| forms.push_with(|form| (conversion.to_device)(slot.host.raw(), form)));
                let start = forms.at(0);
                self.held.list.push(Holding::Forms(forms));
                start
            }
        };
        self.record(start.expose());
        Some(start)
    }

    unsafe fn entries(&mut self, position: &mut Position, map: &Map, value: HostPtr) -> Walked<(HostPtr, usize)> {
        let Job { program, purpose, pool, .. } = *self.job;
        let plan = &program.plans[map.target];
        let is_needed = match purpose {
            Purpose::Upload => true,
            Purpose::Overlaps => !plan.leaf,
            Purpose::Index => plan.reach.marks,
            Purpose::Validate => plan.reach.validates,
        };
        if !is_needed {
            return Ok((HostPtr::NULL, 0));
        }
        // SAFETY: the map is valid.
        let mut entries = unsafe { list_entries(map, value, pool) };
        // Paths give the entries' indices in this order.
        let is_sorted = purpose == Purpose::Upload || position.records_paths();
        // SAFETY: these are the map's own entries.
        if is_sorted && unsafe { sort_entries(program, map, &mut entries, pool) }.is_err() {
            self.refuse(position, Problem::Invalid, || EQUAL_KEYS.to_owned())?;
        }
        let (mut list, len) = (HostPtr::new(entries.as_ptr().cast()), entries.len());
        if len <= BATCH {
            // One thread would otherwise free the lists of all the small maps, at the end.
            list = self.tables.stable_room.room(size_of_val(&entries[..]));
            const { assert!(align_of::<Entry>() <= align_of::<usize>()) };
            // SAFETY: that is room for them, which is aligned as a word is.
            unsafe { entries.as_ptr().copy_to_nonoverlapping(list.raw().cast(), len) };
        } else {
            self.tables.entries.push(entries);
        }
        self.tape().extend([list.expose(), len]);
        Ok((list, len))
    }

    unsafe fn table(
        &mut self,
        position: &mut Position,
        (map, table): (&Map, &Table),
        value: HostPtr,
        capacity: usize,
    ) -> Walked<*const HostTable> {
        let (&Job { program, purpose, pool, .. }, mut kept) = (self.job, std::ptr::null());
        // Slots differ from run to run, so paths count the entries in the order of their keys.
        // SAFETY: the map is valid.
        if purpose == Purpose::Upload && !position.records_paths() && unsafe { (map.access.len)(value.raw()) } > 0 {
            // SAFETY: these are the map's own entries, and that is its capacity.
            match unsafe { HostTable::new(program, (map, table), list_entries(map, value, pool), capacity, pool) } {
                Ok(filled) => self.tables.hashed.push(Box::new(filled)),
                Err(EqualKeys) => {
                    return self.refuse(position, Problem::Invalid, || EQUAL_KEYS.to_owned()).map(|()| kept);
                }
            }
            kept = self.tables.hashed.last().map_or(kept, |filled| &raw const **filled);
        }
        self.record(kept.expose_provenance());
        Ok(kept)
    }

    unsafe fn retain(&mut self, position: &mut Position, foreign: &Foreign, buffer: HostPtr) -> Walked {
        if let Some(message) = self.job.options.refusal_of.and_then(|ask| ask(foreign, buffer.raw())) {
            return self.refuse(position, Problem::Outside, || message);
        }
        // SAFETY: the buffer's handle is valid.
        self.tables.retained.push(unsafe { (foreign.retain)(buffer.raw()) });
        Ok(())
    }
}

/// The message for a link whose target, of the type with this name, is not in the value.
pub(super) fn stray_link(target: &str) -> String {
    format!(
        "is a link to no `{}` in this value; make it again after its target has moved, upload both ends as one \
         value, or box a target that lies directly in a map",
        short_name(target)
    )
}
