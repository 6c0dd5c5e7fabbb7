//! Where the device forms of adapted fields lie, as the check finds them.

use super::reader::DeviceBytes;
use crate::engine::walk::DevicePtr;

/// The device forms of some fields of one adapter, evenly spaced. There is at least one.
#[derive(Clone, Copy)]
pub(super) struct FormRun {
    pub adapter: usize,
    /// If its forms have adapted fields of their own, those have higher numbers.
    pub sequence: usize,
    pub start: DevicePtr,
    pub bytes: DeviceBytes,
    /// The bytes from one form to the next. It is never 0, so only different runs can share an address, and only if their
    /// forms have no size.
    pub spacing: usize,
    pub len: usize,
}

impl FormRun {
    /// The address and the bytes of a form.
    #[inline(always)]
    pub fn at(&self, index: usize) -> (DevicePtr, DeviceBytes) {
        (self.start.add(index * self.spacing), self.bytes.add(index * self.spacing))
    }

    pub fn forms(&self) -> impl DoubleEndedIterator<Item = (DevicePtr, DeviceBytes)> + Clone {
        (0..self.len).map(|index| self.at(index))
    }

    pub fn last(&self) -> DevicePtr {
        self.at(self.len - 1).0
    }

    /// The index of the form at an address that the run has.
    pub fn index_of(&self, address: DevicePtr) -> usize {
        (address.addr() - self.start.addr()) / self.spacing
    }

    /// Appends `other` if it continues this run. A run of one form adopts any spacing of up to 4,096 bytes.
    #[inline(always)]
    pub fn join(&mut self, other: &FormRun) -> bool {
        let distance = other.start.addr().wrapping_sub(self.start.addr());
        let spacing = if self.len == 1 && (1..=4096).contains(&distance) { distance } else { self.spacing };
        let (next, bytes) = FormRun { spacing, ..*self }.at(self.len);
        let joins =
            (next, bytes.raw()) == (other.start, other.bytes.raw()) && (other.len == 1 || other.spacing == spacing);
        if joins {
            (self.spacing, self.len) = (spacing, self.len + other.len);
        }
        joins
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
