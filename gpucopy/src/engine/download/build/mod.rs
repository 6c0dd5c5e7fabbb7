//! Writes checked bytes into host memory, old or new.
//!
//! It works from the top down, so for a while the value holds memory that is not initialised. That
//! is sound because nothing can see it or unwind through it: none of the user's code runs here. What
//! the value loses is set aside, and dropped when the value is whole again.

mod adapt;
mod arrays;
mod boxes;
mod columns;
mod commit;
mod converted;
mod counts;
mod map;
mod members;
mod pass;
mod pointer;
mod prebuilt;
mod raw;
mod scatter;
mod sequences;
mod state;

pub(super) use adapt::prebuild;

use super::check::Checked;
use super::frontier::{DeviceBlock, PairContext};
use super::steps::start;
use super::targets::store_end;
use crate::engine::walk::{DevicePtr, HostPtr};
use commit::{Cleanup, commit};
use prebuilt::PrebuiltValues;
use state::CHECKED;

/// Makes host memory hold the root's device elements.
///
/// # Safety
///
/// The memory must be the caller's alone: the old value that was checked if `is_old`, and otherwise room for the
/// root. `prebuilt` must have been made for this check, and each check is good for one build.
pub(super) unsafe fn build(checked: &Checked, prebuilt: &PrebuiltValues, host: HostPtr, is_old: bool) -> Cleanup {
    let origin = checked.request.origin;
    let (plan, address, len) = (origin.program.root(), DevicePtr::new(origin.address), origin.count());
    // SAFETY: the root was checked, and that is its memory.
    unsafe {
        commit(checked, prebuilt, Some(checked.request.memory.pool), |builder| {
            builder.frontier.reader.start_at(plan, address);
            if plan.same_bytes || plan.member.is_some() || len == 0 {
                return builder.fill(plan, (address, len), host, if is_old { len } else { 0 }, [0; 2]);
            }
            store_end(&checked.links, plan, address, len, Some(host));
            let bytes = builder.frontier.reader.locate(plan, address, len).ok().expect(CHECKED);
            start(
                builder,
                DeviceBlock { context: PairContext::new(is_old), ..DeviceBlock::new(plan, bytes, address, host, len) },
            )
            .ok()
            .expect(CHECKED);
        })
    }
}
