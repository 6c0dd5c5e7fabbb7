//! Checks the nodes of lists and trees.

use super::pointer::claim;
use super::state::Checker;
use crate::engine::download::frontier::{DeviceBlock, Pair, PairContext};
use crate::engine::download::reader::DeviceBytes;
use crate::engine::plan::Plan;
use crate::engine::schedule::{Walked, WorkerPool};
use crate::engine::walk::{BATCH, Batch, DevicePtr, Element, gather, prefetch_ahead};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A list that has this many nodes in order may well have far more.
const LONG: usize = 2048;

/// The nodes that follow the last one that was claimed. An upload lays nodes out in the order that a walk finds
/// them, so a child that is the next of these needs no other check.
#[derive(Clone, Copy)]
struct NodesInOrder {
    start: DevicePtr,
    next: DevicePtr,
    /// The bytes of `next`, if that is below `end`.
    bytes: DeviceBytes,
    end: DevicePtr,
}

impl NodesInOrder {
    fn after(checker: &Checker, plan: &Plan, address: DevicePtr, bytes: DeviceBytes) -> Self {
        let (next, at_hand) = (address.add(plan.stride), checker.frontier.reader.window(plan).bytes_from(address));
        NodesInOrder {
            start: next,
            next,
            bytes: bytes.add(plan.stride),
            end: address.add((at_hand + 1).saturating_sub(plan.stride)),
        }
    }

    fn close(self, checker: &mut Checker, plan: &Plan) {
        if self.next != self.start {
            let region = checker.frontier.reader.window(plan).region;
            checker.claims.add(plan, &region, self.start, self.next.addr() - self.start.addr(), 1);
        }
    }

    /// Checks a node that lies anywhere else, and returns its bytes and the run after it.
    #[inline(never)]
    fn jump(
        self,
        checker: &mut Checker,
        plan: &'static Plan,
        address: DevicePtr,
    ) -> Walked<(DeviceBytes, NodesInOrder)> {
        self.close(checker, plan);
        checker.find(plan, address, 1)?;
        let node = claim(checker, plan, address, 1, false)?.expect("a node is not plain");
        let bytes = checker.frontier.reader.wait(node.bytes, plan.stride)?;
        Ok((bytes, NodesInOrder::after(checker, plan, address, bytes)))
    }
}

/// Fills a batch from a stack of nodes, and checks their children. The nodes of a list that has nothing else to check need
/// no place in the batch, so if `IS_PLAIN_LIST` most are passed over.
///
/// # Safety
///
/// The stack must have device nodes of this plan, and must not be empty. `IS_PLAIN_LIST` needs a plain node with one child.
#[inline(never)]
pub(super) unsafe fn gather_nodes<const IS_PLAIN_LIST: bool>(
    checker: &mut Checker,
    plan: &'static Plan,
    stack: &mut Vec<Pair>,
    batch: &mut Batch<Pair>,
) -> Walked {
    let (stride, mut walked) = (plan.stride, Ok(()));
    let mut run =
        NodesInOrder { start: DevicePtr::NULL, next: DevicePtr::NULL, bytes: stack[0].bytes, end: DevicePtr::NULL };
    gather(
        plan,
        stack,
        batch,
        #[inline(always)]
        |node, [_, offset]| {
            // SAFETY: a node has a pointer at each child's offset.
            let child_of = |node: Pair| unsafe { node.bytes.add(offset).read::<DevicePtr>() };
            let address = child_of(node);
            if address.is_null() {
                return None;
            }
            if address == run.next && address < run.end {
                let (mut child, end) =
                    (Pair { bytes: run.bytes, address, ..node }, run.end.min(address.add(LONG / BATCH * stride)));
                prefetch_ahead(child.bytes.raw());
                while IS_PLAIN_LIST && child.address.add(stride) < end && child_of(child) == child.address.add(stride) {
                    child = child.part(0, stride);
                    prefetch_ahead(child.bytes.raw());
                }
                (run.next, run.bytes) = (child.address.add(stride), child.bytes.add(stride));
                return Some(child);
            }
            let (bytes, after) =
                walked.is_ok().then(|| run.jump(checker, plan, address))?.map_err(|stop| walked = Err(stop)).ok()?;
            run = after;
            Some(Pair { bytes, address, ..node })
        },
    );
    walked?;
    checker.frontier.effort += if IS_PLAIN_LIST { (run.next.addr() - run.start.addr()) / 64 } else { 0 };
    if let ([[_, offset]], [first, ..], [node]) = (&plan.children[..], batch.as_slice(), &mut stack[..]) {
        // The first child always starts a run. If the run still starts there, the whole batch was in order.
        let is_in_order = run.start == first.address.add(2 * stride) && node.address.add(stride) == run.next;
        let nodes = (run.next.addr() - run.start.addr()) / stride + 1;
        checker.nodes_in_order = if is_in_order { checker.nodes_in_order + nodes } else { 0 };
        if checker.nodes_in_order >= LONG {
            let len = run.end.addr().saturating_sub(run.next.addr()).div_ceil(stride);
            // SAFETY: the run has the bytes of that many nodes after this one.
            let leap =
                unsafe { count_in_order(checker.job.memory.pool, (node.address, node.bytes), len, stride, *offset) };
            let context = PairContext { has_children: true, ..PairContext::default() };
            let passed = DeviceBlock {
                object: node.object,
                context,
                ..DeviceBlock::new(plan, node.bytes.into(), node.address, node.host, leap)
            };
            checker.frontier.work.blocks.extend((leap > 0 && !plan.is_plain_node).then_some(passed));
            (*node, run.next) = (node.part(0, leap * stride), run.next.add(leap * stride));
            checker.nodes_in_order = if leap >= LONG { LONG } else { 0 };
        }
    }
    run.close(checker, plan);
    Ok(())
}

/// How many of `len` nodes in a row, from the first, point at their neighbour by the word at offset `next`.
/// Threads can share this question, though they cannot share a walk of the list.
///
/// # Safety
///
/// The bytes must be those of that many nodes.
unsafe fn count_in_order(
    pool: &WorkerPool,
    (address, bytes): (DevicePtr, DeviceBytes),
    len: usize,
    stride: usize,
    next: usize,
) -> usize {
    let breaks = |index: &usize| {
        prefetch_ahead(bytes.add(index * stride).raw());
        // SAFETY: that node is one of them, and has a pointer there.
        address.add((index + 1) * stride) != unsafe { bytes.add(index * stride + next).read() }
    };
    let (next_start, first_break) = (AtomicUsize::new(0), AtomicUsize::new(len));
    pool.run(len / LONG, || {
        let starts = std::iter::repeat_with(|| next_start.fetch_add(2 * LONG, Relaxed));
        for start in starts.take_while(|start| *start < first_break.load(Relaxed)) {
            first_break.fetch_min((start..len.min(start + 2 * LONG)).find(breaks).unwrap_or(len), Relaxed);
        }
    });
    first_break.into_inner()
}
