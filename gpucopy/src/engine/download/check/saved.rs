//! What the check does besides when its goal is [`Goal::Saved`]. It does nothing for any other.

use super::claims::HEAP_GRANULE;
use super::listing::BlockKind;
use super::nulls::count_null;
use super::pointer_table::Held;
use super::state::{Checker, Goal, Mode, Move};
use crate::engine::download::frontier::Pair;
use crate::engine::plan::{Count, Follow, Plan};
use crate::engine::schedule::Walked;
use crate::engine::upload::{LARGE, LARGE_ALIGN};
use crate::engine::walk::DevicePtr;
use crate::error::Problem;
use crate::types::layout::array_align;
use crate::types::shape::{Form, Owner};

/// Lists a block of `capacity` elements that lies in the plan's window.
#[inline(always)]
pub(super) fn list_block(
    checker: &mut Checker,
    plan: &'static Plan,
    address: DevicePtr,
    capacity: usize,
    is_indexed: bool,
) {
    if matches!(checker.job.goal, Goal::Saved(Move::Save | Move::SaveFront)) {
        list_bytes(checker, plan, address, capacity * plan.stride, is_indexed);
    }
}

#[inline]
fn list_bytes(checker: &mut Checker, plan: &'static Plan, address: DevicePtr, bytes: usize, is_indexed: bool) {
    let align = match bytes {
        _ if !is_indexed => plan.align,
        LARGE.. => plan.align.max(LARGE_ALIGN),
        _ => array_align(bytes, plan.array_align),
    };
    let region = checker.frontier.reader.window(plan).region;
    let (gap, granule) = match (region.plan, checker.job.mode) {
        (Some(_), _) => (plan.gap(is_indexed), align),
        // A quick walk passes only if no other block has a byte of the last granule.
        (None, Mode::Quick { .. }) => (0, HEAP_GRANULE),
        (None, _) => (0, 1),
    };
    let kind = BlockKind { region: region.start, plan: plan.id, align, granule, gap };
    checker.tables.listing.add_block(kind, plan, address.addr()..address.addr() + bytes);
}

/// Lists a pointer to `len` elements, and returns how many it has room for. A kernel may use all of those.
///
/// # Safety
///
/// `pointer` must have the device bytes of such a pointer.
#[inline]
pub(super) unsafe fn list_pointer(
    checker: &mut Checker,
    follow: &Follow,
    plan: &'static Plan,
    pointer: Pair,
    len: usize,
) -> Walked<usize> {
    // SAFETY: every form starts with the address.
    let (pointer_at, address) = (pointer.address.addr(), unsafe { pointer.bytes.read::<usize>() });
    let capacity = match follow.count {
        // SAFETY: the third word of a vector is its capacity.
        _ if follow.form == Form::Vec => unsafe { pointer.bytes.add(16).read() },
        Count::Terminated if len > 0 => checker.frontier.reader.lengths.get(address).unwrap_or(len),
        _ => len,
    };
    let listing = &mut checker.tables.listing;
    match capacity {
        _ if !follow.count.is_recorded() => {}
        0 => listing.empties.push((pointer_at, address)),
        _ => listing.lengths.push((address, capacity)),
    }
    if follow.form == Form::Vec && capacity > len {
        let after = |len: usize| address.saturating_add(len.saturating_mul(plan.stride));
        listing.spares.push(after(len)..after(capacity));
    }
    match follow.owner {
        Owner::Foreign(_) => {
            let message = "is a buffer of another library, which is no part of the value; \
                           save that buffer yourself, or keep the data in a `Vec` or a `Scratch`";
            return checker.fail(Problem::Outside, message);
        }
        _ if address == 0 => {}
        Owner::Weak(_) => listing.weaks.push((pointer_at, address, follow.object_kind)),
        _ if len > 0 => checker.note_pointer_at(pointer_at, Held::Inside),
        _ => {
            let becomes_null = !list_empty(checker, plan, (pointer_at, address), capacity);
            // Later checks of a restored value must not take it for an array that a kernel has lost.
            if becomes_null && follow.count.is_recorded() && checker.job.goal == Goal::Saved(Move::Restore) {
                count_null(checker, follow, pointer)?;
            }
        }
    }
    Ok(capacity)
}

/// Lists a pointer to no elements that is not null. Its address matters if it has room, or if links can hold it. Returns
/// false if it leads to none of the value's memory that matters, and so becomes null.
#[cold]
fn list_empty(
    checker: &mut Checker,
    plan: &'static Plan,
    (pointer_at, address): (usize, usize),
    capacity: usize,
) -> bool {
    let zone = checker
        .job
        .memory
        .region(address)
        .filter(|region| region.plan.is_some_and(|its| its.signature == plan.signature));
    match (capacity, plan.end, zone) {
        (0, None, _) => {
            checker.note_pointer_at(pointer_at, Held::Nothing);
            return false;
        }
        (0, Some(_), None) => {
            checker.note_pointer_at(pointer_at, Held::End);
            return checker.job.memory.region(address - 1).is_some();
        }
        (0, Some(_), Some(zone)) => {
            let kind = BlockKind { region: zone.start, plan: plan.id, align: plan.align, granule: 1, gap: 0 };
            checker.tables.listing.add_block(kind, plan, address..address + 1);
        }
        _ => {}
    }
    checker.note_pointer_at(pointer_at, Held::Inside);
    checker.tables.listing.empty_arrays.extend(plan.end.map(|end| (address, end)));
    true
}
