//! Gives the targets of links their values: [`FOUND`] in the check, and their host addresses in the build.

use crate::engine::plan::Plan;
use crate::engine::walk::{AddressMap, DevicePtr, HostPtr, LinkMaps};
use std::sync::atomic::Ordering::Relaxed;

/// What the check stores for a link's target that it has found.
pub(super) const FOUND: usize = usize::MAX;

/// Gives `count` targets at even steps their values, where links point at them.
#[inline(always)]
pub(super) fn store_targets(
    links: &AddressMap,
    address: DevicePtr,
    stride: usize,
    count: usize,
    host: Option<HostPtr>,
) {
    links.for_each_in(address.addr(), stride, count, |index, value| {
        value.store(host.map_or(FOUND, |host| host.add(index * stride).expose()), Relaxed);
    });
}

/// The same for the targets in `len` plain elements.
#[inline(always)]
pub(super) fn store_plain_targets(
    links: &LinkMaps,
    plan: &Plan,
    address: DevicePtr,
    len: usize,
    host: Option<HostPtr>,
) {
    plan.plain_targets(len, |site, offset, stride, count| {
        store_targets(&links[site.target_type], address.add(offset), stride, count, host.map(|host| host.add(offset)));
    });
}

/// The same for the end of an array of `len` elements.
#[inline(always)]
pub(super) fn store_end(links: &LinkMaps, plan: &Plan, address: DevicePtr, len: usize, host: Option<HostPtr>) {
    if let Some(end) = plan.end {
        let (address, host) =
            (address.add(len.wrapping_mul(plan.stride)), host.map(|host| host.add(len * plan.shape.size)));
        store_targets(&links[end], address, 0, 1, host);
    }
}
