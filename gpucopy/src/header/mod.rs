//! C++ declarations, made from shapes.
