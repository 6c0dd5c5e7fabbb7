//! The macros of gpucopy. Use them through that crate, which documents them.

mod ast;
mod attr;
mod bound;
mod check;
mod errors;
mod expand;
mod field_path;
mod kernel_fn;
mod kernels;
mod length;
mod spelling;
mod types;

use proc_macro::TokenStream;

/// Implements `DeviceCopy`. `docs/attributes.md` describes `#[device_copy(...)]`.
#[proc_macro_derive(DeviceCopy, attributes(device_copy))]
pub fn derive_device_copy(input: TokenStream) -> TokenStream {
    expand::derive(&syn::parse_macro_input!(input)).into()
}

/// Gives a type a mirror, for kernels written in Rust; see `docs/rust-kernels.md`. It adds nothing to a
/// build for the host.
#[proc_macro_derive(Mirrored, attributes(device_copy))]
pub fn derive_mirrored(input: TokenStream) -> TokenStream {
    expand::mirror::derive(&syn::parse_macro_input!(input)).into()
}

/// Makes an `unsafe fn` a kernel of a crate that is built for `nvptx64`, and records its parameters'
/// layouts for `load` to check; see `docs/rust-kernels.md`. If gpucopy has another name, give
/// `crate = path`.
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    kernel_fn::expand(arguments.into(), syn::parse_macro_input!(item)).into()
}

/// Declares kernels, and gives each a typed launch method.
#[proc_macro]
pub fn kernels(input: TokenStream) -> TokenStream {
    kernels::expand(input.into()).into()
}

/// `field!`, after the path of the crate and a semicolon.
#[doc(hidden)]
#[proc_macro]
pub fn __field(input: TokenStream) -> TokenStream {
    field_path::expand(input.into()).into()
}
