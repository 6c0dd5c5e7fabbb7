//! The small functions that derived shapes point to.
