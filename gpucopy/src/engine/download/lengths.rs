//! How long the array behind a device pointer is. The check and the build both ask here, so they cannot disagree.

use super::frontier::{Pair, Strip};
use super::memory::Miss;
use super::reader::Reader;
use super::zeros::first_zero;
use crate::engine::plan::{Count, Follow, Plan, Side, split_row_lens};
use crate::engine::walk::{Batch, DevicePtr, UNUSUAL, counted_arrays, prefetch_ahead};
use crate::types::shape::Form;
use std::hint::select_unpredictable;

/// How many bytes at a time are searched for the end of a string that a kernel made.
const PIECE: usize = 256;

/// Why a pointer has no length.
pub(super) enum NoLength {
    /// Its formula overflows or is negative.
    Formula,
    /// Its length is recorded at upload, and no array went up at its address.
    Unknown,
    /// No zero ends it within this many elements.
    Unterminated(usize),
    Unreadable(Miss),
}

/// The length that the device gives a pointer, and the row lengths of its block. `row_lens` are those of the block that
/// holds it.
///
/// # Safety
///
/// The pair must have the bytes of such a pointer, in the struct that its formulas read.
#[inline(always)]
pub(super) unsafe fn lengths(
    reader: &mut Reader,
    follow: &Follow,
    plan: &Plan,
    Pair { bytes: pointer, address: pointer_at, .. }: Pair,
    row_lens: usize,
) -> Result<(usize, usize), NoLength> {
    // SAFETY: every form starts with the address.
    let address: DevicePtr = unsafe { pointer.read() };
    if may_share_its_start(follow, plan) && reader.memory.lengths.was_empty(pointer_at.addr(), address.addr()) {
        return Ok((0, 0));
    }
    if matches!(follow.count, Count::Terminated) && !(follow.optional && address.is_null()) {
        return terminated_len(reader, plan, address).map(|len| (len, 0));
    }
    // SAFETY: the pointer is in its struct.
    unsafe { follow.device_lengths(pointer.raw(), row_lens, &reader.lengths) }.ok_or_else(|| {
        let is_unknown =
            follow.count.is_recorded() && !address.is_null() && reader.lengths.get(address.addr()).is_none();
        if is_unknown { NoLength::Unknown } else { NoLength::Formula }
    })
}

/// The same address and length for each pointer of a strip. The length is [`UNUSUAL`] where it is at fault, or is not
/// plain to see in the plan's window.
///
/// # Safety
///
/// That of [`lengths`], for each.
#[inline(never)]
pub(super) unsafe fn device_arrays<'b>(
    reader: &mut Reader,
    follow: &Follow,
    plan: &Plan,
    pointers: Strip,
    batch: &'b mut Batch<(DevicePtr, usize)>,
) -> &'b mut [(DevicePtr, usize)] {
    // The loops use a copy of the cursor, which can stay in registers, and the reader gets it back at the end.
    let recorded = reader.lengths.clone();
    let (row_lens, pointers) = (pointers.context.row_lens[0], pointers.prefetching(|pointer| pointer.bytes.raw()));
    // SAFETY: every form starts with the address, and goes on with the words that its arm reads. Each pointer is in its
    // struct. The window has the bytes of a string.
    let arrays = unsafe {
        let addresses = pointers.map(|pointer| pointer.bytes.read::<DevicePtr>());
        match &follow.count {
            Count::Stored if follow.form == Form::Vec => batch.fill(pointers.map(|pointer| {
                let [address, len, capacity] = pointer.bytes.read();
                (DevicePtr::new(address), select_unpredictable(len <= capacity, len, UNUSUAL))
            })),
            Count::Stored => batch.fill(pointers.map(|pointer| (pointer.bytes.read(), pointer.bytes.add(8).read()))),
            Count::Formula(formula) => {
                counted_arrays(formula, Side::Device, pointers.map(|one| one.bytes.raw()), batch)
            }
            Count::One => batch.fill(addresses.map(|address| (address, 1))),
            Count::Row => batch.fill(addresses.map(|address| (address, split_row_lens(row_lens).0))),
            Count::Terminated if plan.text => {
                let window = reader.window(plan);
                let len = |address: DevicePtr| {
                    let capacity = recorded.get(address.addr())?;
                    let bytes = window.bytes(address, capacity, 1)?;
                    prefetch_ahead(bytes.raw());
                    first_zero(bytes.slice(capacity), 1).map(|index| index + 1)
                };
                batch.fill(addresses.map(|address| (address, len(address).unwrap_or(UNUSUAL))))
            }
            Count::Bare | Count::Function(..) | Count::RowFunction(..) if !may_share_its_start(follow, plan) => {
                let len = |address: DevicePtr| if address.is_null() { Some(0) } else { recorded.get(address.addr()) };
                batch.fill(addresses.map(|address| (address, len(address).unwrap_or(UNUSUAL))))
            }
            _ => batch.fill(addresses.map(|address| (address, UNUSUAL))),
        }
    };
    reader.lengths = recorded;
    if follow.optional {
        arrays.iter_mut().filter(|(address, _)| address.is_null()).for_each(|(_, len)| *len = 0);
    }
    arrays
}

/// An empty raw array has an address if links can point at its end, and that may be the start of the next.
#[inline(always)]
fn may_share_its_start(follow: &Follow, plan: &Plan) -> bool {
    plan.end.is_some() && follow.count.is_function()
}

/// How many elements there are up to the first that is zero, with that one. It must lie in the array that went up at
/// that address, or else anywhere in a heap. If it is in another's block there, their claims overlap.
#[inline(never)]
fn terminated_len(reader: &mut Reader, plan: &Plan, address: DevicePtr) -> Result<usize, NoLength> {
    reader.find(plan, address, 1).map_err(NoLength::Unreadable)?;
    let region = reader.window(plan).region;
    let (capacity, step) = match reader.lengths.get(address.addr()) {
        Some(capacity) => (capacity, capacity.max(1)),
        None if region.plan.is_none() => ((region.end - address.addr()) / plan.stride, PIECE / plan.stride),
        None => return Err(NoLength::Unknown),
    };
    for start in (0..capacity).step_by(step) {
        let len = step.min(capacity - start);
        let first = address.add(start * plan.stride);
        let late = reader.locate(plan, first, len).map_err(NoLength::Unreadable)?;
        let bytes = reader.wait(late, len * plan.stride).or(Err(NoLength::Unreadable(Miss::Failed)))?;
        // SAFETY: the reader has found that many elements there.
        if let Some(index) = reader.zeros.first(first.addr(), unsafe { bytes.slice(len * plan.stride) }, plan.stride) {
            return Ok(start + index + 1);
        }
    }
    Err(NoLength::Unterminated(capacity))
}
