//! Tells which values were allocated by the same thread, so that one thread can free them all.
//!
//! An allocator gives each thread an arena. Several threads that free into one arena are slower together than one alone.

use super::array::ErasedVec;
use super::pointer::HostPtr;
use crate::engine::schedule::WorkerPool;
use crate::types::shape::{Kind, Owner, Pointer, Sequence, Shape, Shared};
use foldhash::HashMap;

/// glibc makes arenas of aligned blocks of this size. With another allocator a wrong guess costs only time.
const ARENA: usize = 64 << 20;
/// Fewer values than this are freed before threads could get in each other's way.
const FEW: usize = 4 << 10;

/// Groups arrays by the arena that their first two values have in common, if that leaves enough groups to keep the threads
/// busy. With many threads, it is enough that no group has over a quarter of the values.
///
/// # Safety
///
/// Each array must have valid values.
pub(super) unsafe fn group_by_arena(arrays: &[ErasedVec], pool: &WorkerPool) -> Option<Vec<Vec<ErasedVec>>> {
    let count = |arrays: &[ErasedVec]| arrays.iter().map(|array| array.len).fold(0, usize::saturating_add);
    let total = Some(count(arrays)).filter(|total| *total >= FEW)?;
    let mut groups = HashMap::<_, Vec<_>>::default();
    for array in arrays {
        // SAFETY: the index is that of one of the array's values, which are valid.
        let arena_at = |index| unsafe { first_allocation(array.shape, array.at(index)) }.map(arena_of);
        // Handles of shared objects lead anywhere, so one value alone says nothing of the rest.
        let arena = (array.len > 1).then(|| arena_at(0).filter(|arena| arena_at(1) == Some(*arena))).flatten();
        groups.entry(arena).or_default().push(*array);
    }
    groups
        .values()
        .all(|group| count(group) <= total / (pool.threads().min(7) + 1) * 2)
        .then(|| groups.into_values().collect())
}

/// The arena that some memory is likely to come from.
pub(super) fn arena_of(start: *const u8) -> usize {
    start.addr() / ARENA
}

/// The address of some memory that a value owns, if that is quick to find.
///
/// # Safety
///
/// `value` must be a valid value of the shape, aligned or not.
unsafe fn first_allocation(shape: &Shape, value: HostPtr) -> Option<*const u8> {
    // SAFETY: each arm reads an aligned value as the kind that it has matched, or passes a field with its own shape.
    unsafe {
        match shape.kind {
            _ if !value.addr().is_multiple_of(shape.align) => None,
            Kind::Pointer(Pointer { owner: Owner::Box, .. }) => Some(value.read()),
            Kind::Pointer(Pointer {
                owner: Owner::Sequence(Sequence { view, .. }) | Owner::Shared(Shared { view, .. }),
                ..
            }) => Some(view(value.raw()).start),
            Kind::Struct(record) => {
                record.fields.iter().find_map(|field| first_allocation((field.shape)(), value.add(field.offset)))
            }
            _ => None,
        }
    }
}
