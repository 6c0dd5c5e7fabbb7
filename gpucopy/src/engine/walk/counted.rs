//! Reads the lengths that attributes give to a whole strip of pointers.

use super::batch::{Batch, InlinedMap};
use super::pointer::HostPtr;
use super::prefetch::{prefetch, prefetch_ahead};
use crate::engine::plan::{Count, Follow, Formula, Side, terminated_len};
use crate::types::shape::Scalar;

/// Stands for a length that is at fault, or that a loop over a strip should leave to the code for one pointer.
pub(crate) const UNUSUAL: usize = usize::MAX;

/// What each pointer holds, and its length. One that is negative or overflows is more than any memory has.
///
/// # Safety
///
/// Each must be the address of such a pointer, in a struct that is all readable on that side. A `P` is one address.
#[inline(always)]
pub(crate) unsafe fn counted_arrays<'b, P: Copy>(
    formula: &Formula,
    side: Side,
    pointers: impl Iterator<Item = *const u8>,
    batch: &'b mut Batch<(P, usize)>,
) -> &'b mut [(P, usize)] {
    macro_rules! each {
        (|$pointer:ident| $len:expr) => {
            // SAFETY: the pointer is one address, and each arm below reads its length as the type that it has.
            batch.fill(InlinedMap(pointers, |$pointer: *const u8| unsafe {
                ($pointer.cast::<P>().read_unaligned(), $len)
            }))
        };
    }
    match formula.whole_operand(side) {
        Some((Scalar::I32, at)) => each!(|pointer| pointer.wrapping_add(at).cast::<i32>().read_unaligned() as usize),
        Some((Scalar::U32, at)) => each!(|pointer| pointer.wrapping_add(at).cast::<u32>().read_unaligned() as usize),
        Some((one, at)) if one.size() == 8 => {
            each!(|pointer| pointer.wrapping_add(at).cast::<usize>().read_unaligned())
        }
        _ => each!(|pointer| formula.at(pointer, side).unwrap_or(UNUSUAL)),
    }
}

/// The same for raw pointers on the host, whatever gives their length. `row_lens` are those of the block that they are in,
/// and `size` is that of an element.
///
/// # Safety
///
/// That of [`Follow::host_len`], for each.
#[inline(always)]
pub(crate) unsafe fn raw_arrays<'b>(
    follow: &Follow,
    pointers: impl Iterator<Item = HostPtr>,
    row_lens: usize,
    size: usize,
    batch: &'b mut Batch<(HostPtr, usize)>,
) -> &'b mut [(HostPtr, usize)] {
    // SAFETY: each is a raw pointer in its struct. The first arms do what `host_len` would, with its choice made once.
    unsafe {
        match follow.count {
            Count::Formula(ref formula) => {
                counted_arrays(formula, Side::Host, InlinedMap(pointers, |one: HostPtr| one.raw().cast_const()), batch)
            }
            Count::Function(function, offset) => {
                batch.fill(pointers.map(|one| (one.read(), function(one.raw().sub(offset), 0))))
            }
            Count::Terminated => {
                let arrays = batch.fill(pointers.map(|one| (one.read(), 0)));
                arrays.iter().for_each(|(start, _)| prefetch(start.raw(), 1));
                for (start, len) in arrays.iter_mut() {
                    prefetch_ahead(start.raw());
                    *len = terminated_len(start.raw(), size);
                }
                arrays
            }
            _ => batch
                .fill(pointers.map(|one| (one.read(), follow.host_len(one.raw(), row_lens, size).unwrap_or(UNUSUAL)))),
        }
    }
}
