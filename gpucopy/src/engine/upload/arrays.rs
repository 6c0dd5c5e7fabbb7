//! Places the small arrays behind a strip of host pointers together.
//!
//! Each unsafe function takes pointers as those of `follow.rs` do.

use super::block::{Access, LARGE, Pair, Spot, Strip};
use super::pass::HostPass;
use super::placer::{CHANGED, Cursor, Placer, enqueue, meet_plain_targets};
use super::pointer::{record_empty, write_form};
use super::task::STRIP_BYTES;
use crate::engine::plan::{Count, Follow, Plan};
use crate::engine::walk::{
    BATCH, Batch, HostPtr, MOST_BYTES, UNUSUAL, copy_short, prefetch, prefetch_ahead, prefetch_for_writing, raw_arrays,
};
use crate::types::layout::{array_align, short_array_align};
use crate::types::shape::{Form, Owner, Sequence};
use std::hint::select_unpredictable;

/// The start and the length of the array behind each pointer, if a strip of this kind can be placed together. The length is
/// [`UNUSUAL`] where only `follow_one` can take the array.
#[inline(always)]
pub(super) unsafe fn host_arrays<'b, P: HostPass>(
    placer: &mut Placer<P>,
    follow: &Follow,
    plan: &Plan,
    pointers: Strip,
    batch: &'b mut Batch<(HostPtr, usize)>,
) -> Option<&'b [(HostPtr, usize)]> {
    // SAFETY: each pointer is read as the kind that has been matched, and is in its struct.
    unsafe {
        let (view, wrapped) = match follow.owner {
            _ if !follow.is_indexed => return None,
            Owner::Raw(_) if placer.pass.slabs().is_empty() => {
                return Some(promised_arrays(&mut placer.pass, follow, plan, pointers, batch));
            }
            _ if follow.has_rows() => return None,
            _ if follow.keep_capacity && (follow.form != Form::Vec || placer.gap(plan, true) > 0) => return None,
            Owner::Sequence(Sequence { view, wrapped, .. }) => (view, wrapped),
            Owner::Borrowed { view, .. } => (view, None),
            _ => return None,
        };
        let views = pointers.prefetching(|pair| pair.host.raw()).map(|pair| view(pair.host.raw()));
        let arrays = batch.fill(views.map(HostPtr::with_len));
        let is_counted = matches!(follow.count, Count::Formula(_) | Count::Row);
        if is_counted || wrapped.is_some() {
            for (pair, (_, len)) in pointers.zip(arrays.iter_mut()) {
                let disagrees = is_counted && follow.host_len(pair.host.raw(), pointers.context, 0) != Some(*len);
                if disagrees || wrapped.is_some_and(|back| back(pair.host.raw()).len > 0) {
                    *len = UNUSUAL;
                }
            }
        }
        Some(arrays)
    }
}

/// The same for raw pointers, whose attributes give their lengths.
#[inline(always)]
unsafe fn promised_arrays<'b, P: HostPass>(
    pass: &mut P,
    follow: &Follow,
    plan: &Plan,
    pointers: Strip,
    batch: &'b mut Batch<(HostPtr, usize)>,
) -> &'b mut [(HostPtr, usize)] {
    // SAFETY: each is a raw pointer, in its struct.
    unsafe {
        let hosts = pointers.prefetching(|pair| pair.host.raw()).map(|pair| pair.host);
        if follow.count.is_recorded() && !P::IS_FIRST {
            batch.fill(hosts.map(|pointer| (pointer.read(), 0)));
        } else {
            raw_arrays(follow, hosts, pointers.context, plan.shape.size, batch);
        }
    }
    if follow.count.is_recorded() {
        pass.keep_lengths(batch.as_mut_slice());
    }
    let arrays = batch.as_mut_slice();
    let is_usual =
        |&(start, len): &(HostPtr, usize)| !start.is_null() & (start.addr() & (plan.shape.align - 1) == 0) & (len > 0);
    if !arrays.iter().fold(true, |all, array| all & is_usual(array)) {
        for (start, len) in arrays.iter_mut().filter(|array| !is_usual(array)) {
            let is_empty = if start.is_null() { *len == 0 || follow.optional } else { *len == 0 && plan.end.is_none() };
            *len = if is_empty && *len <= MOST_BYTES { 0 } else { UNUSUAL };
        }
    }
    arrays
}

/// How many elements an array may have, and be placed with others.
#[inline(always)]
pub(super) fn most_in_a_small_array(plan: &Plan) -> usize {
    ((LARGE - 1) / plan.stride).min(if plan.same_bytes { LARGE } else { BATCH - 1 })
}

/// Places the arrays of a whole strip in this task if all are small, and returns whether it did. It does what
/// `follow_one` would. There is an array for each pointer.
#[inline(never)]
pub(super) unsafe fn small_arrays<P: HostPass>(
    placer: &mut Placer<P>,
    follow: &Follow,
    pointers: Strip,
    arrays: &[(HostPtr, usize)],
) -> bool {
    let plan = &placer.program.plans[follow.plan];
    let (stride, align, gap) = (plan.stride, plan.array_align, placer.gap(plan, true));
    let mut capacities = Batch::new();
    let capacities = match follow.owner {
        Owner::Sequence(Sequence { capacity, .. }) if follow.keep_capacity && plan.shape.size > 0 => {
            // SAFETY: each is a valid container.
            let each = pointers.zip(arrays).map(|(pair, (_, len))| unsafe { capacity(pair.host.raw()) }.max(*len));
            Some(&*capacities.fill(each))
        }
        _ => None,
    };
    let add = |(bits, total): (usize, usize), len: &usize| (bits | len, total.wrapping_add(*len));
    let (bits, total) = match capacities {
        Some(capacities) => capacities.iter().fold((0, 0), add),
        None => arrays.iter().map(|(_, len)| len).fold((0, 0), add),
    };
    if bits > most_in_a_small_array(plan) || total * stride > STRIP_BYTES {
        return false;
    }
    // Elements with the same bytes on both sides are written at once with their padding, so need no zeros first.
    let is_filled = plan.same_bytes && plan.class.goes_up();
    let is_copied = P::WRITES && is_filled;
    if is_copied {
        arrays.iter().for_each(|(start, _)| prefetch(start.raw(), 1));
    }
    let (mut cursor, mut rooms) = (placer.cursors[plan.id], Batch::new());
    let rooms = rooms.fill(pointers.map(|pair| pair.out));
    let has_slack = !P::WRITES || cursor.used + total * stride + 16 * (arrays.len() + 1) <= cursor.len;
    let is_usual = follow.form == Form::Vec && is_filled && gap == 0 && array_align(bits * stride, align) <= 16;
    // SAFETY: each array is valid, and its pointer has room for the form. Both calls do the same, but the first
    // passes constants for the usual case.
    let used = unsafe {
        if is_usual && has_slack && capacities.is_none() {
            let placement = ArrayPlacement {
                form: Form::Vec,
                stride,
                gap: 0,
                capacities: None,
                is_copied: P::WRITES,
                has_slack: true,
            };
            placement.place::<P>(&cursor, arrays, rooms, |bytes| short_array_align(bytes, align.min(16)))
        } else {
            let placement = ArrayPlacement { form: follow.form, stride, gap, capacities, is_copied, has_slack: false };
            placement.place::<P>(&cursor, arrays, rooms, |bytes| array_align(bytes, align))
        }
    };
    let filled = match capacities {
        Some(_) => 0,
        None if is_filled && gap == 0 => used - cursor.used,
        None => total * stride,
    };
    cursor.advance::<P>(1, filled, used - cursor.used - filled);
    placer.set_cursor(plan, cursor);

    let placed = arrays
        .iter()
        .zip(&*rooms)
        .map(|(&(host, len), &out)| (Pair { host, out }, len, out.addr() - cursor.out.addr()));
    if P::WRITES && follow.count.is_recorded() {
        let mut entries = Batch::new();
        let entries = entries.select(placed.clone().map(|(_, len, offset)| ((cursor.address + offset, len), len > 0)));
        placer.pass.record_lengths(plan, entries);
        if entries.len() < arrays.len() {
            let empties = pointers.zip(arrays).filter(|(_, (_, len))| *len == 0);
            empties.for_each(|(pair, _)| record_empty(&mut placer.pass, follow, pair, 0));
        }
    }
    let placed = placed.filter(|(_, len, _)| *len > 0);
    let spots = placed.clone().map(|(first, len, offset)| (first.host, len, Spot { anchor: cursor.anchor, offset }));
    placer.pass.if_first(|first| first.note_arrays(plan, spots, Access::of(follow, plan)));
    if let Some(end) = plan.end {
        for (Pair { host, out }, len, _) in placed.clone() {
            placer.pass.end(end, host.add(len * plan.shape.size), out.addr() + len * stride);
        }
    }
    match placer.visits(plan) && !is_copied {
        true if plan.same_bytes => {
            placed.for_each(|(first, len, _)| meet_plain_targets(&mut placer.pass, plan, first, len))
        }
        true => {
            let queue = placer.work.queue(plan, false);
            placed.rev().for_each(|(first, len, _)| enqueue(queue, plan, first, len));
        }
        false => {}
    }
    true
}

/// How the arrays of a strip are placed, one after another.
#[derive(Clone, Copy)]
struct ArrayPlacement<'a> {
    form: Form,
    stride: usize,
    /// The unused bytes after each.
    gap: usize,
    /// How many elements each has room for, if that may be more than its length.
    capacities: Option<&'a [usize]>,
    /// Their elements have the same bytes on both sides, and are written at once.
    is_copied: bool,
    /// None is aligned to more than 16, and the span has room for them all with 16 bytes before each and after the last.
    has_slack: bool,
}

impl ArrayPlacement<'_> {
    /// Places arrays after a cursor, and returns the offset of their end. On entry, `rooms` says where to write each
    /// pointer. On return, it says where the elements of each array go.
    #[inline(always)]
    unsafe fn place<P: HostPass>(
        self,
        &Cursor { mut used, out, len: end, address, .. }: &Cursor,
        arrays: &[(HostPtr, usize)],
        rooms: &mut [HostPtr],
        align_of: impl Fn(usize) -> usize,
    ) -> usize {
        // Each offset depends on the last, so the writes share this loop and overlap with that wait.
        for (index, (&(start, len), room)) in arrays.iter().zip(rooms).enumerate() {
            let capacity = self.capacities.map_or(len, |capacities| capacities[index]);
            let (bytes, before) = (capacity * self.stride, used);
            let padding = before.wrapping_neg() & (align_of(bytes) - 1);
            let (offset, to) = (before + padding, out.add(before + padding));
            let pointer = std::mem::replace(room, to);
            used = offset + bytes + select_unpredictable(capacity > 0, self.gap, 0);
            if P::WRITES {
                prefetch_for_writing(pointer.raw());
                let words = [select_unpredictable(capacity > 0, address + offset, 0), len, capacity];
                // SAFETY: the pointer has room for the form.
                unsafe { write_form::<P>(pointer, self.form, words) };
            }
            if self.is_copied {
                assert!(self.has_slack || used <= end, "{CHANGED}");
                prefetch_ahead(start.raw());
                prefetch_for_writing(to.raw());
                // SAFETY: the span has room up to `used`, and for each length of zeros. Nothing from `before` on has been
                // written. The elements have the same bytes on both sides.
                unsafe {
                    // A fixed length takes no call.
                    if self.has_slack || (padding <= 16 && end - before >= 16) {
                        out.add(before).write([0u8; 16]);
                    } else {
                        out.add(before).raw().write_bytes(0, padding);
                    }
                    copy_short(start.raw(), to.raw(), len * self.stride);
                }
            }
        }
        used
    }
}
