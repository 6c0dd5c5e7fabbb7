//! What the build does alike for every kind of array.
//!
//! Each unsafe function takes pointers as those of `pointer.rs` do.

use super::scatter::LEFT_FOR_THE_END;
use super::state::{Builder, CHECKED};
use crate::engine::download::frontier::{Pair, PairContext, Strip};
use crate::engine::download::lengths::{device_arrays, lengths};
use crate::engine::download::pairing::old_arrays;
use crate::engine::download::targets::store_plain_targets;
use crate::engine::plan::{Follow, Plan};
use crate::engine::walk::{BATCH, Batch, DevicePtr, HostPtr, copy_short, prefetch, prefetch_ahead};

/// A pointer's device address and length, and the row lengths of its block.
#[inline(always)]
pub(super) unsafe fn block_of(
    builder: &mut Builder,
    follow: &Follow,
    pointer: Pair,
    context: PairContext,
) -> ((DevicePtr, usize), usize) {
    let (plan, reader) = (&builder.frontier.program.plans[follow.plan], &mut builder.frontier.reader);
    // SAFETY: every form starts with the address, and the pointer is in its struct.
    let (address, lengths) =
        unsafe { (pointer.bytes.read(), lengths(reader, follow, plan, pointer, context.row_lens[0])) };
    lengths.map(|(len, row_lens)| ((address, len), row_lens)).ok().expect(CHECKED)
}

/// Fills those arrays of a strip that are small, and as long on the host as on the device. Returns the other pointers. They
/// must all be valid on the host, though their elements are so only if they are old.
#[inline(always)]
pub(super) unsafe fn fill_in_place<'c>(
    builder: &mut Builder,
    follow: &Follow,
    pointers: Strip<'c>,
    arrays: &mut [(DevicePtr, usize)],
) -> Strip<'c> {
    if follow.has_rows() {
        return pointers;
    }
    let (plan, mut hosts) = (&builder.frontier.program.plans[follow.plan], Batch::new());
    // SAFETY: the pointers are valid, so that is the memory that each has for its elements.
    unsafe {
        let hosts = old_arrays(follow, plan, pointers, Some(arrays), &mut hosts);
        if follow.optional {
            // Such an array may have to become null.
            hosts.iter_mut().filter(|(_, len)| *len == 0).for_each(|(start, _)| *start = HostPtr::NULL);
        }
        pointers.split_by_bits(small_arrays(builder, plan, arrays, hosts, pointers.context.is_old)).0
    }
}

/// The same for pointers whose arrays on the device are yet to be found. It returns them all if they are not old.
#[inline(always)]
pub(super) unsafe fn fill_old_in_place<'c>(builder: &mut Builder, follow: &Follow, pointers: Strip<'c>) -> Strip<'c> {
    if !pointers.context.is_old || follow.has_rows() {
        return pointers;
    }
    let (plan, mut arrays) = (&builder.frontier.program.plans[follow.plan], Batch::new());
    // SAFETY: the pointers are in their structs on the device, and old ones are valid on the host.
    unsafe {
        let arrays = device_arrays(&mut builder.frontier.reader, follow, plan, pointers, &mut arrays);
        fill_in_place(builder, follow, pointers, arrays)
    }
}

/// Fills the arrays that are small, in the plan's window, and of the length that their host memory has. Returns
/// a bit for each of the others. It does what [`Builder::fill`] would. For each array on the device there is one on the
/// host, which is null if it may not be written, and has valid elements if `is_old`.
#[inline(never)]
pub(super) unsafe fn small_arrays(
    builder: &mut Builder,
    plan: &'static Plan,
    arrays: &mut [(DevicePtr, usize)],
    hosts: &[(HostPtr, usize)],
    is_old: bool,
) -> u64 {
    let (window, stride, links) = (builder.frontier.reader.window(plan), plan.stride, &builder.job.checked.links);
    if plan.end.is_some_and(|end| !links[end].is_empty()) {
        return u64::MAX;
    }
    let most = if plan.same_bytes { (LEFT_FOR_THE_END - 1) / stride } else { BATCH - 1 };
    let (at_hand, is_copied, mut left, mut copied) = (window.at_hand(), plan.same_bytes, 0, 0);
    hosts.iter().for_each(|(host, _)| prefetch(host.raw(), 1));
    for (index, ((address, len), &(host, host_len))) in arrays.iter_mut().zip(hosts).enumerate() {
        let bytes = len.wrapping_mul(stride);
        if *len != host_len || host.is_null() || host_len > most || !(at_hand.holds(*address, bytes, 1) | (bytes == 0))
        {
            (*len, left) = (0, left | 1 << index);
        } else if is_copied {
            let copy = window.bytes_at(*address).raw();
            [copy, host.raw()].into_iter().for_each(prefetch_ahead);
            // SAFETY: the elements have the same bytes on both sides. Both sides have that many, at hand.
            unsafe { copy_short(copy, host.raw(), bytes) };
            copied += bytes;
        }
    }
    builder.frontier.effort += copied / 64;
    let pair = |(&(address, len), &(host, _))| {
        (Pair { bytes: window.bytes_at(address), address, host, object: DevicePtr::NULL }, len)
    };
    let filled = arrays.iter().zip(hosts).map(pair).filter(|(_, len)| *len > 0);
    if !is_copied {
        // SAFETY: the elements were checked and are at hand, and their host memory is as `is_old` says.
        unsafe { builder.frontier.push_arrays(plan, filled, is_old) };
    } else if plan.has_targets && !links.are_null() {
        filled.for_each(|(first, len)| store_plain_targets(links, plan, first.address, len, Some(first.host)));
    }
    left
}
