//! Compiles, loads and launches kernels.

pub mod private {}
