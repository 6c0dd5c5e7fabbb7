//! The two kinds of address, as types that cannot be mixed up with each other or with a count.

use crate::types::shape::Elements;

/// More bytes than any host or device has, and few enough that sums of them cannot overflow.
pub(crate) const MOST_BYTES: usize = 1 << 47;

/// An address in host memory, with the rights of the pointer that it was made from.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct HostPtr(*mut u8);

// SAFETY: holding an address is harmless. Each read or write through it is `unsafe`, and has its own argument.
unsafe impl Send for HostPtr {}
// SAFETY: as for `Send`.
unsafe impl Sync for HostPtr {}

impl HostPtr {
    pub const NULL: HostPtr = HostPtr(std::ptr::null_mut());

    #[inline(always)]
    pub fn new(pointer: *const u8) -> Self {
        HostPtr(pointer.cast_mut())
    }

    /// The start and the length of some elements.
    #[inline(always)]
    pub fn with_len(Elements { start, len }: Elements) -> (Self, usize) {
        (HostPtr::new(start), len)
    }

    #[inline(always)]
    pub fn add(self, bytes: usize) -> Self {
        HostPtr(self.0.wrapping_add(bytes))
    }

    #[inline(always)]
    pub fn addr(self) -> usize {
        self.0.addr()
    }

    #[inline(always)]
    pub fn raw(self) -> *mut u8 {
        self.0
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// The address as a number from which [`from_exposed`](Self::from_exposed) can make it again.
    #[inline(always)]
    pub fn expose(self) -> usize {
        self.0.expose_provenance()
    }

    #[inline(always)]
    pub fn from_exposed(address: usize) -> Self {
        HostPtr(std::ptr::with_exposed_provenance_mut(address))
    }

    /// # Safety
    ///
    /// A valid `T` must be there, aligned or not, and no other thread may be writing it.
    #[inline(always)]
    pub unsafe fn read<T: Copy>(self) -> T {
        // SAFETY: a `T` is there, and an unaligned read takes any address.
        unsafe { self.0.cast::<T>().read_unaligned() }
    }

    /// # Safety
    ///
    /// There must be room for a `T`, aligned or not, which no other thread is using.
    #[inline(always)]
    pub unsafe fn write<T: Copy>(self, value: T) {
        // SAFETY: there is room, and an unaligned write takes any address.
        unsafe { self.0.cast::<T>().write_unaligned(value) }
    }
}

/// An address on the device. The host never reads through it, so it may hold anything.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub(crate) struct DevicePtr(usize);

impl DevicePtr {
    pub const NULL: DevicePtr = DevicePtr(0);

    #[inline(always)]
    pub fn new(address: usize) -> Self {
        DevicePtr(address)
    }

    #[inline(always)]
    pub fn add(self, bytes: usize) -> Self {
        DevicePtr(self.0.wrapping_add(bytes))
    }

    #[inline(always)]
    pub fn addr(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}
