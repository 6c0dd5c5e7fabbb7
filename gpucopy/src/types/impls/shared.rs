//! `Rc`, `Arc` and their `Weak`.

use super::adapted::inside;
use super::describe;
use super::pointee::Pointee;
use super::scalar::Utf8;
use crate::DeviceCopy;
use crate::types::shape::{Elements, Form, Kind, Owner, Pointer, RawVec, ShapeFn, Shared, Weak};
use crate::types::traits::{shape_of, shape_with};
use alloc::vec::Vec;
use core::cell::UnsafeCell;
use core::mem::{ManuallyDrop, MaybeUninit};

/// Room for a `T` that may not be initialised, and that another thread may be writing.
type Unfinished<T> = UnsafeCell<MaybeUninit<T>>;

/// A `T` whose drop only notes that it has happened.
#[repr(transparent)]
struct Flagged<T>(ManuallyDrop<T>);

#[cfg(feature = "std")]
std::thread_local!(static WAS_DROPPED: core::cell::Cell<bool> = const { core::cell::Cell::new(false) });

impl<T> Drop for Flagged<T> {
    fn drop(&mut self) {
        #[cfg(feature = "std")]
        WAS_DROPPED.set(true);
    }
}

/// Drops a handle of [`Flagged`] elements, and says whether they went with it. No count can say that, since other
/// threads may change it. Only the runtime releases objects, and that has `std`.
fn was_last<H>(handle: H) -> bool {
    drop(handle);
    #[cfg(feature = "std")]
    return WAS_DROPPED.replace(false);
    #[cfg(not(feature = "std"))]
    false
}

macro_rules! counted {
    ($module:ident, $from:ident, $strong:ident, $atomic:literal) => {
        mod $module {
            use super::*;
            use alloc::$from::{Weak as Handle, $strong as Strong};

            const fn shared<P: Pointee + ?Sized>(
                element: ShapeFn,
                release: unsafe fn(Elements) -> Option<RawVec>,
            ) -> Kind {
                let shared = Shared {
                    atomic: $atomic,
                    // SAFETY: the argument is a valid handle.
                    view: |handle| P::split_parts(Strong::as_ptr(unsafe { &*handle.cast::<Strong<P>>() })),
                    is_sole: |handle| {
                        // SAFETY: the argument is a valid handle.
                        let handle = unsafe { &*handle.cast::<Strong<P>>() };
                        Strong::strong_count(handle) == 1 && Strong::weak_count(handle) == 0
                    },
                    // A slice of one has the size and alignment of its element, as `from_raw` asks.
                    allocate: |len| Strong::into_raw(Strong::<[P::Element]>::new_uninit_slice(len)).cast_mut().cast(),
                    // SAFETY: `object` is live, and the engine counts the handle before anything uses or drops it.
                    handle: |object, out| unsafe {
                        out.cast::<Strong<P>>().write(Strong::from_raw(P::join_parts(object)))
                    },
                    // SAFETY: `object` is live. Its elements need not be initialised yet.
                    add_count: |object| unsafe {
                        Strong::increment_strong_count(<[Unfinished<P::Element>]>::join_parts(object));
                    },
                    release,
                };
                Kind::Pointer(Pointer { element, form: P::FORM, owner: Owner::Shared(shared) })
            }

            /// `into_inner` passes the value over the stack, so a large one is released as a slice of one.
            const fn release_of<T>() -> unsafe fn(Elements) -> Option<RawVec> {
                if size_of::<T>() <= 4096 { release_one::<T> } else { release_slice::<T> }
            }

            unsafe fn release_one<T>(object: Elements) -> Option<RawVec> {
                // SAFETY: the caller gives up one count of a live object.
                let last = Strong::into_inner(unsafe { Strong::from_raw(object.start.cast::<T>()) })?;
                Some(RawVec::new(alloc::vec![last]))
            }

            unsafe fn release_slice<T>(object: Elements) -> Option<RawVec> {
                // SAFETY: the caller gives up one count of a live object.
                let handle = unsafe { Strong::from_raw(<[Flagged<T>]>::join_parts(object)) };
                // It keeps the memory, in which the elements stay as they are.
                let _memory = Strong::downgrade(&handle);
                let mut moved = was_last(handle).then(|| Vec::<T>::with_capacity(object.len))?;
                // SAFETY: that was the last handle, so the elements are this thread's, and each is moved once.
                unsafe {
                    object.start.cast::<T>().copy_to_nonoverlapping(moved.as_mut_ptr(), object.len);
                    moved.set_len(object.len);
                }
                Some(RawVec::new(moved))
            }

            const fn weak<T>(element: ShapeFn) -> Kind {
                let weak = Weak {
                    atomic: $atomic,
                    // SAFETY: the argument is a valid handle.
                    address: |handle| unsafe { (*handle.cast::<Handle<T>>()).as_ptr().cast() },
                    // SAFETY: `object` is null or live. `ManuallyDrop` leaves its strong count alone.
                    make: |object, out| unsafe {
                        out.cast::<Handle<T>>().write(if object.is_null() {
                            Handle::new()
                        } else {
                            let strong = ManuallyDrop::new(Strong::from_raw(object.cast::<Unfinished<T>>()));
                            Handle::from_raw(Strong::downgrade(&strong).into_raw().cast())
                        });
                    },
                };
                Kind::Pointer(Pointer { element, form: Form::Bare, owner: Owner::Weak(weak) })
            }

            describe! {
                [T: DeviceCopy] Strong<T> => shared::<T>(shape_of::<T>, release_of::<T>());
                [T: DeviceCopy] Strong<[T]> => shared::<[T]>(shape_of::<T>, release_slice::<T>);
                [] Strong<str> => shared::<str>(shape_of::<Utf8>, release_slice::<u8>);
                [T: DeviceCopy] Handle<T> => weak::<T>(shape_of::<T>);
            }

            inside! {
                [] Strong<A>, Strong<T> => shared::<T>(shape_with::<A, T, How>, release_of::<T>());
                [] Strong<[A]>, Strong<[T]> => shared::<[T]>(shape_with::<A, T, How>, release_slice::<T>);
                [] Handle<A>, Handle<T> => weak::<T>(shape_with::<A, T, How>);
            }
        }
    };
}

counted!(rc, rc, Rc, false);
counted!(arc, sync, Arc, true);
