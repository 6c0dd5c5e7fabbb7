//! Builds an array whose members lie in columns on the device.

use super::members::PlainMembers;
use super::sequences::resize;
use super::state::Builder;
use crate::engine::download::frontier::Pair;
use crate::engine::plan::ColumnsStep;
use crate::engine::walk::{DevicePtr, HostPtr, allocate, copy_spaced};
use crate::types::shape::RawVec;
use smallvec::SmallVec;

/// # Safety
///
/// The device bytes must be such an array that was checked. Its host memory must be this worker's alone: a valid array
/// if it is old or has been made, and otherwise room for one.
pub(super) unsafe fn columns(builder: &mut Builder, columns: &ColumnsStep, array: Pair, is_old: bool) {
    let (&ColumnsStep { sequence, element, .. }, program) = (columns, builder.frontier.program);
    // SAFETY: the length follows a word for each column.
    let (len, mut old): (usize, _) = (unsafe { array.bytes.add(8 * columns.plans.len()).read() }, 0);
    // SAFETY: what is taken out of an old array is put back. Either way it has room for the device's elements, and
    // nothing uses it before they are filled.
    let host = unsafe {
        if is_old {
            let parts = (sequence.take)(array.host.raw());
            old = parts.len.min(len);
            (sequence.put)(array.host.raw(), resize(builder, element, parts, len, sequence.exact));
        } else if builder.phase.makes {
            (sequence.put)(array.host.raw(), RawVec { start: allocate(element, len).raw(), len, capacity: len });
        }
        if !builder.phase.follows {
            return;
        }
        HostPtr::new((sequence.owned)(array.host.raw()).start)
    };
    for &(offset, default) in &columns.defaults {
        let (values, size) = (builder.job.prebuilt.take_defaults(default, len - old), program.defaults[default].1.size);
        let first = host.add(old * element.size + offset);
        // SAFETY: there is a default for that member of each new element, which is moved there.
        unsafe { copy_spaced((values.raw(), size), (first.raw(), element.size), len - old, size) };
    }

    // The plain columns that come back whole, and those that do so only for new elements.
    let mut plain = [0, old].map(|first| {
        let host = host.add(first * element.size);
        PlainMembers { host, len: len - first, columns: SmallVec::new(), is_new: old < len }
    });
    for (index, plan) in columns.plans.iter().enumerate() {
        let plan = &program.plans[*plan];
        let first = plan.class.first_to_come_back(old, len);
        // SAFETY: that word is the address of the column.
        let address = unsafe { array.bytes.add(8 * index).read::<DevicePtr>() }.add(first * plan.stride);
        if first < len && plan.member.is_some() {
            plain[usize::from(first > 0)].columns.push((plan, address));
        } else {
            // SAFETY: the check has accepted this part of the column, and no other column has its member.
            unsafe {
                builder.fill(
                    plan,
                    (address, len - first),
                    host.add(first * element.size),
                    old.saturating_sub(first),
                    [0; 2],
                )
            };
        }
    }
    // SAFETY: as for the other columns.
    plain
        .into_iter()
        .filter(|members| !members.columns.is_empty())
        .for_each(|members| unsafe { builder.fill_members(members) });
}
