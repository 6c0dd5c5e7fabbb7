//! The kernel crate, for `nvptx64-nvidia-cuda`.

#![no_std]
#![feature(abi_ptx)]

gpucopy::kernel_runtime!();

pub mod sort;
