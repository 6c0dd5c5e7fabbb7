//! Kernels written in Rust. They are compiled for the host here, and emulated threads call them.

mod calling;
mod heap;
mod hygiene;
mod layouts;
mod sorter;
mod stamps;
mod zoo;

#[path = "../../examples/rust_kernel/kernels/src/sort.rs"]
mod sort;
