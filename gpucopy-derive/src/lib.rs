//! The macros of gpucopy. Use them through that crate, which documents them.

mod kernels;

use proc_macro::TokenStream;

/// Declares kernels, and gives each a typed launch method.
#[proc_macro]
pub fn kernels(input: TokenStream) -> TokenStream {
    kernels::expand(input.into()).into()
}
