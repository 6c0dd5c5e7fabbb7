//! Host memory for values whose type is known only as a shape.

use super::copy::copy_bytes;
use super::pages::{ALWAYS_MAPPED, advise_huge_pages};
use super::pointer::HostPtr;
use crate::types::shape::{RawVec, Shape};
use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};

/// The parts of a `Vec` of some shape. It drops nothing by itself.
#[derive(Clone, Copy)]
pub(super) struct ErasedVec {
    pub shape: &'static Shape,
    pub start: HostPtr,
    pub len: usize,
    pub capacity: usize,
    /// In the table of a `T**`, the lengths of its rows, as `join_row_lens` gives them.
    pub row_lens: usize,
    /// The values were made only for `validate` to see, and what they borrow is not theirs to free.
    pub is_trial: bool,
}

impl ErasedVec {
    pub fn new(shape: &'static Shape, RawVec { start, len, capacity }: RawVec) -> Self {
        ErasedVec { shape, start: HostPtr::new(start), len, capacity, row_lens: 0, is_trial: false }
    }

    pub fn with_capacity(shape: &'static Shape, capacity: usize) -> Self {
        Self::new(shape, RawVec { start: allocate(shape, capacity).raw(), len: 0, capacity })
    }

    pub fn at(&self, index: usize) -> HostPtr {
        self.start.add(index * self.shape.size)
    }

    /// Moves `count` values to its end.
    ///
    /// # Safety
    ///
    /// They must be valid values of its shape, aligned or not, which the caller gives up. It must have room.
    #[inline]
    pub unsafe fn append(&mut self, values: HostPtr, count: usize) {
        // SAFETY: the values are readable, and the room is this array's alone.
        unsafe { copy_bytes(values.raw(), self.at(self.len).raw(), count * self.shape.size) };
        self.len += count;
    }
}

/// Arrays that values of any shape are moved into. It drops nothing by itself.
#[derive(Default)]
pub(super) struct ArrayList {
    /// More may be added at the end.
    pub arrays: Vec<ErasedVec>,
    /// For each type that has been moved here, the index of the array that has its newest values.
    open: Vec<usize>,
}

impl ArrayList {
    /// An array with room for `count` more values.
    #[inline]
    pub fn array_for(&mut self, shape: &'static Shape, count: usize, row_lens: usize) -> &mut ErasedVec {
        let ArrayList { arrays, open } = self;
        let known = open.iter().position(|&index| std::ptr::eq(arrays[index].shape, shape));
        let has_room = |array: &ErasedVec| array.row_lens == row_lens && count <= array.capacity - array.len;
        let index = known.map(|known| open[known]).filter(|&index| has_room(&arrays[index])).unwrap_or_else(|| {
            let last = known.map_or(0, |known| arrays[open.swap_remove(known)].len);
            let capacity = (2 * last).min(8192 / shape.size.max(1)).max(count);
            arrays.push(ErasedVec { row_lens, ..ErasedVec::with_capacity(shape, capacity) });
            open.push(arrays.len() - 1);
            arrays.len() - 1
        });
        &mut arrays[index]
    }
}

#[inline]
pub(super) fn layout(size: usize, align: usize, count: usize) -> Layout {
    let layout = size.checked_mul(count).and_then(|size| Layout::from_size_align(size, align).ok());
    layout.expect("the length was checked")
}

#[inline]
pub(super) fn allocate_layout(layout: Layout) -> HostPtr {
    if layout.size() == 0 {
        return HostPtr::new(std::ptr::without_provenance(layout.align()));
    }
    // SAFETY: the size is not zero.
    let start = unsafe { alloc(layout) };
    if start.is_null() { handle_alloc_error(layout) } else { HostPtr::new(start) }
}

/// Room for `capacity` values, as a `Vec` or a `Box` would allocate it. Nothing after it is prefetched: on some processors
/// a prefetch from a page that is not yet mapped takes longer than the allocation.
#[inline]
pub(crate) fn allocate(shape: &Shape, capacity: usize) -> HostPtr {
    let layout = layout(shape.size, shape.align, capacity);
    let start = allocate_layout(layout);
    if layout.size() >= ALWAYS_MAPPED {
        advise_huge_pages(start.raw(), layout.size());
    }
    start
}

/// Frees an allocation, and drops nothing.
///
/// # Safety
///
/// It must be that of a `Vec` of this shape and capacity, which the caller gives up.
#[inline]
pub(crate) unsafe fn free(shape: &Shape, start: HostPtr, capacity: usize) {
    let layout = layout(shape.size, shape.align, capacity);
    if layout.size() != 0 {
        // SAFETY: a `Vec` with any bytes has an allocation of this layout.
        unsafe { dealloc(start.raw(), layout) }
    }
}
