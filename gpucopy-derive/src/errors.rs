//! Collects mistakes, so that one run reports them all, each with its fix.

use proc_macro2::TokenStream;
use quote::ToTokens;
use std::fmt::Display;

#[derive(Default)]
pub(crate) struct Errors(Vec<syn::Error>);

impl Errors {
    pub fn report(&mut self, at: impl ToTokens, cause: impl Display, fix: impl Display) {
        self.0.push(syn::Error::new_spanned(at, format!("{cause}\nhelp: {fix}")));
    }

    /// Runs `step`, and says whether it reported anything.
    pub fn during<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let before = self.0.len();
        let result = step(self);
        (result, self.0.len() > before)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn into_tokens(self) -> TokenStream {
        self.0.into_iter().map(syn::Error::into_compile_error).collect()
    }
}
