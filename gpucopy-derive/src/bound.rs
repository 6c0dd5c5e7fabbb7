//! Works out which generic parameters travel, and so the bounds of the impl.
//!
//! `DeviceCopy` is demanded of parameters, not of field types, so that recursive types work.

use crate::ast::{Field, Input};
use crate::types;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{GenericParam, Generics, Ident, Type, TypeParam, TypePath};

/// A template argument of the C++ type.
pub(crate) enum Argument<'a> {
    /// A type parameter, or an associated type of one.
    Type(TokenStream),
    Const(&'a syn::ConstParam),
}

/// In the order of the parameters; an associated type stands where its parameter does.
pub(crate) fn arguments<'a>(input: &Input<'a>) -> Vec<Argument<'a>> {
    let mut arguments = Vec::new();
    let mut seen = Vec::new();
    for param in &input.generics.params {
        match param {
            GenericParam::Lifetime(_) => {}
            GenericParam::Const(param) => arguments.push(Argument::Const(param)),
            GenericParam::Type(param) => {
                let carriers = input.fields().into_iter().filter(|field| !field.faulty).filter_map(carrier);
                for found in carriers.flat_map(|ty| uses(ty, param)) {
                    let spelling = found.to_string();
                    if !seen.contains(&spelling) {
                        seen.push(spelling);
                        arguments.push(Argument::Type(found));
                    }
                }
            }
        }
    }
    arguments
}

/// The type in which a field's travelling parameters show. For `with = PairDef<T>` it is the adapter.
fn carrier<'f>(field: &'f Field) -> Option<&'f Type> {
    field.attrs.with.as_ref().map(|with| &with.value).or(field.described_type())
}

/// `T`, `T::Item` and `<T as Trait>::Item`, wherever they hold data in `ty`.
fn uses(ty: &Type, param: &TypeParam) -> Vec<TokenStream> {
    let name = param.ident.to_string();
    let mut found = Vec::new();
    types::walk(ty, |part| match part {
        Type::Path(TypePath { qself: Some(_), .. }) => {
            found.extend(Some(part.to_token_stream()).filter(|tokens| types::mentions(tokens.clone(), &name)));
            false
        }
        Type::Path(TypePath { path, .. }) if path.leading_colon.is_none() && path.segments[0].ident == name => {
            found.push(part.to_token_stream());
            false
        }
        Type::Macro(call) if types::mentions(call.mac.tokens.clone(), &name) => {
            found.push(param.ident.to_token_stream());
            false
        }
        _ => true,
    });
    found
}

/// The type's own predicates, and then those of `bound` or else the inferred ones.
pub(crate) fn where_clause(input: &Input, arguments: &[Argument], device_copy: &TokenStream) -> TokenStream {
    let own = input.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    if let Some(given) = &input.attrs.bound {
        return quote!(where #(#own,)* #(#given,)*);
    }
    let travelling = arguments.iter().filter_map(|argument| match argument {
        Argument::Type(ty) => Some(ty),
        Argument::Const(_) => None,
    });
    // The field's type, not its parameters: a skipped `Vec<T>` has a default whatever `T` is.
    let defaulted = input
        .fields()
        .into_iter()
        .filter(|field| !field.faulty && field.attrs.absent().is_some_and(|absent| absent.value.is_none()))
        .map(|field| field.ty)
        .filter(|ty| is_generic(ty, input.generics));
    quote!(where #(#own,)* #(#travelling: #device_copy,)* #(#defaulted: ::core::default::Default,)*)
}

fn is_generic(ty: &Type, generics: &Generics) -> bool {
    let is_used = |name: &Ident| types::mentions(ty.to_token_stream(), &name.to_string());
    generics.type_params().any(|param| is_used(&param.ident))
        || generics.const_params().any(|param| is_used(&param.ident))
}
