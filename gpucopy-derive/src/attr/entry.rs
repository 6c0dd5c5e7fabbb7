//! Cuts attributes into entries: `key`, `key = value` or `key(list)`.
//!
//! Cutting comes before parsing, so that a mistake in one entry hides nothing in the next.

use super::Keyed;
use crate::errors::Errors;
use crate::spelling;
use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::Parse;
use syn::{Attribute, LitStr, Meta};

/// Where entries can be, and which.
pub(super) struct Place {
    /// Completes "an attribute of ...".
    pub name: &'static str,
    /// Each key, with an example of its use.
    pub keys: &'static [(&'static str, &'static str)],
    /// Keys that belong elsewhere, with the advice for them.
    pub misplaced: &'static [(&'static [&'static str], &'static str)],
}

pub(super) struct Entry {
    pub key: Ident,
    pub name: &'static str,
    example: &'static str,
    /// Everything after the key.
    rest: Vec<TokenTree>,
}

impl Place {
    /// The known entries of all the `device_copy` attributes, each once.
    pub fn entries(&self, attrs: &[Attribute], errors: &mut Errors) -> Vec<Entry> {
        let mut entries = Vec::new();
        for attr in attrs.iter().filter(|attr| attr.path().is_ident("device_copy")) {
            match &attr.meta {
                Meta::List(list) => self.extend(&mut entries, list.tokens.clone(), errors),
                other => errors.report(other, "`device_copy` takes a list", "write `#[device_copy(...)]`"),
            }
        }
        entries
    }

    fn extend(&self, entries: &mut Vec<Entry>, tokens: TokenStream, errors: &mut Errors) {
        for mut rest in split_at_commas(tokens) {
            let key = match rest.remove(0) {
                TokenTree::Ident(key) => key,
                other => {
                    errors.report(other, "expected the name of an attribute", self.choices());
                    continue;
                }
            };
            match self.keys.iter().find(|(name, _)| key == name) {
                None => errors.report(&key, format!("`{key}` is not an attribute of {}", self.name), self.advice(&key)),
                Some((name, _)) if entries.iter().any(|earlier| earlier.name == *name) => {
                    errors.report(&key, format!("`{key}` is given twice"), "remove one of them");
                }
                Some(&(name, example)) => entries.push(Entry { key, name, example, rest }),
            }
        }
    }

    fn advice(&self, key: &Ident) -> String {
        let key = key.to_string();
        if let Some((_, advice)) = self.misplaced.iter().find(|(keys, _)| keys.contains(&key.as_str())) {
            return advice.to_string();
        }
        spelling::nearest(&key, self.names()).map_or_else(|| self.choices(), |name| format!("did you mean `{name}`?"))
    }

    fn choices(&self) -> String {
        format!("{} takes {}", self.name, spelling::list(self.names()))
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.keys.iter().map(|(name, _)| *name)
    }
}

/// The pieces between commas, none of them empty. The commas of `Pair<A, B>` do not count.
fn split_at_commas(tokens: TokenStream) -> Vec<Vec<TokenTree>> {
    let mut pieces = Vec::new();
    let mut piece = Vec::new();
    let mut depth = 0usize;
    for token in tokens {
        let after_minus = matches!(piece.last(), Some(TokenTree::Punct(last)) if last.as_char() == '-');
        match &token {
            // A `$meta` of `macro_rules!` arrives in invisible brackets.
            TokenTree::Group(group) if piece.is_empty() && group.delimiter() == Delimiter::None => {
                piece.extend(group.stream());
                continue;
            }
            TokenTree::Punct(punct) => match punct.as_char() {
                ',' if depth == 0 => {
                    pieces.push(std::mem::take(&mut piece));
                    continue;
                }
                '<' => depth += 1,
                '>' if !after_minus => depth = depth.saturating_sub(1),
                _ => {}
            },
            _ => {}
        }
        piece.push(token);
    }
    pieces.push(piece);
    pieces.retain(|piece| !piece.is_empty());
    pieces
}

impl Entry {
    pub fn keyed<T>(&self, value: T) -> Keyed<T> {
        Keyed { key: self.key.clone(), value }
    }

    pub fn is_bare(&self) -> bool {
        self.rest.is_empty()
    }

    /// `key`.
    pub fn flag(&self, errors: &mut Errors) -> Option<Ident> {
        if self.is_bare() { Some(self.key.clone()) } else { self.malformed(errors) }
    }

    /// `key = value`.
    pub fn value<T: Parse>(&self, errors: &mut Errors) -> Option<T> {
        self.assigned().and_then(|tokens| syn::parse2(tokens).ok()).or_else(|| self.malformed(errors))
    }

    /// `key = value` or, as serde has it, `key = "value"`.
    pub fn code<T: Parse>(&self, errors: &mut Errors) -> Option<T> {
        match self.assigned().and_then(|tokens| syn::parse2::<LitStr>(tokens).ok()) {
            Some(quoted) => quoted.parse().ok().or_else(|| self.malformed(errors)),
            None => self.value(errors),
        }
    }

    /// `key(list)`.
    pub fn list(&self, place: &Place, errors: &mut Errors) -> Option<Vec<Entry>> {
        match self.rest.as_slice() {
            [TokenTree::Group(group)] if group.delimiter() == Delimiter::Parenthesis => {
                let mut entries = Vec::new();
                place.extend(&mut entries, group.stream(), errors);
                Some(entries)
            }
            _ => self.malformed(errors),
        }
    }

    fn assigned(&self) -> Option<TokenStream> {
        match self.rest.as_slice() {
            [TokenTree::Punct(sign), value @ ..] if sign.as_char() == '=' => Some(value.iter().cloned().collect()),
            _ => None,
        }
    }

    pub fn malformed<T>(&self, errors: &mut Errors) -> Option<T> {
        errors.report(self, format!("this is not how `{}` is written", self.name), format!("write {}", self.example));
        None
    }
}

impl ToTokens for Entry {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.key.to_tokens(tokens);
        tokens.extend(self.rest.iter().cloned());
    }
}
