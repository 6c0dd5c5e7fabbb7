//! Builds what raw pointers point at.
//!
//! Each unsafe function takes pointers as those of `pointer.rs` do.

use super::arrays::{block_of, fill_old_in_place};
use super::state::{Builder, CHECKED};
use crate::engine::download::frontier::{Pair, PairContext, Strip};
use crate::engine::download::pairing::{OldElements, old_elements};
use crate::engine::plan::{Follow, Plan};
use crate::engine::walk::{HostPtr, Owned, allocate, free};
use crate::types::shape::{Raw, Shape};

/// Takes `*mut` pointers, borrowed or owned.
#[inline(never)]
pub(super) unsafe fn raw_pointers(
    builder: &mut Builder,
    follow: &Follow,
    raw: Raw,
    plan: &'static Plan,
    pointers: Strip,
) {
    let context = pointers.context;
    // SAFETY: the pointers are in their structs, and each that is old is good for its length.
    unsafe {
        let has_aliases = builder.job.checked.request.has_aliases;
        let rest = if has_aliases { pointers } else { fill_old_in_place(builder, follow, pointers) };
        rest.iter().for_each(|pointer| raw_pointer(builder, follow, raw, plan, pointer, context));
    }
}

/// Room for what a trial's mutable pointer points at. The caller must fill it.
pub(super) unsafe fn lend(builder: &mut Builder, plan: &'static Plan, len: usize, row_lens: usize) -> HostPtr {
    let mut loan = Owned::with_capacity(plan.shape, len).described(true, row_lens);
    // SAFETY: loans are dropped only after the build has ended, and by then it is filled.
    unsafe { loan.set_len(len) };
    let host = loan.at(0);
    builder.tables.loans.push(loan);
    host
}

#[inline(always)]
unsafe fn raw_pointer(
    builder: &mut Builder,
    follow: &Follow,
    raw: Raw,
    plan: &'static Plan,
    pointer: Pair,
    context: PairContext,
) {
    // SAFETY: `unsafe(len = ...)` promises that an old pointer is null, or good for that many elements. If it is
    // borrowed, the check found that to be the device's length too. Each array is filled once.
    unsafe {
        let (block @ (address, len), row_lens) = block_of(builder, follow, pointer, context);
        let old = if context.is_old {
            old_elements(follow, pointer.host, context.row_lens[1], plan.shape.size, Some(len))
        } else {
            OldElements::NONE
        };
        let is_tracked = raw == Raw::Mut && len > 0 && builder.job.checked.request.has_aliases;
        let known = is_tracked.then(|| builder.arrays.insert(follow.object_kind, &[address.addr(), len, 0])).flatten();
        // Only null is good for every length. An empty array goes up as null too, and may stay while its length is 0.
        let is_null = follow.optional
            && address.is_null()
            && !follow.is_empty_by_formula(pointer.bytes.raw(), context.row_lens[0]);
        let host = match known {
            _ if is_null && raw == Raw::Mut => HostPtr::NULL,
            _ if !is_null && old.len() == len => old.start(),
            Some(host) => HostPtr::from_exposed(host),
            None if raw == Raw::Mut => lend(builder, plan, len, row_lens),
            None => reallocate(builder, plan.shape, raw == Raw::Malloc, old, len),
        };
        if is_tracked && known.is_none() {
            builder.arrays.set(host.expose());
        }
        pointer.host.write(host);
        if known.is_none() {
            builder.fill(plan, block, host, old.len().min(len), [row_lens, old.row_lens]);
        }
    }
}

/// Gives the array of an owned raw pointer another length.
///
/// # Safety
///
/// The old array must be null or come from that allocator, and the caller gives it up.
#[inline(never)]
unsafe fn reallocate(
    builder: &mut Builder,
    shape: &'static Shape,
    is_malloc: bool,
    old: OldElements,
    len: usize,
) -> HostPtr {
    let (start, kept) = (old.start(), old.len().min(len));
    let new = match len {
        0 => HostPtr::NULL,
        _ if is_malloc => malloc(shape, len),
        _ => allocate(shape, len),
    };
    if !start.is_null() {
        // SAFETY: each old element is moved once, to the garbage or to the new array, before the old one is freed.
        unsafe {
            builder.discard(shape, start.add(kept * shape.size), old.len() - kept, old.row_lens);
            if kept > 0 {
                start.raw().copy_to_nonoverlapping(new.raw(), kept * shape.size);
            }
            if is_malloc { libc::free(start.raw().cast()) } else { free(shape, start, old.len()) }
        }
    }
    new
}

fn malloc(shape: &Shape, len: usize) -> HostPtr {
    // `malloc` aligns a small block only as far as its size needs, and a size is a multiple of that.
    let layout = std::alloc::Layout::from_size_align((len * shape.size).max(shape.align), shape.align).expect(CHECKED);
    // SAFETY: `malloc` takes any size.
    let start = unsafe { libc::malloc(layout.size()) };
    if start.is_null() { std::alloc::handle_alloc_error(layout) } else { HostPtr::new(start.cast()) }
}
