//! The strings that attributes put into C++ as names. Each is checked, so that it is only a name.

use super::entry::Entry;
use crate::errors::Errors;
use syn::LitStr;

/// The name of a member or a variant.
pub(super) fn identifier(entry: &Entry, errors: &mut Errors) -> Option<LitStr> {
    let fix = "use ASCII letters, digits and `_`, and no digit first";
    checked(entry, is_identifier, "a C++ identifier", fix, errors)
}

/// The name of a type or a namespace.
pub(super) fn qualified(entry: &Entry, errors: &mut Errors) -> Option<LitStr> {
    let fix =
        "use identifiers joined by `::`, as in \"geometry::Mesh\"; template arguments come from the Rust generics";
    checked(entry, |name| name.split("::").all(is_identifier), "a C++ name", fix, errors)
}

/// What goes between the quotes of an `#include`.
pub(super) fn header(entry: &Entry, errors: &mut Errors) -> Option<LitStr> {
    let is_path = |path: &str| !path.is_empty() && !path.contains(|c: char| c.is_control() || "\"\\<>".contains(c));
    let fix = "give the path alone, with `/` between its parts, as in `existing = \"physics/Custom.h\"`";
    checked(entry, is_path, "the path of a header", fix, errors)
}

fn checked(entry: &Entry, is_valid: fn(&str) -> bool, what: &str, fix: &str, errors: &mut Errors) -> Option<LitStr> {
    let literal: LitStr = entry.value(errors)?;
    let text = literal.value();
    if !is_valid(&text) {
        errors.report(&literal, format!("{text:?} is not {what}"), fix);
        return None;
    }
    Some(literal)
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
