//! The macros of gpucopy. Use them through that crate, which documents them.

mod ast;
mod attr;
mod bound;
mod check;
mod errors;
mod expand;
mod field_path;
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
