//! Uninitialised host memory for values that a walk needs only for a while.

use super::array::{allocate_layout, layout};
use super::pointer::HostPtr;
use crate::types::shape::Shape;
use std::alloc::{Layout, dealloc};
use std::mem::MaybeUninit;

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
