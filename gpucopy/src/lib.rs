//! Deep-copies Rust values to a CUDA GPU and back.

#![cfg_attr(not(feature = "std"), no_std)]

extern crate alloc;
extern crate self as gpucopy;

mod field;
mod impls;
mod link;
mod scratch;
mod shape;
mod traits;

pub use field::Field;
pub use gpucopy_derive::*;
pub use impls::Via;
pub use link::Link;
pub use scratch::Scratch;
pub use traits::{Adapter, DeviceCopy};

#[cfg(feature = "runtime")]
mod backend;
#[cfg(feature = "runtime")]
mod device;
#[cfg(feature = "runtime")]
mod error;
#[cfg(feature = "runtime")]
mod header;
#[cfg(feature = "runtime")]
mod heap;
#[cfg(feature = "runtime")]
mod kernel;
#[cfg(feature = "runtime")]
mod layout;

#[cfg(feature = "runtime")]
pub use {device::*, error::*, header::*, kernel::*};

/// What generated code calls. Not a stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::field::Step;
    #[cfg(feature = "runtime")]
    pub use crate::kernel::private::*;
    pub use crate::shape::*;
    pub use crate::traits::{InPlace, With, shape_of, shape_with};
}
