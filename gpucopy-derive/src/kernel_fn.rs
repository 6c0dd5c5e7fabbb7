//! `#[kernel]`: exports a function as a kernel, beside the stamps of its parameters.

use crate::errors::Errors;
use crate::expand::mirror::tree;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{FnArg, ItemFn, Path, ReturnType, Signature, Token, parse_quote};

pub(crate) fn expand(arguments: TokenStream, function: ItemFn) -> TokenStream {
    let mut errors = Errors::default();
    let gpucopy = library.parse2(arguments.clone()).unwrap_or_else(|_| {
        errors.report(arguments, "`#[kernel]` takes only the path of gpucopy", "write `crate = path`, or nothing");
        parse_quote!(::gpucopy)
    });
    is_a_kernel(&function.sig, &mut errors);
    if !errors.is_empty() {
        let errors = errors.into_tokens();
        return quote!(#errors #function);
    }

    let parameters = function.sig.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(typed) => Some(&typed.ty),
        FnArg::Receiver(_) => None,
    });
    let parameters: Vec<_> = parameters.map(|ty| quote!(#ty)).collect();
    let tree = tree(&parameters);
    let symbol = format!("gpucopy_rust_kernel_{}", function.sig.ident.unraw());
    let stamps = format_ident!("{symbol}", span = Span::call_site());
    let collected = quote! {
        use #gpucopy::__private::mirror as __m;
        const STAMPS: __m::Stamps = {
            let __signature = __m::Stamp::KERNEL;
            #(let __signature = __m::parameter::<#parameters>(__signature);)*
            __m::Stamps::of::<#tree>(__signature)
        };
    };

    let visibility = &function.vis;
    let mut exported = function.clone();
    exported.sig.abi = Some(parse_quote!(extern "ptx-kernel"));
    quote! {
        #[cfg(target_arch = "nvptx64")]
        #[unsafe(no_mangle)]
        #exported

        #[cfg(not(target_arch = "nvptx64"))]
        #function

        #[doc(hidden)]
        #[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
        #visibility static #stamps: [::core::primitive::u64; { #collected STAMPS.count() }] = {
            #collected
            STAMPS.words()
        };
    }
}

fn library(input: ParseStream<'_>) -> syn::Result<Path> {
    if input.is_empty() {
        return Ok(parse_quote!(::gpucopy));
    }
    input.parse::<Token![crate]>()?;
    input.parse::<Token![=]>()?;
    input.parse()
}

fn is_a_kernel(signature: &Signature, errors: &mut Errors) {
    if signature.unsafety.is_none() {
        let cause = "a kernel is `unsafe`, since all its threads get the same arguments";
        errors.report(signature.fn_token, cause, "write `unsafe fn`");
    }
    if !signature.generics.params.is_empty() {
        errors.report(&signature.generics, "a kernel cannot be generic", "write one for each type");
    }
    if let ReturnType::Type(_, ty) = &signature.output {
        errors.report(ty, "a kernel returns nothing", "write the result through a pointer");
    }
    let is_plain = signature.constness.is_none() && signature.asyncness.is_none() && signature.abi.is_none();
    if !is_plain || signature.receiver().is_some() {
        errors.report(signature, "a kernel is not `const`, `async`, `extern` or a method", "write a plain `unsafe fn`");
    }
}
