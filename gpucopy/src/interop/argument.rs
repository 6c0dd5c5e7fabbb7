//! Kernel arguments for other libraries' launches. Each starts with the bytes of its C++ parameter,
//! which is all that the driver reads, and holds nothing that the host follows.

use std::fmt::{self, Debug, Formatter};
use std::marker::PhantomData;

/// The limit on a kernel's parameters that every card has.
pub(super) const MOST_BYTES: usize = 4096;

/// A kernel's `T*`, from [`Loan::pointer`](super::Loan::pointer).
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct PointerArg<'a>(pub(super) u64, pub(super) PhantomData<&'a ()>);

/// A kernel's `gpucopy::Slice<T>`, from [`Loan::slice`](super::Loan::slice).
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct SliceArg<'a>(pub(super) [u64; 2], pub(super) PhantomData<&'a ()>);

/// A kernel's `T`, from [`Loan::by_value`](super::Loan::by_value).
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct ValueArg<'a>(pub(super) [u8; MOST_BYTES], pub(super) PhantomData<&'a ()>);

impl PointerArg<'_> {
    /// The device address: a `CUdeviceptr`.
    pub fn address(self) -> u64 {
        self.0
    }
}

impl Debug for ValueArg<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("ValueArg").finish_non_exhaustive()
    }
}
