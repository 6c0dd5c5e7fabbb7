//! What a walk has found and not yet taken. Pointees wait here, so depth costs no stack.

use super::batch::{BATCH, Batch};
use crate::engine::plan::Plan;
use crate::engine::schedule::{LIST_CAPACITY, spare_items};

/// Single elements, in a queue for each plan, and long arrays, which wait as blocks of type `B`.
pub(crate) struct WorkList<E, B> {
    pub blocks: Vec<B>,
    queues: Vec<ElementQueue<E>>,
}

/// Elements of one plan, the newest last. A download keeps old ones apart from new ones.
pub(crate) struct ElementQueue<E> {
    pub plan: &'static Plan,
    pub is_old: bool,
    pub elements: Vec<E>,
}

pub(crate) enum Next<B> {
    /// The index of a queue that has elements.
    Queue(usize),
    Block(B),
}

impl<E, B> Default for WorkList<E, B> {
    fn default() -> Self {
        WorkList { blocks: Vec::new(), queues: Vec::new() }
    }
}

impl<E: Copy, B> WorkList<E, B> {
    #[inline(always)]
    pub fn queue(&mut self, plan: &'static Plan, is_old: bool) -> &mut Vec<E> {
        // They are sorted, so that the order in which they are taken does not depend on when each was made.
        let found = self.queues.binary_search_by_key(&(plan.id, is_old), |queue| (queue.plan.id, queue.is_old));
        let index = found.unwrap_or_else(|index| {
            self.queues.insert(index, ElementQueue { plan, is_old, elements: Vec::new() });
            index
        });
        &mut self.queues[index].elements
    }

    #[inline(always)]
    pub fn queue_at(&mut self, index: usize) -> &mut ElementQueue<E> {
        &mut self.queues[index]
    }

    /// Picks a queue that can fill a batch, as the nodes of a list or a tree always can; or else a block; or else, if
    /// `drains`, any queue. Plans of bounded depth go first, and a queue gives its newest elements, so the list grows
    /// with the depth of the value and not with its width.
    #[inline(always)]
    pub fn next(&mut self, drains: bool) -> Option<Next<B>> {
        let priority = |ElementQueue { plan, elements, .. }: &ElementQueue<E>| {
            let is_ready = elements.len() >= BATCH || !plan.children.is_empty();
            (is_ready, is_ready != plan.is_deep, elements.len())
        };
        let waiting = self.queues.iter().enumerate().filter(|(_, queue)| !queue.elements.is_empty());
        match waiting.map(|(index, queue)| (priority(queue), index)).max() {
            Some(((is_ready, ..), index)) if is_ready || (drains && self.blocks.is_empty()) => Some(Next::Queue(index)),
            _ => self.blocks.pop().map(Next::Block),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty() && self.queues.iter().all(|queue| queue.elements.is_empty())
    }

    /// Gives up about half of the work. `halve` cuts the second half off a block, if that is long.
    pub fn spare(&mut self, halve: impl FnOnce(&mut B) -> Option<B>) -> Option<Self> {
        if let Some(blocks) = spare_items(&mut self.blocks, halve) {
            return Some(WorkList { blocks, queues: Vec::new() });
        }
        let is_worth_it =
            |queue: &&mut ElementQueue<E>| queue.elements.len() > if queue.plan.is_deep { 1 } else { BATCH };
        let queue = self
            .queues
            .iter_mut()
            .filter(is_worth_it)
            .max_by_key(|queue| (queue.plan.is_deep, queue.elements.len()))?;
        // The oldest elements of a tree lead to the most.
        let (len, one_level) =
            (queue.elements.len(), if queue.plan.children.is_empty() { BATCH } else { queue.plan.children.len() / 2 });
        let elements = queue.elements.drain(..(len / 2).min(one_level).max(len / 16).max(1)).collect();
        Some(WorkList { blocks: Vec::new(), queues: vec![ElementQueue { elements, ..*queue }] })
    }

    /// Takes all the work of another list.
    pub fn append(&mut self, other: Self) {
        self.blocks.reserve(LIST_CAPACITY);
        self.blocks.extend(other.blocks);
        for ElementQueue { plan, is_old, elements } in other.queues {
            self.queue(plan, is_old).reserve(4 * LIST_CAPACITY);
            self.queue(plan, is_old).extend(elements);
        }
    }
}

/// Fills a batch with the newest node of a stack and the nodes below it, depth first. That is how they usually lie
/// in memory, and one long list would otherwise be batches of one.
///
/// `child` follows one of a node's [`children`](Plan::children), and returns it unless it is null or left to others.
#[inline(always)]
pub(crate) fn gather<E: Copy>(
    plan: &Plan,
    stack: &mut Vec<E>,
    batch: &mut Batch<E>,
    child: impl FnMut(E, [usize; 2]) -> Option<E>,
) {
    #[inline(always)]
    fn with<E: Copy>(
        (later, first): (&[[usize; 2]], [usize; 2]),
        stack: &mut Vec<E>,
        batch: &mut Batch<E>,
        mut child: impl FnMut(E, [usize; 2]) -> Option<E>,
    ) {
        let Some(node) = stack.pop() else { return };
        stack.reserve(BATCH * later.len() + 1);
        let bottom = stack.as_mut_ptr();
        // SAFETY: the stack's nodes lie from `bottom` up to `top`. Each node of the batch adds at most one for each of
        // `later`, and the node that does not fit is one more. There is room for all those.
        unsafe {
            let mut top = bottom.add(stack.len());
            let left = batch.fill_with_successors(
                node,
                #[inline(always)]
                |node| {
                    for offsets in later {
                        if let Some(child) = child(node, *offsets) {
                            top.write(child);
                            top = top.add(1);
                        }
                    }
                    match child(node, first) {
                        None if top != bottom => {
                            top = top.sub(1);
                            Some(top.read())
                        }
                        next => next,
                    }
                },
            );
            stack.set_len(top.offset_from_unsigned(bottom));
            stack.extend(left);
        }
    }
    // The usual nodes get loops of their own, with no inner loop.
    match plan.children[..] {
        [next] => with((&[], next), stack, batch, child),
        [right, left] => with((&[right], left), stack, batch, child),
        [ref later @ .., first] => with((later, first), stack, batch, child),
        [] => batch.take_from(stack),
    }
}
