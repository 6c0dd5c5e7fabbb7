//! How the check follows an array in columns.

use super::pointer::claim;
use super::saved::list_block;
use super::state::Checker;
use crate::engine::download::frontier::{DeviceBlock, Pair, PairContext};
use crate::engine::plan::ColumnsStep;
use crate::engine::schedule::Walked;
use crate::engine::walk::{DevicePtr, Element, HostPtr, MOST_BYTES};
use crate::error::Problem;
use crate::types::shape::Elements;

/// # Safety
///
/// `array` must have the device bytes of such an array. If the context says so, it must have a valid old one too.
pub(super) unsafe fn columns(
    checker: &mut Checker,
    columns: &'static ColumnsStep,
    array: Pair,
    context: PairContext,
) -> Walked {
    // SAFETY: the length follows a word for each column, and an old array is valid and this worker's alone.
    let (len, old): (usize, _) = unsafe {
        let old = if context.is_old { (columns.sequence.owned)(array.host.raw()) } else { Elements::NONE };
        (array.bytes.add(8 * columns.plans.len()).read(), old)
    };
    if len.saturating_mul(columns.element.size) > MOST_BYTES {
        return checker.fail(Problem::Length, format!("has {len} elements, which no host can hold"));
    }
    let paired = old.len.min(len);
    let kept = if checker.is_new(context.is_old) { 0 } else { paired };
    columns.defaults.iter().for_each(|(_, default)| checker.tables.defaults[*default] += len - kept);

    for (index, plan) in columns.plans.iter().enumerate() {
        let (plan, pointer) = (&checker.job.program.plans[*plan], array.part(0, 8 * index));
        // SAFETY: that word is the address of the column.
        let address: DevicePtr = unsafe { pointer.bytes.read() };
        checker.note_pointer(pointer, address);
        if let Some(Err(miss)) = (len > 0).then(|| checker.frontier.reader.find(plan, address, len)) {
            checker.frontier.position.enter();
            checker.frontier.position.at.label = &columns.labels[index];
            return checker.missed(miss, plan, address, len);
        }
        let first = plan.class.first_to_come_back(kept, len);
        if first == len {
            if len > 0 {
                list_block(checker, plan, address, len, true);
            }
            continue;
        }
        let Some(mut members) = claim(checker, plan, address.add(first * plan.stride), len - first, true)? else {
            continue;
        };
        (members.first, members.host) = (first, HostPtr::new(old.start).add(first * plan.shape.size));
        let new = members.split(if plan.reach.paired { paired.saturating_sub(first) } else { 0 });
        // SAFETY: the reader has found these bytes. Each column reads its own member of the old elements.
        unsafe {
            checker.frontier.push(DeviceBlock { context: PairContext::new(true), ..members })?;
            checker.frontier.push(new)?;
        }
    }
    Ok(())
}
