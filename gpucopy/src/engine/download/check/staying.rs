//! A pointer that `download_into` leaves alone must stay good for its length function, which then reads the device's
//! numbers. So it must have the length that the function gave on the way up.

use super::state::Checker;
use crate::engine::download::frontier::{Pair, Strip};
use crate::engine::download::lengths::{device_arrays, lengths};
use crate::engine::download::pairing::{have_same_lengths, old_arrays, old_elements};
use crate::engine::plan::{Follow, Op, Plan, RowLensRule, Step};
use crate::engine::schedule::{Stop, Walked};
use crate::engine::walk::{Batch, DevicePtr};
use crate::error::Problem;

/// # Safety
///
/// The strip must be such pointers, each in its struct both on the device and in a valid old value.
pub(super) unsafe fn lengths_agree(checker: &mut Checker, follow: &Follow, pointers: Strip) -> Walked {
    let plan = &checker.job.program.plans[follow.plan];
    let (mut arrays, mut old) = (Batch::new(), Batch::new());
    // SAFETY: the pointers are as each of these needs them.
    unsafe {
        if !follow.has_rows() {
            let arrays = device_arrays(&mut checker.frontier.reader, follow, plan, pointers, &mut arrays);
            let old = old_arrays(follow, plan, pointers, None, &mut old);
            if have_same_lengths(old, arrays) {
                return Ok(());
            }
        }
        pointers.iter().try_for_each(|pointer| one(checker, follow, plan, pointer, pointers.context.row_lens))
    }
}

/// Compares one pointer, and its rows if a function gives their lengths. `row_lens` are those of the block that holds it.
unsafe fn one(checker: &mut Checker, follow: &Follow, plan: &Plan, pointer: Pair, row_lens: [usize; 2]) -> Walked {
    let (reader, program) = (&mut checker.frontier.reader, checker.job.program);
    // SAFETY: the pointer is in its struct on both sides, and every form starts with the address.
    let (address, len, old) = unsafe {
        // A kernel may point it anywhere, since it does not come back.
        let Ok((len, _)) = lengths(reader, follow, plan, pointer, row_lens[0]) else { return Ok(()) };
        (pointer.bytes.read::<DevicePtr>(), len, old_elements(follow, pointer.host, row_lens[1], plan.shape.size, None))
    };
    let own = old.len();
    if own != len && !old.start().is_null() && !reader.memory.lengths.was_prefix(address.addr(), own) {
        let remedy = "a length from a function is fixed, so pass a value like the one that went up";
        return checker.fail(Problem::Length, format!("has {own} elements, but the device has {len}; {remedy}"));
    }
    let (RowLensRule::ByFunction, [Step { op: Op::Follow(each), .. }]) = (&follow.row_lens_rule, &plan.steps[..])
    else {
        return Ok(());
    };
    let count = own.min(len);
    if count == 0 || reader.find(plan, address, count).is_err() {
        return Ok(());
    }
    let table = reader.bytes(plan, address, count).ok_or(Stop)?;
    (0..count).map(|index| index * size_of::<usize>()).try_for_each(|at| {
        let entry = Pair { bytes: table.add(at), address: address.add(at), host: old.start().add(at), ..pointer };
        // SAFETY: both tables have that many rows.
        unsafe { one(checker, each, &program.plans[each.plan], entry, [0, old.row_lens]) }
    })
}
