//! Finds the arrays that the raw pointers of a host struct own, with no plan at hand, so that they can be freed.

use super::pointer::HostPtr;
use crate::engine::plan::{Formula, Side, join_row_lens, split_row_lens, terminated_len};
use crate::types::shape::{Field, Kind, Length, Owner, Pointer, Raw, Rule, Shape};
use smallvec::SmallVec;

/// The elements behind a raw pointer, which may be null.
pub(super) struct OwnedArray {
    pub raw: Raw,
    pub element: &'static Shape,
    pub start: HostPtr,
    pub len: usize,
    /// The lengths of its rows, as `join_row_lens` gives them.
    pub row_lens: usize,
}

fn owning(shape: &Shape) -> Option<(Raw, &'static Shape)> {
    match shape.kind {
        Kind::Pointer(Pointer { owner: Owner::Raw(raw @ (Raw::Malloc | Raw::Boxed)), element, .. }) => {
            Some((raw, element()))
        }
        _ => None,
    }
}

/// Rows whose lengths come from a function are listed too, and their table then holds nulls. `outer` are the row
/// lengths of the block that holds the struct.
///
/// # Safety
///
/// `record` must be a valid, aligned struct with these fields, which the caller has to itself and is about to drop.
pub(super) unsafe fn owned_arrays(
    fields: &'static [Field],
    record: HostPtr,
    outer: usize,
) -> SmallVec<[OwnedArray; 4]> {
    let (mut arrays, mut tables) = (SmallVec::new(), Vec::new());
    // SAFETY: the struct is valid.
    let evaluate = |length: &Length| unsafe { Formula::in_record(length, fields, record.raw(), Side::Host) };
    for field in fields {
        let (Some((raw, element)), [length, below @ ..]) = (owning((field.shape)()), field.lengths) else { continue };
        // SAFETY: the field is a raw pointer. Its attribute promises that it is null or good for its length, and that
        // a function gives that for the whole struct, of which nothing has changed yet.
        unsafe {
            let start: HostPtr = record.add(field.offset).read();
            let len = match length.rule {
                _ if start.is_null() => continue,
                Rule::Expression(..) => evaluate(length).unwrap_or(0),
                Rule::Function(function) => function(record.raw(), 0),
                Rule::Outer => split_row_lens(outer).0,
                Rule::Terminated => terminated_len(start.raw(), element.size),
            };
            if let ([Length { rule: Rule::Function(function), .. }], Some((raw, element))) = (below, owning(element)) {
                let row_at = |index: usize| start.add(index * size_of::<HostPtr>()).read::<HostPtr>();
                arrays.extend((0..len).filter(|index| !row_at(*index).is_null()).map(|index| OwnedArray {
                    raw,
                    element,
                    start: row_at(index),
                    len: function(record.raw(), index),
                    row_lens: 0,
                }));
                tables.push((start, len));
            }
            let expressions = below.iter().filter(|length| matches!(length.rule, Rule::Expression(..)));
            arrays.push(OwnedArray {
                raw,
                element,
                start,
                len,
                row_lens: join_row_lens(expressions.map(evaluate)).unwrap_or(0),
            });
        }
    }
    // SAFETY: each is a table of that many pointers, which the struct owns.
    tables.into_iter().for_each(|(start, len)| unsafe { start.raw().cast::<usize>().write_bytes(0, len) });
    arrays
}
