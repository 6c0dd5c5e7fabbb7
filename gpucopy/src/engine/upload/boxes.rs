//! Places single elements: those behind a strip of boxes, and the nodes of lists and trees.
//!
//! Each unsafe function takes pointers as those of `follow.rs` do.

use super::block::{Access, Block, LARGE, Pair, Spot, Strip};
use super::pass::HostPass;
use super::placer::Placer;
use super::pointer::write_form;
use crate::engine::plan::{Follow, Plan};
use crate::engine::walk::{BATCH, Batch, HostPtr, gather, prefetch, prefetch_for_writing, prefetch_node};
use crate::types::shape::Form;
use std::hint::select_unpredictable;

/// Places the one element behind each pointer of a strip, all in this task, with no branch on which are null.
/// `element_of` must give that element, or null.
#[inline(never)]
pub(super) unsafe fn boxes<P: HostPass>(
    placer: &mut Placer<P>,
    follow: &Follow,
    pointers: Strip,
    element_of: impl Fn(HostPtr) -> HostPtr,
) {
    let plan = &placer.program.plans[follow.plan];
    let (mut cursor, spacing) = (placer.cursors[plan.id], placer.spacing(plan));
    let (mut offset, mut found) = (cursor.advance::<P>(plan.align, 0, 0), Batch::new());
    let found = found.select(pointers.iter().map(|pair| {
        let element = Pair { host: element_of(pair.host), out: cursor.out.add(offset) };
        let is_some = !element.host.is_null();
        // SAFETY: it is a bare pointer on the device.
        unsafe {
            write_form::<P>(pair.out, Form::Bare, [select_unpredictable(is_some, cursor.address + offset, 0), 0, 0])
        };
        offset += select_unpredictable(is_some, spacing, 0);
        (element, is_some)
    }));
    let start = cursor.advance::<P>(1, found.len() * plan.stride, found.len() * (spacing - plan.stride));
    placer.set_cursor(plan, cursor);
    note_elements(placer, plan, found.iter().map(|element| element.host), start, Access::of(follow, plan));
    if placer.visits(plan) {
        found.iter().for_each(|element| prefetch(element.host.raw(), plan.shape.size));
        placer.work.queue(plan, false).extend(found.iter().rev());
    }
}

/// Shows the first walk single elements that have been placed in a row, from this offset of their plan's span.
#[inline(always)]
fn note_elements<P: HostPass>(
    placer: &mut Placer<P>,
    plan: &'static Plan,
    hosts: impl Iterator<Item = HostPtr> + Clone,
    start: usize,
    access: Access,
) {
    let (anchor, spacing) = (placer.cursors[plan.id].anchor, placer.spacing(plan));
    let placed =
        hosts.enumerate().map(move |(index, host)| (host, 1, Spot { anchor, offset: start + index * spacing }));
    placer.pass.if_first(|first| first.note_arrays(plan, placed, access));
}

/// Fills a batch from a queue of nodes, and places their children.
#[inline(never)]
pub(super) unsafe fn gather_nodes<P: HostPass>(placer: &mut Placer<P>, queue: usize, batch: &mut Batch<Pair>) {
    let (plan, mut stack) =
        (placer.work.queue_at(queue).plan, std::mem::take(&mut placer.work.queue_at(queue).elements));
    let (mut cursor, spacing) = (placer.cursors[plan.id], placer.spacing(plan));
    let start = cursor.advance::<P>(plan.align, 0, 0);
    // A replay has room for just the nodes that the first walk placed, even if the value has changed.
    let limit = if P::WRITES { (cursor.len + 1).saturating_sub(spacing) } else { usize::MAX };
    let (mut offset, end) = (start, if plan.stride < LARGE { placer.end_for(plan).min(limit) } else { 0 });
    let notes = placer.pass.if_first(|first| first.notes(plan)) == Some(true);
    let (mut left, mut placed, size) = (Vec::new(), Vec::new(), plan.shape.size);
    // SAFETY: a node has a `Box` or null at each child's offset, and its room has a pointer there.
    gather(
        plan,
        &mut stack,
        batch,
        #[inline(always)]
        |node, [host, device]| unsafe {
            let (host, out) = (node.host.add(host).read::<HostPtr>(), node.out.add(device));
            if host.is_null() || offset >= end {
                write_form::<P>(out, Form::Bare, [0; 3]);
                if !host.is_null() {
                    push_rarely(&mut left, Pair { host, out });
                }
                return None;
            }
            write_form::<P>(out, Form::Bare, [cursor.address + offset, 0, 0]);
            prefetch_node(host.raw(), node.host.raw(), size);
            if P::WRITES {
                prefetch_for_writing(cursor.out.add(offset).raw());
            }
            if notes {
                push_rarely(&mut placed, host);
            }
            offset += spacing;
            Some(Pair { host, out: cursor.out.add(offset - spacing) })
        },
    );
    note_elements(placer, plan, placed.iter().copied(), start, Access::OWNER);
    (cursor.used, cursor.filled) = (offset, cursor.filled + if spacing == plan.stride { offset - start } else { 0 });
    placer.set_cursor(plan, cursor);
    placer.work.queue_at(queue).elements = stack;
    for Pair { host, out } in left {
        // SAFETY: the box keeps its node alive, and `out` is the room for its pointer.
        unsafe {
            let spot = placer.place(&Block::new(plan, host, 1, false), Access::OWNER);
            write_form::<P>(out, Form::Bare, [placer.pass.address_of(spot), 0, 0]);
        }
    }
}

/// It is out of line, so that a loop which seldom gets here keeps its state in registers.
#[cold]
#[inline(never)]
fn push_rarely<T>(list: &mut Vec<T>, item: T) {
    list.reserve(BATCH);
    list.push(item);
}
