//! The front door: `upload`, and the value that it returns.

use super::download::{Ahead, Download, Supply};
use super::heap::Heap;
use super::segment::{Segment, at};
use super::store::Store;
use super::subtype::require_same_form;
use super::upload::{Outgoing, Trust};
use super::value::Resident;
use crate::DeviceCopy;
use crate::driver::{Gpu, Stream};
use crate::engine::download::Origin;
use crate::engine::plan::{Program, RecordedLengths};
use crate::engine::upload::{LARGE_ALIGN, Root, Zone};
use crate::engine::watching;
use crate::error::{Error, Result, name_of, short_name};
use crate::types::shape::Shape;
use crate::types::value::Value;
use std::fmt;
use std::marker::PhantomData;

/// A `T` on a device, with all that it points to. [`Gpu::upload`] makes one.
///
/// Pass it to [kernels](crate::kernels) as many times as you like, and download it when you need the result. Dropping
/// it releases its device memory.
///
/// ```
/// use gpucopy::{DeviceCopy, Gpu, field};
///
/// #[derive(DeviceCopy)]
/// struct Game {
///     turn: u32,
///     scores: Vec<u32>,
/// }
///
/// let mut game = Game { turn: 0, scores: vec![0; 4] };
/// let mut on_device = Gpu::auto()?.upload(&game)?;
///
/// // Change and read single parts.
/// on_device.write(field!(Game, scores[2]), &10)?;
/// assert_eq!(on_device.read(field!(Game, scores[1..3]))?, [0, 10]);
///
/// // Bring the whole value back.
/// on_device.download_into(&mut game)?;
/// assert_eq!(game.scores, [0, 0, 10, 0]);
/// # Ok::<(), gpucopy::Error>(())
/// ```
///
/// | To | Call |
/// |---|---|
/// | Download it | [`download`](Self::download), [`download_into`](Self::download_into), [`start_download`](Self::start_download) |
/// | Replace it | [`update`](Self::update) |
/// | Download a part | [`read`](Self::read), [`read_into`](Self::read_into) |
/// | Change a part | [`write`](Self::write), [`extend`](Self::extend), [`truncate`](Self::truncate), [`swap`](Self::swap), [`resize`](Self::resize) |
/// | Pass parts to a kernel | [`part`](Self::part), [`part_mut`](Self::part_mut), [`parts_mut`](Self::parts_mut) |
/// | Give kernels room to allocate | [`reserve_heap`](Self::reserve_heap) |
/// | Copy it | [`try_clone`](Self::try_clone), [`copy_to`](Self::copy_to) |
/// | Keep it in a file | [`save`](Self::save), [`save_to_file`](Self::save_to_file) |
/// | Use it with `cust` or `cudarc` | [`lend`](Self::lend), [`lend_mut`](Self::lend_mut) |
///
/// It keeps the device's context alive. It does not borrow the value that was uploaded, but it keeps any lifetimes in
/// `T`. Its transfers run on the stream where it was last used. [Transfers](crate::manual::transfers) is the guide.
///
/// # Errors
///
/// Each method lists its own errors. One that waits for the device also returns the [`Error`] of any kernel that was
/// queued before it.
pub struct OnDevice<T: ?Sized> {
    pub(super) resident: Resident,
    /// The type that it was uploaded as, or that of a slice's elements. `T` may be a supertype.
    pub(super) shape: &'static Shape,
    // It holds no host data, so it is `Send` and `Sync` whatever `T` is.
    value: PhantomData<fn() -> *const T>,
}

pub(super) fn outgoing<'a, T: Value + ?Sized>(value: &T, trust: Trust, method: &'a str) -> Result<Outgoing<'a>> {
    let (start, len) = value.elements();
    Ok(Outgoing {
        root: Root { program: Program::of(T::Element::SHAPE)?, start, len },
        name: name_of::<T>,
        trust,
        method,
    })
}

impl Gpu {
    /// Copies a value, and all that it points to, into one device allocation.
    ///
    /// It does not wait for the copy to end, but you can change `value` as soon as it returns. Whatever uses the result
    /// runs after the copy.
    ///
    /// ```
    /// use gpucopy::{Gpu, OnDevice};
    ///
    /// let gpu = Gpu::auto()?;
    /// let rows = vec![vec![1, 2], vec![3]];
    ///
    /// let whole: OnDevice<Vec<Vec<i32>>> = gpu.upload(&rows)?;
    /// let slice: OnDevice<[Vec<i32>]> = gpu.upload(&rows[1..])?;
    /// assert_eq!(slice.download()?, [vec![3]]);
    /// # Ok::<(), gpucopy::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::Upload`], with the path, if a part of the value cannot go up. Examples are a `len` that disagrees
    ///   with its data, a [`Link`](crate::Link) that leaves the value, and a lock that is held.
    /// - [`Error::Type`], if gpucopy [refuses the type](crate::manual::limits#types) whatever its value.
    /// - [`Error::OutOfMemory`], if the value does not fit on the device.
    pub fn upload<T: Value + ?Sized>(&self, value: &T) -> Result<OnDevice<T>> {
        self.default_stream().upload(value)
    }

    /// [`upload`](Self::upload), for a value with raw pointers that outside code can set.
    ///
    /// # Safety
    ///
    /// Each raw pointer in the value must be null, or good for the length that its attribute gives.
    pub unsafe fn upload_unchecked<T: Value + ?Sized>(&self, value: &T) -> Result<OnDevice<T>> {
        // SAFETY: the value is borrowed, and the caller vouches for its raw pointers.
        unsafe { Resident::upload(&outgoing(value, Trust::RawPointers, "upload")?, &self.default_stream()) }
            .map(OnDevice::new)
    }

    /// Makes an array of `len` elements on the device, with every byte zero. Nothing is copied from the host.
    ///
    /// ```
    /// let counts = gpucopy::Gpu::auto()?.zeroed::<u32>(3)?;
    /// assert_eq!(counts.download()?, [0, 0, 0]);
    /// # Ok::<(), gpucopy::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`], if the array does not fit. [`Error::Type`], if `T` holds an `upload_only` type.
    ///
    /// Zeros need not be a valid `T`: a zeroed `Box` is null. A download refuses such elements until a kernel has set
    /// them.
    pub fn zeroed<T: DeviceCopy>(&self, len: usize) -> Result<OnDevice<[T]>> {
        let (program, stream) = (Program::of(T::SHAPE)?, self.default_stream());
        if let Some(name) = program.upload_only {
            let message =
                format!("`{}` is `upload_only`, so zeros may be no value of it; upload one", short_name(name));
            return Err(Error::Type { name: name_of::<T>(), message });
        }
        let plan = program.root();
        let bytes = len.saturating_mul(plan.stride).min(1 << 60);
        let size = bytes + watching::guard_bytes().max(plan.gap(true));
        let mut segment = Segment::new(size, plan.align.max(LARGE_ALIGN), &stream)?;
        segment.blocks = watching::is_on().then(|| std::iter::once(0..bytes).collect());
        segment.zones.extend((size > 0).then_some(Zone { plan, bytes: 0..size, is_fine: false }));
        stream.zero(at(segment.base), size)?;
        let mut resident = Resident::new(self, Store::new(segment), 0, Some(len), Heap::default());
        resident.lengths = RecordedLengths::all_null();
        Ok(OnDevice::new(resident))
    }
}

impl Stream {
    /// Does the same as [`Gpu::upload`], on this stream, and has the same errors.
    pub fn upload<T: Value + ?Sized>(&self, value: &T) -> Result<OnDevice<T>> {
        // SAFETY: the value is borrowed, and no raw pointer is trusted.
        unsafe { Resident::upload(&outgoing(value, Trust::Nothing, "upload")?, self) }.map(OnDevice::new)
    }
}

impl<T: Value + ?Sized> OnDevice<T> {
    pub(super) fn new(resident: Resident) -> Self {
        OnDevice { resident, shape: T::Element::SHAPE, value: PhantomData }
    }

    pub(super) fn origin(&self) -> Result<Origin> {
        require_same_form(self.shape, T::Element::SHAPE)?;
        Ok(Origin { program: Program::of(T::Element::SHAPE)?, address: self.resident.root, len: self.resident.len })
    }

    pub(super) fn downloading<'a>(&'a self, supply: Supply<'a>) -> Result<Download<'a>> {
        Ok(Download { resident: &self.resident, origin: self.origin()?, supply, name: name_of::<T> })
    }

    /// Makes a new host value from what is on the device now. A slice comes back as a `Vec`.
    ///
    /// It waits for the value's earlier work, and follows the pointers that kernels changed or allocated.
    ///
    /// ```
    /// let on_device = gpucopy::Gpu::auto()?.upload(&Some(Box::new(7)))?;
    /// assert_eq!(on_device.download()?, Some(Box::new(7)));
    /// # Ok::<(), gpucopy::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Download`], with the path, if the bytes on the device are not a valid `T`. Examples are a pointer that
    /// leaves the value, two owners of one box, a bad enum tag, and a value that `validate` or an adapter refuses.
    ///
    /// It also fails if `T` has borrowed fields or an `upload_only` type. Use [`download_into`](Self::download_into)
    /// for those.
    pub fn download(&self) -> Result<T::Owned> {
        self.downloading(Supply::Fetch(Ahead::Structure))?.new_value::<T>()
    }

    /// Downloads into an existing value, and reuses its allocations.
    ///
    /// The result is that of [`download`](Self::download), except that `skip`, `opaque` and `read_only` fields stay as
    /// they are.
    ///
    /// ```
    /// let on_device = gpucopy::Gpu::auto()?.upload(&vec![1, 2, 3])?;
    /// let mut numbers = vec![0; 3];
    /// on_device.download_into(&mut numbers)?;
    /// assert_eq!(numbers, [1, 2, 3]);
    /// # Ok::<(), gpucopy::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Download`], with the path, if the bytes on the device are not a valid `T`, or a borrowed slice in
    /// `value` has another length. `value` is then as it was. After a driver failure or a panic it is valid, but
    /// perhaps partly updated.
    pub fn download_into(&self, value: &mut T) -> Result<()> {
        // SAFETY: no raw pointer is trusted.
        unsafe { self.downloading(Supply::Fetch(Ahead::Changes))?.into_value(value, Trust::Nothing) }
    }

    /// [`download_into`](Self::download_into), for a value with raw pointers that outside code can set.
    ///
    /// # Safety
    ///
    /// Each raw pointer in the value must be null, or good for the length that its attribute gives:
    /// writable if it is `*mut`, and from the named allocator if it is `owned`.
    pub unsafe fn download_into_unchecked(&self, value: &mut T) -> Result<()> {
        // SAFETY: the caller vouches for each raw pointer in `value`, which is all that trusting them needs.
        unsafe { self.downloading(Supply::Fetch(Ahead::Changes))?.into_value(value, Trust::RawPointers) }
    }

    /// Uploads `value` in place of the old one. It reuses the device memory, unless the value has outgrown it.
    ///
    /// This empties the heap, and device addresses that you took earlier are no longer valid.
    ///
    /// ```
    /// let mut on_device = gpucopy::Gpu::auto()?.upload(&vec![1, 2, 3])?;
    /// on_device.update(&vec![4, 5])?;
    /// assert_eq!(on_device.download()?, [4, 5]);
    /// # Ok::<(), gpucopy::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`Gpu::upload`]. If `value` is refused, the old value stays on the device.
    pub fn update(&mut self, value: &T) -> Result<()> {
        // SAFETY: the value is borrowed, and no raw pointer is trusted.
        unsafe { self.resident.update(&outgoing(value, Trust::Nothing, "update")?)? };
        self.shape = T::Element::SHAPE;
        Ok(())
    }

    /// [`update`](Self::update), for a value with raw pointers that outside code can set.
    ///
    /// # Safety
    ///
    /// That of [`Gpu::upload_unchecked`].
    pub unsafe fn update_unchecked(&mut self, value: &T) -> Result<()> {
        // SAFETY: the value is borrowed, and the caller vouches for its raw pointers.
        unsafe { self.resident.update(&outgoing(value, Trust::RawPointers, "update")?)? };
        self.shape = T::Element::SHAPE;
        Ok(())
    }

    /// Raises the capacity of the value's [heap](crate::manual::heap) to at least `bytes`. Kernels allocate from that
    /// heap.
    ///
    /// ```
    /// let mut list = gpucopy::Gpu::auto()?.upload(&Vec::<u32>::new())?;
    /// list.reserve_heap(1 << 20)?;
    /// assert!(list.heap_capacity() >= 1 << 20);
    /// assert_eq!(list.heap_used()?, 0);
    /// # Ok::<(), gpucopy::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`], if the device has no room. [`Error::Unavailable`], past the limit of 64 GiB.
    pub fn reserve_heap(&mut self, bytes: usize) -> Result<()> {
        self.resident.heap().reserve(&self.resident.stream(), watching::heap_for(bytes))
    }

    /// The bytes that the heap has handed out, counting those that were deleted and wait for reuse.
    pub fn heap_used(&self) -> Result<usize> {
        self.resident.heap().used(&self.resident.stream())
    }

    /// The bytes that are reserved for the heap.
    pub fn heap_capacity(&self) -> usize {
        self.resident.heap().capacity()
    }

    /// The bytes that the value takes on the device, with padding and the room that edits keep, and without its heap.
    pub fn device_bytes(&self) -> usize {
        self.resident.store.bytes()
    }

    /// Lets downloads follow pointers that kernels got from the built-in `malloc` or the global `new`.
    ///
    /// No host copy may touch that memory, so a kernel fetches it. gpucopy never frees it.
    ///
    /// # Safety
    ///
    /// At every download, each owning pointer that leaves the value's own memory must lead to live
    /// built-in memory of its type and length. Nothing can check that; a wild one kills the context.
    pub unsafe fn follow_builtin_heap(&mut self) {
        self.resident.follows_builtin_heap = true;
    }

    /// Moves the value's later transfers to `stream`, after all that has been queued for it so far.
    ///
    /// # Errors
    ///
    /// [`Error::Unavailable`], if the stream belongs to another device.
    pub fn use_stream(&self, stream: &Stream) -> Result<()> {
        if !stream.gpu().same_device(self.gpu()) {
            let message = "the stream belongs to another device than the value; use one from the value's own `Gpu`";
            return Err(Error::Unavailable { message: message.to_owned() });
        }
        self.resident.order_on(stream)
    }

    /// Waits for all the work that has been queued for the value.
    ///
    /// # Errors
    ///
    /// The first error of any of that work, as for [`Stream::wait`].
    pub fn wait(&self) -> Result<()> {
        self.resident.stream().wait()
    }

    /// The device that holds it.
    pub fn gpu(&self) -> &Gpu {
        self.resident.gpu()
    }
}

impl<T> OnDevice<[T]> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.resident.len.unwrap_or(0)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T: ?Sized> fmt::Debug for OnDevice<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OnDevice<{}> at {:#x} on {}", name_of::<T>(), self.resident.root, self.resident.gpu())
    }
}
