//! The values that only the user's code can make: defaults, and what adapters convert. They are all made
//! before the host value changes, so a refusal or a panic there costs it nothing.

use super::converted::ConvertedValues;
use crate::engine::download::check::Checked;
use crate::engine::walk::{HostPtr, Owned};
use smallvec::SmallVec;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The defaults of one field, which are handed out from the end. Invariant: the first `left` are initialised.
struct Defaults {
    values: Owned,
    left: AtomicUsize,
}

impl Drop for Defaults {
    fn drop(&mut self) {
        // SAFETY: by the invariant, that many are initialised.
        unsafe { self.values.set_len(*self.left.get_mut()) };
    }
}

/// Unless an adapter runs on any thread, other threads only move these values' bytes to their places.
pub(in crate::engine::download) struct PrebuiltValues<'a> {
    defaults: SmallVec<[Defaults; 4]>,
    /// By adapter.
    pub(super) converted: Vec<ConvertedValues<'a>>,
}

impl<'a> PrebuiltValues<'a> {
    /// Makes the defaults, and room for what adapters convert.
    pub(super) fn new(checked: &'a Checked) -> Self {
        let program = checked.request.origin.program;
        let defaults = program.defaults.iter().zip(&checked.defaults).map(|(&(make, shape), &count)| {
            let mut values = Owned::with_capacity(shape, count);
            // SAFETY: `make` initialises a value of this shape.
            (0..count).for_each(|_| unsafe { values.push_with(|value| make(value)) });
            Defaults { values, left: count.into() }
        });
        let converted = (0..program.adapters.len()).map(|adapter| ConvertedValues::new(checked, adapter));
        PrebuiltValues { defaults: defaults.collect(), converted: converted.collect() }
    }

    /// Gives up `count` defaults that lie in a row, for the caller to move out.
    pub(super) fn take_defaults(&self, index: usize, count: usize) -> HostPtr {
        let Defaults { values, left } = &self.defaults[index];
        values.at(left.fetch_sub(count, Relaxed).checked_sub(count).expect("the check counted every default"))
    }
}
