//! Follows a strip of host pointers: places what each points at, and writes its device form.
//!
//! Each unsafe function takes valid pointers of the kind that its `Follow` describes, each in the struct that
//! its formulas read. If the pass writes, each has room for its device form.

use super::block::{Access, Block, LARGE, Slot, Spot, Strip};
use super::pass::Pass;
use super::placer::{CHANGED, Cursor, Placer, enqueue, mark_plain};
use super::pointer::{MOST_BYTES, follow_one, may_be_shared, record_empty, write_form};
use crate::engine::plan::{Count, Follow, Plan};
use crate::engine::schedule::Walked;
use crate::engine::walk::{
    BATCH, Batch, HostPtr, copy_row, gather, prefetch, prefetch_ahead, prefetch_for_writing, prefetch_node,
};
use crate::engine::walk::{UNUSUAL, raw_arrays};
use crate::types::layout::{array_align, short_array_align};
use crate::types::shape::{Elements, Form, Owner, Sequence, Shared};
use std::hint::select_unpredictable;

/// A strip whose blocks have more bytes than this is placed one block at a time, so that a task can end inside it.
const COLUMN_BYTES: usize = 128 << 10;

#[inline(never)]
pub(super) unsafe fn follow<P: Pass>(placer: &mut Placer<P>, follow: &Follow, pointers: Strip) -> Walked {
    let plan = &placer.program.plans[follow.target];
    if (follow.is_child && placer.has_children) || !placer.pass.purpose().follows(follow, plan) {
        return Ok(());
    }
    let mut arrays = Batch::new();
    // SAFETY: each arm reads the pointers as the kind that it has matched.
    let rest = unsafe {
        match &follow.owner {
            Owner::Weak(weak) => {
                placer.pass.weaks(follow.object_kind, weak, pointers);
                return Ok(());
            }
            _ if placer.position.records_paths() => pointers,
            Owner::Shared(shared) => {
                let unknown = known_objects(placer, follow, shared, pointers);
                new_objects(placer, follow, shared, unknown)
            }
            // Each block is left to another task.
            _ if placer.is_full_for(plan) => pointers,
            Owner::Box if plan.stride <= COLUMN_BYTES / BATCH => {
                boxes(placer, plan, pointers, |pointer| pointer.read());
                return Ok(());
            }
            Owner::Sequence(Sequence { view, wrapped: None, .. })
                if matches!(follow.count, Count::Stored | Count::Bare | Count::Terminated) && !follow.keep_capacity =>
            {
                let view = |slot: Slot| view(slot.host.raw());
                let arrays = arrays.fill(pointers.map(view).map(|Elements { start, len }| (HostPtr::new(start), len)));
                small_arrays(placer, follow, pointers, arrays)
            }
            Owner::Sequence(Sequence { view, wrapped: None, .. }) if !follow.has_rows() && !follow.keep_capacity => {
                let arrays = arrays.fill(pointers.map(|slot| {
                    let Elements { start, len } = view(slot.host.raw());
                    let agrees = follow.host_len(slot.host.raw(), pointers.context, 0) == Some(len);
                    (HostPtr::new(start), if agrees { len } else { UNUSUAL })
                }));
                small_arrays(placer, follow, pointers, arrays)
            }
            Owner::Raw(_)
                if !may_be_shared(placer, follow, plan, 1) && follow.is_indexed && placer.pass.slabs().is_empty() =>
            {
                let arrays = promised_arrays(&mut placer.pass, follow, plan, pointers, &mut arrays);
                let is_usual = |&(start, len): &(HostPtr, usize)| {
                    !start.is_null() & (start.addr() & (plan.shape.align - 1) == 0) & (len > 0)
                };
                if !arrays.iter().fold(true, |all, array| all & is_usual(array)) {
                    for (start, len) in arrays.iter_mut().filter(|array| !is_usual(array)) {
                        let is_empty = if start.is_null() {
                            *len == 0 || follow.optional
                        } else {
                            *len == 0 && plan.end.is_none()
                        };
                        *len = if is_empty && *len <= MOST_BYTES { 0 } else { UNUSUAL };
                    }
                }
                small_arrays(placer, follow, pointers, arrays)
            }
            _ => pointers,
        }
    };
    // SAFETY: these are some of the pointers.
    rest.iter().try_for_each(|slot| unsafe { follow_one(placer, follow, slot, pointers.context) })
}

/// What each raw pointer holds, and the length that its attributes give it.
#[inline(always)]
unsafe fn promised_arrays<'b, P: Pass>(
    pass: &mut P,
    follow: &Follow,
    plan: &Plan,
    pointers: Strip,
    batch: &'b mut Batch<(HostPtr, usize)>,
) -> &'b mut [(HostPtr, usize)] {
    // SAFETY: each is a raw pointer, in its struct.
    unsafe {
        let hosts = pointers.map(|slot| slot.host);
        if follow.count.is_recorded() && !P::IS_FIRST {
            batch.fill(hosts.map(|pointer| (pointer.read(), 0)));
        } else {
            raw_arrays(follow, hosts, pointers.context, plan.shape.size, batch);
        }
    }
    if follow.count.is_recorded() {
        pass.keep_lengths(batch.as_mut_slice());
    }
    batch.as_mut_slice()
}

/// Places the one element that each pointer of a strip owns, all in this task, with no branch on which are null.
/// `element_of` must give that element, or null.
#[inline(never)]
unsafe fn boxes<P: Pass>(
    placer: &mut Placer<P>,
    plan: &'static Plan,
    pointers: Strip,
    element_of: impl Fn(HostPtr) -> HostPtr,
) {
    let (mut cursor, spacing) = (placer.cursors[plan.id], placer.spacing(plan));
    let (mut offset, mut found) = (cursor.advance::<P>(plan.align, 0, 0), Batch::new());
    let found = found.select(pointers.iter().map(|slot| {
        let element = Slot { host: element_of(slot.host), out: cursor.out.add(offset) };
        let is_some = !element.host.is_null();
        // SAFETY: it is a bare pointer on the device.
        unsafe {
            write_form::<P>(slot.out, Form::Bare, [select_unpredictable(is_some, cursor.address + offset, 0), 0, 0])
        };
        offset += select_unpredictable(is_some, spacing, 0);
        (element, is_some)
    }));
    let start = cursor.advance::<P>(1, found.len() * plan.stride, found.len() * (spacing - plan.stride));
    placer.set_cursor(plan, cursor);
    note_elements(placer, plan, found.iter().map(|element| element.host), start);
    if placer.visits(plan) {
        found.iter().for_each(|element| prefetch(element.host.raw(), plan.shape.size));
        placer.work.queue(plan, false).extend(found.iter().rev());
    }
}

/// Shows the first walk single elements that have been placed in a row, from this offset of their plan's span.
#[inline(always)]
fn note_elements<P: Pass>(
    placer: &mut Placer<P>,
    plan: &'static Plan,
    hosts: impl Iterator<Item = HostPtr> + Clone,
    start: usize,
) {
    let (anchor, spacing) = (placer.cursors[plan.id].anchor, placer.spacing(plan));
    let placed =
        hosts.enumerate().map(move |(index, host)| (host, 1, Spot { anchor, offset: start + index * spacing }));
    placer.pass.if_first(|first| first.note_arrays(plan, placed, Access::OWNER));
}

/// Places the arrays of a whole strip in this task if all are small, and otherwise returns the pointers. It does what
/// [`follow_one`] would. There is an array for each pointer.
#[inline(never)]
unsafe fn small_arrays<'c, P: Pass>(
    placer: &mut Placer<P>,
    follow: &Follow,
    pointers: Strip<'c>,
    arrays: &[(HostPtr, usize)],
) -> Strip<'c> {
    let plan = &placer.program.plans[follow.target];
    let (stride, align, gap) = (plan.stride, plan.array_align, placer.gap(plan, true));
    let (bits, total) =
        arrays.iter().fold((0, 0usize), |(bits, total), (_, len)| (bits | len, total.wrapping_add(*len)));
    if bits > (LARGE - 1) / stride || (bits >= BATCH && !plan.plain) || total * stride > COLUMN_BYTES {
        return pointers;
    }
    // Plain elements and the padding before them are written at once, and so need no zeros beforehand.
    let is_filled = plan.plain && plan.class.goes_up();
    let is_copied = P::WRITES && is_filled;
    if is_copied {
        arrays.iter().for_each(|(start, _)| prefetch(start.raw(), 1));
    }
    let (mut cursor, mut rooms) = (placer.cursors[plan.id], Batch::new());
    let rooms = rooms.fill(pointers.map(|slot| slot.out));
    let has_slack = !P::WRITES || cursor.used + total * stride + 16 * (arrays.len() + 1) <= cursor.len;
    let is_usual = follow.form == Form::Vec && is_filled && gap == 0 && array_align(bits * stride, align) <= 16;
    // SAFETY: each array is valid, and its pointer has room for the form. Both calls do the same, but the first
    // passes constants for the usual case.
    let used = unsafe {
        if is_usual && has_slack {
            let row = Row { form: Form::Vec, stride, gap: 0, is_copied: P::WRITES, has_slack: true };
            row.place::<P>(&cursor, arrays, rooms, |bytes| short_array_align(bytes, align.min(16)))
        } else {
            let row = Row { form: follow.form, stride, gap, is_copied, has_slack: false };
            row.place::<P>(&cursor, arrays, rooms, |bytes| array_align(bytes, align))
        }
    };
    let filled = if is_filled && gap == 0 { used - cursor.used } else { total * stride };
    cursor.advance::<P>(1, filled, used - cursor.used - filled);
    placer.set_cursor(plan, cursor);

    let placed = arrays
        .iter()
        .zip(&*rooms)
        .map(|(&(host, len), &out)| (Slot { host, out }, len, out.addr() - cursor.out.addr()));
    if P::WRITES && follow.count.is_recorded() {
        let mut entries = Batch::new();
        let entries = entries.select(placed.clone().map(|(_, len, offset)| ((cursor.address + offset, len), len > 0)));
        placer.pass.record_lengths(plan, entries);
        if entries.len() < arrays.len() {
            let empties = pointers.zip(arrays).filter(|(_, (_, len))| *len == 0);
            empties.for_each(|(slot, _)| record_empty(&mut placer.pass, follow, slot, 0));
        }
    }
    let placed = placed.filter(|(_, len, _)| *len > 0);
    let spots = placed.clone().map(|(first, len, offset)| (first.host, len, Spot { anchor: cursor.anchor, offset }));
    placer.pass.if_first(|first| first.note_arrays(plan, spots, Access::of(follow, plan)));
    if let Some(end) = plan.end {
        for (Slot { host, out }, len, _) in placed.clone() {
            placer.pass.end(end, host.add(len * plan.shape.size), out.addr() + len * stride);
        }
    }
    match placer.visits(plan) && !is_copied {
        true if plan.plain => placed.for_each(|(first, len, _)| mark_plain(&mut placer.pass, plan, first, len)),
        true => {
            let queue = placer.work.queue(plan, false);
            placed.rev().for_each(|(first, len, _)| enqueue(queue, plan, first, len));
        }
        false => {}
    }
    Strip::new(&[], pointers.context)
}

/// How the arrays of a strip are placed, one after another.
#[derive(Clone, Copy)]
struct Row {
    form: Form,
    stride: usize,
    /// The unused bytes after each.
    gap: usize,
    /// Their elements are plain, and are written at once.
    is_copied: bool,
    /// None is aligned to more than 16, and the span has room for them all with 16 bytes before each and after the last.
    has_slack: bool,
}

impl Row {
    /// Places arrays after a cursor, and returns where they end. Each of `rooms` is that of a pointer, which gets its form,
    /// and is replaced by that of the pointer's array.
    #[inline(always)]
    unsafe fn place<P: Pass>(
        self,
        &Cursor { mut used, out, len: end, address, .. }: &Cursor,
        arrays: &[(HostPtr, usize)],
        rooms: &mut [HostPtr],
        align_of: impl Fn(usize) -> usize,
    ) -> usize {
        // Each offset waits for the one before, so all that writes is in the same loop, to fill that time.
        for (&(start, len), room) in arrays.iter().zip(rooms) {
            let (bytes, before) = (len * self.stride, used);
            let padding = before.wrapping_neg() & (align_of(bytes) - 1);
            let (offset, to) = (before + padding, out.add(before + padding));
            let pointer = std::mem::replace(room, to);
            used = offset + bytes + select_unpredictable(len > 0, self.gap, 0);
            if P::WRITES {
                prefetch_for_writing(pointer.raw());
                // SAFETY: the pointer has room for the form.
                unsafe {
                    write_form::<P>(pointer, self.form, [select_unpredictable(len > 0, address + offset, 0), len, len])
                };
            }
            if self.is_copied {
                assert!(self.has_slack || used <= end, "{CHANGED}");
                prefetch_ahead(start.raw());
                prefetch_for_writing(to.raw());
                // SAFETY: the span has room up to `used`, and for each length of zeros. Nothing from `before` on has been
                // written. Plain elements have the same bytes on both sides.
                unsafe {
                    // A fixed length takes no call.
                    if self.has_slack || (padding <= 16 && end - before >= 16) {
                        out.add(before).write([0u8; 16]);
                    } else {
                        out.add(before).raw().write_bytes(0, padding);
                    }
                    copy_row(start.raw(), to.raw(), bytes);
                }
            }
        }
        used
    }
}

/// Fills a batch from a queue of nodes, and places their children.
#[inline(never)]
pub(super) unsafe fn gather_nodes<P: Pass>(placer: &mut Placer<P>, queue: usize, batch: &mut Batch<Slot>) {
    let (plan, mut stack) =
        (placer.work.queue_at(queue).plan, std::mem::take(&mut placer.work.queue_at(queue).elements));
    let (mut cursor, spacing) = (placer.cursors[plan.id], placer.spacing(plan));
    let start = cursor.advance::<P>(plan.align, 0, 0);
    // A replay has room for just the nodes that the first walk placed, even if the value has changed.
    let room = if P::WRITES { (cursor.len + 1).saturating_sub(spacing) } else { usize::MAX };
    let (mut offset, end) = (start, if plan.stride < LARGE { placer.end_for(plan).min(room) } else { 0 });
    let notes = placer.pass.if_first(|first| first.notes(plan)) == Some(true);
    let (mut left, mut placed, size) = (Vec::new(), Vec::new(), plan.shape.size);
    // SAFETY: a node has a `Box` or null at each child's offset, and its room has a pointer there.
    gather(
        plan,
        &mut stack,
        batch,
        #[inline(always)]
        |node, [host, device]| unsafe {
            let (host, slot) = (node.host.add(host).read::<HostPtr>(), node.out.add(device));
            if host.is_null() || offset >= end {
                write_form::<P>(slot, Form::Bare, [0; 3]);
                if !host.is_null() {
                    push_rarely(&mut left, Slot { host, out: slot });
                }
                return None;
            }
            write_form::<P>(slot, Form::Bare, [cursor.address + offset, 0, 0]);
            prefetch_node(host.raw(), node.host.raw(), size);
            if P::WRITES {
                prefetch_for_writing(cursor.out.add(offset).raw());
            }
            if notes {
                push_rarely(&mut placed, host);
            }
            offset += spacing;
            Some(Slot { host, out: cursor.out.add(offset - spacing) })
        },
    );
    note_elements(placer, plan, placed.iter().copied(), start);
    (cursor.used, cursor.filled) = (offset, cursor.filled + if spacing == plan.stride { offset - start } else { 0 });
    placer.set_cursor(plan, cursor);
    placer.work.queue_at(queue).elements = stack;
    for Slot { host, out } in left {
        // SAFETY: the box keeps its node alive, and `out` is the room for its pointer.
        unsafe {
            let spot = placer.place(&Block::new(plan, host, 1, false), Access::OWNER);
            write_form::<P>(out, Form::Bare, [placer.pass.address_of(spot), 0, 0]);
        }
    }
}

/// It is out of line, so that a loop which seldom gets here keeps its state in registers.
#[cold]
#[inline(never)]
fn push_rarely<T>(list: &mut Vec<T>, item: T) {
    list.reserve(BATCH);
    list.push(item);
}

/// Follows the handles of objects that are known already, and returns the others.
unsafe fn known_objects<'c, P: Pass>(
    placer: &mut Placer<P>,
    follow: &Follow,
    shared: &Shared,
    handles: Strip<'c>,
) -> Strip<'c> {
    let (mut views, mut spots) = (Batch::new(), Batch::new());
    // SAFETY: each is a valid handle.
    let views = views.fill(handles.map(|slot| unsafe { (shared.view)(slot.host.raw()) }));
    let spots = placer.pass.find_known(follow.object_kind, views, &mut spots);
    if P::WRITES {
        let (mut found, pass, form) = (views.iter().zip(spots), &placer.pass, follow.form);
        handles.for_each(|slot| {
            let Some((object, spot @ 1..)) = found.next() else { return };
            // SAFETY: the slot has room for the form.
            unsafe { write_form::<P>(slot.out, form, [pass.address_of(Spot::from_word(*spot)), object.len, 0]) };
        });
    }
    handles.split_by_bits(spots.iter().rfold(0, |bits, spot| bits << 1 | u64::from(*spot == 0))).0
}

/// Places the small objects that no other handle has led to, as if boxes held them. Returns the other handles. An object
/// with only one handle needs no entry in a table. A slice is placed here only if it is such a one.
unsafe fn new_objects<'c, P: Pass>(
    placer: &mut Placer<P>,
    follow: &Follow,
    shared: &Shared,
    handles: Strip<'c>,
) -> Strip<'c> {
    let (plan, trusts_counts) = (&placer.program.plans[follow.target], placer.program.trusts_counts);
    let is_single = matches!(follow.count, Count::One) && plan.stride <= COLUMN_BYTES / BATCH;
    if handles.is_empty() || placer.is_full_for(plan) || !(is_single || matches!(follow.count, Count::Stored)) {
        return handles;
    }
    // SAFETY: each is a valid handle, which keeps its object alive for as long as the value is borrowed.
    let view = |handle: HostPtr| unsafe { (shared.view)(handle.raw()) };
    let (Cursor { anchor, used, .. }, spacing) = (placer.cursors[plan.id], placer.spacing(plan));
    // Other threads can change the counts before a replay, and race for the table. Each object gets there the spot that
    // `boxes` will give it.
    let bits = placer.pass.keep(|first| {
        let mut next = Spot { anchor, offset: used.next_multiple_of(plan.align) };
        handles.enumerate().fold(0, |bits, (index, slot)| {
            // SAFETY: it is a valid handle, whose counts the program lets this thread read.
            let is_new = (trusts_counts && unsafe { (shared.is_sole)(slot.host.raw()) })
                || (is_single && first.claim_object(follow.object_kind, view(slot.host).start.addr(), next));
            next.offset += spacing * usize::from(is_new);
            bits | usize::from(is_new) << index
        })
    });
    let (new, others) = handles.split_by_bits(bits as u64);
    // SAFETY: those are the elements behind each handle.
    unsafe {
        if new.is_empty() {
            handles
        } else if !is_single {
            let mut arrays = Batch::new();
            let arrays =
                arrays.fill(new.map(|slot| view(slot.host)).map(|Elements { start, len }| (HostPtr::new(start), len)));
            if small_arrays(placer, follow, new, arrays).is_empty() { others } else { handles }
        } else {
            boxes(placer, plan, new, |handle| HostPtr::new(view(handle).start));
            others
        }
    }
}
