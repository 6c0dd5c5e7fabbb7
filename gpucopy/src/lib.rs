//! Deep-copies Rust values to a CUDA GPU and back, following the pointers that kernels change or allocate.
//!
//! Derive [`DeviceCopy`](macro@DeviceCopy) for your types, and declare your kernels with [`kernels!`]. `Gpu::upload`
//! gives an `OnDevice`, which kernels take and which downloads. The README has an example, and `docs/` the manual.
//!
//! | Feature | Gives |
//! |---|---|
//! | none | The derive and its traits, as `no_std` |
//! | `std` | `DeviceCopy` for hash maps and locks |
//! | `runtime` (default) | `Gpu`, transfers, kernels and the emulator |
//! | `cudarc` (default), `cust` | A GPU, and working beside that crate |
//! | `tracing` | Spans over packing, copies, compilation and launches |
//! | `mirror` | The types of Rust kernels, on the host too |
//! | `bytemuck`, `glam`, `half`, `indexmap`, `nalgebra`, `ndarray`, `num-complex`, `smallvec` | That crate's types |

#![cfg_attr(not(feature = "std"), no_std)]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch))]

extern crate alloc;
extern crate self as gpucopy;

mod field;
mod impls;
mod link;
mod scratch;
mod shape;
mod traits;
mod value;
pub mod vector;

pub use field::Field;
pub use gpucopy_derive::*;
#[cfg(feature = "bytemuck")]
pub use impls::Pod;
pub use impls::{Verbatim, Via};
pub use link::Link;
pub use scratch::Scratch;
pub use traits::{Adapter, DeviceCopy};
pub use value::Value;

#[cfg(any(feature = "mirror", target_arch = "nvptx64"))]
pub mod mirror;
#[cfg(any(feature = "runtime", feature = "mirror", target_arch = "nvptx64"))]
mod stamp;
#[cfg(any(feature = "mirror", target_arch = "nvptx64"))]
pub use mirror::{Mirror, Mirrored};

/// Keeps what `#[derive(Mirrored)]` emits, in a build that has mirrors.
#[cfg(any(feature = "mirror", target_arch = "nvptx64"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_mirrored {
    ($($item:tt)*) => { $($item)* };
}

/// Drops what `#[derive(Mirrored)]` emits, in a build that has no mirrors.
#[cfg(not(any(feature = "mirror", target_arch = "nvptx64")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_mirrored {
    ($($item:tt)*) => {};
}

#[cfg(feature = "runtime")]
mod backend;
#[cfg(feature = "runtime")]
mod checking;
#[cfg(feature = "runtime")]
mod decode;
#[cfg(feature = "runtime")]
mod device;
#[cfg(feature = "runtime")]
mod encode;
#[cfg(feature = "runtime")]
mod error;
#[cfg(feature = "runtime")]
mod explain;
#[cfg(feature = "runtime")]
mod header;
#[cfg(feature = "runtime")]
mod heap;
#[cfg(feature = "runtime")]
pub mod interop;
#[cfg(feature = "runtime")]
mod kernel;
#[cfg(feature = "runtime")]
mod layout;
#[cfg(feature = "runtime")]
mod plan;
#[cfg(feature = "runtime")]
mod trace;
#[cfg(feature = "runtime")]
mod transfer;
#[cfg(feature = "runtime")]
mod walk;
#[cfg(feature = "runtime")]
mod watch;

#[cfg(feature = "runtime")]
pub use {
    device::*,
    encode::{Links, links},
    error::*,
    explain::{Explanation, explain},
    header::*,
    kernel::*,
    transfer::*,
};

/// What generated code calls. Not a stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::field::{Step, private::*};
    #[cfg(feature = "runtime")]
    pub use crate::kernel::private::*;
    #[cfg(any(feature = "mirror", target_arch = "nvptx64"))]
    pub use crate::mirror::private as mirror;
    pub use crate::shape::*;
    pub use crate::traits::{InPlace, With, shape_of, shape_with};
}
