//! Shapes of the types that hold other values: pointers, cells and maps.
//!
//! Each function takes the aligned address of a valid container, unless it initialises one.

use super::{DefaultFn, ShapeFn};
use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::any::Any;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ops::{Deref, Range};

/// Elements that lie side by side.
#[derive(Clone, Copy)]
pub struct Elements {
    /// The first.
    pub start: *const u8,
    /// How many.
    pub len: usize,
}

impl Elements {
    /// No elements, and no memory for any.
    pub const NONE: Elements = Elements { start: core::ptr::null(), len: 0 };
}

/// Owned elements: the parts of a `Vec`.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct RawVec {
    pub start: *mut u8,
    pub len: usize,
    pub capacity: usize,
}

impl RawVec {
    pub(crate) fn new<T>(vec: Vec<T>) -> Self {
        let mut vec = ManuallyDrop::new(vec);
        RawVec { start: vec.as_mut_ptr().cast(), len: vec.len(), capacity: vec.capacity() }
    }

    /// # Safety
    ///
    /// These must be the parts of a `Vec<T>`, which the caller gives up.
    pub(crate) unsafe fn into_vec<T>(self) -> Vec<T> {
        // SAFETY: the caller's promise.
        unsafe { Vec::from_raw_parts(self.start.cast(), self.len, self.capacity) }
    }
}

/// Finds a container's elements.
pub type ViewFn = unsafe fn(*const u8) -> Elements;

/// A type that points at elements.
#[derive(Clone, Copy)]
pub struct Pointer {
    /// The type of one element; `Scalar::Utf8` in a string.
    pub element: ShapeFn,
    /// What the kernel sees, unless the field has a `len`.
    pub form: Form,
    /// Who owns the elements.
    pub owner: Owner,
}

/// What a kernel sees of a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// `T*`. If it is an array with one owner, and its field gives no length, then the host records that at upload.
    Bare,
    /// `gpucopy::Slice<T>`: the address and the length.
    Slice,
    /// `gpucopy::Vec<T>`: the address, the length and the capacity.
    Vec,
}

/// Who owns the elements behind a pointer.
#[derive(Clone, Copy)]
pub enum Owner {
    /// `Box<T>`, which is one address on the host.
    Box,
    /// An array with one owner.
    Sequence(Sequence),
    /// `Rc` or `Arc`.
    Shared(Shared),
    /// Their `Weak`.
    Weak(Weak),
    /// A reference.
    Borrowed {
        /// Finds the elements; for `mutable` ones, with the right to write them.
        view: ViewFn,
        /// Initialises a reference to these elements.
        make: unsafe fn(Elements, *mut u8),
        /// Whether `download_into` writes them.
        mutable: bool,
    },
    /// A raw pointer, whose length the field gives.
    Raw(Raw),
    /// An array on the device alone. As a slice it is `Scratch<T>`, which is its length as one `usize` on the host.
    /// As a bare pointer it is a raw one, which is never followed on the host.
    Scratch,
    /// Memory that is on the device already.
    Foreign(Foreign),
}

/// An array with one owner. None of the functions touches an element.
#[derive(Clone, Copy)]
pub struct Sequence {
    /// Finds the elements.
    pub view: ViewFn,
    /// In a ring buffer, finds those that follow `view`'s.
    pub wrapped: Option<ViewFn>,
    /// Finds those of `view`'s elements that it owns, with the right to write them. That right comes from the
    /// container where it now lies, so it holds until the container is moved or used again.
    pub owned: unsafe fn(*mut u8) -> Elements,
    /// Whether `put` needs `len == capacity`.
    pub exact: bool,
    /// How many elements fit; 0 where it only borrows them.
    pub capacity: unsafe fn(*const u8) -> usize,
    /// Moves out of the container, and returns the elements that it owned.
    pub take: unsafe fn(*mut u8) -> RawVec,
    /// Initialises a container. The elements stay where they are.
    pub put: unsafe fn(*mut u8, RawVec),
}

/// `Rc` or `Arc`, of one value or of a slice.
#[derive(Clone, Copy)]
pub struct Shared {
    /// `Arc`, not `Rc`.
    pub atomic: bool,
    /// Finds the elements.
    pub view: ViewFn,
    /// Whether a handle's object has no other, strong or weak. For an `Rc`, no other thread may be changing its counts.
    pub is_sole: unsafe fn(handle: *const u8) -> bool,
    /// Allocates an object with a count of one, and returns its uninitialised elements. Any thread may.
    pub allocate: unsafe fn(len: usize) -> *mut u8,
    /// Initialises a handle to an object, and leaves its count as it is.
    pub handle: unsafe fn(object: Elements, out: *mut u8),
    /// Adds one to an object's count. For an `Rc`, no other thread may do so at the same time.
    pub add_count: unsafe fn(object: Elements),
    /// Takes one from an object's count. If that was the last, returns its elements, moved.
    pub release: unsafe fn(object: Elements) -> Option<RawVec>,
}

/// The `Weak` of an `Rc` or an `Arc`.
#[derive(Clone, Copy)]
pub struct Weak {
    /// That of `Arc`, not `Rc`.
    pub atomic: bool,
    /// The address that `Shared::view` gives for the same object. The object may be gone.
    pub address: unsafe fn(*const u8) -> *const u8,
    /// Initialises a handle to a live object, or for null a handle to nothing.
    pub make: unsafe fn(object: *const u8, out: *mut u8),
}

/// The three forms of a raw pointer, and its constness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Raw {
    /// A borrowed `*const T`.
    Const,
    /// A borrowed `*mut T`.
    Mut,
    /// `owned = malloc`.
    Malloc,
    /// `owned = boxed`.
    Boxed,
}

/// A buffer of another CUDA library.
#[derive(Clone, Copy)]
pub struct Foreign {
    /// Whether kernels may write it.
    pub mutable: bool,
    /// Its device address and its length.
    pub view: unsafe fn(*const u8) -> (u64, usize),
    /// Why the kernels of this live `CUcontext`, or for `None` the emulator's, cannot reach it.
    pub refusal: unsafe fn(*const u8, context: Option<usize>) -> Option<String>,
    /// Makes what the uploaded value must hold for as long as kernels can reach the buffer.
    pub retain: unsafe fn(*const u8) -> Box<dyn Any + Send + Sync>,
}

/// Takes a cell's guard for reading, without waiting.
pub type LockFn = unsafe fn(*const u8) -> Result<Guard, Unreadable>;

/// Finds the inner value of a cell, if it could be read now. It writes nothing, and takes no guard.
pub type PeekFn = unsafe fn(*const u8) -> Result<*const u8, Unreadable>;

/// `Cell`, `RefCell` or a lock.
#[derive(Clone, Copy)]
pub struct Cell {
    /// The type inside.
    pub inner: ShapeFn,
    /// Whether other threads may read it.
    pub sync: bool,
    /// `None` for `Cell`, which is its inner value.
    pub lock: Option<LockFn>,
    /// For `RefCell`, which only its own thread can change. No other thread may be changing it during the call.
    pub peek: Option<PeekFn>,
    /// Finds the inner value of a cell that the caller has to itself.
    pub inner_mut: unsafe fn(*mut u8) -> *mut u8,
    /// Initialises `out`, moving out of `inner`.
    pub make: unsafe fn(inner: *mut u8, out: *mut u8),
}

/// Keeps the inside of any kind of cell readable and unchanged. It unlocks when it is dropped, which must happen while the
/// cell lives.
pub struct Guard {
    /// The inner value.
    pub inner: *const u8,
    /// Invariant: it holds a guard, which `release` drops.
    bytes: MaybeUninit<[usize; 3]>,
    release: unsafe fn(*mut u8),
}

impl Guard {
    /// # Safety
    ///
    /// The result must be dropped while the cell that `guard` borrows is alive. Moving `guard` must not move its
    /// target.
    pub(crate) unsafe fn new<G: Deref<Target: Sized>>(guard: G) -> Self {
        const { assert!(size_of::<G>() <= size_of::<[usize; 3]>() && align_of::<G>() <= align_of::<usize>()) };
        let (inner, mut bytes) = ((&raw const *guard).cast(), MaybeUninit::<[usize; 3]>::uninit());
        // SAFETY: the bytes have the size and the alignment for it.
        unsafe { bytes.as_mut_ptr().cast::<G>().write(guard) };
        // SAFETY: it is given those bytes.
        Guard { inner, bytes, release: |bytes| unsafe { bytes.cast::<G>().drop_in_place() } }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // SAFETY: by the invariant that drops the guard, whose cell is still alive.
        unsafe { (self.release)(self.bytes.as_mut_ptr().cast()) }
    }
}

/// Why a cell cannot be read.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Unreadable {
    Borrowed,
    Poisoned,
    Locked,
}

/// The type of [`Map::entries`].
pub type EntriesFn = unsafe fn(*const u8, Range<usize>, &mut dyn FnMut(*const u8, *const u8));

/// A map or a set.
#[derive(Clone, Copy)]
pub struct Map {
    /// The tuple `(K, V)`, where `V` is `()` in a set.
    pub entry: ShapeFn,
    /// How many entries it has.
    pub len: unsafe fn(*const u8) -> usize,
    /// Visits the address of each key and its value, in one range of the map's own order.
    pub entries: EntriesFn,
    /// Initialises an empty one.
    pub empty: DefaultFn,
    /// Empties it, and returns the entries. Runs none of the users' code.
    pub drain: unsafe fn(*mut u8) -> RawVec,
    /// Empties one whose entries need no drop.
    pub clear: unsafe fn(*mut u8),
    /// Inserts the entries, and owns them even if it panics. Returns the values that lost their
    /// place to an equal key, since their `Drop` might reach the map.
    pub extend: unsafe fn(*mut u8, RawVec) -> RawVec,
    /// Whether `extend` runs none of the users' code and only moves the values, so that any thread may call it.
    pub is_standard: fn() -> bool,
    /// `V`.
    pub value: ShapeFn,
    /// For a map that is a hash table on the device and not a sorted array: how many entries it has room for.
    pub capacity: Option<unsafe fn(*const u8) -> usize>,
}
