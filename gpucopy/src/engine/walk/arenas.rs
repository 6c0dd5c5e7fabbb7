//! Tells which values were allocated by the same thread, so that one thread can free them all.
//!
//! An allocator gives each thread an arena. Several threads that free into one arena are slower together than one alone.

use super::array::RawArray;
use super::bytes::prefetch_header;
use super::pointer::HostPtr;
use crate::engine::schedule::WorkerPool;
use crate::types::shape::{Kind, Owner, Pointer, Sequence, Shape, Shared};
use foldhash::HashMap;

/// glibc makes arenas of aligned blocks of this size. With another allocator a wrong guess costs only time.
const ARENA: usize = 64 << 20;
/// Fewer values than this are freed before threads could get in each other's way.
const FEW: usize = 4 << 10;

/// Groups items by the arena of an address, if that leaves enough groups to keep the threads busy. `describe` gives that
/// address if there is one, and how many values the item has. Otherwise the items are returned as they are.
pub(crate) fn group_by_arena<T>(
    items: Vec<T>,
    describe: impl Fn(&T) -> (Option<usize>, usize),
    pool: &WorkerPool,
) -> Result<Vec<Vec<T>>, Vec<T>> {
    let (mut counts, mut total) = (HashMap::<_, usize>::default(), 0usize);
    let arena_of = |item| {
        let (address, count) = describe(item);
        let sum = counts.entry(address.map(|address| address / ARENA)).or_default();
        (*sum, total) = (sum.saturating_add(count), total.saturating_add(count));
        address.map(|address| address / ARENA)
    };
    let arenas: Vec<_> = items.iter().map(arena_of).collect();
    if total < FEW || counts.values().any(|count| *count > total / (pool.threads().min(7) + 1) * 2) {
        return Err(items);
    }
    let mut groups = HashMap::<_, Vec<_>>::default();
    arenas.into_iter().zip(items).for_each(|(arena, item)| groups.entry(arena).or_default().push(item));
    Ok(groups.into_values().collect())
}

/// An address in the arena that the first two values of an array have in common. Handles of shared objects lead anywhere, so
/// one value alone says nothing of the rest.
///
/// # Safety
///
/// The array must have valid values.
pub(super) unsafe fn common_allocation(array: &RawArray) -> Option<usize> {
    // SAFETY: the index is that of one of the array's values, which are valid.
    let at = |index| (index < array.len).then(|| unsafe { first_allocation(array.shape, array.at(index)) }).flatten();
    at(0).filter(|first| at(1).is_some_and(|second| second / ARENA == first / ARENA))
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
    /// How many handles ahead a count is prefetched.
    const AHEAD: usize = 12;

    /// Drops each handle of an array that is not its object's last, and takes the others.
    ///
    /// # Safety
    ///
    /// The array must have valid `Arc`s of this kind, which the caller gives up. Dropping one must be safe on this thread.
    pub unsafe fn sift(&mut self, handles: RawArray, shared: &Shared, drop: unsafe fn(*mut u8)) {
        for index in 0..handles.len {
            // SAFETY: a handle is valid until its turn, when it is dropped or moved once. The open array has its shape, and
            // room for it.
            unsafe {
                let object = |index: usize| (shared.view)(handles.at(index).raw()).start;
                prefetch_header(object((index + Self::AHEAD).min(handles.len - 1)));
                if (shared.is_sole)(handles.at(index).raw()) {
                    self.open_array(object(index).addr() / ARENA, handles.shape).append(handles.at(index), 1);
                } else {
                    drop(handles.at(index).raw());
                }
            }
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
