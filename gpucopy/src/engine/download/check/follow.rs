//! How the check follows a strip of pointers. What is unusual or at fault is left to `pointer.rs`.
//!
//! Each unsafe function takes what it names as those of `pointer.rs` do.

use super::nulls::count_null;
use super::pointer::{follow_one, is_first_handle, note_edge};
use super::saved::list_block;
use super::state::{Checker, Goal};
use super::staying::lengths_agree;
use crate::engine::download::frontier::{Pair, Strip};
use crate::engine::download::lengths::device_arrays;
use crate::engine::download::pairing::{have_same_lengths, old_arrays};
use crate::engine::download::unchanged::UnchangedPart;
use crate::engine::plan::{Follow, Plan, Step};
use crate::engine::schedule::{Stop, Walked};
use crate::engine::walk::{BATCH, Batch, DevicePtr, HostPtr, InlinedMap, MOST_BYTES};
use crate::types::layout::array_align;
use crate::types::shape::{Form, Kind, Owner, Scalar};
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

#[inline(never)]
pub(super) unsafe fn follow(
    checker: &mut Checker,
    follow: &'static Follow,
    step: &'static Step,
    pointers: Strip,
) -> Walked {
    let plan = &checker.job.program.plans[follow.plan];
    if follow.stays() && pointers.context.is_old {
        for pointer in pointers.iter().filter(|_| checker.job.goal == Goal::Trial) {
            // SAFETY: the old pointer is valid, and so readable.
            let bytes =
                unsafe { std::slice::from_raw_parts(pointer.host.raw().cast::<MaybeUninit<u8>>(), follow.shape.size) };
            checker.tables.lent.push((pointer.address, bytes.into()));
        }
        UnchangedPart::list_pointers(&mut checker.tables.unchanged, checker.job.program, step, pointers);
        // SAFETY: the pointers are old.
        return if follow.has_function() { unsafe { lengths_agree(checker, follow, pointers) } } else { Ok(()) };
    }
    let is_paired = pointers.context.is_old && plan.reach.paired;
    // SAFETY: each arm reads the pointers as the kind that it has matched.
    let rest = unsafe {
        match follow.owner {
            _ if checker.frontier.position.records_paths() => pointers,
            Owner::Box if boxes(checker, follow, plan, pointers, is_paired) => return Ok(()),
            _ if !checker.may_hurry() => pointers,
            Owner::Sequence(_) | Owner::Raw(_) | Owner::Borrowed { .. } if !follow.has_rows() => {
                let mut arrays = Batch::new();
                let arrays = device_arrays(&mut checker.frontier.reader, follow, plan, pointers, &mut arrays);
                let take = |pointers, arrays: &_| usual_arrays(checker, follow, pointers, arrays);
                pointers.offer(arrays, |(_, len)| *len <= most_in_a_small_array(plan), take)?
            }
            // It owns nothing, so it need only point at an element of its type.
            Owner::Weak(_) => {
                let bounds = checker.frontier.reader.window(plan).whole();
                let is_sound = |address: DevicePtr| address.is_null() | bounds.holds(address, plan.stride, plan.align);
                pointers.split(|pointer| is_sound(pointer.bytes.read())).1
            }
            Owner::Shared(_) => handles(checker, follow, plan, pointers)?,
            _ => pointers,
        }
    };
    // SAFETY: these are some of the pointers.
    rest.iter().try_for_each(|pointer| unsafe { follow_one(checker, follow, plan, pointer, pointers.context) })
}

/// Follows the handles of objects that have been met, and then those of single objects as if they were boxes. Returns
/// the others.
#[inline(never)]
unsafe fn handles<'c>(
    checker: &mut Checker,
    follow: &Follow,
    plan: &'static Plan,
    handles: Strip<'c>,
) -> Walked<Strip<'c>> {
    // SAFETY: every form starts with the address.
    let address = |handle: Pair| unsafe { handle.bytes.read::<DevicePtr>() };
    // SAFETY: a slice goes on with its length.
    let len = |handle: Pair| if follow.form == Form::Bare { 1 } else { unsafe { handle.bytes.add(8).read() } };
    let (table, mut values) = (checker.objects.table(follow.object_kind), Batch::new());
    let mut values = table.find_each(handles.map(|handle| address(handle).addr()), &mut values).iter();
    let mut value = || values.next().copied().flatten().map_or(0, |value| value.load(Relaxed));
    let (known, others) = handles.split(|handle| matches!(value(), value @ 1.. if value / 2 == len(handle)));
    // These need only their edges noted, since they may close a cycle.
    for handle in known.take(if plan.is_deep { BATCH } else { 0 }) {
        note_edge(checker, (handles.context.holder(handle), address(handle)), true)?;
    }

    let at_hand = checker.frontier.reader.window(plan).at_hand();
    if !plan.holds_objects || !others.iter().all(|handle| at_hand.holds(address(handle), plan.stride, plan.align)) {
        return Ok(others);
    }
    let mut firsts = 0;
    for (index, handle) in others.enumerate() {
        let is_first = is_first_handle(checker, follow, plan, (address(handle), 1), handles.context.holder(handle))?;
        firsts |= u64::from(is_first) << index;
    }
    // SAFETY: on the device, the handle of a single object is what a box is.
    let are_followed = unsafe { boxes(checker, follow, plan, others.split_by_bits(firsts).0, false) };
    assert!(are_followed, "each object is in the window");
    Ok(Strip::new(&[], handles.context))
}

/// Follows a strip of boxes with no branch on which are null, if all lie in the plan's window and pair alike.
/// Returns whether it did.
#[inline(never)]
unsafe fn boxes(
    checker: &mut Checker,
    follow: &Follow,
    plan: &'static Plan,
    mut pointers: Strip,
    is_paired: bool,
) -> bool {
    let (Checker { frontier, claims, .. }, mut found) = (&mut *checker, Batch::new());
    pointers.context.is_old = is_paired;
    // Elements that the walk does not visit need only lie in the region. Others must have arrived too.
    let (window, is_visited) = (frontier.reader.window(plan), !plan.plain || plan.has_targets);
    let bounds = if is_visited { window.at_hand() } else { window.whole() };
    // SAFETY: the pointers are boxes.
    let Some(found) = (unsafe { frontier.find_boxes(plan, bounds, pointers, &mut found) }) else { return false };
    if !follow.optional && found.len() < pointers.len() {
        return false;
    }
    let mut open = claims.open(plan, &window.region);
    let stride = plan.stride;
    open.add_each(&mut claims.closed, InlinedMap(found.iter(), |element: &Pair| (element.address, stride, 1)));
    claims.give_back(plan, open);
    if is_visited {
        // SAFETY: the window has their bytes at hand, and those that are old are valid.
        unsafe { frontier.push_all(plan, found, is_paired) };
    }
    if checker.job.goal.lists_pointers() {
        // SAFETY: a box is one address.
        pointers.for_each(|pointer| checker.note_pointer(pointer, unsafe { pointer.bytes.read() }));
        found.iter().for_each(|element| list_block(checker, plan, element.address, 1, false));
    }
    true
}

/// How many elements an array may have, and be followed with others.
#[inline(always)]
fn most_in_a_small_array(plan: &Plan) -> usize {
    match () {
        () if plan.is_unread() => MOST_BYTES / plan.stride,
        () if plan.text => 4095,
        () => BATCH - 1,
    }
}

/// Follows the arrays of a whole strip, if all are small, sound and in the plan's window, and as long as the old ones where
/// that matters. Returns whether it did. It accepts only what [`follow_one`] would. There is an array for each pointer.
#[inline(never)]
unsafe fn usual_arrays(
    checker: &mut Checker,
    follow: &Follow,
    pointers: Strip,
    arrays: &[(DevicePtr, usize)],
) -> Walked<bool> {
    let (plan, is_old) = (&checker.job.program.plans[follow.plan], pointers.context.is_old);
    let is_kept = follow.is_borrowed() || follow.count.is_function();
    // A link may point at the end of an array, but not at that of a single element.
    if (is_kept && (!is_old || checker.job.has_aliases)) || (plan.end.is_some() && !follow.is_indexed) {
        return Ok(false);
    }
    let (is_paired, mut old) = (is_old && plan.reach.paired, Batch::new());
    // SAFETY: the pointers are old.
    let old = (is_kept || is_paired).then(|| &*unsafe { old_arrays(follow, plan, pointers, None, &mut old) });
    let are_as_old = old.is_none_or(|old| have_same_lengths(old, arrays));
    // SAFETY: those are the old arrays, which are as long.
    if !are_as_old || !unsafe { small_arrays(checker, plan, pointers, arrays, old.filter(|_| is_paired))? } {
        return Ok(false);
    }
    if follow.count.is_recorded() && arrays.iter().any(|(address, _)| address.is_null()) {
        let mut nulls = pointers.zip(arrays).filter(|(_, (address, _))| address.is_null());
        nulls.try_for_each(|(pointer, _)| count_null(checker, follow, pointer))?;
    }
    Ok(true)
}

/// The same once the lengths are known to be allowed. If there are `old` arrays, each is as long as its array on the device,
/// and the two are paired.
#[inline(never)]
unsafe fn small_arrays(
    checker: &mut Checker,
    plan: &'static Plan,
    pointers: Strip,
    arrays: &[(DevicePtr, usize)],
    old: Option<&[(HostPtr, usize)]>,
) -> Walked<bool> {
    let Checker { frontier, claims, tables, .. } = checker;
    let (window, stride, align, gap) = (frontier.reader.window(plan), plan.stride, plan.array_align, plan.gap(true));
    // Plain numbers need only lie in the region. Other elements must have arrived too.
    let (bounds, most) =
        (if plan.is_unread() { window.whole() } else { window.at_hand() }, most_in_a_small_array(plan));
    let run = run_of(arrays, plan, most)
        .filter(|&(start, bytes)| claims.joins(&window.region) && bounds.holds(start, bytes, 1));
    if run.is_none() && !bounds.holds_all(arrays, plan, most) {
        return Ok(false);
    }
    if plan.end.is_some() {
        arrays.iter().for_each(|&(address, len)| tables.add_end(plan, address, len));
    }
    let filled = arrays.iter().copied().filter(|(_, len)| *len > 0);
    let mut open = claims.open(plan, &window.region);
    let block = |(address, len): (DevicePtr, usize)| (address, len * stride, array_align(len * stride, align) + gap);
    match run.zip(filled.clone().next().map(block)) {
        // A run is one claim, which starts as its first array does.
        Some(((start, bytes), (.., align))) => open.add(&mut claims.closed, start, bytes, align),
        None => open.add_each(&mut claims.closed, InlinedMap(filled.clone(), block)),
    }
    claims.give_back(plan, open);
    if matches!(plan.shape.kind, Kind::Scalar(Scalar::Utf8)) {
        // SAFETY: the window has the run and each string at hand.
        let bytes = |(address, len)| unsafe { window.bytes_at(address).slice(len) };
        // Strings are usually ASCII, and one look at them all is far quicker.
        let is_text =
            run.is_some_and(|run| bytes(run).is_ascii()) || filled.map(bytes).all(|one| str::from_utf8(one).is_ok());
        return if is_text { Ok(true) } else { Err(Stop) };
    } else if !plan.plain {
        let mut firsts = Batch::new();
        let firsts = firsts.select(pointers.zip(arrays).enumerate().map(|(index, (pointer, &(address, len)))| {
            let (host, object) = (old.map_or(HostPtr::NULL, |old| old[index].0), pointers.context.holder(pointer));
            ((Pair { bytes: window.bytes_at(address), address, host, object }, len), len > 0)
        }));
        // SAFETY: the window has their bytes at hand, and old elements are valid and this worker's alone.
        unsafe { frontier.push_arrays(plan, firsts.iter().copied(), old.is_some()) };
    } else if plan.has_targets {
        filled.for_each(|(address, len)| tables.add_plain_targets(plan, address, len));
    }
    Ok(true)
}

/// The start and the bytes of some arrays together, if they lie as an upload leaves them: aligned and in order, with only
/// padding between them. None may have over `most` elements, which must be few enough for their bytes to be counted.
#[inline(always)]
fn run_of(arrays: &[(DevicePtr, usize)], plan: &Plan, most: usize) -> Option<(DevicePtr, usize)> {
    let (&(start, _), gap) = (arrays.iter().find(|(_, len)| *len > 0)?, plan.gap(true));
    let (mut end, mut len_bits, mut address_bits, mut is_run) = (start.addr(), 0, 0, true);
    for &(address, len) in arrays {
        let (address, bytes) = (select_unpredictable(len > 0, address.addr(), end), len.wrapping_mul(plan.stride));
        is_run &= address.wrapping_sub(end) < array_align(bytes, plan.array_align) + gap;
        (end, len_bits, address_bits) = (address.wrapping_add(bytes), len_bits | len, address_bits | address);
    }
    (is_run && len_bits <= most && address_bits & (plan.align - 1) == 0)
        .then(|| (start, end.wrapping_sub(start.addr())))
}
