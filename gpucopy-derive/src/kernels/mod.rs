//! The `kernels!` macro.

pub(crate) fn expand(input: proc_macro2::TokenStream) -> proc_macro2::TokenStream {
    input
}
