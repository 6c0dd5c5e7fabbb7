//! Lists of up to 64 items on the stack, and the loops that fill them.

use std::mem::MaybeUninit;

/// A walk takes each step for this many elements at a time. That spreads the cost of choosing the step,
/// and lets their cache misses overlap.
pub(crate) const BATCH: usize = u64::BITS as usize;

/// Up to [`BATCH`] elements of one plan, wherever they lie, or one item for each such element.
pub(crate) struct Batch<E> {
    /// Invariant: the first `len` are initialised.
    elements: [MaybeUninit<E>; BATCH],
    len: usize,
}

impl<E: Copy> Batch<E> {
    #[inline(always)]
    pub fn new() -> Self {
        Batch { elements: [const { MaybeUninit::uninit() }; BATCH], len: 0 }
    }

    /// Replaces its elements with those of these that come with `true`. It takes no branch on that.
    #[inline(always)]
    pub fn select(&mut self, elements: impl Iterator<Item = (E, bool)>) -> &mut [E] {
        let len = elements.fold(
            0,
            #[inline(always)]
            |len, (element, is_kept)| {
                self.elements[len].write(element);
                len + usize::from(is_kept)
            },
        );
        self.len = len;
        self.as_mut_slice()
    }

    #[inline(always)]
    pub fn fill(&mut self, elements: impl Iterator<Item = E>) -> &mut [E] {
        self.select(InlinedMap(
            elements,
            #[inline(always)]
            |element| (element, true),
        ))
    }

    #[inline(always)]
    pub fn push(&mut self, element: E) {
        self.elements[self.len].write(element);
        self.len += 1;
    }

    /// Replaces its elements with `first` and those that `next` makes, each from the one before, until it makes none. If the
    /// batch is full first, it returns the one that did not fit.
    #[inline(always)]
    pub fn fill_with_successors(&mut self, first: E, mut next: impl FnMut(E) -> Option<E>) -> Option<E> {
        let mut element = first;
        for (index, room) in self.elements.iter_mut().enumerate() {
            room.write(element);
            let Some(successor) = next(element) else {
                self.len = index + 1;
                return None;
            };
            element = successor;
        }
        self.len = BATCH;
        Some(element)
    }

    /// Replaces its elements with the last of a list, as many as fit, last first.
    #[inline(always)]
    pub fn take_from(&mut self, list: &mut Vec<E>) {
        self.len = list.len().min(BATCH);
        self.elements.iter_mut().zip(list.iter().rev()).for_each(|(room, element)| _ = room.write(*element));
        list.truncate(list.len() - self.len);
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[E] {
        // SAFETY: by the invariant, that many are initialised.
        unsafe { std::slice::from_raw_parts(self.elements.as_ptr().cast(), self.len) }
    }

    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [E] {
        // SAFETY: by the invariant, that many are initialised.
        unsafe { std::slice::from_raw_parts_mut(self.elements.as_mut_ptr().cast(), self.len) }
    }
}

/// What `Iterator::map` gives, but with a `fold` that is inlined. The standard one is compiled apart from its caller, so
/// a loop that writes through a pointer must read all its state again after each element.
#[derive(Clone, Copy)]
pub(crate) struct InlinedMap<I, F>(pub I, pub F);

impl<T, I: Iterator, F: FnMut(I::Item) -> T> InlinedMap<I, F> {
    #[inline(always)]
    pub fn map<U, G: FnMut(T) -> U>(self, change: G) -> InlinedMap<Self, G> {
        InlinedMap(self, change)
    }
}

impl<T, I: Iterator, F: FnMut(I::Item) -> T> Iterator for InlinedMap<I, F> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        self.0.next().map(&mut self.1)
    }

    // A build that does not optimise would only get deeper frames from it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn fold<S, G: FnMut(S, T) -> S>(self, sum: S, mut add: G) -> S {
        let InlinedMap(items, mut change) = self;
        items.fold(
            sum,
            #[inline(always)]
            move |sum, item| add(sum, change(item)),
        )
    }
}
