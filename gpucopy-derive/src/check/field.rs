//! Rules about one field: its attributes among themselves, and against its type.

use crate::ast::Field;
use crate::errors::Errors;
use crate::types;
use syn::Type;

/// Pairs that cannot be on one field. The first of a pair is kept, and the second is blamed.
const CONFLICTS: &[(&str, &[&str], &str)] = &[
    (
        "skip",
        &["opaque", "len", "unsafe", "read_only", "write_only", "keep_capacity", "with", "rename"],
        "a skipped field is not on the device at all",
    ),
    (
        "opaque",
        &["len", "unsafe", "read_only", "write_only", "keep_capacity"],
        "an opaque field goes up as zeros and is never read back",
    ),
    ("read_only", &["write_only"], "the field would travel in neither direction, as with `opaque`"),
    ("unsafe", &["len"], "a raw pointer has its length inside `unsafe(...)`"),
    ("unsafe", &["keep_capacity"], "a raw pointer has no capacity"),
    ("len", &["keep_capacity"], "with `len` the kernel sees a bare pointer, which has no capacity"),
];

pub(super) fn attributes_agree(field: &Field, errors: &mut Errors) {
    let attrs = &field.attrs;
    let mut keys: Vec<_> = [
        attrs.skip.as_ref().map(|skip| &skip.key),
        attrs.opaque.as_ref().map(|opaque| &opaque.key),
        attrs.len.as_ref().map(|len| &len.key),
        attrs.promise.as_ref().map(|promise| &promise.key),
        attrs.with.as_ref().map(|with| &with.key),
        attrs.rename.as_ref().map(|rename| &rename.key),
        attrs.read_only.as_ref(),
        attrs.write_only.as_ref(),
        attrs.keep_capacity.as_ref(),
    ]
    .into_iter()
    .flatten()
    .collect();
    for (kept, excluded, reason) in CONFLICTS {
        if keys.iter().any(|key| *key == kept) {
            for key in keys.extract_if(.., |key| excluded.iter().any(|name| *key == name)) {
                errors.report(key, format!("`{key}` conflicts with `{kept}`: {reason}"), "remove one of them");
            }
        }
    }
}

pub(super) fn variant_has_no_length(field: &Field, errors: &mut Errors) {
    if let Some(key) = field.attrs.length_key() {
        errors.report(
            key,
            "a field of a variant cannot have a `len`, because any code can change the fields of a variant",
            "move the array and its length into a struct, and put that in the variant",
        );
    }
}

pub(super) fn raw_pointer_length_is_inside_unsafe(field: &Field, errors: &mut Errors) {
    if let (Some(len), Some(_)) = (&field.attrs.len, types::pointee(field.ty)) {
        let lengths = len.value.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let lengths = if len.value.len() > 1 { format!("[{lengths}]") } else { lengths };
        errors.report(
            &len.key,
            format!("`{}` is a raw pointer, so gpucopy cannot check its length and must trust it", field.name),
            format!("write `unsafe(len = {lengths})` to promise that it is always null or good for that length"),
        );
    }
}

pub(super) fn unsafe_is_on_a_raw_pointer(field: &Field, errors: &mut Errors) {
    if let Some(promise) = &field.attrs.promise
        && types::is_named(field.ty, &["Vec", "Box", "Scratch"])
    {
        let cause = format!("`{}` is not a raw pointer, so there is nothing to promise", field.name);
        errors.report(&promise.key, cause, "write `len = ...` without `unsafe(...)`");
    }
}

pub(super) fn array_has_one_length(field: &Field, errors: &mut Errors) {
    if let Some(len) = field.attrs.len.as_ref().filter(|len| len.value.len() > 1) {
        let fix = "give one length, and wrap each row in a struct with a `len` of its own";
        errors.report(&len.key, "`[rows, columns]` is only for a raw pointer to raw pointers", fix);
    }
}

pub(super) fn holds_no_host_code(field: &Field, errors: &mut Errors) {
    let is_code = |ty: &Type| matches!(ty, Type::TraitObject(_) | Type::BareFn(_));
    let Some(code) = field.described_type().and_then(|ty| types::find(ty, is_code)) else { return };
    let (what, why, choices) = match code {
        Type::BareFn(_) => ("a function pointer", "the address of host code", "function"),
        _ => ("a trait object", "a host vtable", "type"),
    };
    errors.report(
        code,
        format!("`{}` holds {what}, and {why} means nothing on the device", field.name),
        format!("use an enum with a variant for each {choices}, or `#[device_copy(skip)]` the field"),
    );
}

pub(super) fn raw_pointers_have_lengths(field: &Field, errors: &mut Errors) {
    let Some(described) = field.described_type() else { return };
    let Some(pointer) = types::find(described, |ty| matches!(ty, Type::Ptr(_))) else { return };
    let name = &field.name;
    match (types::pointee(described), field.attrs.lengths().len()) {
        (Some(_), 0) => errors.report(
            pointer,
            format!("`{name}` is a raw pointer, so gpucopy cannot know how much it points to"),
            "use a `Vec`, or choose one of these for `#[device_copy(...)]`:\n\
             - `unsafe(len = ...)` for an array that something else owns\n\
             - `unsafe(len = ..., owned = malloc)` or `owned = boxed` for one that download may replace\n\
             - `opaque` to keep its place on the device, as null\n\
             - `skip` to leave it on the host",
        ),
        (Some(_), 1) => errors.report(
            pointer,
            format!("`{name}` points to raw pointers, so it needs two lengths"),
            "write `unsafe(len = [rows, columns])`",
        ),
        _ => errors.report(
            pointer,
            format!("`{name}` holds a raw pointer inside another type, where it cannot be given a length"),
            "wrap the pointer in a struct, and put `#[device_copy(unsafe(len = ...))]` on it there",
        ),
    }
}
