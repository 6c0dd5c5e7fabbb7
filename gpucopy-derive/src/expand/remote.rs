//! `remote`: code that never runs, and compiles only if the definition matches the remote type.

use super::{Host, variants};
use crate::ast::{Body, Field, Input, Variant};
use crate::types;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Path, PathArguments};

pub(super) struct Remote {
    ty: TokenStream,
    /// Without generic arguments, which a pattern infers.
    path: Path,
}

impl Remote {
    pub fn of(input: &Input) -> Option<Self> {
        let written = input.attrs.remote.as_ref()?;
        let mut path = written.clone();
        path.segments.iter_mut().for_each(|segment| segment.arguments = PathArguments::None);
        let inherited = written.segments.last()?.arguments.is_none().then(|| input.generics.split_for_impl().1);
        Some(Remote { ty: quote!(#written #inherited), path })
    }

    pub fn host(&self) -> Host {
        let path = &self.path;
        Host { ty: self.ty.clone(), path: quote!(#path), is_remote: true }
    }

    /// Statements. They also build and read the definition, which would otherwise be dead code.
    pub fn proof(&self, input: &Input, host: &Host) -> TokenStream {
        match &input.body {
            Body::Struct(fields) => struct_proof(fields, host),
            Body::Enum(variants) => {
                let numbering = input.fields().is_empty().then(|| same_discriminants(variants, input, host));
                let fields = enum_proof(variants, host);
                quote!(#fields #numbering)
            }
            Body::Union(_) => TokenStream::new(),
        }
    }
}

/// The literal demands every field, and the pattern with `..` refuses a union. The pointers are raw
/// because the struct may be packed.
fn struct_proof(fields: &[Field], host: &Host) -> TokenStream {
    let Host { ty, path, .. } = host;
    let members: Vec<_> = fields.iter().map(|field| &field.member).collect();
    let types =
        fields.iter().map(|field @ Field { member, .. }| same_type(field, quote!(&raw mut (*__remote).#member), host));
    let no_union = types::shown_at(quote!(let #path { .. } = *__remote;), path.span());
    quote! {
        let _ = |__remote: &mut #ty, __own: &Self| {
            #no_union
            #(#types)*
            #(let _ = &raw const __own.#members;)*
            let _: (#ty, Self) = (#path { #(#members: __g::never()),* }, Self { #(#members: __g::never()),* });
        };
    }
}

/// `inspect` already demands every variant and every field.
fn enum_proof(variants: &[Variant], host: &Host) -> TokenStream {
    let Host { ty, path, .. } = host;
    let each = variants.iter().map(|variant| {
        let ident = variant.ident;
        let members = variant.fields.iter().map(|field| &field.member);
        let (remote, names) = variants::pattern(path, variant, &quote!(ref mut));
        let (own, _) = variants::pattern(&quote!(Self), variant, &quote!(ref));
        let types =
            variant.fields.iter().zip(&names).map(|(field, name)| same_type(field, quote!(&raw mut *#name), host));
        let fields = (!names.is_empty()).then(|| {
            quote! {
                match *__remote { #remote => { #(#types)* } _ => {} }
                match *__own { #own => {} _ => {} }
            }
        });
        quote!(#fields let _ = Self::#ident { #(#members: __g::never()),* };)
    });
    quote!(let _ = |__remote: &mut #ty, __own: &Self| { #(#each)* };)
}

/// `*mut` is invariant, so not even a lifetime can differ.
fn same_type(field: &Field, pointer: TokenStream, host: &Host) -> TokenStream {
    let ty = host.field_type(field.ty);
    let pointer = types::shown_at(pointer, field.ty.span());
    quote_spanned!(Span::call_site().located_at(field.ty.span())=> __g::same_type::<#ty, _>(#pointer);)
}

/// A `const` item is evaluated even by `cargo check`, but cannot name the generic parameters.
fn same_discriminants(variants: &[Variant], input: &Input, host: &Host) -> TokenStream {
    let (path, own) = (&host.path, input.ident);
    let checks = variants.iter().zip(variants::discriminants(variants, &input.repr)).map(|(variant, discriminant)| {
        let ident = variant.ident;
        let discriminant = types::replace_self(discriminant, &quote!(#own));
        let message = format!(
            "`{}` has another discriminant in the remote enum\nhelp: copy the remote enum's order and values",
            variant.name
        );
        quote_spanned! {Span::call_site().located_at(ident.span())=>
            const _: () = ::core::assert!(#path::#ident {} as __g::primitive::i128 == #discriminant, #message);
        }
    });
    quote!(#(#checks)*)
}
