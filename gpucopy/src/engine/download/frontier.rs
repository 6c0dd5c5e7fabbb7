//! Device elements with their host memory, and the work list in which they wait.

use super::memory::Memory;
use super::reader::{Bounds, DeviceBytes, LateBytes, Reader};
use crate::engine::plan::{Plan, Program};
use crate::engine::schedule::Walked;
use crate::engine::walk::{
    self, BATCH, Batch, DevicePtr, Element, HostPtr, NO_INDEX, Place, WalkPosition, WorkList, prefetch,
};

/// A device element, and the host memory that it pairs with. In the check, that is only ever an old element.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub bytes: DeviceBytes,
    pub address: DevicePtr,
    pub host: HostPtr,
    /// In the check: the shared object that holds it through no cell, or null.
    pub object: DevicePtr,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct PairContext {
    /// The host memory holds valid elements already.
    pub is_old: bool,
    /// They lie inside a cell that is part of the element.
    pub is_in_cell: bool,
    /// They are nodes whose children have been followed.
    pub has_children: bool,
    /// The row lengths of their block on the device, and in the old value.
    pub row_lens: [usize; 2],
}

impl PairContext {
    #[inline(always)]
    pub fn new(is_old: bool) -> Self {
        PairContext { is_old, ..PairContext::default() }
    }

    /// The shared object that holds a part through no cell, or null.
    #[inline(always)]
    pub fn holder(&self, part: Pair) -> DevicePtr {
        if self.is_in_cell { DevicePtr::NULL } else { part.object }
    }
}

impl Element for Pair {
    type Context = PairContext;

    #[inline(always)]
    fn host(self) -> HostPtr {
        self.host
    }

    #[inline(always)]
    fn part(self, host: usize, device: usize) -> Self {
        Pair { bytes: self.bytes.add(device), address: self.address.add(device), host: self.host.add(host), ..self }
    }
}

pub(super) type Strip<'a> = walk::Strip<'a, Pair>;

/// For the entries of a hash table, the list of their slots. `bytes` and `address` are then those of the whole table,
/// which has arrived. It is null for any other elements.
#[derive(Clone, Copy)]
pub(super) struct Slots(*const u32);

// SAFETY: the list is only read.
unsafe impl Send for Slots {}

/// Device elements that lie side by side, and the host memory that they pair with.
#[derive(Clone, Copy)]
pub(super) struct DeviceBlock {
    pub plan: &'static Plan,
    pub bytes: LateBytes,
    pub address: DevicePtr,
    pub host: HostPtr,
    pub object: DevicePtr,
    pub len: usize,
    pub context: PairContext,
    pub slots: Slots,
    /// For paths: where it is, and the index of its first element.
    pub place: Place,
    pub first: usize,
}

impl DeviceBlock {
    #[inline(always)]
    pub fn new(plan: &'static Plan, bytes: LateBytes, address: DevicePtr, host: HostPtr, len: usize) -> Self {
        let (object, context, place) = (DevicePtr::NULL, PairContext::default(), Place::default());
        DeviceBlock {
            plan,
            bytes,
            address,
            host,
            object,
            len,
            context,
            slots: Slots(std::ptr::null()),
            place,
            first: NO_INDEX,
        }
    }

    /// The same table's elements in these slots alone.
    ///
    /// # Safety
    ///
    /// The table must have these slots and have arrived, and the list must outlive the result and all its parts.
    pub unsafe fn in_slots(self, slots: &[u32]) -> Self {
        DeviceBlock { slots: Slots(slots.as_ptr()), len: slots.len(), ..self }
    }

    #[inline(always)]
    pub fn has_slots(&self) -> bool {
        !self.slots.0.is_null()
    }

    /// Each element as an array of its own.
    #[inline(always)]
    pub fn elements(self) -> impl Iterator<Item = DeviceBlock> {
        (0..self.len).map(move |index| {
            // SAFETY: a list has a slot for each element, and is still alive.
            let slot = if self.has_slots() { unsafe { self.slots.0.add(index).read() as usize } } else { index };
            let (offset, host) = (slot * self.plan.stride, self.host.add(index * self.plan.shape.size));
            let (bytes, address, slots) = (self.bytes.add(offset), self.address.add(offset), Slots(std::ptr::null()));
            DeviceBlock { bytes, address, host, len: 1, slots, first: self.first.saturating_add(index), ..self }
        })
    }

    /// Keeps the first `len` elements, and returns the rest.
    #[inline(always)]
    pub fn split(&mut self, len: usize) -> DeviceBlock {
        let (offset, listed) = if self.has_slots() { (0, len) } else { (len * self.plan.stride, 0) };
        let (host, slots) = (self.host.add(len * self.plan.shape.size), Slots(self.slots.0.wrapping_add(listed)));
        let (bytes, address, first) =
            (self.bytes.add(offset), self.address.add(offset), self.first.saturating_add(len));
        let rest = DeviceBlock { bytes, address, host, len: self.len - len, slots, first, ..*self };
        self.len = len;
        rest
    }
}

pub(super) type Work = WorkList<Pair, DeviceBlock>;

/// The state that every walk of device bytes has.
///
/// Invariant: each element in `work` has device bytes of its plan's stride. If it is old, its host memory is a
/// valid element that no other worker has. In the build it otherwise is room for one, and the bytes were checked.
pub(super) struct Frontier<'a> {
    pub program: &'static Program,
    pub reader: Reader<'a>,
    pub position: WalkPosition,
    pub work: Work,
    /// About how many elements the current call of `advance` has taken.
    pub effort: usize,
}

impl<'a> Frontier<'a> {
    #[inline(always)]
    pub fn new(memory: &'a Memory<'a>, program: &'static Program, records_paths: bool) -> Self {
        let (reader, position) = (Reader::new(memory, program), WalkPosition::new(records_paths));
        Frontier { program, reader, position, work: Work::default(), effort: 0 }
    }

    /// # Safety
    ///
    /// The array must be as the invariant says.
    #[inline]
    pub unsafe fn push(&mut self, array: DeviceBlock) -> Walked {
        let DeviceBlock { plan, address, host, object, len, context, .. } = array;
        if len >= BATCH
            || context != PairContext::new(context.is_old)
            || array.has_slots()
            || self.position.records_paths()
        {
            self.work.blocks.extend((len > 0).then_some(array));
        } else if len > 0 {
            let first = Pair { bytes: self.reader.wait(array.bytes, len * plan.stride)?, address, host, object };
            // SAFETY: the elements are as the invariant says.
            unsafe { self.push_arrays(plan, [(first, len)].into_iter(), context.is_old) };
        }
        Ok(())
    }

    /// Queues short arrays, each given by its first element and its length. They are fetched while other batches
    /// have their turn. Old and new elements of a plan wait apart, so that a batch is all one or the other.
    ///
    /// # Safety
    ///
    /// The elements must be as the invariant says.
    #[inline(always)]
    pub unsafe fn push_arrays(
        &mut self,
        plan: &'static Plan,
        arrays: impl DoubleEndedIterator<Item = (Pair, usize)>,
        is_old: bool,
    ) {
        let (size, stride) = (plan.shape.size, plan.stride);
        let queue = self.work.queue(plan, is_old);
        for (first, len) in arrays.rev() {
            prefetch_pair(first, len * size, len * stride, is_old);
            for index in (0..len).rev() {
                queue.push(first.part(index * size, index * stride));
            }
        }
    }

    /// The same for single elements.
    #[inline(always)]
    pub unsafe fn push_all(&mut self, plan: &'static Plan, elements: &[Pair], is_old: bool) {
        elements.iter().for_each(|element| prefetch_pair(*element, plan.shape.size, plan.stride, is_old));
        self.work.queue(plan, is_old).extend(elements.iter().rev());
    }

    /// What the boxes of a strip hold, unless one lies outside these bounds, or only one side of an old one is null. The
    /// bytes of an element may be read only if the bounds are what the plan's window has at hand.
    ///
    /// # Safety
    ///
    /// The parts must be boxes or their `Option`s, on the device and, if they are old, on the host.
    #[inline(always)]
    pub unsafe fn find_boxes<'b>(
        &self,
        plan: &Plan,
        bounds: Bounds,
        pointers: Strip,
        found: &'b mut Batch<Pair>,
    ) -> Option<&'b [Pair]> {
        let (window, context, mut are_usual) = (self.reader.window(plan), pointers.context, true);
        let found = found.select(pointers.iter().map(|pointer| {
            // SAFETY: each side is one address or null.
            let (address, host): (DevicePtr, _) =
                unsafe { (pointer.bytes.read(), if context.is_old { pointer.host.read() } else { pointer.host }) };
            let is_inside = bounds.holds(address, plan.stride, plan.align);
            are_usual &= (is_inside | address.is_null()) & (!context.is_old | (address.is_null() == host.is_null()));
            let object = if plan.holds_objects { address } else { context.holder(pointer) };
            (Pair { bytes: window.bytes_at(address), address, host, object }, !address.is_null())
        }));
        are_usual.then_some(&*found)
    }

    pub fn next_len(&self) -> Option<usize> {
        (!self.work.is_empty()).then(|| self.work.blocks.last().map_or(1, |array| array.len))
    }

    pub fn spare(&mut self) -> Option<Work> {
        self.work.spare(|array| (array.len >= 2 * BATCH).then(|| array.split(array.len / 2 / BATCH * BATCH)))
    }

    /// While bytes are on their way, threads that took a long array by halves would mostly wait.
    pub fn surplus(&mut self) -> Option<Work> {
        let (array, mut surplus) = (self.work.blocks.first_mut().filter(|_| self.reader.is_early())?, Work::default());
        let share = (array.len / 32 / BATCH).max(8) * BATCH;
        surplus.blocks.push((array.len > 2 * share).then(|| array.split(share))?);
        Some(surplus)
    }
}

#[inline(always)]
fn prefetch_pair(pair: Pair, host_len: usize, device_len: usize, is_old: bool) {
    prefetch(pair.bytes.raw(), device_len);
    if is_old {
        prefetch(pair.host.raw(), host_len);
    }
}
