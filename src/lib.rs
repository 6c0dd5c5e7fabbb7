//! Runs the examples in the README and the manual as doctests.
