//! The messages for pointers that cannot be followed.

use crate::engine::download::memory::{Memory, Miss};
use crate::engine::walk::{Fault, PathTree, Place};
use crate::error::{Problem, short_name};
use crate::types::layout::Layout;
use crate::types::shape::Shape;

/// Says why the second of two places cannot own bytes of the first.
pub(super) fn describe_overlap(paths: &PathTree, (first, second): (Place, Place)) -> Fault {
    let other = paths.mention(first);
    let (problem, message) = if paths.is_inside(second, first) {
        (
            Problem::Cycle,
            format!("points back into {other}, which owns it; break the cycle, or make this field a `Link`"),
        )
    } else {
        let remedy = "give each its own copy, set one to nullptr, or make one a `Link` or both an `Rc`";
        (Problem::Overlap, format!("owns memory that {other} owns too; {remedy}"))
    };
    Fault { path: paths.path(second), problem, message }
}

/// Says why a link that is not null has no target.
pub(super) fn describe_link(memory: &Memory, target: &Shape, address: usize) -> (Problem, String) {
    if memory.region(address).is_none() {
        return describe(memory, Miss::Outside, target, address, 1);
    }
    if !address.is_multiple_of(Layout::of(target).align) {
        return describe(memory, Miss::Misaligned, target, address, 1);
    }
    let name = short_name(target.name());
    let remedy = "point it at one that the value still owns, and that is not directly in a map, or at nullptr";
    (
        Problem::WrongType,
        format!("holds {address:#x}, which is in this value's memory, but is no `{name}` of it; {remedy}"),
    )
}

/// Says why a pointer to `len` elements cannot be followed.
pub(super) fn describe(memory: &Memory, miss: Miss, element: &Shape, address: usize, len: usize) -> (Problem, String) {
    let name = short_name(element.name());
    match miss {
        _ if address == 0 => (
            Problem::Null,
            format!("is null, but must point at {len} element(s); set it in the kernel, or make it an `Option`"),
        ),
        Miss::Outside if memory.source.is_uploaded(address) => {
            let message = format!(
                "holds {address:#x}, which is not in this value's device memory, but in that of another uploaded value, or in \
                 a part of a heap that holds nothing; upload both values as one tuple, and pass its parts with `split_mut()`"
            );
            (Problem::Outside, message)
        }
        Miss::Outside | Miss::Failed => {
            let mut message = format!(
                "holds {address:#x}, which is not in this value's device memory; set it to nullptr in the kernel if it is \
                 unused, or mark the field `#[device_copy(opaque)]` if kernels never set it"
            );
            if (1 << 20..1 << 48).contains(&address) && address.is_multiple_of(8) {
                message += ". If it came from the built-in `malloc` or the global `new`, allocate with `gpucopy::alloc` or \
                            a class with `GPUCOPY_ALLOCATED` in an `#[allocates]` kernel, or opt in with `follow_builtin_heap`";
            }
            (Problem::Outside, message)
        }
        Miss::Misaligned => (
            Problem::Misaligned,
            format!("holds {address:#x}, which is not aligned for `{name}`; check the kernel's pointer arithmetic"),
        ),
        Miss::WrongType(other) => {
            let other = short_name(other.shape.name());
            (
                Problem::WrongType,
                format!(
                    "holds {address:#x}, which is memory of type `{other}`, not `{name}`; check the kernel's casts"
                ),
            )
        }
        Miss::PastEnd(rest) => {
            let message = format!(
                "has {len} of `{name}`, which reach past the end of the {rest} bytes at {address:#x}; \
                 a kernel that raises a length must first allocate the room"
            );
            (Problem::Length, message)
        }
    }
}
