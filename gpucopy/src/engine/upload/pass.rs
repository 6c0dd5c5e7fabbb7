//! What differs between the walks of a host value.

use super::block::{Anchor, Spot, Strip};
use super::job::Purpose;
use super::measure::Measure;
use super::slabs::Slabs;
use crate::engine::plan::{Plan, Site};
use crate::engine::schedule::Walked;
use crate::engine::walk::{Batch, HostPtr, ObjectKey, WalkPosition};
use crate::error::Problem;
use crate::types::shape::{Elements, Weak};

/// The first walk works things out and keeps them on each task's *tape*. A replay reads them back in the same order.
#[allow(unused_variables)]
pub(super) trait HostPass {
    /// It writes device bytes.
    const WRITES: bool;
    /// It is the first walk, and not a replay.
    const IS_FIRST: bool = false;

    /// That of a replay is always an upload.
    fn purpose(&self) -> Purpose;
    /// Whether it walks elements that lead nowhere, and visits the link targets in plain ones.
    fn needs_leaves(&self, plan: &Plan) -> bool;
    /// Returns `Ok` if the walk is to go on without the part at fault.
    fn refuse(&mut self, position: &mut WalkPosition, problem: Problem, message: impl FnOnce() -> String) -> Walked;
    fn slabs(&self) -> &Slabs;
    /// The device address of an anchor, which only a pass that writes knows.
    fn address(&self, anchor: Anchor) -> usize;
    /// The same for a spot.
    #[inline(always)]
    fn address_of(&self, spot: Spot) -> usize {
        self.address(spot.anchor) + spot.offset
    }

    /// Runs `act` in the first walk, and not in a replay.
    fn if_first<R>(&mut self, act: impl FnOnce(&mut Measure) -> R) -> Option<R>;
    /// The first walk finds a number and keeps it, and a replay gets the same one.
    fn keep(&mut self, find: impl FnOnce(&mut Measure) -> usize) -> usize;
    /// The same for a few numbers, where the first walk may stop instead.
    fn try_keep<const N: usize>(&mut self, find: impl FnOnce(&mut Measure) -> Walked<[usize; N]>)
    -> Walked<[usize; N]>;
    /// The first walk keeps the lengths of these arrays, and a replay sets them. Finding such a length takes a search
    /// or runs the user's code, so it is done only once.
    fn keep_lengths(&mut self, arrays: &mut [(HostPtr, usize)]);

    /// Meets arrays whose lengths the device will not know, in the order of their device addresses.
    fn record_lengths(&mut self, plan: &Plan, arrays: &[(usize, usize)]) {}
    /// Meets such a pointer that has no elements. `out` is its room, and `address` is what it holds.
    fn record_empty(&mut self, out: HostPtr, address: usize) {}

    /// For each `Rc` or `Arc` of a strip, the spot of its object as a word if that is known already, and otherwise 0.
    fn find_known<'b>(&mut self, kind: usize, objects: &[Elements], spots: &'b mut Batch<usize>) -> &'b [usize];
    /// The device address of an object that has been met before. Otherwise the caller must place it at once, and in the
    /// first walk call [`Measure::placed_object`].
    fn find_object(&mut self, kind: usize, key: &ObjectKey) -> Option<usize>;
    /// Writes the device address of each `Weak`'s object if the value has a strong pointer to it, and otherwise null.
    ///
    /// # Safety
    ///
    /// Each must be a valid one of this kind. If the pass writes, each must have room for an address.
    unsafe fn weaks(&mut self, kind: usize, weak: &Weak, weaks: Strip) {}

    /// Lists links, or writes them.
    ///
    /// # Safety
    ///
    /// Each must be a link. If the pass writes, each must have room for an address.
    unsafe fn links(&mut self, position: &mut WalkPosition, target_type: usize, links: Strip) -> Walked;
    /// Meets the targets at one site of each element.
    fn targets(&mut self, site: &Site, targets: Strip);
    /// Meets `count` link targets at even steps. In a replay, `offset` is that of the first in the image.
    fn target_run(&mut self, site: &Site, host: HostPtr, offset: usize, stride: usize, count: usize);
    /// Meets the end of an array, on the host and as an offset in the image.
    fn end(&mut self, target_type: usize, host: HostPtr, offset: usize) {}
}
