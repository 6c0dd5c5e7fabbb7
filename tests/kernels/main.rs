//! `kernels!`, launches and the heap, on the device that `GPUCOPY_DEVICE` names.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each block launches a kernel that was written for its test")]

mod ahead_of_time;
mod allocator;
mod builtin;
mod compiling;
mod containers;
mod full_heap;
mod growth;
pub mod hygiene;
mod launching;
mod lists;
mod parameters;
mod reuse;
mod streams;

use gpucopy::Gpu;
use std::sync::LazyLock;

static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::auto().unwrap());

/// The size for the device at hand.
fn sized<T>(emulated: T, real: T) -> T {
    if GPU.is_emulated() { emulated } else { real }
}

#[track_caller]
fn assert_says(error: &gpucopy::Error, phrases: &[&str]) {
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "`{phrase}` is not in: {error}");
    }
}
