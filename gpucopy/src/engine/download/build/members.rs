//! Copies columns of plain members from the device into the host elements that they belong to.

use super::scatter::LEFT_FOR_THE_END;
use crate::engine::download::memory::Memory;
use crate::engine::download::reader::Reader;
use crate::engine::plan::Plan;
use crate::engine::walk::{DevicePtr, HostPtr, copy_spaced, tiles};
use crate::error::Result;
use smallvec::SmallVec;
use std::ops::Range;

/// Some host elements, and the columns that are yet to be copied into them.
pub(super) struct PlainMembers {
    pub host: HostPtr,
    pub len: usize,
    /// The plan of each, which has a `member`, and its address. There is at least one.
    pub columns: SmallVec<[(&'static Plan, DevicePtr); 1]>,
    /// Not all the elements are initialised.
    pub is_new: bool,
}

// SAFETY: plans never change, and the rest is only addresses.
unsafe impl Send for PlainMembers {}
// SAFETY: as for `Send`.
unsafe impl Sync for PlainMembers {}

impl PlainMembers {
    /// The device bytes of one element.
    fn width(&self) -> usize {
        self.columns.iter().map(|(plan, _)| plan.stride).sum()
    }

    /// Copies them now if they are few, and otherwise leaves them in `later`.
    ///
    /// # Safety
    ///
    /// The columns must have been checked, and their members on the host must be the caller's to write.
    pub unsafe fn copy_or_leave(self, reader: &mut Reader, later: &mut Vec<PlainMembers>) {
        if self.len * self.width() >= LEFT_FOR_THE_END {
            return later.push(self);
        }
        let copies = self.columns.iter().map(|&(plan, address)| Some(reader.bytes(plan, address, self.len)?.raw()));
        // SAFETY: each is a copy of its whole column. One is missing only if the driver has failed.
        unsafe {
            match copies.collect::<Option<SmallVec<[_; 16]>>>() {
                Some(copies) => self.spread(0..self.len, &copies),
                None => self.give_up(0..self.len),
            }
        }
    }

    /// Copies all that were left, on every thread.
    ///
    /// # Safety
    ///
    /// That of [`copy_or_leave`](Self::copy_or_leave), for each.
    pub unsafe fn copy_all<'m>(all: impl Iterator<Item = &'m PlainMembers>, memory: &Memory) {
        let pieces = all.flat_map(|members| {
            let (len, width) = (members.len, members.width());
            let most = ((len * width / 64).clamp(LEFT_FOR_THE_END, Memory::MOST_PER_COPY) / width).max(1);
            (0..len).step_by(most).map(move |first| (members, first..len.min(first + most)))
        });
        let pieces: Vec<_> = pieces.collect();
        memory.pool.each(pieces.len(), |piece| {
            let (members, indices) = pieces[piece].clone();
            // SAFETY: each element is in one piece.
            unsafe {
                if let Err(error) = memory.failure().and_then(|()| members.fetch(memory, indices.clone())) {
                    memory.fail(error);
                    members.give_up(indices);
                }
            }
        });
    }

    /// Copies some of the elements.
    unsafe fn fetch(&self, memory: &Memory, indices: Range<usize>) -> Result<()> {
        let bytes = |(plan, start): &(&Plan, DevicePtr)| {
            start.addr() + indices.start * plan.stride..start.addr() + indices.end * plan.stride
        };
        let ranges: Vec<_> = self.columns.iter().map(bytes).collect();
        // SAFETY: each is a copy of its column's bytes for these elements, which the caller may write.
        memory.lend(&ranges, &mut |copies| unsafe { self.spread(indices.clone(), copies) })
    }

    /// Each copy must start with the first of these elements, and have them all.
    unsafe fn spread(&self, indices: Range<usize>, copies: &[*const u8]) {
        let size = self.columns[0].0.shape.size;
        let start = self.host.add(indices.start * size);
        for (tile, column) in tiles(start.raw(), size, indices.len(), copies.len()) {
            let plan = self.columns[column].0;
            let from = copies[column].wrapping_add(tile.start * plan.stride);
            let to = start.add(tile.start * size + plan.member.unwrap_or(0));
            // SAFETY: the member has the same bytes on both sides, and lies at that offset of each element.
            unsafe { copy_spaced((from, plan.stride), (to.raw(), size), tile.len(), plan.stride) };
        }
    }

    /// After a driver error, new elements get zeros, so that they are valid all the same.
    unsafe fn give_up(&self, indices: Range<usize>) {
        for (plan, _) in self.columns.iter().filter(|_| self.is_new) {
            let member = |index: usize| self.host.add(index * plan.shape.size + plan.member.unwrap_or(0));
            // SAFETY: the caller may write these members, and any bytes are a valid one.
            indices.clone().for_each(|index| unsafe { member(index).raw().write_bytes(0, plan.stride) });
        }
    }
}
