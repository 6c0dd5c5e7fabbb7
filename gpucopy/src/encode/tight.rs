//! Tight loops for rows and for nodes. They take exactly the turns that `walker` would, but keep its
//! state in registers. A careful pass, or one with guards, does not use them.

use super::pass::{Block, Cursor, Frame, Holder, Pass};
use super::walker::{FULL, LARGE, Walker, runs_on};
use crate::layout::array_align;
use crate::plan::{Follow, Node, NodeForm, Plan, Step, VecWords, with_form};
use crate::walk::{At, NO_INDEX, Place, Walked, copy_bytes, read_ahead, read_pointer, read_word, write_word};

impl<P: Pass> Walker<P> {
    #[inline(always)]
    pub fn may_hurry(&self) -> bool {
        !P::CAREFUL && self.guard == 0
    }

    /// Follows one `Vec` of plain elements in each element of a frame.
    ///
    /// # Safety
    ///
    /// That of `run`, for a step that is such a `Vec`, whose elements go up.
    #[inline(never)]
    pub unsafe fn rows(&mut self, follow: &Follow, words: VecWords, step: &'static Step, frame: &Frame) -> Walked {
        let plan = &self.program.plans[follow.target];
        let Frame { mut host, mut out, host_size, stride, count, .. } = frame.column(step);
        let (size, element_align) = (plan.stride, plan.align);
        let mut index = 0;
        while index < count {
            let Cursor { used: first, base, out: span, limit } = self.cursors[plan.id];
            let full = (first + FULL).saturating_sub(self.used);
            let mut end = first;
            // SAFETY: the vectors are valid, each slot has three words, and the assertion keeps the
            // rows inside the span.
            unsafe {
                // Opening a span is left to `follow`.
                while index < count && (P::WRITES || end != 0) {
                    read_ahead(host);
                    let len = read_word(host, words.len);
                    let (bytes, mut address) = (len * size, 0);
                    if len > 0 {
                        if end >= full || bytes > LARGE {
                            break;
                        }
                        let mask = array_align(bytes, element_align) - 1;
                        let offset = (end + mask) & !mask;
                        if P::WRITES {
                            assert!(offset + bytes <= limit, "the value changed while it was being uploaded");
                            // Whether there is a gap is hard to predict. What follows it overwrites the excess.
                            if offset - end <= 16 && end + 16 <= limit {
                                span.add(end).write_bytes(0, 16)
                            } else {
                                span.add(end).write_bytes(0, offset - end)
                            }
                            let row = read_pointer(host, words.start);
                            read_ahead(row);
                            copy_bytes(row, span.add(offset), bytes);
                        }
                        (address, end) = (base.wrapping_add(offset), offset + bytes);
                    }
                    if P::WRITES {
                        out.cast::<[usize; 3]>().write_unaligned([address, len, len]);
                    }
                    (host, out, index) = (host.wrapping_add(host_size), out.wrapping_add(stride), index + 1);
                }
                self.used += end - first;
                self.cursors[plan.id].used = end;
                if index < count {
                    self.follow(follow, plan, host, out, 0, frame.part(index, step).2)?;
                    (host, out, index) = (host.wrapping_add(host_size), out.wrapping_add(stride), index + 1);
                }
            }
        }
        Ok(())
    }

    /// Settles a node and all that it leads to.
    ///
    /// # Safety
    ///
    /// That of `settle`, for one element of a plan that is this node, goes up, and is not large.
    #[inline(always)]
    pub unsafe fn nodes(&mut self, plan: &'static Plan, node: &Node, host: *const u8, slot: *mut u8) -> Walked {
        // SAFETY: the caller's promise.
        unsafe { with_form!(node, |form| self.nodes_with(plan, form, host, slot)) }
    }

    #[inline(never)]
    unsafe fn nodes_with(
        &mut self,
        plan: &'static Plan,
        node: impl NodeForm,
        mut host: *const u8,
        mut slot: *mut u8,
    ) -> Walked {
        let (stride, padded, copies, links) = (plan.stride, plan.padded, node.copies(), node.links());
        if !P::WRITES && self.cursors[plan.id].used == 0 && self.used < self.full {
            self.cursors[plan.id].base = self.pass.open(plan);
        }
        // Every block of a plan is a multiple of its alignment, so the cursor is aligned.
        let Cursor { used: first, base, out: span, limit } = self.cursors[plan.id];
        let full = (first + self.full).saturating_sub(self.used);
        let (mut end, mut waiting) = (first, std::mem::take(&mut self.waiting_nodes));
        let mut last = host;
        loop {
            let mut next = (std::ptr::null::<u8>(), slot);
            // SAFETY: `host` is a valid node, `slot` is in its parent's device bytes, and the
            // assertion keeps its own inside the span.
            unsafe {
                if end < full || runs_on(plan, end) {
                    let out = span.wrapping_add(end);
                    if P::WRITES {
                        assert!(end + stride <= limit, "the value changed while it was being uploaded");
                        write_word(slot, 0, base + end);
                        if padded {
                            out.write_bytes(0, stride);
                        }
                        copies.iter().for_each(|(at, len)| copy_bytes(host.add(at.host), out.add(at.device), *len));
                    }
                    end += stride;
                    // Nodes that were allocated in order lie close together. For the rest, a guess only costs.
                    if host.addr().wrapping_sub(last.addr()) <= 256 {
                        read_ahead(host);
                    }
                    last = host;
                    for (at, target) in links {
                        let (address, nowhere) = (
                            read_word(host.add(at.host), 0),
                            At { place: Place::default(), index: NO_INDEX, label: "" },
                        );
                        let address = if address == 0 { 0 } else { self.pass.link(target, address, nowhere)? };
                        self.write(out.wrapping_add(at.device), 0, address);
                    }
                    for at in node.children() {
                        let child = (read_pointer(host.add(at.host), 0), out.wrapping_add(at.device));
                        if child.0.is_null() {
                            self.write(child.1, 0, 0);
                            continue;
                        }
                        if !next.0.is_null() {
                            waiting.push(next);
                        }
                        next = child;
                    }
                } else {
                    let (place, holder) = (Place::default(), Holder::Owner);
                    let block =
                        Block { plan, host, len: 1, room: 1, row: 0, place, indexed: false, gathered: false, holder };
                    let address = self.pass.defer(&block);
                    self.write(slot, 0, address);
                }
            }
            match Some(next).filter(|next| !next.0.is_null()).or_else(|| waiting.pop()) {
                Some(next) => (host, slot) = next,
                None => break,
            }
        }
        self.used += end - first;
        (self.cursors[plan.id].used, self.waiting_nodes) = (end, waiting);
        Ok(())
    }
}
