//! How the check follows one pointer of any kind.
//!
//! Each unsafe function takes the device bytes of what it names, in the struct that its formulas read. If the
//! context says so, it takes a valid old one too.

use super::cycles::Edge;
use super::nulls::{FIXED, count_null};
use super::saved::{list_block, list_pointer};
use super::state::{Checker, Goal, Mode, Suspect};
use crate::engine::download::frontier::{DeviceBlock, Pair, PairContext};
use crate::engine::download::lengths::{NoLength, lengths};
use crate::engine::download::pairing::{OldElements, old_elements};
use crate::engine::plan::{Count, Follow, Plan};
use crate::engine::schedule::{Stop, Walked};
use crate::engine::walk::{DevicePtr, HostPtr, MOST_BYTES, NO_INDEX};
use crate::error::Problem;
use crate::types::layout::array_align;
use crate::types::shape::{Form, Kind, Owner, Raw, Scalar};

/// Follows a pointer of any kind.
#[inline(always)]
pub(super) unsafe fn follow_one(
    checker: &mut Checker,
    follow: &'static Follow,
    plan: &'static Plan,
    pointer: Pair,
    context: PairContext,
) -> Walked {
    let goal = checker.job.goal;
    // SAFETY: every form starts with the address, and the pointer is in its struct.
    let (address, (len, row_lens)) =
        unsafe { (pointer.bytes.read(), checked_lengths(checker, follow, plan, pointer, context)?) };
    let is_borrowed = follow.is_borrowed();
    let (mut old, mut capacity) = (OldElements::NONE, len);
    if goal.is_saved() {
        // SAFETY: it is such a pointer.
        capacity = unsafe { list_pointer(checker, follow, plan, pointer, len)? };
    } else if goal == Goal::Pointers {
        if matches!(follow.owner, Owner::Foreign(_)) {
            return Ok(());
        }
        checker.note_pointer(pointer, address);
    } else if context.is_old && (is_borrowed || plan.reach.paired || follow.has_function()) {
        // SAFETY: the old pointer is valid, and this worker's alone.
        old = unsafe { old_elements(follow, pointer.host, context.row_lens[1], plan.shape.size, None) };
        let own = old.len();
        if is_borrowed && !fits(follow, own, len) {
            let remedy = "keep the length, or make the field own its data";
            return checker
                .fail(Problem::Length, format!("borrows {own} elements, but the device has {len}; {remedy}"));
        }
        if follow.has_function() && matches!(follow.owner, Owner::Raw(_)) && own != len && !old.start().is_null() {
            let remedy =
                "a length from a function is fixed, so pass a value like the one that went up, or use `download`";
            return checker.fail(Problem::Length, format!("has {own} elements, but the device has {len}; {remedy}"));
        }
    } else if is_borrowed && (len > 0 || !matches!(follow.owner, Owner::Raw(_))) {
        let message = "is borrowed, so a new value has nothing for it to point at; \
                       use `download_into` on a value that has it already, or make the field own its data";
        return checker.fail(Problem::Borrowed, message);
    }
    if follow.is_indexed {
        checker.tables.add_end(plan, address, len);
    }
    if capacity == 0 {
        return if address.is_null() && follow.count.is_recorded() {
            count_null(checker, follow, pointer)
        } else {
            Ok(())
        };
    }
    checker.find(plan, address, capacity)?;
    let mut object = context.holder(pointer);
    let is_first = match follow.owner {
        Owner::Weak(_) => false,
        Owner::Scratch => {
            // Kernels write all over it, so in a saved value it must be no other's.
            if goal.is_saved() {
                claim_with_capacity(checker, plan, address, [0, capacity], true)?;
            }
            false
        }
        Owner::Shared(_) => {
            is_first_handle(checker, follow, plan, (address, len), std::mem::replace(&mut object, address))?
        }
        // Such rows may overlap, and a copy changes nothing in them.
        Owner::Raw(Raw::Const) if goal == Goal::Pointers && plan.leaf => false,
        Owner::Raw(Raw::Const) if goal.is_saved() && plan.plain => {
            // They claim nothing, so in a heap they could lie in what a quick walk takes for another block's padding.
            if matches!(checker.job.mode, Mode::Quick { .. })
                && checker.frontier.reader.window(plan).region.plan.is_none()
            {
                return Err(Stop);
            }
            list_block(checker, plan, address, capacity, true);
            checker.tables.add_plain_targets(plan, address, len);
            false
        }
        // With no old value, only the device can say which of these are one array.
        _ if is_borrowed && goal.lists_pointers() => {
            agrees(checker, follow, [address.addr(), len, if goal.is_saved() { row_lens } else { 0 }], 1)?
        }
        Owner::Raw(Raw::Mut) if checker.job.has_aliases => {
            let start = old.start().addr().min(usize::MAX - 1);
            agrees(checker, follow, [start, old.len(), 1], row_lens.saturating_add(1))?;
            agrees(checker, follow, [start, old.len(), 0], address.addr())?
        }
        _ => true,
    };
    if is_first {
        // SAFETY: the block has been found in the plan's window, and those are its old elements.
        unsafe { take(checker, plan, (address, [len, capacity]), follow.is_indexed, object, row_lens, old)? };
    }
    Ok(())
}

/// Whether a borrowed array of `own` elements can take `len`. A string may have become shorter.
fn fits(follow: &Follow, own: usize, len: usize) -> bool {
    own == len || (matches!(follow.count, Count::Terminated) && (1..own).contains(&len))
}

/// The length that the device gives a pointer, and the row lengths of its block.
#[inline(always)]
unsafe fn checked_lengths(
    checker: &mut Checker,
    follow: &Follow,
    plan: &Plan,
    pointer: Pair,
    context: PairContext,
) -> Walked<(usize, usize)> {
    // SAFETY: the pointer is in its struct.
    let (len, row_lens) =
        match unsafe { lengths(&mut checker.frontier.reader, follow, plan, pointer, context.row_lens[0]) } {
            Ok(lengths) => lengths,
            // SAFETY: every form starts with the address.
            Err(reason) => return refuse_length(checker, follow, plan, unsafe { pointer.bytes.read() }, reason),
        };
    // SAFETY: the third word of a vector is its capacity.
    let capacity = if follow.form == Form::Vec { unsafe { pointer.bytes.add(16).read() } } else { usize::MAX };
    if len > capacity {
        let message =
            format!("has the size {len}, which is over its capacity of {capacity}; grow it with its own methods");
        return checker.fail(Problem::Length, message);
    }
    Ok((len, row_lens))
}

#[cold]
fn refuse_length<T>(
    checker: &mut Checker,
    follow: &Follow,
    plan: &Plan,
    address: DevicePtr,
    reason: NoLength,
) -> Walked<T> {
    let (problem, message) = match reason {
        NoLength::Unreadable(miss) => return checker.missed(miss, plan, address, 1),
        NoLength::Formula => {
            let text = follow.length_text();
            (
                Problem::Length,
                format!("has `len = {text}`, which now overflows or is negative; check what the kernel stores there"),
            )
        }
        NoLength::Unknown => {
            let address = address.addr();
            (Problem::Outside, format!("holds {address:#x}, which is not the start of an array that went up; {FIXED}"))
        }
        NoLength::Unterminated(capacity) => {
            let end = if plan.text { "NUL" } else { "null pointer" };
            (Problem::Length, format!("has no {end} in its {capacity} elements; have the kernel keep one at the end"))
        }
    };
    checker.fail(problem, message)
}

/// Whether a borrowed array is met for the first time. If it is not, it must come with the same value as then.
fn agrees(checker: &mut Checker, follow: &Follow, key: [usize; 3], value: usize) -> Walked<bool> {
    match checker.objects.insert(follow.object_kind, &key) {
        None => {
            checker.objects.set(value);
            Ok(true)
        }
        Some(earlier) if earlier == value => Ok(false),
        Some(_) => {
            let message =
                "borrows the same host array as another pointer, but no longer on the device; keep the two equal";
            checker.fail(Problem::Overlap, message)
        }
    }
}

/// Whether a handle's block is yet to be claimed. `holder` is the object that has the handle through no cell.
#[inline(always)]
pub(super) fn is_first_handle(
    checker: &mut Checker,
    follow: &Follow,
    plan: &Plan,
    (address, len): (DevicePtr, usize),
    holder: DevicePtr,
) -> Walked<bool> {
    let earlier = checker.objects.insert(follow.object_kind, &[address.addr(), 0, 0]);
    if earlier.is_none() {
        checker.objects.set(2 * len + 1);
    }
    if plan.is_deep {
        note_edge(checker, (holder, address), earlier.is_some())?;
    }
    // With another length it is another object, whose claim then overlaps.
    Ok(earlier != Some(2 * len + 1))
}

/// Meets a handle of an object that can lead to others of its kind. `is_known`: that object has been met before.
#[inline(always)]
pub(super) fn note_edge(checker: &mut Checker, edge @ (holder, _): Edge, is_known: bool) -> Walked {
    match checker.job.mode {
        _ if holder.is_null() || checker.job.goal == Goal::Pointers => {}
        // A cycle leads back to an object that has been met.
        Mode::Quick { lists_edges: false } if is_known => return Err(Stop),
        Mode::Quick { lists_edges: true } | Mode::Exact => checker.tables.edges.push(edge),
        Mode::Paths(&Suspect::Handle(from, to)) if (from, to) == edge => {
            let message = "closes a cycle of `Rc` or `Arc` that passes through no cell or lock; \
                           put one edge in a `RefCell` or a `Mutex`, or make it `Weak`";
            return checker.fail(Problem::Cycle, message);
        }
        Mode::Quick { .. } | Mode::Paths(_) => {}
    }
    Ok(())
}

/// Claims a block that has been found in the plan's window. Returns it, unless it is plain and so done with.
#[inline(always)]
pub(super) fn claim(
    checker: &mut Checker,
    plan: &'static Plan,
    address: DevicePtr,
    len: usize,
    is_indexed: bool,
) -> Walked<Option<DeviceBlock>> {
    claim_with_capacity(checker, plan, address, [len, len], is_indexed)
}

/// The same for a block of which only the first `len` elements are in use.
#[inline(always)]
fn claim_with_capacity(
    checker: &mut Checker,
    plan: &'static Plan,
    address: DevicePtr,
    [len, capacity]: [usize; 2],
    is_indexed: bool,
) -> Walked<Option<DeviceBlock>> {
    if len.saturating_mul(plan.shape.size) > MOST_BYTES {
        return checker.fail(Problem::Length, format!("has {len} elements, which no host can hold"));
    }
    let is_root = std::ptr::eq(plan, checker.job.program.root());
    if !is_root {
        list_block(checker, plan, address, capacity, is_indexed);
    }
    let (Checker { frontier, claims, tables, .. }, bytes) = (&mut *checker, capacity * plan.stride);
    let place = frontier.position.place();
    if frontier.position.records_paths() {
        claims.add_with_place(address, bytes, place);
    } else if is_root {
        // It may be any part of an element of its zone.
        claims.closed.add_exactly(address.addr()..address.addr() + bytes);
    } else {
        let align = if is_indexed { array_align(bytes, plan.array_align) + plan.gap(true) } else { 1 };
        claims.add(plan, &frontier.reader.window(plan).region, address, bytes, align);
    }
    if len == 0 {
        return Ok(None);
    }
    let is_c_string = matches!(plan.shape.kind, Kind::Scalar(Scalar::CChar));
    if plan.is_unread() || is_c_string {
        tables.add_plain_targets(plan, address, len);
    }
    if plan.is_unread() {
        return Ok(None);
    }
    // Blocks that overlap must not each be read in full.
    if claims.bytes > checker.job.memory.size {
        return Err(Stop);
    }
    let late = checker.frontier.reader.locate(plan, address, len).or(Err(Stop))?;
    if !plan.text {
        return Ok(Some(DeviceBlock {
            place,
            first: if is_indexed { 0 } else { NO_INDEX },
            ..DeviceBlock::new(plan, late, address, HostPtr::NULL, len)
        }));
    }
    checker.frontier.effort += len / 64;
    // A C string needs no more checks. `locate` has fetched it in one piece, as the build needs it.
    if is_c_string {
        return Ok(None);
    }
    // SAFETY: the reader has found that many bytes there.
    match std::str::from_utf8(unsafe { checker.frontier.reader.wait(late, len)?.slice(len) }) {
        Ok(_) => Ok(None),
        Err(error) => {
            let remedy = "cut strings between characters, or use `Vec<u8>`";
            checker.fail(Problem::Invalid, format!("is not UTF-8 from byte {}; {remedy}", error.valid_up_to()))
        }
    }
}

/// The same for an array that is yet to be found, and may be empty.
pub(super) fn find_and_claim(
    checker: &mut Checker,
    plan: &'static Plan,
    address: DevicePtr,
    len: usize,
) -> Walked<Option<DeviceBlock>> {
    if len == 0 {
        return Ok(None);
    }
    checker.find(plan, address, len)?;
    claim(checker, plan, address, len, true)
}

/// Claims a block, and queues its elements with the old ones that they pair with.
#[inline]
unsafe fn take(
    checker: &mut Checker,
    plan: &'static Plan,
    (address, lens): (DevicePtr, [usize; 2]),
    is_indexed: bool,
    object: DevicePtr,
    row_lens: usize,
    old: OldElements,
) -> Walked {
    let Some(mut array) = claim_with_capacity(checker, plan, address, lens, is_indexed)? else { return Ok(()) };
    (array.object, array.context.row_lens) = (object, [row_lens, old.row_lens]);
    for run in old.runs.into_iter().filter(|run| run.len > 0 && plan.reach.paired) {
        let (rest, context) = (array.split(run.len.min(array.len)), PairContext { is_old: true, ..array.context });
        // SAFETY: both sides have that many elements, and no other pointer of the old value leads to them.
        unsafe { checker.frontier.push(DeviceBlock { host: HostPtr::new(run.start), context, ..array })? };
        array = rest;
    }
    // SAFETY: the reader has found the bytes of these elements.
    unsafe { checker.frontier.push(array) }
}
