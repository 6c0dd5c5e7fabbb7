//! Questions about a list of steps, and how one grows.

use super::program::{FixedArray, Number, Op, Step, TargetType};
use crate::types::shape::{Enum, Kind, Owner, Scalar};

/// Adds a step. A copy that continues the last one on both sides joins it, and a site goes first so as not to come
/// between the two.
pub(super) fn push(steps: &mut Vec<Step>, step: Step) {
    match (steps.last_mut(), &step.op) {
        (_, Op::Copy(0)) => {}
        (Some(Step { host, device, op: Op::Copy(len), .. }), Op::Copy(more))
            if *host + *len == step.host && *device + *len == step.device =>
        {
            *len += more;
        }
        (_, Op::Site(_)) => steps.insert(0, step),
        _ => steps.push(step),
    }
}

/// Visits every operation on the element's own bytes, nested ones included.
pub(super) fn for_each(steps: &[Step], visit: &mut impl FnMut(&Op)) {
    for step in steps {
        visit(&step.op);
        match &step.op {
            Op::Array(FixedArray { steps, .. })
            | Op::Cell(_, steps)
            | Op::ReadOnly(steps)
            | Op::WriteOnly(steps)
            | Op::Unaligned(_, steps) => for_each(steps, visit),
            Op::Choice(choice) => {
                choice.arms.iter().flat_map(|arm| &arm.fields).for_each(|(_, steps)| for_each(steps, visit));
            }
            _ => {}
        }
    }
}

/// Whether `test` holds for all of those.
pub(super) fn all(steps: &[Step], test: &impl Fn(&Op) -> bool) -> bool {
    let mut holds = true;
    for_each(steps, &mut |op| holds &= test(op));
    holds
}

/// Whether they need nothing but the element's own bytes.
pub(super) fn is_leaf(steps: &[Step]) -> bool {
    all(steps, &|op| {
        !matches!(op, Op::Follow(_) | Op::Cell(..) | Op::Map(_) | Op::Columns(_) | Op::Link(_) | Op::Convert(..))
    })
}

/// Whether it is a pointer to an array that every walk follows a strip at a time.
pub(super) fn is_array_by_the_strip(step: &Step) -> bool {
    let Op::Follow(follow) = &step.op else { return false };
    matches!(follow.owner, Owner::Sequence(_) | Owner::Raw(_)) && !follow.stays() && !follow.has_rows()
}

pub(super) fn has_targets(steps: &[Step]) -> bool {
    !all(steps, &|op| !matches!(op, Op::Site(_)))
}

/// Whether they are one copy of the whole element, sites aside.
pub(super) fn is_plain(steps: &[Step], host_size: usize, stride: usize) -> bool {
    let Some((Step { host: 0, device: 0, op: Op::Copy(len), .. }, sites)) = steps.split_last() else { return false };
    let is_site = |step: &Step| matches!(step.op, Op::Site(_)) && step.host == step.device;
    host_size == stride && *len == stride && sites.iter().all(is_site)
}

/// Whether they only copy the `size` bytes of an element to the same offsets, though some of those may need a check.
pub(super) fn has_same_bytes(steps: &[Step], size: usize) -> bool {
    let copied = |step: &Step| match &step.op {
        _ if step.host != step.device => None,
        Op::Copy(len) => Some(*len),
        Op::Number(Number { scalar, atomic: false, .. }) => Some(scalar.size()),
        Op::Array(FixedArray { steps, len, host_size, stride }) => {
            (host_size == stride && has_same_bytes(steps, *stride)).then_some(len * stride)
        }
        // Rust promises that an enum with a `repr` and no fields is its discriminant.
        Op::Choice(choice) if choice.shape.drop.is_none() && choice.arms.iter().all(|arm| arm.fields.is_empty()) => {
            let Kind::Enum(Enum { repr, is_remote: false, .. }) = choice.shape.kind else { return None };
            repr.map(Scalar::size).filter(|size| *size == choice.shape.size)
        }
        _ => None,
    };
    steps.iter().map(copied).sum::<Option<usize>>() == Some(size)
}

/// Flags the boxes of this plan that every element has, and returns their offsets. A long array has none.
pub(super) fn find_children(steps: &mut [Step], plan: usize) -> Vec<[usize; 2]> {
    let mut children = Vec::new();
    for Step { host, device, op, .. } in steps {
        match op {
            Op::Follow(follow) if matches!(follow.owner, Owner::Box) && follow.plan == plan && follow.optional => {
                follow.is_child = true;
                children.push([*host, *device]);
            }
            Op::Array(FixedArray { steps, len: len @ ..=16, host_size, stride }) => {
                let inner = find_children(steps, plan);
                let moved = |index: usize, [one, other]: [usize; 2]| {
                    [*host + index * *host_size + one, *device + index * *stride + other]
                };
                (0..*len).for_each(|index| children.extend(inner.iter().map(|offsets| moved(index, *offsets))));
            }
            _ => {}
        }
    }
    children
}

/// Whether the end of a fixed array lies at this device offset.
pub(super) fn has_end_at(steps: &[Step], offset: usize, target_types: &[TargetType]) -> bool {
    steps.iter().any(|step| match &step.op {
        Op::Site(site) => {
            target_types[site.target_type].is_end && step.device + (site.count - 1) * site.stride == offset
        }
        // Where an end lies in nested steps is not worth working out.
        _ => !all(
            std::slice::from_ref(step),
            &|op| !matches!(op, Op::Site(site) if target_types[site.target_type].is_end),
        ),
    })
}

/// How many device bytes an upload is sure to write.
pub(super) fn bytes_written(steps: &[Step]) -> usize {
    let written = |step: &Step| match &step.op {
        Op::Copy(len) => *len,
        Op::Number(number) => number.scalar.size(),
        Op::Array(FixedArray { steps, len, .. }) => len * bytes_written(steps),
        Op::Follow(follow) => crate::types::layout::Layout::of_form(follow.form).size,
        Op::Link(_) => 8,
        Op::Cell(_, steps) | Op::ReadOnly(steps) => bytes_written(steps),
        _ => 0,
    };
    steps.iter().map(written).sum()
}
