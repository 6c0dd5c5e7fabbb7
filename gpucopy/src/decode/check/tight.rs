//! Tight loops of the quick check, for rows and for nodes. They accept only what `check` would, and
//! hand it whatever is not plain sailing.

use super::{Checker, Frame, Item};
use crate::decode::memory::Region;
use crate::layout::array_align;
use crate::plan::{Follow, Node, NodeForm, Plan, Step, with_form};
use crate::walk::{Crew, Stop, Walked, read_ahead, read_word};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A list that is this long may well be far longer.
const LONG: usize = 4096;

impl<const CAREFUL: bool> Checker<'_, CAREFUL> {
    /// Follows one `Vec` of plain elements in each element of a frame.
    ///
    /// # Safety
    ///
    /// That of `run`, for a step that is such a `Vec`.
    #[inline(never)]
    pub unsafe fn rows(&mut self, follow: &'static Follow, step: &'static Step, frame: &Frame) -> Walked {
        let plan = &self.program.plans[follow.target];
        let (size, align, count, stride) = (plan.stride, plan.align, frame.count, frame.stride);
        let mut index = 0;
        while index < count {
            let region = *self.reader.last(plan);
            let (first, before) = (index, self.claims.end_of(plan.id));
            // The loop takes only rows that continue the open claim, which then is in this region.
            let mut end = before;
            let is_ready = region.plan.is_some()
                && (region.start + 1..=region.end).contains(&before)
                && !(plan.text && region.mirror.is_null());
            let mut pointer = frame.bytes.wrapping_add(index * stride + step.device);
            // SAFETY: each pointer has three words, and text is read only within its region's mirror.
            unsafe {
                while is_ready && index < count {
                    read_ahead(pointer);
                    let [address, len, capacity] = pointer.cast::<[usize; 3]>().read_unaligned();
                    if len > 0 {
                        let Some(bytes) =
                            len.checked_mul(size).filter(|bytes| *bytes <= region.end.saturating_sub(address))
                        else {
                            break;
                        };
                        if len > capacity
                            || address & (align - 1) != 0
                            || address.wrapping_sub(end) >= array_align(bytes, align)
                        {
                            break;
                        }
                        end = address + bytes;
                    }
                    (pointer, index) = (pointer.wrapping_add(stride), index + 1);
                }
                self.claims.extend(plan.id, end);
                self.claimed += end - before;
                if plan.text && end > before {
                    self.effort += (end - before) / 256;
                    self.wait_for(region.mirror.add(before - region.start), end - before)?;
                    let text = |address: usize, len| {
                        std::slice::from_raw_parts(region.mirror.add(address - region.start), len)
                    };
                    let is_utf8 = |index| {
                        let pointer = frame.part(index, step).0.bytes;
                        read_word(pointer, 1) == 0
                            || std::str::from_utf8(text(read_word(pointer, 0), read_word(pointer, 1))).is_ok()
                    };
                    if !text(before, end - before).is_ascii() && !(first..index).all(is_utf8) {
                        return Err(Stop);
                    }
                }
                if index < count {
                    let (pointer, at) = frame.part(index, step);
                    self.follow(follow, plan, step, &pointer, at)?;
                    index += 1;
                }
            }
        }
        Ok(())
    }

    /// Checks a node and what it leads to, until the step has had its share of effort.
    ///
    /// # Safety
    ///
    /// That of `batch`, for one element of a plan that is this node.
    #[inline(always)]
    pub unsafe fn nodes(&mut self, plan: &'static Plan, node: &Node, frame: &Frame) -> Walked {
        // SAFETY: the caller's promise.
        unsafe { with_form!(node, |form| self.nodes_with(plan, form, frame)) }
    }

    #[inline(never)]
    unsafe fn nodes_with(&mut self, plan: &'static Plan, node: impl NodeForm, frame: &Frame) -> Walked {
        let (stride, mask, links) = (plan.stride, plan.align - 1, node.links());
        let (mut address, mut waiting) = (frame.address, std::mem::take(&mut self.waiting_nodes));
        let (share, mut done) = (self.share.saturating_sub(self.effort), 0);
        // Where the next node lies if it continues the open claim, and how far that may go on.
        let (mut end, mut last, mut bytes) = (self.claims.end_of(plan.id), 0, frame.bytes);
        loop {
            if address == end && address <= last {
                bytes = bytes.wrapping_add(stride);
                read_ahead(bytes);
                end += stride;
            } else {
                self.claims.extend(plan.id, end);
                let located = self.reader.bytes(plan, address, 1).or(Err(Stop))?;
                // The first node may have been cut from an array, whose copy is the one that gets built.
                bytes = if done == 0 { bytes } else { located };
                self.wait_for(bytes, stride)?;
                let region: &Region = self.reader.last(plan);
                last = if region.plan.is_some() && !region.mirror.is_null() && address & mask == 0 {
                    (region.start + self.reader.arrived(region)).saturating_sub(stride)
                } else {
                    0
                };
                self.claim_quickly(plan, address, stride)?;
                end = self.claims.end_of(plan.id);
            }
            done += 1;
            let mut next = 0;
            // SAFETY: the node's bytes are in what has arrived of a mirror.
            unsafe {
                if links.iter().any(|(at, _)| read_word(bytes.add(at.device), 0) != 0) {
                    return Err(Stop);
                }
                for child in
                    node.children().iter().map(|at| read_word(bytes.add(at.device), 0)).filter(|child| *child != 0)
                {
                    if next != 0 {
                        waiting.push(next);
                    }
                    next = child;
                }
            }
            let Some(next) = Some(next).filter(|next| *next != 0).or_else(|| waiting.pop()) else { break };
            address = next;
            if done >= share {
                if let ([next], true) =
                    (node.children(), done >= LONG / 2 && address == end && address <= last && !self.program.one_thread)
                {
                    // SAFETY: `last` is in the mirror, and the node after this one continues the claim.
                    let more = unsafe {
                        in_order(
                            bytes.wrapping_add(stride),
                            address,
                            (last - address) / stride,
                            stride,
                            next.device,
                            node,
                            self.reader.memory.crew,
                        )
                    };
                    (address, end, done) = (address + more * stride, end + more * stride, done + more);
                }
                waiting.push(address);
                break;
            }
        }
        self.claims.extend(plan.id, end);
        self.claimed += done * stride;
        self.effort += done;
        // `advance` turns what a batch adds around.
        for address in waiting.drain(..).rev() {
            let bytes = self.reader.bytes(plan, address, 1).or(Err(Stop))?;
            self.work.push(Item { plan, part: None, frame: Frame { bytes, address, old: std::ptr::null(), ..*frame } });
        }
        self.waiting_nodes = waiting;
        Ok(())
    }
}

/// How many of `count` nodes of a list, from the one at `address`, have null links and point at their
/// neighbour. Threads can share this question, though they cannot share a walk of the list.
///
/// # Safety
///
/// `bytes` must be a copy of that many nodes, whose pointer is at the offset `next`.
unsafe fn in_order(
    bytes: *const u8,
    address: usize,
    count: usize,
    stride: usize,
    next: usize,
    node: impl NodeForm,
    crew: &Crew,
) -> usize {
    // SAFETY: the caller's promise.
    let nodes = unsafe { std::slice::from_raw_parts(bytes, count * stride) };
    let first_break = |(group, nodes): (usize, &[u8])| {
        let breaks = |(index, bytes): (usize, &[u8])| {
            read_ahead(bytes.as_ptr());
            let word = |offset: usize| bytes[offset..].first_chunk().map(|word| usize::from_le_bytes(*word));
            let is_linked = node.links().iter().any(|(at, _)| word(at.device) != Some(0));
            (is_linked || word(next) != Some(address + (index + 1) * stride)).then_some(index)
        };
        (group * LONG..).zip(nodes.chunks_exact(stride)).find_map(breaks)
    };
    let (next_group, first) = (AtomicUsize::new(0), AtomicUsize::new(count));
    crew.run(count / LONG, || {
        let groups = std::iter::repeat_with(|| next_group.fetch_add(1, Relaxed));
        for group in groups.take_while(|group| group * LONG < first.load(Relaxed)) {
            let nodes = &nodes[group * LONG * stride..count.min((group + 1) * LONG) * stride];
            first_break((group, nodes)).into_iter().for_each(|index| _ = first.fetch_min(index, Relaxed));
        }
    });
    first.into_inner()
}
