//! Tight loops of a build that follows a quick check, for rows and for nodes. They do what
//! `pointer` would, and hand it whatever is not plain sailing.

use super::scatter::LARGE;
use super::{Block, Builder, Frame};
use crate::plan::{Follow, Node, NodeForm, Plan, Step, VecWords, with_form};
use crate::shape::RawVec;
use crate::walk::{Owned, copy_bytes, read_ahead, read_pointer, read_word, write_word};
use std::ptr::null_mut;

/// A node's device address, its host memory, and whether that holds a valid node already.
pub(super) type Waiting = (usize, *mut u8, bool);

impl Builder<'_> {
    /// Builds one `Vec` of plain elements in each element of a frame.
    ///
    /// # Safety
    ///
    /// That of `run`, for a step that is such a `Vec`.
    #[inline(never)]
    pub unsafe fn rows(&mut self, follow: &'static Follow, words: VecWords, step: &'static Step, frame: &Frame) {
        let plan = &self.checked.program.plans[follow.target];
        let (size, count, is_old) = (plan.stride, frame.count, frame.is_old);
        let mut index = 0;
        while index < count {
            let region = *self.reader.last(plan);
            let arrived = self.reader.arrived(&region);
            let Frame { bytes: mut pointer, mut host, stride, host_size, .. } = frame.part(index, step);
            let mut copied = 0;
            // SAFETY: the rows were checked, and each is in what has arrived of the mirror. A vector is its
            // three words, and is left with its elements written.
            unsafe {
                while index < count {
                    let (offset, len) = (read_word(pointer, 0).wrapping_sub(region.start), read_word(pointer, 1));
                    let bytes = len * size;
                    if bytes > arrived.saturating_sub(offset) || len == 0 || bytes >= LARGE {
                        break;
                    }
                    let start = if is_old {
                        if len != read_word(host, words.len) {
                            break;
                        }
                        read_pointer(host, words.start).cast_mut()
                    } else {
                        let start = Owned::allocate(plan.shape, len);
                        host.cast::<*mut u8>().add(words.start).write(start);
                        write_word(host, words.len, len);
                        write_word(host, words.capacity, len);
                        start
                    };
                    [pointer, host, start, region.mirror.add(offset)].into_iter().for_each(read_ahead);
                    copy_bytes(region.mirror.add(offset), start, bytes);
                    copied += bytes;
                    (pointer, host, index) = (pointer.wrapping_add(stride), host.wrapping_add(host_size), index + 1);
                }
                self.effort += copied / 256;
                if index < count {
                    self.follow(follow, plan, step, &frame.part(index, step));
                    index += 1;
                }
            }
        }
    }

    /// Builds a node and what it leads to, until the step has had its share of effort.
    ///
    /// # Safety
    ///
    /// That of `run`, for one element of a plan that is this node. Its links must all be null.
    #[inline(always)]
    pub unsafe fn nodes(&mut self, node: &Node, block: &Block) {
        // SAFETY: the caller's promise.
        unsafe { with_form!(node, |form| self.nodes_with(block.plan, form, block)) }
    }

    #[inline(never)]
    unsafe fn nodes_with(&mut self, plan: &'static Plan, node: impl NodeForm, block: &Block) {
        let (shape, copies, links) = (plan.shape, node.copies(), node.links());
        let (mut address, mut host, mut is_old) = (block.address, block.host, block.is_old);
        let (share, mut done) = (self.share.saturating_sub(self.effort), 0);
        let mut waiting = std::mem::take(&mut self.waiting_nodes);
        // The first node may have been cut from an array, whose copy is the one that was checked.
        let (mut start, mut mirrored, mut mirror) = (address, 1, block.bytes);
        let mut last = host;
        loop {
            let mut bytes = mirror.wrapping_add(address.wrapping_sub(start));
            if address.wrapping_sub(start) >= mirrored {
                bytes = self.reader.bytes(plan, address, 1).ok().expect("the check read this node");
                let region = self.reader.last(plan);
                (start, mirrored, mirror) =
                    (region.start, if region.mirror.is_null() { 0 } else { region.end - region.start }, region.mirror);
            }
            done += 1;
            read_ahead(bytes);
            if host.addr().wrapping_sub(last.addr()) <= 256 {
                read_ahead(host);
            }
            last = host;
            let mut next: Waiting = (0, null_mut(), false);
            // SAFETY: the node was checked, and its host memory is this builder's. Each child is a
            // `Box` or null, and one that is new gets built before the build ends.
            unsafe {
                copies.iter().for_each(|(at, len)| copy_bytes(bytes.add(at.device), host.add(at.host), *len));
                links.iter().for_each(|(at, _)| write_word(host.add(at.host), 0, 0));
                for at in node.children() {
                    let (child, slot) = (read_word(bytes.add(at.device), 0), host.add(at.host).cast::<*mut u8>());
                    let old = if is_old { slot.read_unaligned() } else { null_mut() };
                    if child == 0 {
                        if !old.is_null() {
                            self.garbage.push(Owned::new(shape, RawVec { start: old, len: 1, capacity: 1 }));
                        }
                        slot.write_unaligned(null_mut());
                        continue;
                    }
                    if next.0 != 0 {
                        waiting.push(next);
                    }
                    next = (child, old, true);
                    if old.is_null() {
                        next = (child, Owned::allocate(shape, 1), false);
                        slot.write_unaligned(next.1);
                    }
                }
            }
            let Some(next) = Some(next).filter(|next| next.0 != 0).or_else(|| waiting.pop()) else { break };
            (address, host, is_old) = next;
            if done >= share {
                waiting.push(next);
                break;
            }
        }
        self.effort += done;
        // `advance` turns what a batch adds around.
        for (address, host, is_old) in waiting.drain(..).rev() {
            let mut block = Block::new(plan, address, host, 1, is_old);
            self.locate(&mut block);
            self.work.push(block);
        }
        self.waiting_nodes = waiting;
    }
}
