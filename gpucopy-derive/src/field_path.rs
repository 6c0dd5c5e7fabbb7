//! The `field!` macro: a path into a type, as steps for run time and as a closure that has the
//! compiler check the names, their privacy and the type at the end.

use crate::length::name_of;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Index, LitFloat, Member, Result, Token, Type, bracketed, token};

const GRAMMAR: &str = "help: a path looks like `a`, `0`, `a.b.0`, `rows[i]`, `[i].x`, `data[a..b]` or `next?.value`";

/// How many pointers in a row one step looks through.
const MOST_POINTERS: usize = 4;

struct FieldPath {
    gpucopy: TokenStream,
    root: Type,
    steps: Vec<Step>,
}

enum Step {
    Member(Member),
    Index(Expr),
    Range(Expr),
    Some,
}

pub(crate) fn expand(input: TokenStream) -> TokenStream {
    let FieldPath { gpucopy, root, steps } = match syn::parse2(input) {
        Ok(path) => path,
        Err(error) => return error.into_compile_error(),
    };
    let private = quote!(#gpucopy::__private);
    let proof: TokenStream = steps.iter().map(|step| take(step, &private)).collect();
    let steps = steps.iter().map(|step| match step {
        Step::Member(member) => {
            let name = name_of(member);
            quote!(#private::Step::Name(#name))
        }
        Step::Index(index) => quote!(#private::Step::Index(#index)),
        Step::Range(range) => quote!(#private::Step::range(#range)),
        Step::Some => quote!(#private::Step::Some),
    });
    // The closure and the steps come from one path, which is what `new_unchecked` demands. Both are
    // outside the block, so that the user's tokens get no leave to be unsafe.
    quote! {
        match (#private::projection::<#root, _>(|__at| { #proof __at }), [#(#steps),*]) {
            (__part, __steps) => unsafe { #gpucopy::Field::new_unchecked(__part, __steps) },
        }
    }
}

/// Statements that move the pointer `__at` on by one step. It is `*mut`, which is invariant, so that the part has
/// exactly the lifetimes that the root gives it.
fn take(step: &Step, private: &TokenStream) -> TokenStream {
    let through_pointers = std::iter::repeat_n(quote!(.pointee()), MOST_POINTERS);
    let next = match step {
        // Where a field is private, Rust looks for its name behind `Deref`, and a transfer would take the private
        // one. `let _` may name a field of a value that has moved, but `deref` may not borrow that value.
        Step::Member(member) => quote! {
            let __moved = #private::Moved::of(__value);
            __moved.a_path_cannot_go_through_deref();
            let _ = __moved.0.#member;
            &raw mut (*__value).#member
        },
        Step::Index(_) => quote!(&raw mut (*__value)[#private::never::<#private::primitive::usize>()]),
        Step::Range(_) => quote!(&raw mut (*__value)[..]),
        Step::Some => quote!(#private::inside(__value)),
    };
    quote! {
        let __at = {
            use #private::NoPointer as _;
            let __value = #private::Place::at(__at) #(#through_pointers)* .borrow();
            #next
        };
    }
}

impl Parse for FieldPath {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut gpucopy = TokenStream::new();
        while !input.peek(Token![;]) {
            gpucopy.extend([input.parse::<TokenTree>()?]);
        }
        input.parse::<Token![;]>()?;
        let root = input.parse()?;
        if input.parse::<Option<Token![,]>>()?.is_none() || input.is_empty() {
            return Err(input.error("expected a type, a comma and a path\nhelp: write `field!(Vertex, y)`"));
        }
        let mut steps = Vec::new();
        while !input.is_empty() && !input.peek(Token![,]) {
            if let Some(Step::Range(_)) = steps.last() {
                return Err(input.error("a range must be the last step\nhelp: take one element with `[i]` to go on"));
            }
            parse_step(input, &mut steps)?;
        }
        input.parse::<Option<Token![,]>>()?;
        if steps.is_empty() {
            return Err(Error::new(Span::call_site(), format!("the path is empty\n{GRAMMAR}")));
        }
        Ok(FieldPath { gpucopy, root, steps })
    }
}

fn parse_step(input: ParseStream, steps: &mut Vec<Step>) -> Result<()> {
    if input.peek(token::Bracket) {
        let inside;
        bracketed!(inside in input);
        let index = inside.parse()?;
        steps.push(if is_range(&index) { Step::Range(index) } else { Step::Index(index) });
    } else if input.parse::<Option<Token![?]>>()?.is_some() {
        steps.push(Step::Some);
    } else if steps.is_empty() || input.parse::<Option<Token![.]>>()?.is_some() {
        steps.extend(parse_members(input)?.into_iter().map(Step::Member));
    } else {
        return Err(input.error(format!("expected `.`, `[` or `?`\n{GRAMMAR}")));
    }
    Ok(())
}

/// One member; or two, since `0.1` is one token.
fn parse_members(input: ParseStream) -> Result<Vec<Member>> {
    let span = input.span();
    let unexpected = || Error::new(span, format!("expected the name or number of a field\n{GRAMMAR}"));
    if !input.peek(LitFloat) {
        return Ok(vec![input.parse().map_err(|_| unexpected())?]);
    }
    let numbers = input.parse::<LitFloat>()?.to_string();
    let member = |number: &str| number.parse().map(|index| Member::Unnamed(Index { index, span }));
    numbers.split('.').map(|number| member(number).map_err(|_| unexpected())).collect()
}

fn is_range(expr: &Expr) -> bool {
    match expr {
        Expr::Group(group) => is_range(&group.expr),
        Expr::Paren(paren) => is_range(&paren.expr),
        other => matches!(other, Expr::Range(_)),
    }
}
