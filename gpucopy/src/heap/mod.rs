//! The memory that kernels allocate from.
