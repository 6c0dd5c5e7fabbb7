//! Containers that lend their elements as a slice, and are made from a `Vec`.

use super::lent::LentVec;
use crate::DeviceCopy;
use crate::types::shape::{Conversion, Kind, Probe, Threads};
use crate::types::traits::shape_of;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt::Display;

/// A container whose elements lie side by side, for `#[device_copy(contiguous)]`.
///
/// Kernels see a `gpucopy::Vec<Item>`. The elements go up from where they lie, with no clone. The container's fields
/// can be of any type, because gpucopy uses only these two functions.
///
/// ```
/// use gpucopy::{Contiguous, DeviceCopy};
///
/// #[derive(DeviceCopy)]
/// #[device_copy(contiguous)]
/// struct UpToFour {
///     len: usize,
///     items: [f32; 4],
/// }
///
/// impl Contiguous for UpToFour {
///     type Item = f32;
///     type Error = &'static str;
///
///     fn as_slice(&self) -> &[f32] {
///         &self.items[..self.len]
///     }
///
///     fn from_vec(all: Vec<f32>) -> Result<Self, Self::Error> {
///         let mut items = [0.0; 4];
///         items.get_mut(..all.len()).ok_or("it has more than four items")?.copy_from_slice(&all);
///         Ok(UpToFour { len: all.len(), items })
///     }
/// }
/// ```
///
/// If the container and its items are known to be `Send` and `Sync`, gpucopy may call these functions, and drop the
/// container, on any thread. Otherwise, or if the value also holds a `Cell`, it does so on the calling thread.
///
/// # Errors
///
/// If [`from_vec`](Self::from_vec) returns an error, the download fails with
/// [`Problem::Rejected`](crate::Problem::Rejected), the container's path and the error's message. The host value stays
/// as it was.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is `contiguous`, but does not implement `gpucopy::Contiguous`",
    note = "implement `Contiguous` for it, with `as_slice` and `from_vec`"
)]
pub trait Contiguous: Sized {
    /// One element. It owns its data: no references, `Rc`, `Arc` or `Link`.
    type Item: DeviceCopy;
    /// Why [`from_vec`](Self::from_vec) refuses some elements.
    type Error: Display;

    /// The elements that go up.
    fn as_slice(&self) -> &[Self::Item];

    /// Makes a container on the way down, before the host value changes. An error refuses the download.
    fn from_vec(items: Vec<Self::Item>) -> Result<Self, Self::Error>;
}

/// The kind of a `contiguous` type.
pub const fn contiguous<C: Contiguous>(threads: Threads) -> Kind {
    // A container of itself has no C++ name. This makes it a cycle of constants, which the compiler refuses.
    let _ = C::Item::SHAPE;
    let conversion = Conversion::new(shape_of::<LentVec<C::Item>>, lend::<C>, collect::<C>);
    Kind::Converted(Conversion { threads, from_items: Some(collect_items::<C>), ..conversion })
}

/// # Safety
///
/// That of `Conversion::to_device`.
unsafe fn lend<C: Contiguous>(container: *const u8, out: *mut u8) {
    // SAFETY: `container` is a valid `C`, and `out` has room for its form. The upload borrows the container where it
    // lies for as long as it reads the form. So whatever slice `as_slice` returns stays valid, by its signature
    // alone, and its address and length come from this one call.
    unsafe { out.cast::<LentVec<C::Item>>().write(LentVec::borrowing((*container.cast::<C>()).as_slice())) }
}

/// # Safety
///
/// That of `Conversion::from_device`.
unsafe fn collect<C: Contiguous>(form: *mut u8, out: *mut u8) -> Result<(), String> {
    // SAFETY: `form` is a valid form, which the caller gives up, and `out` has room for a `C`.
    unsafe { make::<C>(form.cast::<LentVec<C::Item>>().read().into_owned(), out) }
}

/// The vector is made in the same function as the container, so the compiler can often leave out its allocation. It does
/// that more readily if the vector is sure to have one.
///
/// # Safety
///
/// That of `Conversion::from_items`.
unsafe fn collect_items<C: Contiguous>(bytes: *const u8, len: usize, out: *mut u8) -> Result<(), String> {
    if len == 0 {
        // SAFETY: `out` has room for a `C`.
        return unsafe { make::<C>(Vec::new(), out) };
    }
    let mut items = Vec::<C::Item>::with_capacity(len);
    // SAFETY: the bytes are `len` valid items that own nothing, and the vector has room for them. `out` has room for a `C`.
    unsafe {
        bytes.copy_to_nonoverlapping(items.as_mut_ptr().cast(), len * size_of::<C::Item>());
        items.set_len(len);
        make::<C>(items, out)
    }
}

/// # Safety
///
/// `out` must have room for a `C`.
#[inline(always)]
unsafe fn make<C: Contiguous>(items: Vec<C::Item>, out: *mut u8) -> Result<(), String> {
    let container = C::from_vec(items).map_err(|error| error.to_string())?;
    // SAFETY: `out` has room for a `C`.
    unsafe { out.cast::<C>().write(container) };
    Ok(())
}

impl<C: Contiguous<Item: Send + Sync> + Send + Sync> Probe<C> {
    /// The container and its items are `Send` and `Sync`.
    pub const CONVERTS_ON_ANY_THREAD: bool = true;
}
