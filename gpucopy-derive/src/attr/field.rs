//! The attributes of fields.

use super::entry::{Entry, Place};
use super::item::TYPE_KEYS;
use super::{Keyed, cpp_name};
use crate::errors::Errors;
use crate::length::{Length, Scope};
use proc_macro2::Ident;
use syn::{Attribute, Expr, ExprPath, LitStr, Type};

const FIELD: Place = Place {
    name: "a field",
    keys: &[
        ("len", "`len = width * height`"),
        ("unsafe", "`unsafe(len = count)` or `unsafe(len = count, owned = malloc)`"),
        ("skip", "`skip` or `skip(default = path)`"),
        ("opaque", "`opaque` or `opaque(default = path)`"),
        ("read_only", "`read_only` alone"),
        ("write_only", "`write_only` alone"),
        ("keep_capacity", "`keep_capacity` alone"),
        ("with", "`with = Adapter`"),
        ("rename", "`rename = \"cpp_name\"`"),
    ],
    misplaced: &[
        (&["owned"], "it is a promise about a raw pointer, so write `unsafe(len = ..., owned = ...)`"),
        (&["default"], "write `skip(default = path)` or `opaque(default = path)`"),
        (TYPE_KEYS, "put it on the type"),
    ],
};

const PROMISE: Place = Place {
    name: "`unsafe(...)`",
    keys: &[("len", "`len = count` or `len = [rows, columns]`"), ("owned", "`owned = malloc` or `owned = boxed`")],
    misplaced: &[(&["skip", "opaque", "read_only", "write_only", "with", "rename"], "put it after `unsafe(...)`")],
};

const ABSENT: Place = Place {
    name: "`skip(...)` or `opaque(...)`",
    keys: &[("default", "`default = path::to::function`")],
    misplaced: &[],
};

#[derive(Default)]
pub(crate) struct FieldAttrs {
    /// `len`, outside `unsafe(...)`.
    pub len: Option<Keyed<Vec<Length>>>,
    pub promise: Option<Keyed<Promise>>,
    /// With the function that makes the default.
    pub skip: Option<Keyed<Option<ExprPath>>>,
    pub opaque: Option<Keyed<Option<ExprPath>>>,
    pub read_only: Option<Ident>,
    pub write_only: Option<Ident>,
    pub keep_capacity: Option<Ident>,
    pub with: Option<Keyed<Type>>,
    pub rename: Option<Keyed<LitStr>>,
}

/// The inside of `unsafe(...)`.
pub(crate) struct Promise {
    /// One for each level of pointer, outermost first.
    pub lengths: Vec<Length>,
    pub owned: Option<Allocator>,
}

#[derive(Clone, Copy)]
pub(crate) enum Allocator {
    Malloc,
    Boxed,
}

impl FieldAttrs {
    pub fn parse(attrs: &[Attribute], scope: &Scope, errors: &mut Errors) -> Self {
        let mut parsed = Self::default();
        for entry in FIELD.entries(attrs, errors) {
            match entry.name {
                "len" => parsed.len = lengths(&entry, scope, errors).map(|all| entry.keyed(all)),
                "unsafe" => parsed.promise = promise(&entry, scope, errors).map(|promise| entry.keyed(promise)),
                "skip" => parsed.skip = Some(entry.keyed(default_function(&entry, errors))),
                "opaque" => parsed.opaque = Some(entry.keyed(default_function(&entry, errors))),
                "read_only" => parsed.read_only = entry.flag(errors),
                "write_only" => parsed.write_only = entry.flag(errors),
                "keep_capacity" => parsed.keep_capacity = entry.flag(errors),
                "with" => parsed.with = entry.code(errors).map(|adapter| entry.keyed(adapter)),
                "rename" => parsed.rename = cpp_name::identifier(&entry, errors).map(|name| entry.keyed(name)),
                other => unreachable!("`{other}` is in the table of keys"),
            }
        }
        parsed
    }

    /// The lengths, inside `unsafe(...)` or outside.
    pub fn lengths(&self) -> &[Length] {
        match (&self.promise, &self.len) {
            (Some(promise), _) => &promise.value.lengths,
            (None, Some(len)) => &len.value,
            (None, None) => &[],
        }
    }

    /// The word that introduces the lengths.
    pub fn length_key(&self) -> Option<&Ident> {
        self.promise.as_ref().map(|promise| &promise.key).or(self.len.as_ref().map(|len| &len.key))
    }

    /// `skip` or `opaque`: the value never comes from the device.
    pub fn absent(&self) -> Option<&Keyed<Option<ExprPath>>> {
        self.skip.as_ref().or(self.opaque.as_ref())
    }
}

fn lengths(entry: &Entry, scope: &Scope, errors: &mut Errors) -> Option<Vec<Length>> {
    let levels = match entry.value(errors)? {
        Expr::Array(array) if array.elems.len() == 2 => array.elems.into_iter().collect(),
        Expr::Array(array) => {
            let fix = "write `len = count` for one pointer, or `len = [rows, columns]` for a pointer to pointers";
            errors.report(array, "a list of lengths must have two", fix);
            return None;
        }
        single => vec![single],
    };
    // Collected first, so that a mistake in the rows does not hide one in the columns.
    let parsed: Vec<_> = levels.iter().map(|level| Length::parse(level, scope, errors)).collect();
    parsed.into_iter().collect()
}

fn promise(entry: &Entry, scope: &Scope, errors: &mut Errors) -> Option<Promise> {
    let (entries, faulty) = errors.during(|errors| entry.list(&PROMISE, errors));
    let entries = entries?;
    let named = |name| entries.iter().find(|entry| entry.name == name);
    if named("len").is_none() && !faulty {
        errors.report(entry, "`unsafe(...)` needs a length", "add `len = ...`; for a single value, `len = 1`");
    }
    let lengths = named("len").and_then(|len| lengths(len, scope, errors));
    let owned = named("owned").and_then(|owned| allocator(owned, errors));
    Some(Promise { lengths: lengths?, owned })
}

fn allocator(entry: &Entry, errors: &mut Errors) -> Option<Allocator> {
    let name: Ident = entry.code(errors)?;
    match name.to_string().as_str() {
        "malloc" => Some(Allocator::Malloc),
        "boxed" => Some(Allocator::Boxed),
        _ => {
            let fix = "write `malloc` for memory that C's `free` releases, or `boxed` for that of a `Box<[T]>`";
            errors.report(&name, format!("`{name}` is not an allocator that gpucopy knows"), fix);
            None
        }
    }
}

fn default_function(entry: &Entry, errors: &mut Errors) -> Option<ExprPath> {
    if entry.is_bare() {
        return None;
    }
    entry.list(&ABSENT, errors)?.first()?.code(errors)
}
