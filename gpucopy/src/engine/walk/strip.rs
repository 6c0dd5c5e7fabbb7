//! The part of each element of a batch that one step works on.

use super::batch::{BATCH, Batch, InlinedMap};
use super::pointer::HostPtr;
use super::prefetch::{PAGE, prefetch};
use crate::engine::plan::{FixedArray, Plan};
use crate::engine::schedule::Walked;
use crate::types::shape::{Cell, VariantAccess};
use smallvec::SmallVec;
use std::num::NonZero;

/// The addresses of one element, on the host and in device bytes.
pub(crate) trait Element: Copy {
    /// What all the elements of a strip have in common.
    type Context: Copy;

    fn host(self) -> HostPtr;
    /// The addresses of the part at these offsets.
    fn part(self, host: usize, device: usize) -> Self;
}

/// The same part of each of some elements of a batch.
#[derive(Clone, Copy)]
pub(crate) struct Strip<'a, E: Element> {
    /// Each element, or only the first if they are evenly spaced.
    elements: &'a [E],
    /// In an array, the host and the device bytes from one element to the next. The second is never 0.
    spacing: Option<(usize, NonZero<usize>)>,
    /// Invariant: it has a bit for each element that is in the strip. With no spacing, it has none past the last.
    mask: u64,
    host: usize,
    device: usize,
    pub context: E::Context,
}

impl<'a, E: Element> Strip<'a, E> {
    /// The whole of each element. There may be at most [`BATCH`].
    #[inline(always)]
    pub fn new(elements: &'a [E], context: E::Context) -> Self {
        let mask = u64::MAX.checked_shr((BATCH - elements.len()) as u32).unwrap_or(0);
        Strip { elements, spacing: None, mask, host: 0, device: 0, context }
    }

    /// From 1 to [`BATCH`] elements of a plan that lie side by side. They need no list.
    #[inline(always)]
    pub fn of_array(first: &'a E, len: usize, plan: &Plan, context: E::Context) -> Self {
        let spacing = Some((plan.shape.size, NonZero::new(plan.stride).unwrap_or(NonZero::<usize>::MIN)));
        Strip { spacing, mask: u64::MAX >> (BATCH - len), ..Self::new(std::slice::from_ref(first), context) }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.mask.count_ones() as usize
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.mask == 0
    }

    #[inline(always)]
    pub fn iter(self) -> Self {
        self
    }

    #[inline(always)]
    pub fn map<T, F: FnMut(E) -> T>(self, change: F) -> InlinedMap<Self, F> {
        InlinedMap(self, change)
    }

    /// The same elements. If they lie in an array, taking each hints that the walk is heading past its address on one side.
    #[inline(always)]
    pub fn prefetching(self, side: impl Fn(E) -> *const u8 + Copy) -> InlinedMap<Self, impl FnMut(E) -> E + Copy> {
        let distance = if self.spacing.is_some() { PAGE } else { 0 };
        self.map(move |element| {
            prefetch(side(element).wrapping_add(distance), 1);
            element
        })
    }

    /// If its parts are evenly spaced: the first, and the host and the device bytes from each to the next.
    #[inline(always)]
    pub fn as_array(mut self) -> Option<(E, [usize; 2])> {
        let (size, stride) = self.spacing.filter(|_| self.mask & self.mask.wrapping_add(1) == 0)?;
        self.next().map(|first| (first, [size, stride.get()]))
    }

    /// The part at these offsets from this one.
    #[inline(always)]
    pub fn part(self, host: usize, device: usize) -> Self {
        Strip { host: self.host.wrapping_add(host), device: self.device.wrapping_add(device), ..self }
    }

    /// Takes the first element out, and returns it with its position in the batch.
    #[inline(always)]
    fn pop(&mut self) -> Option<(usize, E)> {
        let position = NonZero::new(self.mask)?.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        // SAFETY: by the invariant each bit of the mask stands for an element, and an array has its first.
        let element = unsafe {
            match self.spacing {
                Some((size, stride)) => self.elements.get_unchecked(0).part(position * size, position * stride.get()),
                None => *self.elements.get_unchecked(position),
            }
        };
        Some((position, element.part(self.host, self.device)))
    }

    /// Folds the elements, each with its position in the batch. Most strips are whole, and have quicker loops.
    #[inline(always)]
    fn fold_placed<T>(mut self, mut sum: T, mut add: impl FnMut(T, usize, E) -> T) -> T {
        let len = self.mask.trailing_ones() as usize;
        match self.spacing {
            _ if self.mask & self.mask.wrapping_add(1) != 0 => {
                while let Some((position, element)) = self.pop() {
                    sum = add(sum, position, element);
                }
            }
            Some((size, stride)) => {
                let mut element = self.elements[0].part(self.host, self.device);
                for position in 0..len {
                    (sum, element) = (add(sum, position, element), element.part(size, stride.get()));
                }
            }
            None => {
                for (position, element) in self.elements[..len].iter().enumerate() {
                    sum = add(sum, position, element.part(self.host, self.device));
                }
            }
        }
        sum
    }

    /// The elements for which `test` holds, and the others. It takes no branch on the result.
    #[inline(always)]
    pub fn split(self, mut test: impl FnMut(E) -> bool) -> (Self, Self) {
        let mask = self.fold_placed(
            0,
            #[inline(always)]
            |mask, position, element| mask | u64::from(test(element)) << position,
        );
        (Strip { mask, ..self }, Strip { mask: self.mask & !mask, ..self })
    }

    /// The elements that have a bit set, where the first element has the lowest, and the others.
    #[inline(always)]
    pub fn split_by_bits(self, mut bits: u64) -> (Self, Self) {
        if bits == 0 {
            return (Strip { mask: 0, ..self }, self);
        }
        self.split(|_| {
            bits = bits.rotate_right(1);
            bits >> 63 != 0
        })
    }

    /// The elements whose item passes `test`, and the others. There is an item for each.
    #[inline(always)]
    pub fn split_by_items<T>(self, items: &[T], test: impl Fn(&T) -> bool) -> (Self, Self) {
        self.split_by_bits(items.iter().rfold(0, |bits, item| bits << 1 | u64::from(test(item))))
    }

    /// Calls `take` with all the elements, and an item for each. If that returns false, tries again with only those
    /// whose items pass `is_usual`. Returns the elements that were not taken.
    #[inline(always)]
    pub fn offer<T: Copy>(
        self,
        items: &[T],
        is_usual: impl Fn(&T) -> bool,
        mut take: impl FnMut(Self, &[T]) -> Walked<bool>,
    ) -> Walked<Self> {
        if take(self, items)? {
            return Ok(Strip { mask: 0, ..self });
        }
        let (usual, others) = self.split_by_items(items, &is_usual);
        let mut batch = Batch::new();
        let items = batch.select(items.iter().map(|item| (*item, is_usual(item))));
        Ok(if !usual.is_empty() && !others.is_empty() && take(usual, items)? { others } else { self })
    }

    /// Sorts the elements by variant, which `variant_of` gives as a number below `variants`.
    #[inline(always)]
    pub fn by_variant(self, variants: usize, variant_of: impl Fn(E) -> usize) -> impl Iterator<Item = (usize, Self)> {
        let (mut bytes, mut left) = ([0u8; BATCH], self);
        self.fold_placed(
            (),
            #[inline(always)]
            |(), position, element| bytes[position % BATCH] = variant_of(element) as u8,
        );
        std::iter::from_fn(move || {
            let (position, first) = { left }.pop()?;
            let (variant, mut group) =
                (variant_of(first), Strip { mask: left.mask & equal_bytes(&bytes, bytes[position]), ..left });
            if variants > 256 {
                group = group.split(|element| variant_of(element) == variant).0;
            }
            left.mask &= !group.mask;
            Some((variant, group))
        })
    }

    /// The strip of each field of some enums, whose offsets are the same in every value of a variant. There are none if this
    /// strip is empty.
    ///
    /// # Safety
    ///
    /// On the host they must be valid, aligned enums of this `access`, all of one variant that has `count` fields.
    #[inline]
    pub unsafe fn fields(self, access: &VariantAccess, count: usize) -> impl Iterator<Item = Self> {
        let first = self.iter().next().filter(|_| count > 0).map(E::host);
        let mut fields = SmallVec::<[*const u8; 8]>::from_elem(std::ptr::null(), first.map_or(0, |_| count));
        // SAFETY: the enum is valid, and there is a slot for each field of its variant.
        first.inspect(|first| unsafe { (access.inspect)(first.raw(), fields.as_mut_ptr()) });
        let start = first.map_or(0, HostPtr::addr);
        fields.into_iter().map(move |field| self.part(field.addr().wrapping_sub(start), 0))
    }

    /// The insides of some cells, which all have theirs at the same offset.
    ///
    /// # Safety
    ///
    /// On the host they must be valid, aligned cells of this kind, which the caller has to itself.
    pub unsafe fn insides(self, cell: &Cell) -> Self {
        // SAFETY: it is one of those cells.
        let offset_in = |first: HostPtr| unsafe { (cell.inner_mut)(first.raw()) }.addr() - first.addr();
        self.part(self.iter().next().map(E::host).map_or(0, offset_in), 0)
    }

    /// Visits the elements of an array in each element, in strips of at most `most`. `visit` also gets the
    /// index in its array of a strip's first element.
    #[inline(always)]
    pub fn for_each_inside(
        self,
        array: &FixedArray,
        most: usize,
        mut visit: impl FnMut(usize, Strip<E>) -> Walked,
    ) -> Walked {
        let FixedArray { len, host_size, stride, .. } = *array;
        if len <= self.len() {
            return (0..len).try_for_each(|index| visit(index, self.part(index * host_size, index * stride)));
        }
        let mut batch = Batch::new();
        for element in self {
            for first in (0..len).step_by(most) {
                let inside =
                    (first..len.min(first + most)).map(|index| element.part(index * host_size, index * stride));
                visit(first, Strip::new(batch.fill(inside), self.context))?;
            }
        }
        Ok(())
    }
}

impl<E: Element> Iterator for Strip<'_, E> {
    type Item = E;

    #[inline(always)]
    fn next(&mut self) -> Option<E> {
        self.pop().map(|(_, element)| element)
    }

    #[inline(always)]
    fn fold<T, F: FnMut(T, E) -> T>(self, sum: T, mut add: F) -> T {
        self.fold_placed(
            sum,
            #[inline(always)]
            |sum, _, element| add(sum, element),
        )
    }

    // The default is too large to be inlined, and the loop would then keep its state in memory.
    #[inline(always)]
    fn for_each<F: FnMut(E)>(self, mut visit: F) {
        self.fold_placed(
            (),
            #[inline(always)]
            |(), _, element| visit(element),
        );
    }
}

/// A bit for each byte that equals `byte`, found eight at a time.
#[inline(always)]
fn equal_bytes(bytes: &[u8; BATCH], byte: u8) -> u64 {
    const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    bytes.as_chunks().0.iter().rev().fold(0, |mask, word| {
        let differences = u64::from_le_bytes(*word) ^ u64::from_le_bytes([byte; 8]);
        let high_bits = !(((differences & LOW) + LOW) | differences | LOW);
        mask << 8 | (high_bits >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}
