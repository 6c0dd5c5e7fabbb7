//! Follows a strip of host pointers: places what each points at, and writes its device form.
//!
//! Each unsafe function takes valid pointers of the kind that its `Follow` describes, each in the struct that
//! its formulas read. If the pass writes, each has room for its device form.

use super::arrays::{host_arrays, most_in_a_small_array, small_arrays};
use super::block::Strip;
use super::boxes::boxes;
use super::handles::{known_objects, new_objects};
use super::pass::HostPass;
use super::placer::Placer;
use super::pointer::{follow_one, may_be_shared};
use super::task::STRIP_BYTES;
use crate::engine::plan::Follow;
use crate::engine::schedule::Walked;
use crate::engine::walk::{BATCH, Batch, HostPtr};
use crate::types::shape::Owner;

#[inline(never)]
pub(super) unsafe fn follow<P: HostPass>(placer: &mut Placer<P>, follow: &Follow, pointers: Strip) -> Walked {
    let plan = &placer.program.plans[follow.plan];
    if (follow.is_child && placer.has_children) || !placer.pass.purpose().follows(follow, plan) {
        return Ok(());
    }
    let (is_small, mut arrays) = (plan.stride <= STRIP_BYTES / BATCH, Batch::new());
    // SAFETY: each arm reads the pointers as the kind that it has matched.
    let rest = unsafe {
        match &follow.owner {
            Owner::Weak(weak) => {
                placer.pass.weaks(follow.object_kind, weak, pointers);
                return Ok(());
            }
            _ if placer.position.records_paths() => pointers,
            Owner::Shared(shared) => {
                let unknown = known_objects(placer, follow, shared, pointers);
                new_objects(placer, follow, shared, unknown)
            }
            // Each block is left to another task, or has an entry in a table.
            _ if placer.is_full_for(plan) || may_be_shared(placer, follow, plan, 1) => pointers,
            Owner::Box if is_small => {
                boxes(placer, follow, pointers, |pointer| pointer.read());
                return Ok(());
            }
            Owner::Borrowed { view, .. } if is_small && !follow.is_indexed => {
                boxes(placer, follow, pointers, |pointer| HostPtr::new(view(pointer.raw()).start));
                return Ok(());
            }
            _ => match host_arrays(placer, follow, plan, pointers, &mut arrays) {
                None => pointers,
                Some(arrays) => {
                    let take = |pointers, arrays: &_| Ok(small_arrays(placer, follow, pointers, arrays));
                    pointers.offer(arrays, |(_, len)| *len <= most_in_a_small_array(plan), take)?
                }
            },
        }
    };
    // SAFETY: these are some of the pointers.
    rest.iter().try_for_each(|pair| unsafe { follow_one(placer, follow, pair, pointers.context) })
}
