//! Host memory for values whose type is known only as a shape.

use super::bytes::copy_bytes;
use super::pointer::HostPtr;
use crate::engine::schedule::WorkerPool;
use crate::types::shape::{RawVec, Shape};
use std::alloc::{Layout, alloc, alloc_zeroed, dealloc, handle_alloc_error};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize};

/// From this size on, glibc maps new pages for each allocation.
const ALWAYS_MAPPED: usize = 32 << 20;
pub(crate) const HUGE_PAGE: usize = 2 << 20;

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
fn layout(size: usize, align: usize, count: usize) -> Layout {
    let layout = size.checked_mul(count).and_then(|size| Layout::from_size_align(size, align).ok());
    layout.expect("the length was checked")
}

#[inline]
fn allocate_layout(layout: Layout) -> HostPtr {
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

/// Asks for large pages behind new memory. A first write to each small one costs more than all the work on it.
#[inline]
pub(crate) fn advise_huge_pages(start: *mut u8, len: usize) {
    if len >= 2 * HUGE_PAGE {
        let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        #[cfg(target_os = "linux")]
        // SAFETY: this advice changes no byte, whatever the range is. If it fails, the pages stay small.
        unsafe {
            libc::madvise(
                start.wrapping_add(skipped).cast(),
                (len - skipped) / HUGE_PAGE * HUGE_PAGE,
                libc::MADV_HUGEPAGE,
            )
        };
        let _ = skipped;
    }
}

/// Cuts `len` host bytes into pieces of at most `most`, which is a power of two, and gives their offsets. Each cut is at a
/// multiple of `most`, because two threads that write to the same new large page would each clear one.
pub(crate) fn aligned_pieces(start: *const u8, len: usize, most: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    let before = start.addr() % most;
    (0..before + len).step_by(most).map(move |cut| cut.saturating_sub(before)..len.min(cut + most - before))
}

/// An atomic integer.
///
/// # Safety
///
/// Zero bytes must be a valid one.
pub(crate) unsafe trait Atomic: Send {}

// SAFETY: it has the bytes of an integer.
unsafe impl Atomic for AtomicUsize {}
// SAFETY: it has the bytes of an integer.
unsafe impl Atomic for AtomicU32 {}
// SAFETY: it has the bytes of an integer.
unsafe impl Atomic for AtomicU8 {}

/// Atomics that hold 0. The system can hand out such memory unwritten, so the threads that use it share that cost.
pub(crate) fn zeroed_atomics<A: Atomic>(len: usize) -> Box<[A]> {
    let layout = layout(size_of::<A>(), align_of::<A>(), len);
    if layout.size() == 0 {
        return Box::default();
    }
    // SAFETY: the size is not zero.
    let start = unsafe { alloc_zeroed(layout) };
    if start.is_null() {
        handle_alloc_error(layout);
    }
    advise_huge_pages(start, layout.size());
    // SAFETY: the allocation has the layout of that many, and zeros are valid ones.
    unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(start.cast(), len)) }
}

/// The same for atomics that will all be used. The allocator keeps freed memory of a middling size, and would clear it
/// on one thread. Threads clear that here. New pages are zeros already.
pub(crate) fn zeroed_atomics_on<A: Atomic>(pool: &WorkerPool, len: usize) -> Box<[A]> {
    const SHARE: usize = 256 << 10;
    if !(4 * SHARE..ALWAYS_MAPPED).contains(&len.saturating_mul(size_of::<A>())) {
        return zeroed_atomics(len);
    }
    let mut atomics = Box::<[A]>::new_uninit_slice(len);
    advise_huge_pages(atomics.as_mut_ptr().cast(), size_of_val(&*atomics));
    pool.for_each(atomics.chunks_mut(SHARE / size_of::<A>()), |some| some.fill_with(MaybeUninit::zeroed));
    // SAFETY: each is zeros, which is a valid one.
    unsafe { atomics.assume_init() }
}

/// Room for values that need no drop. It all stays where it is until this is dropped.
#[derive(Default)]
pub(crate) struct StableRoom(Vec<Vec<MaybeUninit<usize>>>);

impl StableRoom {
    const MOST_WORDS: usize = 8192;

    /// It is aligned as a word is.
    pub fn room(&mut self, bytes: usize) -> HostPtr {
        let words = bytes.div_ceil(size_of::<usize>());
        if self.0.last().is_none_or(|last| last.capacity() - last.len() < words) {
            let doubled = self.0.last().map_or(0, |last| 2 * last.capacity());
            self.0.push(Vec::with_capacity(doubled.min(Self::MOST_WORDS).max(words)));
        }
        let last = self.0.last_mut().expect("one was just added");
        let start = last.as_mut_ptr().wrapping_add(last.len());
        // SAFETY: there is room for that many more, which need not be initialised.
        unsafe { last.set_len(last.len() + words) };
        HostPtr::new(start.cast())
    }

    /// The address of a copy of some values.
    pub fn keep<T: Copy>(&mut self, values: &[T]) -> HostPtr {
        const { assert!(align_of::<T>() <= align_of::<usize>()) };
        let room = self.room(size_of_val(values));
        // SAFETY: that is new room for them, which is aligned as a word is.
        unsafe { values.as_ptr().copy_to_nonoverlapping(room.raw().cast(), values.len()) };
        room
    }
}

/// Uninitialised room, on the stack if it is small. It must not move while it is in use.
pub(crate) struct TempBuffer {
    inline: MaybeUninit<[u128; TempBuffer::INLINE / 16]>,
    heap: Option<(HostPtr, Layout)>,
}

impl TempBuffer {
    pub const INLINE: usize = 2048;

    #[inline(always)]
    pub fn new(size: usize, align: usize) -> Self {
        let layout = (size > Self::INLINE || align > align_of::<u128>()).then(|| layout(size, align, 1));
        TempBuffer { inline: MaybeUninit::uninit(), heap: layout.map(|layout| (allocate_layout(layout), layout)) }
    }

    #[inline(always)]
    pub fn start(&mut self) -> HostPtr {
        self.heap.map_or(HostPtr::new(self.inline.as_mut_ptr().cast()), |(start, _)| start)
    }

    /// Lends `visit` an aligned copy of the bytes of `value`.
    ///
    /// # Safety
    ///
    /// `value` must be readable for the shape's size.
    pub unsafe fn with_copy<R>(shape: &Shape, value: HostPtr, visit: impl FnOnce(HostPtr) -> R) -> R {
        let mut room = Self::new(shape.size, shape.align);
        let copy = room.start();
        // SAFETY: the value is readable, and the room is new.
        unsafe { value.raw().copy_to_nonoverlapping(copy.raw(), shape.size) };
        visit(copy)
    }
}

impl Drop for TempBuffer {
    #[inline]
    fn drop(&mut self) {
        if let Some((start, layout)) = self.heap.filter(|(_, layout)| layout.size() != 0) {
            // SAFETY: `new` allocated it with this layout.
            unsafe { dealloc(start.raw(), layout) }
        }
    }
}
