//! Tells which values were allocated by the same thread, so that one thread can free them all.
//!
//! An allocator gives each thread an arena. Several threads that free into one arena are slower together than one alone.

use super::array::RawArray;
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
pub(super) unsafe fn group_by_arena(arrays: &[RawArray], pool: &WorkerPool) -> Option<Vec<Vec<RawArray>>> {
    let count = |arrays: &[RawArray]| arrays.iter().map(|array| array.len).fold(0, usize::saturating_add);
    let total = Some(count(arrays)).filter(|total| *total >= FEW)?;
    let mut groups = HashMap::<_, Vec<_>>::default();
    for array in arrays {
        // SAFETY: the index is that of one of the array's values, which are valid.
        let arena_at = |index| unsafe { first_allocation(array.shape, array.at(index)) }.map(|address| address / ARENA);
        // Handles of shared objects lead anywhere, so one value alone says nothing of the rest.
        let arena = (array.len > 1).then(|| arena_at(0).filter(|arena| arena_at(1) == Some(*arena))).flatten();
        groups.entry(arena).or_default().push(*array);
    }
    groups
        .values()
        .all(|group| count(group) <= total / (pool.threads().min(7) + 1) * 2)
        .then(|| groups.into_values().collect())
}

/// The last handles of shared objects, in arrays that each have objects of one arena. Handles lead anywhere, so the arrays
/// that they come from cannot be grouped.
#[derive(Default)]
pub(super) struct LastHandles {
    open: HashMap<usize, RawArray>,
    closed: Vec<RawArray>,
}

impl LastHandles {
    const ARRAY_LEN: usize = 256;

    /// Takes a handle if it is its object's last, and returns whether it did.
    ///
    /// # Safety
    ///
    /// It must be a valid `Arc` of this shape and kind, which the caller gives up if it is taken.
    #[inline]
    pub unsafe fn take(&mut self, shape: &'static Shape, shared: &Shared, handle: HostPtr) -> bool {
        // SAFETY: the handle is valid. The open array has its shape, and room for it.
        unsafe {
            let is_last = (shared.is_sole)(handle.raw());
            if is_last {
                self.open_array((shared.view)(handle.raw()).start.addr() / ARENA, shape).append(handle, 1);
            }
            is_last
        }
    }

    fn open_array(&mut self, arena: usize, shape: &'static Shape) -> &mut RawArray {
        let new = || RawArray::with_capacity(shape, Self::ARRAY_LEN);
        let open = self.open.entry(arena).or_insert_with(new);
        if open.len == open.capacity || !std::ptr::eq(open.shape, shape) {
            self.closed.push(std::mem::replace(open, new()));
        }
        open
    }

    pub fn absorb(&mut self, other: LastHandles) {
        self.closed.extend(other.into_arrays());
    }

    /// Each owns its handles and its allocation.
    pub fn into_arrays(mut self) -> Vec<RawArray> {
        self.closed.extend(self.open.into_values());
        self.closed
    }
}

/// The address of some memory that a value owns, if that is quick to find.
///
/// # Safety
///
/// `value` must be a valid value of the shape, aligned or not.
unsafe fn first_allocation(shape: &Shape, value: HostPtr) -> Option<usize> {
    // SAFETY: each arm reads an aligned value as the kind that it has matched, or passes a field with its own shape.
    unsafe {
        match shape.kind {
            _ if !value.addr().is_multiple_of(shape.align) => None,
            Kind::Pointer(Pointer { owner: Owner::Box, .. }) => Some(value.read()),
            Kind::Pointer(Pointer {
                owner: Owner::Sequence(Sequence { view, .. }) | Owner::Shared(Shared { view, .. }),
                ..
            }) => Some(view(value.raw()).start.addr()),
            Kind::Struct(record) => {
                record.fields.iter().find_map(|field| first_allocation((field.shape)(), value.add(field.offset)))
            }
            _ => None,
        }
    }
}
