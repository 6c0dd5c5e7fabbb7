//! Where a value's pointers lie.

use crate::engine::download::memory::Region;
use crate::engine::walk::zeroed_atomics;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// What a pointer holds.
#[derive(Clone, Copy)]
pub(crate) enum Held {
    /// An address in a block.
    Inside = 1,
    /// The address just past a block.
    End,
    /// Nothing that is worth keeping.
    Nothing,
}

/// A table that all workers fill. It takes an eighth of each region that has pointers, and needs no sorting.
#[derive(Default)]
pub(crate) struct PointerTable {
    regions: Vec<RegionPointers>,
}

struct RegionPointers {
    bytes: Range<usize>,
    /// For each 8 bytes: 0, or the [`Held`] of the pointer that starts in them times 8, plus its offset there.
    codes: OnceLock<Box<[AtomicU8]>>,
}

impl PointerTable {
    pub(super) fn new(regions: &[Region]) -> Self {
        let table = |region: &Region| RegionPointers { bytes: region.start..region.end, codes: OnceLock::new() };
        PointerTable { regions: regions.iter().map(table).collect() }
    }

    fn region_of(&self, address: usize) -> usize {
        self.regions.partition_point(|table| table.bytes.end <= address)
    }

    /// The pointer must lie in a region. `last` remembers which, since the next usually lies there too.
    #[inline]
    pub(super) fn set(&self, last: &mut usize, pointer_at: usize, held: Held) {
        if !self.regions[*last].bytes.contains(&pointer_at) {
            *last = self.region_of(pointer_at);
        }
        let RegionPointers { bytes, codes } = &self.regions[*last];
        let offset = pointer_at - bytes.start;
        codes.get_or_init(|| zeroed_atomics(bytes.len().div_ceil(8)))[offset / 8]
            .store(held as u8 * 8 + offset as u8 % 8, Relaxed);
    }

    /// Visits in order the pointers among some bytes of one region.
    #[inline]
    pub fn for_each_in(&self, range: Range<usize>, mut visit: impl FnMut(usize, Held)) {
        let RegionPointers { bytes, codes } = &self.regions[self.region_of(range.start)];
        let Some(codes) = codes.get() else { return };
        let words = (range.start - bytes.start) / 8..(range.end - bytes.start).div_ceil(8);
        for (word, code) in words.clone().zip(&codes[words]) {
            let code = usize::from(code.load(Relaxed));
            let pointer_at = bytes.start + 8 * word + code % 8;
            if code != 0 && range.contains(&pointer_at) {
                visit(pointer_at, [Held::Inside, Held::End, Held::Nothing][code / 8 - 1]);
            }
        }
    }
}
