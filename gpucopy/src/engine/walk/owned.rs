//! Host values that the engine owns.

use super::array::{ArrayList, ErasedVec};
use super::batch::InlinedMap;
use super::copy::copy_each;
use super::dispose::dispose;
use super::pointer::HostPtr;
use crate::engine::schedule::WorkerPool;
use crate::types::shape::{RawVec, Shape};
use std::mem::ManuallyDrop;

/// A `Vec` of some shape. Dropping it takes no stack, however deep its values are.
///
/// Invariant: it owns its allocation, and the first `len` values there are initialised.
pub(crate) struct Owned(ErasedVec);

impl Owned {
    /// # Safety
    ///
    /// These must be the parts of a `Vec` of this shape, which the caller gives up.
    pub unsafe fn new(shape: &'static Shape, parts: RawVec) -> Self {
        Owned(ErasedVec::new(shape, parts))
    }

    pub fn with_capacity(shape: &'static Shape, capacity: usize) -> Self {
        Owned(ErasedVec::with_capacity(shape, capacity))
    }

    /// Says whether its values are made only for `validate` to see, and how long their rows are in a `T**`.
    pub fn described(mut self, is_trial: bool, row_lens: usize) -> Self {
        (self.0.is_trial, self.0.row_lens) = (is_trial, row_lens);
        self
    }

    pub fn len(&self) -> usize {
        self.0.len
    }

    /// The address of a value, or of room for one.
    pub fn at(&self, index: usize) -> HostPtr {
        self.0.at(index)
    }

    /// # Safety
    ///
    /// The first `len` values must be initialised by the time that it is dropped or given away.
    pub unsafe fn set_len(&mut self, len: usize) {
        assert!(len <= self.0.capacity);
        self.0.len = len;
    }

    /// Adds a value. There must be room.
    ///
    /// # Safety
    ///
    /// Unless `make` panics, it must initialise a value of this shape at the address that it gets.
    pub unsafe fn push_with(&mut self, make: impl FnOnce(*mut u8)) {
        assert!(self.0.len < self.0.capacity);
        make(self.at(self.0.len).raw());
        self.0.len += 1;
    }

    /// Gives up the last value, which stays where it is until the caller moves it out.
    pub fn pop(&mut self) -> Option<HostPtr> {
        self.0.len = self.0.len.checked_sub(1)?;
        Some(self.at(self.0.len))
    }

    /// Gives up its values and its allocation, and is then empty.
    pub fn take_parts(&mut self) -> RawVec {
        let shape = self.0.shape;
        std::mem::replace(self, Owned::with_capacity(shape, 0)).into_parts()
    }

    pub fn into_parts(self) -> RawVec {
        let ErasedVec { start, len, capacity, .. } = ManuallyDrop::new(self).0;
        RawVec { start: start.raw(), len, capacity }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if self.0.capacity > 0 {
            // SAFETY: by the invariant it owns these values, and it is not used again.
            unsafe { dispose(vec![self.0], None) }
        }
    }
}

/// Values that wait to be dropped. Invariant: each array is as an [`Owned`] would have it.
#[derive(Default)]
pub(crate) struct Garbage(ArrayList);

impl Garbage {
    pub fn push(&mut self, values: Owned) {
        self.0.arrays.extend(Some(ManuallyDrop::new(values).0).filter(|array| array.capacity > 0));
    }

    /// Moves `count` values here. `row_lens` are the lengths of their rows, if they are the table of a `T**`.
    ///
    /// # Safety
    ///
    /// They must be valid values of this shape, aligned or not, which the caller gives up.
    #[inline]
    pub unsafe fn take(&mut self, shape: &'static Shape, values: HostPtr, count: usize, row_lens: usize) {
        // SAFETY: the values are given up, and that array has their shape and room for them.
        unsafe { self.0.array_for(shape, count, row_lens).append(values, count) }
    }

    /// The same for `count` values that lie anywhere.
    ///
    /// # Safety
    ///
    /// That of [`take`](Self::take), and there must be exactly that many.
    #[inline(always)]
    pub unsafe fn take_each(&mut self, shape: &'static Shape, values: impl Iterator<Item = HostPtr>, count: usize) {
        let array = self.0.array_for(shape, count, 0);
        let mut next = array.at(array.len);
        let moves = InlinedMap(values, move |value: HostPtr| {
            next = next.add(shape.size);
            (value.raw().cast_const(), next.raw().wrapping_sub(shape.size))
        });
        // SAFETY: the values are given up, and that array has their shape and room for them.
        unsafe { copy_each(moves, shape.size) };
        array.len += count;
    }

    /// Takes `count` values where they are.
    ///
    /// # Safety
    ///
    /// They must be valid, aligned values of this shape, which the caller gives up. Their memory must outlive this.
    pub unsafe fn take_in_place(&mut self, shape: &'static Shape, values: HostPtr, count: usize) {
        self.0.arrays.push(ErasedVec::new(shape, RawVec { start: values.raw(), len: count, capacity: 0 }));
    }

    pub fn absorb(&mut self, mut other: Garbage) {
        self.0.arrays.append(&mut other.0.arrays);
    }

    /// Drops them all. Values whose drop runs none of the user's code are shared between the pool's threads.
    pub fn drop_on(mut self, pool: &WorkerPool) {
        self.drop_all(Some(pool));
    }

    #[inline]
    fn drop_all(&mut self, pool: Option<&WorkerPool>) {
        if !self.0.arrays.is_empty() {
            // SAFETY: by the invariant it owns these values, and it no longer has them.
            unsafe { dispose(std::mem::take(&mut self.0).arrays, pool) }
        }
    }
}

impl From<Owned> for Garbage {
    fn from(values: Owned) -> Self {
        let mut garbage = Garbage::default();
        garbage.push(values);
        garbage
    }
}

impl Drop for Garbage {
    #[inline]
    fn drop(&mut self) {
        self.drop_all(None);
    }
}
