//! The `Length` of a `len = ...`: its text, the fields that it reads, and a function of them.

use crate::ast::Field;
use crate::length::{Length, Operator, name_of};
use crate::types;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

pub(super) fn expand(length: &Length, siblings: &[Field]) -> TokenStream {
    let (indices, sources): (Vec<usize>, Vec<&Field>) =
        length.fields().into_iter().filter_map(|member| Field::find(siblings, member)).unzip();
    let text = length.to_string();
    let value = evaluate(length, &sources);
    quote!(__g::Length { text: #text, fields: &[#(#indices),*], evaluate: |__values| #value })
}

/// An expression of type `Option<i128>`.
fn evaluate(length: &Length, sources: &[&Field]) -> TokenStream {
    match length {
        Length::Literal(value) => quote!(__g::Some(#value)),
        Length::Field(member) => {
            let name = name_of(member);
            let position = sources.iter().position(|source| source.name == name);
            let position = position.expect("a field whose length names no sibling is faulty, and is not expanded");
            let ty = types::shown_at(sources[position].ty, member.span());
            quote!(__g::operand::<#ty>(__values, #position))
        }
        // The `const` block refuses anything that could differ from one call to the next.
        Length::Constant(path) => {
            quote_spanned!(Span::call_site().located_at(path.span())=> __g::widen(const { ::core::convert::identity(#path) }))
        }
        Length::Parenthesized(inner) => evaluate(inner, sources),
        Length::Cast(inner, ty) => {
            let inner = evaluate(inner, sources);
            quote!(__g::fit::<#ty>(#inner))
        }
        Length::Binary(left, operator, right) => {
            let (left, right) = (evaluate(left, sources), evaluate(right, sources));
            let function = match operator {
                Operator::Add => quote!(checked_add),
                Operator::Subtract => quote!(checked_sub),
                Operator::Multiply => quote!(checked_mul),
                Operator::Divide => quote!(checked_div),
            };
            quote!(__g::combine(#left, __g::primitive::i128::#function, #right))
        }
    }
}
