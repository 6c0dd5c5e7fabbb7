//! The `Field`s of a struct or a variant.

use super::{Host, length, updated};
use crate::ast::Field;
use crate::attr::Allocator;
use crate::types;
use proc_macro2::TokenStream;
use quote::quote;
use syn::spanned::Spanned;
use syn::{ExprPath, Type};

#[derive(Clone, Copy)]
pub(super) enum Parent {
    Struct,
    Variant,
}

pub(super) fn expand_all(fields: &[Field], host: &Host, parent: Parent) -> TokenStream {
    let each = fields.iter().filter(|field| !field.faulty).map(|field| expand(field, fields, host, parent));
    quote!(&[#(#each),*])
}

fn expand(field: &Field, siblings: &[Field], host: &Host, parent: Parent) -> TokenStream {
    let Field { name, member, attrs, .. } = field;
    let ty = host.field_type(field.ty);
    let mut members = Vec::new();
    members.extend(attrs.rename.as_ref().map(|rename| &rename.value).map(|name| quote!(rename: __g::Some(#name))));
    members.extend(field.doc.as_ref().map(|doc| quote!(doc: #doc)));
    members.extend(role(field, &ty).map(|role| quote!(role: __g::Role::#role)));
    members.extend(attrs.keep_capacity.as_ref().map(|_| quote!(keep_capacity: true)));
    members.extend(is_exposed(field, siblings, host).then(|| quote!(exposed: true)));
    if !attrs.lengths().is_empty() {
        let lengths = attrs.lengths().iter().map(|length| length::expand(length, siblings));
        members.push(quote!(lengths: &[#(#lengths),*]));
    }

    let host_type = &host.ty;
    let offset = match parent {
        Parent::Struct => quote!(::core::mem::offset_of!(#host_type, #member)),
        Parent::Variant => quote!(0),
    };
    let shape = shape(field, &ty, host);
    updated(quote!(__g::Field), &members, quote!(__g::Field::new(#name, #offset, #shape)))
}

fn is_exposed(field: &Field, siblings: &[Field], host: &Host) -> bool {
    let read = field.attrs.lengths().iter().flat_map(|length| length.fields());
    let mut sources = read.filter_map(|member| Field::find(siblings, member));
    field.attrs.promise.is_some() && (host.is_remote || field.visible || sources.any(|(_, source)| source.visible))
}

fn role(field: &Field, ty: &TokenStream) -> Option<TokenStream> {
    let attrs = &field.attrs;
    if let Some(absent) = attrs.absent() {
        let default = default(absent.value.as_ref(), ty);
        Some(if attrs.skip.is_some() { quote!(Skipped(#default)) } else { quote!(Opaque(#default)) })
    } else if attrs.read_only.is_some() {
        Some(quote!(ReadOnly))
    } else {
        attrs.write_only.as_ref().map(|_| quote!(WriteOnly))
    }
}

fn default(function: Option<&ExprPath>, ty: &TokenStream) -> TokenStream {
    let Some(function) = function else { return quote!(__g::write_default::<#ty>) };
    quote! {
        |__out| {
            let __make: fn() -> #ty = #function;
            unsafe { __g::write_result(__out, __make) }
        }
    }
}

/// An expression of type `ShapeFn`. Each function's bounds are what its attribute demands of the type.
fn shape(field: &Field, ty: &TokenStream, host: &Host) -> TokenStream {
    let attrs = &field.attrs;
    let adapter = attrs.with.as_ref().map(|with| &with.value);
    if let Some(promise) = &attrs.promise {
        let owner = match promise.value.owned {
            None => quote!(__g::Unowned),
            Some(Allocator::Malloc) => quote!(__g::OwnedByMalloc),
            Some(Allocator::Boxed) => quote!(__g::OwnedByBox),
        };
        let mut element = adapter.map_or_else(|| quote!(__g::Itself, __g::InPlace), |adapter| quote!(#adapter, _));
        for _ in 1..promise.value.lengths.len() {
            element = quote!(__g::RawArray<#owner, #element>, __g::InPlace);
        }
        // The compiler blames the argument whose bound fails, and most of these are the macro's.
        return types::shown_at(quote!(__g::raw_array::<#ty, #owner, #element>), field.ty.span());
    }
    let demand = match (&attrs.len, &attrs.keep_capacity) {
        (Some(_), _) => Some((quote!(counted), quote!(counted_with))),
        (None, Some(_)) => Some((quote!(growable), quote!(growable_with))),
        (None, None) => None,
    };
    match (demand, adapter) {
        (Some((plain, _)), None) => quote!(__g::#plain::<#ty>),
        (Some((_, adapted)), Some(adapter)) => quote!(__g::#adapted::<#adapter, #ty, _>),
        (None, Some(adapter)) => quote!(__g::shape_with::<#adapter, #ty, _>),
        (None, None) if attrs.skip.is_some() => quote!(__g::host_only::<#ty>),
        (None, None) if attrs.opaque.is_some() && types::is_address(field.ty) => address(field.ty, host).0,
        (None, None) if attrs.opaque.is_some() => quote!(__g::placeholder::<#ty>),
        (None, None) => quote!(__g::shape_of::<#ty>),
    }
}

/// The shape of an opaque pointer or an array of them, and the `Option` of its innermost pointee's.
fn address(ty: &Type, host: &Host) -> (TokenStream, TokenStream) {
    let spelt = host.field_type(ty);
    let (kind, innermost) = match types::bare(ty) {
        Type::Array(array) => {
            let (element, innermost) = address(&array.elem, host);
            (quote!(<#spelt as __g::Array>::LEN, #element), innermost)
        }
        Type::Ptr(pointer) if types::is_address(&pointer.elem) => {
            let (target, innermost) = address(&pointer.elem, host);
            (quote!(<#spelt as __g::AnyPointer>::MUTABLE, __g::Some(#target)), innermost)
        }
        Type::Ptr(pointer) => {
            let pointee = host.field_type(&pointer.elem);
            let target = quote!(__g::Probe::<#pointee>::OWN_SHAPE);
            (quote!(<#spelt as __g::AnyPointer>::MUTABLE, #target), target)
        }
        _callback => (quote!(true, __g::None), quote!(__g::None)),
    };
    let function = if matches!(types::bare(ty), Type::Array(_)) { quote!(address_array) } else { quote!(address) };
    (quote!(|| const { &__g::#function::<#spelt>(#kind, #innermost) }), innermost)
}
