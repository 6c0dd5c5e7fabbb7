//! What differs between the walks of a host value.

use super::block::{Access, Anchor, Block, Spot, Strip};
use super::slabs::Slabs;
use super::table::HostTable;
use crate::engine::plan::{Follow, Map, Mark, Plan, Table};
use crate::engine::schedule::Walked;
use crate::engine::walk::{Batch, HostPtr, ObjectKey, Position};
use crate::error::Problem;
use crate::types::shape::{Cell, Elements, Foreign, ValidateFn};

/// The first walk works things out and keeps them, and a replay looks them up.
///
/// Each unsafe method takes valid host values of the kind that it names.
#[allow(unused_variables)]
pub(super) trait Pass {
    /// It writes device bytes.
    const WRITES: bool;
    /// It is the first walk, and not a replay.
    const IS_FIRST: bool = false;

    /// Whether it walks elements that lead nowhere, and visits the marks of plain ones.
    fn needs_leaves(&self, plan: &Plan) -> bool;
    fn follows(&self, follow: &Follow, plan: &Plan) -> bool {
        true
    }
    /// Returns `Ok` if the walk is to go on without the part at fault.
    fn refuse(&mut self, position: &mut Position, problem: Problem, message: impl FnOnce() -> String) -> Walked;

    /// The device address of an anchor, which only a pass that writes knows.
    fn address(&self, anchor: Anchor) -> usize;
    /// Leaves a large block to other tasks.
    fn defer_large(&mut self, block: &Block) -> Anchor;
    /// The same for all the columns of an array, given their plans. Their anchors follow the one that it returns.
    fn defer_columns(&mut self, plans: &'static [usize], start: HostPtr, len: usize) -> Anchor;
    /// Starts a group of small blocks that are left to another task.
    fn open_group(&mut self) -> Anchor;
    /// Adds a block to a group, which is given by its index among those of this task.
    fn add_to_group(&mut self, group: usize, block: &Block) {}
    /// Whether `note` does anything for the blocks of this plan.
    fn notes(&self, plan: &Plan) -> bool {
        false
    }
    /// Meets small arrays with no spare capacity, while no paths are recorded: the start, length and spot of each.
    fn note(
        &mut self,
        plan: &'static Plan,
        arrays: impl Iterator<Item = (HostPtr, usize, Spot)> + Clone,
        access: Access,
    ) {
    }
    /// Meets any other block.
    fn note_block(&mut self, block: &Block, spot: Spot, access: Access) {}

    /// The first walk finds a number and keeps it, and a replay gets the same one.
    fn keep(&mut self, find: impl FnOnce(&mut Self) -> usize) -> usize;
    fn slabs(&self) -> &Slabs;
    /// The first walk keeps the lengths of these arrays, and a replay sets them. Finding such a length takes a search
    /// or runs the user's code, so it is done only once.
    fn keep_lengths(&mut self, arrays: &mut [(HostPtr, usize)]);
    /// Meets arrays whose lengths the device will not know, in the order of their device addresses.
    fn record_lengths(&mut self, plan: &Plan, arrays: &[(usize, usize)]) {}
    /// Meets such a pointer that has no elements. `out` is its room, and `address` is what it holds.
    fn record_empty(&mut self, out: HostPtr, address: usize) {}
    /// Meets the end of an array, on the host and as an offset in the image.
    fn end(&mut self, target: usize, host: HostPtr, offset: usize) {}

    /// For each `Rc` or `Arc` of a strip, the spot of its object as a word if that is known already, and otherwise 0.
    fn find_known<'b>(&mut self, kind: usize, objects: &[Elements], spots: &'b mut Batch<usize>) -> &'b [usize];
    /// The device address of an object that has been met before. Otherwise the caller must place it at
    /// once, and call `placed_object`.
    fn find_object(&mut self, kind: usize, key: &ObjectKey) -> Option<usize>;
    fn placed_object(&mut self, spot: Spot) {}
    /// Gives this spot to the object of an `Rc` or an `Arc`, unless it has been met before. Only the first walk can.
    fn claim_object(&mut self, kind: usize, address: usize, spot: Spot) -> bool {
        false
    }
    /// The device address of an object if the value has a strong pointer to it, and otherwise 0.
    fn weak_object(&mut self, kind: usize, key: &ObjectKey) -> usize {
        0
    }
    /// Lists links, or writes them.
    unsafe fn links(&mut self, position: &mut Position, target: usize, links: Strip) -> Walked;
    /// Meets a mark's targets in each element.
    fn marks(&mut self, mark: &Mark, targets: Strip);
    /// Meets `count` link targets at even steps. In a replay, `offset` is that of the first in the image.
    fn mark(&mut self, mark: &Mark, host: HostPtr, offset: usize, stride: usize, count: usize);
    fn validate(&mut self, position: &mut Position, validate: ValidateFn, values: Strip) -> Walked {
        Ok(())
    }

    /// The address of a copy of these, which lasts for the whole upload.
    fn keep_ring(&mut self, halves: [Elements; 2]) -> HostPtr;
    /// The offset of the inside of some cells, unless the walk stays out.
    unsafe fn unlock(&mut self, position: &mut Position, cell: &Cell, cells: Strip) -> Walked<Option<usize>>;
    /// The device forms of some adapted fields, side by side, unless the walk stays out.
    unsafe fn convert(&mut self, adapter: usize, fields: Strip) -> Option<HostPtr>;
    /// A map's sorted list of entries, and its length.
    unsafe fn entries(&mut self, position: &mut Position, map: &Map, value: HostPtr) -> Walked<(HostPtr, usize)>;
    /// The entries of a `hashed` map in a table of this capacity. It is null if the map is empty, or if the walk has no use for
    /// slots.
    unsafe fn table(
        &mut self,
        position: &mut Position,
        map: (&Map, &Table),
        value: HostPtr,
        capacity: usize,
    ) -> Walked<*const HostTable>;
    unsafe fn retain(&mut self, position: &mut Position, foreign: &Foreign, buffer: HostPtr) -> Walked {
        Ok(())
    }
}
