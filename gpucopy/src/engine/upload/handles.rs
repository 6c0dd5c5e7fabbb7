//! Follows a strip of `Rc` or `Arc`.
//!
//! Each unsafe function takes pointers as those of `follow.rs` do.

use super::arrays::small_arrays;
use super::block::{Spot, Strip};
use super::boxes::boxes;
use super::pass::HostPass;
use super::placer::{Cursor, Placer};
use super::pointer::write_form;
use super::task::STRIP_BYTES;
use crate::engine::plan::{Count, Follow};
use crate::engine::walk::{BATCH, Batch, HostPtr};
use crate::types::shape::Shared;

/// Follows the handles of objects that are known already, and returns the others.
pub(super) unsafe fn known_objects<'c, P: HostPass>(
    placer: &mut Placer<P>,
    follow: &Follow,
    shared: &Shared,
    handles: Strip<'c>,
) -> Strip<'c> {
    let (mut views, mut spots) = (Batch::new(), Batch::new());
    // SAFETY: each is a valid handle.
    let views = views.fill(handles.map(|pair| unsafe { (shared.view)(pair.host.raw()) }));
    let spots = placer.pass.find_known(follow.object_kind, views, &mut spots);
    if P::WRITES {
        let (mut found, pass, form) = (views.iter().zip(spots), &placer.pass, follow.form);
        handles.for_each(|pair| {
            let Some((object, spot @ 1..)) = found.next() else { return };
            // SAFETY: `pair.out` is the room for the form.
            unsafe { write_form::<P>(pair.out, form, [pass.address_of(Spot::from_word(*spot)), object.len, 0]) };
        });
    }
    handles.split_by_items(spots, |spot| *spot == 0).0
}

/// Places the small objects that no other handle has led to, as if boxes held them. Returns the other handles. An object
/// with only one handle needs no entry in a table. A slice is placed here only if it is such a one.
pub(super) unsafe fn new_objects<'c, P: HostPass>(
    placer: &mut Placer<P>,
    follow: &Follow,
    shared: &Shared,
    handles: Strip<'c>,
) -> Strip<'c> {
    let (plan, trusts_counts) = (&placer.program.plans[follow.plan], placer.program.trusts_counts);
    let is_single = matches!(follow.count, Count::One) && plan.stride <= STRIP_BYTES / BATCH;
    if handles.is_empty() || placer.is_full_for(plan) || !(is_single || matches!(follow.count, Count::Stored)) {
        return handles;
    }
    // SAFETY: each is a valid handle, which keeps its object alive for as long as the value is borrowed.
    let view = |handle: HostPtr| unsafe { (shared.view)(handle.raw()) };
    let (Cursor { anchor, used, .. }, spacing) = (placer.cursors[plan.id], placer.spacing(plan));
    // In a replay the counts and the table can differ, so the tape keeps which handles were new. An object that enters
    // the table gets the spot that `boxes` is about to give it.
    let bits = placer.pass.keep(|first| {
        let mut next = Spot { anchor, offset: used.next_multiple_of(plan.align) };
        handles.enumerate().fold(0, |bits, (index, pair)| {
            // SAFETY: it is a valid handle, whose counts the program lets this thread read.
            let is_new = (trusts_counts && unsafe { (shared.is_sole)(pair.host.raw()) })
                || (is_single && first.claim_object(follow.object_kind, view(pair.host).start.addr(), next));
            next.offset += spacing * usize::from(is_new);
            bits | usize::from(is_new) << index
        })
    });
    let (new, others) = handles.split_by_bits(bits as u64);
    // SAFETY: those are the elements behind each handle.
    unsafe {
        if new.is_empty() {
            handles
        } else if !is_single {
            let mut arrays = Batch::new();
            let arrays = arrays.fill(new.map(|pair| view(pair.host)).map(HostPtr::with_len));
            if small_arrays(placer, follow, new, arrays) { others } else { handles }
        } else {
            boxes(placer, follow, new, |handle| HostPtr::new(view(handle).start));
            others
        }
    }
}
