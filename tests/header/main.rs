//! Headers, given to real compilers: what compiles, what is refused, and with what message.

mod compilers;
mod existing;
mod files;
mod nvrtc;
mod runtime;
mod spelling;
mod zoo;
