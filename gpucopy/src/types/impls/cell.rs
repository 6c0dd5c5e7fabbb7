//! Cells and locks.

use super::describe;
use crate::DeviceCopy;
use crate::types::shape::{self, Guard, Kind, Unreadable};
use crate::types::traits::shape_of;
use core::cell::{Cell, RefCell};

describe! {
    [T: DeviceCopy] Cell<T> => Kind::Cell(shape::Cell {
        inner: shape_of::<T>,
        sync: false,
        lock: None,
        peek: None,
        inner_mut: |cell| cell,
        // SAFETY: `inner` is a `T` to move, and `out` has room for the cell.
        make: |inner, out| unsafe { out.cast::<Self>().write(Self::new(inner.cast::<T>().read())) },
    });
    [T: DeviceCopy] RefCell<T> => Kind::Cell(shape::Cell {
        inner: shape_of::<T>,
        sync: false,
        // SAFETY: the cell is valid, and `Guard` is documented not to outlive it.
        lock: Some(|cell| unsafe { Ok(Guard::new((*cell.cast::<Self>()).try_borrow().or(Err(Unreadable::Borrowed))?)) }),
        // SAFETY: the cell is valid, and the reference is gone before anything can borrow it mutably.
        peek: Some(|cell| match unsafe { (*cell.cast::<Self>()).try_borrow_unguarded() } {
            Ok(inner) => Ok((&raw const *inner).cast()),
            Err(_) => Err(Unreadable::Borrowed),
        }),
        // SAFETY: the cell is valid.
        inner_mut: |cell| unsafe { (*cell.cast::<Self>()).as_ptr().cast() },
        // SAFETY: `inner` is a `T` to move, and `out` has room for the cell.
        make: |inner, out| unsafe { out.cast::<Self>().write(Self::new(inner.cast::<T>().read())) },
    });
}

#[cfg(feature = "std")]
mod locks {
    use super::*;
    use std::sync::{Mutex, PoisonError, RwLock, TryLockError};

    macro_rules! lock {
        ($try_read:ident) => {
            Kind::Cell(shape::Cell {
                inner: shape_of::<T>,
                sync: true,
                // SAFETY: the lock is valid, and `Guard` is documented not to outlive it.
                lock: Some(|lock| unsafe {
                    match (*lock.cast::<Self>()).$try_read() {
                        Ok(guard) => Ok(Guard::new(guard)),
                        Err(TryLockError::Poisoned(_)) => Err(Unreadable::Poisoned),
                        Err(TryLockError::WouldBlock) => Err(Unreadable::Locked),
                    }
                }),
                peek: None,
                inner_mut: |lock| {
                    // SAFETY: the lock is valid, and the caller has it to itself.
                    let inner = unsafe { &mut *lock.cast::<Self>() }.get_mut().unwrap_or_else(PoisonError::into_inner);
                    lock.with_addr((&raw mut *inner).addr())
                },
                // SAFETY: `inner` is a `T` to move, and `out` has room for the lock.
                make: |inner, out| unsafe { out.cast::<Self>().write(Self::new(inner.cast::<T>().read())) },
            })
        };
    }

    describe! {
        [T: DeviceCopy] Mutex<T> => lock!(try_lock);
        [T: DeviceCopy] RwLock<T> => lock!(try_read);
    }
}
