//! Builds `Vec`, `String` and the other arrays that have one owner.
//!
//! Each unsafe function takes pointers as those of `pointer.rs` do.

use super::arrays::{block_of, fill_in_place};
use super::scatter::LEFT_FOR_THE_END;
use super::state::{Builder, CHECKED};
use crate::engine::download::frontier::{Pair, Strip};
use crate::engine::download::lengths::device_arrays;
use crate::engine::download::pairing::old_elements;
use crate::engine::download::reader::DeviceBytes;
use crate::engine::download::targets::{store_end, store_plain_targets};
use crate::engine::plan::{Follow, Plan};
use crate::engine::walk::{Batch, HostPtr, UNUSUAL, allocate, copy_short, free, prefetch, prefetch_ahead};
use crate::types::shape::{RawVec, Sequence, Shape};

#[inline(never)]
pub(super) unsafe fn sequences(
    builder: &mut Builder,
    follow: &Follow,
    sequence: &Sequence,
    plan: &'static Plan,
    pointers: Strip,
) {
    let (context, shape) = (pointers.context, plan.shape);
    let mut arrays = Batch::new();
    // SAFETY: each is such a container on the device.
    let arrays = unsafe { device_arrays(&mut builder.frontier.reader, follow, plan, pointers, &mut arrays) };
    let window = builder.frontier.reader.window(plan);
    if builder.phase.makes
        && builder.phase.follows
        && !context.is_old
        && plan.same_bytes
        && !plan.has_targets
        && window.at_hand().holds_all(arrays, plan, (LEFT_FOR_THE_END - 1) / plan.stride)
    {
        for (&(address, len), &out) in arrays.iter().zip(&*Batch::new().fill(pointers.map(|pointer| pointer.host))) {
            builder.frontier.effort += len * plan.stride / 64;
            // SAFETY: the elements were checked and are at hand, and there is room for the container.
            unsafe { make_filled(sequence, plan, window.bytes_at(address), (allocate(shape, len), len), out) };
        }
        return;
    }
    if builder.phase.makes && !context.is_old {
        let mut lens = arrays.iter().map(|(_, len)| *len);
        pointers.for_each(|pointer| {
            let len = lens.next().filter(|len| *len != UNUSUAL).expect(CHECKED);
            // SAFETY: there is room for the container, and nothing uses it before its elements are filled.
            unsafe {
                (sequence.put)(pointer.host.raw(), RawVec { start: allocate(shape, len).raw(), len, capacity: len })
            };
        });
    }
    if !builder.phase.follows {
        return;
    }
    // SAFETY: each is a valid container, in the place where it stays.
    let owned = |pointer: Pair| unsafe { (sequence.owned)(pointer.host.raw()) };
    // SAFETY: each container is old, or has just been made.
    for pointer in unsafe { fill_in_place(builder, follow, pointers, arrays) } {
        // SAFETY: the container is valid. What is taken out of it is put back, with room for the device's elements.
        unsafe {
            let (((_, len), row_lens), mut old) = (block_of(builder, follow, pointer, context), 0);
            if context.is_old {
                let elements = old_elements(follow, pointer.host, 0, 0, None);
                old = elements.len().min(len);
                if elements.runs[0].len != len || elements.len() != len || elements.start().is_null() {
                    let parts = resize(builder, shape, (sequence.take)(pointer.host.raw()), len, sequence.exact);
                    (sequence.put)(pointer.host.raw(), parts);
                }
            }
            builder.fill(plan, (pointer.bytes.read(), len), HostPtr::new(owned(pointer).start), old, [row_lens, 0]);
        }
    }
}

/// Gives a `Vec` another length. Its elements stay as far as they fit, and new ones are not initialised.
///
/// # Safety
///
/// These must be the parts of a `Vec` of this shape, which the caller gives up.
#[inline(never)]
pub(super) unsafe fn resize(
    builder: &mut Builder,
    shape: &'static Shape,
    old: RawVec,
    len: usize,
    is_exact: bool,
) -> RawVec {
    let (start, kept) = (HostPtr::new(old.start), old.len.min(len));
    // SAFETY: each old element is moved once, to the garbage or to the new allocation.
    unsafe {
        builder.discard(shape, start.add(kept * shape.size), old.len - kept, 0);
        if len == old.capacity || (len < old.capacity && !is_exact) {
            return RawVec { len, ..old };
        }
        let new = allocate(shape, len).raw();
        old.start.copy_to_nonoverlapping(new, kept * shape.size);
        free(shape, start, old.capacity);
        RawVec { start: new, len, capacity: len }
    }
}

/// A C string lends its bytes only for reading, so they are written before it is made.
#[inline(never)]
pub(super) unsafe fn c_strings(
    builder: &mut Builder,
    follow: &Follow,
    sequence: &Sequence,
    plan: &'static Plan,
    strings: Strip,
) {
    let (mut arrays, window) = (Batch::new(), builder.frontier.reader.window(plan));
    // SAFETY: an old string is taken out of its place, and a new one is put there. It has the bytes that the check
    // found to end with their only zero, in an allocation of that size. A usual length was found in the window.
    unsafe {
        if strings.context.is_old {
            strings.for_each(|string| prefetch((sequence.view)(string.host.raw()).start, 1));
        }
        for (string, &(address, len)) in
            strings.zip(&*device_arrays(&mut builder.frontier.reader, follow, plan, strings, &mut arrays))
        {
            let (bytes, len) = if len == UNUSUAL {
                let ((_, len), _) = block_of(builder, follow, string, strings.context);
                (builder.frontier.reader.bytes(plan, address, len).expect(CHECKED), len)
            } else {
                (window.bytes_at(address), len)
            };
            let start = match strings.context.is_old.then(|| (sequence.take)(string.host.raw())) {
                Some(old) if old.capacity == len => HostPtr::new(old.start),
                Some(old) => HostPtr::new(resize(builder, plan.shape, old, len, true).start),
                None => allocate(plan.shape, len),
            };
            make_filled(sequence, plan, bytes, (start, len), string.host);
            if plan.has_targets {
                store_plain_targets(&builder.job.checked.links, plan, address, len, Some(start));
                store_end(&builder.job.checked.links, plan, address, len, Some(start));
            }
        }
    }
}

/// Copies elements that have the same bytes on both sides to an allocation, and then makes a container of that at `out`.
///
/// # Safety
///
/// The bytes must be `len` such elements that were checked. The allocation must be that of a `Vec` of exactly as many,
/// which the caller gives up, and `out` must be room for the container.
#[inline(always)]
unsafe fn make_filled(
    sequence: &Sequence,
    plan: &Plan,
    bytes: DeviceBytes,
    (start, len): (HostPtr, usize),
    out: HostPtr,
) {
    prefetch_ahead(bytes.raw());
    // SAFETY: the elements have the same bytes on both sides, so the copy initialises the whole allocation.
    unsafe {
        copy_short(bytes.raw(), start.raw(), len * plan.stride);
        (sequence.put)(out.raw(), RawVec { start: start.raw(), len, capacity: len });
    }
}
