//! A GPU, its streams and its memory.
