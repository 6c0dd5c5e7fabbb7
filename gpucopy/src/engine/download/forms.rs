//! Where the device forms of adapted fields lie, as the check finds them.

use super::reader::DeviceBytes;
use crate::engine::walk::DevicePtr;

/// The device forms of some fields of one adapter, at even steps. There is at least one.
#[derive(Clone, Copy)]
pub(super) struct FormRun {
    pub adapter: usize,
    /// If its forms have adapted fields of their own, those have higher numbers.
    pub sequence: usize,
    pub start: DevicePtr,
    bytes: DeviceBytes,
    /// Never 0, so only different runs can share an address, and only if their forms have no size.
    step: usize,
    pub len: usize,
}

impl FormRun {
    pub fn of_one(adapter: usize, sequence: usize, start: DevicePtr, bytes: DeviceBytes) -> Self {
        FormRun { adapter, sequence, start, bytes, step: 1, len: 1 }
    }

    /// The address and the bytes of a form.
    #[inline(always)]
    pub fn at(&self, index: usize) -> (DevicePtr, DeviceBytes) {
        (self.start.add(index * self.step), self.bytes.add(index * self.step))
    }

    pub fn forms(&self) -> impl DoubleEndedIterator<Item = (DevicePtr, DeviceBytes)> + Clone {
        (0..self.len).map(|index| self.at(index))
    }

    pub fn last(&self) -> DevicePtr {
        self.at(self.len - 1).0
    }

    /// The index of the form at an address that the run has.
    pub fn index_of(&self, address: DevicePtr) -> usize {
        (address.addr() - self.start.addr()) / self.step
    }

    /// Adds a form if it is the next. A run of one takes any that is near, and so has few others inside it.
    #[inline(always)]
    pub fn push(&mut self, address: DevicePtr, bytes: DeviceBytes) -> bool {
        let step = if self.len == 1 { address.addr().wrapping_sub(self.start.addr()) } else { self.step };
        let (next, next_bytes) = FormRun { step, ..*self }.at(self.len);
        let is_next = (1..=4096).contains(&step) && next == address && next_bytes.raw() == bytes.raw();
        if is_next {
            (self.step, self.len) = (step, self.len + 1);
        }
        is_next
    }

    /// Adds `len` forms that lie `step` bytes apart, if they are the next.
    #[inline(always)]
    pub fn extend(&mut self, (address, bytes): (DevicePtr, DeviceBytes), step: usize, len: usize) -> bool {
        let (next, next_bytes) = self.at(self.len);
        let is_next = step == self.step && next == address && next_bytes.raw() == bytes.raw();
        self.len += if is_next { len } else { 0 };
        is_next
    }

    /// At most `most` forms, from an index that the run has.
    pub fn piece(self, first: usize, most: usize) -> FormRun {
        let (start, bytes) = self.at(first);
        FormRun { start, bytes, len: most.min(self.len - first), ..self }
    }

    /// The same forms, in runs of at most `most`.
    pub fn pieces(self, most: usize) -> impl Iterator<Item = FormRun> {
        (0..self.len).step_by(most).map(move |first| self.piece(first, most))
    }
}
