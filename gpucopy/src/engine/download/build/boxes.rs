//! Builds boxes, and the nodes of lists and trees.
//!
//! Each unsafe function takes pointers as those of `pointer.rs` do.

use super::state::Builder;
use crate::engine::download::frontier::{Pair, Strip};
use crate::engine::plan::Plan;
use crate::engine::walk::{Batch, DevicePtr, HostPtr, Owned, allocate, gather, prefetch_ahead, prefetch_node};
use crate::types::shape::RawVec;

#[inline(never)]
pub(super) unsafe fn boxes(builder: &mut Builder, plan: &'static Plan, mut pointers: Strip) {
    let (is_old, phase) = (pointers.context.is_old, builder.phase);
    // SAFETY: on each side a `Box`, or its `Option`, is one address or null. Once it is made, each that is not null
    // has room for its element, which is valid if the box is old. One that the device has lost is given up once.
    unsafe {
        let device = |pointer: Pair| pointer.bytes.read::<DevicePtr>();
        if phase.makes && !is_old {
            let (some, none) = pointers.split(|pointer| !device(pointer).is_null());
            none.iter().for_each(|pointer| pointer.host.write(HostPtr::NULL));
            some.iter().for_each(|pointer| pointer.host.write(allocate(plan.shape, 1)));
        }
        // Every box on the host is valid now, whatever it holds.
        pointers.context.is_old = true;
        if !phase.follows {
            return;
        }
        let at_hand = builder.frontier.reader.window(plan).at_hand();
        match builder.frontier.find_boxes(plan, at_hand, pointers, &mut Batch::new()) {
            Some(found) => builder.frontier.push_all(plan, found, is_old),
            None => pointers.for_each(|pointer| one_box(builder, plan, device(pointer), pointer.host, is_old)),
        }
    }
}

/// Takes a valid `Box`, or its `Option`, whose element is initialised only if `is_old`.
#[inline(never)]
unsafe fn one_box(builder: &mut Builder, plan: &'static Plan, address: DevicePtr, pointer: HostPtr, is_old: bool) {
    // SAFETY: it is one address or null. An element that the device has lost is given up once, and then freed.
    unsafe {
        let old: HostPtr = pointer.read();
        if address.is_null() && !old.is_null() {
            builder.tables.garbage.push(Owned::new(plan.shape, RawVec { start: old.raw(), len: 1, capacity: 1 }));
            pointer.write(HostPtr::NULL);
        } else if !address.is_null() {
            pointer.write(if old.is_null() { allocate(plan.shape, 1) } else { old });
            builder.fill(plan, (address, 1), pointer.read(), usize::from(is_old && !old.is_null()), [0; 2]);
        }
    }
}

/// Fills a batch from a stack of nodes, and gives each its children.
#[inline(never)]
pub(super) unsafe fn gather_nodes<const IS_OLD: bool>(
    builder: &mut Builder,
    plan: &'static Plan,
    stack: &mut Vec<Pair>,
    batch: &mut Batch<Pair>,
) {
    let (window, stride, size) = (builder.frontier.reader.window(plan), plan.stride, plan.shape.size);
    // SAFETY: a node has a pointer at each child's offset, and on the host a `Box` or room for one.
    gather(
        plan,
        stack,
        batch,
        #[inline(always)]
        |node, [host, device]| unsafe {
            let (address, pointer): (DevicePtr, _) = (node.bytes.add(device).read(), node.host.add(host));
            if !IS_OLD {
                pointer.write(if address.is_null() { HostPtr::NULL } else { allocate(plan.shape, 1) });
            }
            let host: HostPtr = pointer.read();
            if address.addr() | host.addr() == 0 {
                return None;
            }
            let Some(bytes) = window.bytes(address, stride, 1).filter(|_| !host.is_null()) else {
                one_box(builder, plan, address, pointer, IS_OLD);
                return None;
            };
            prefetch_ahead(bytes.raw());
            if IS_OLD {
                prefetch_node(host.raw(), node.host.raw(), size);
            }
            Some(Pair { bytes, address, host, object: DevicePtr::NULL })
        },
    );
}
