//! The `Kind::Enum` of an enum: its variants, and the functions that read and make them.

use super::{Host, field};
use crate::ast::Variant;
use crate::attr::Repr;
use crate::types;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::spanned::Spanned;

pub(super) fn expand(variants: &[Variant], repr: &Repr, declaration: &TokenStream, host: &Host) -> TokenStream {
    let scalar = repr
        .integer
        .as_ref()
        .map_or_else(|| quote!(__g::None), |integer| quote!(__g::Some(__g::scalar::<__g::primitive::#integer>())));
    let each = variants.iter().zip(discriminants(variants, repr)).map(|(variant, discriminant)| {
        let name = &variant.name;
        let fields = field::expand_all(&variant.fields, host, field::Parent::Variant);
        let mut members = Vec::new();
        members.extend(variant.attrs.rename.as_ref().map(|name| quote!(rename: __g::Some(#name))));
        members.extend(variant.doc.as_ref().map(|doc| quote!(doc: #doc)));
        super::updated(quote!(__g::Variant), &members, quote!(__g::variant(#name, #discriminant, #fields)))
    });
    let (variant, inspect, make) = (variant(variants, host), inspect(variants, host), make(variants, host));
    let is_remote = host.is_remote;
    quote! {
        __g::Kind::Enum(__g::Enum {
            declaration: #declaration,
            repr: #scalar,
            is_remote: #is_remote,
            variants: &[#(#each),*],
            access: __g::VariantAccess { variant: #variant, inspect: #inspect, make: #make },
        })
    }
}

/// Counts on from the last explicit one, as Rust does. A cast would not do: it works neither for
/// enums with fields nor for those that implement `Drop`.
pub(super) fn discriminants(variants: &[Variant], repr: &Repr) -> Vec<TokenStream> {
    let integer = repr.integer.clone().unwrap_or_else(|| Ident::new("isize", Span::call_site()));
    let mut explicit = None;
    let mut since = -1i128;
    let next = |variant: &Variant<'_>| {
        since += 1;
        if let Some(value) = variant.discriminant {
            explicit = Some(quote!(__g::identity::<__g::primitive::#integer>(#value) as __g::primitive::i128));
            since = 0;
        }
        match &explicit {
            Some(value) => quote!(const { (#value).wrapping_add(#since) }),
            None => quote!(#since),
        }
    };
    variants.iter().map(next).collect()
}

/// A pattern for a variant of `path`, and the names that it binds, each in `mode`.
pub(super) fn pattern(path: &TokenStream, variant: &Variant, mode: &TokenStream) -> (TokenStream, Vec<Ident>) {
    let ident = variant.ident;
    let members = variant.fields.iter().map(|field| &field.member);
    let names: Vec<_> = (0..variant.fields.len()).map(|index| format_ident!("__field{index}")).collect();
    (quote!(#path::#ident { #(#members: #mode #names,)* .. }), names)
}

/// Apart from `inspect`, so that it usually compiles to code with no branch.
fn variant(variants: &[Variant], host: &Host) -> TokenStream {
    let Host { ty, path, .. } = host;
    let (idents, indices) = (variants.iter().map(|variant| variant.ident), 0..variants.len());
    // The last arm leaves it to `inspect` to report a variant that a `remote` definition lacks.
    quote!(|__value| unsafe {
        match *__value.cast::<#ty>() {
            #(#path::#idents { .. } => #indices,)*
            #[allow(unreachable_patterns)]
            _ => __g::never(),
        }
    })
}

fn inspect(variants: &[Variant], host: &Host) -> TokenStream {
    let arms = variants.iter().map(|variant| {
        let (pattern, names) = pattern(&host.path, variant, &quote!(ref));
        let slots = 0..names.len();
        quote!(#pattern => { #(__g::locate(__value, #names, __fields, #slots);)* })
    });
    let host = &host.ty;
    // Where a `remote` definition lacks a variant, the error points here.
    let value = types::shown_at(quote!(*__value.cast::<#host>()), host.span());
    quote!(|__value, __fields| unsafe { match #value { #(#arms)* } })
}

fn make(variants: &[Variant], host: &Host) -> TokenStream {
    let Host { ty, path, .. } = host;
    let arms = variants.iter().enumerate().map(|(index, variant)| {
        let ident = variant.ident;
        let members = variant.fields.iter().map(|field| &field.member);
        let slots = 0..variant.fields.len();
        quote!(#index => __out.cast::<#ty>().write(#path::#ident { #(#members: __g::take(__fields, #slots)),* }),)
    });
    quote!(|__variant, __fields, __out| unsafe { match __variant { #(#arms)* _ => __g::never() } })
}
