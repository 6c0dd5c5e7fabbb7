//! Copies device bytes to the host as they are, from wherever a download has them.

use super::memory::Memory;
use crate::error::Result;
use smallvec::SmallVec;
use std::ops::Range;
use std::ptr::null;

/// Reading this many bytes that are not wanted takes about as long as starting another copy.
pub(super) const MOST_SKIPPED: usize = 64 << 10;

/// `len` bytes at the address `from`, and where they go: by default, an offset. It has some bytes, and lies in one region.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<To = usize> {
    pub from: usize,
    pub to: To,
    pub len: usize,
}

/// The addresses from the first of some stretches to the end of the last.
pub(super) fn extent<To>(cluster: &[Stretch<To>]) -> Range<usize> {
    cluster.last().map_or(0..0, |last| cluster[0].from..last.from + last.len)
}

impl Memory<'_> {
    /// Lends the bytes of some ranges, each of which has some and lies in one region. They come from the host's copy
    /// where there is one, and the rest take one turn at the driver together.
    pub(super) fn lend(&self, ranges: &[Range<usize>], read: &mut dyn FnMut(&[*const u8])) -> Result<()> {
        let (mut copies, mut missing) = (SmallVec::<[_; 1]>::new(), SmallVec::<[_; 1]>::new());
        for range in ranges {
            let region = self.region(range.start).filter(|region| !region.copy.is_null());
            copies.push(region.map_or(null(), |region| region.copy.wrapping_add(range.start - region.start)));
            match region {
                Some(region) => self.source.wait_for(region.copy.wrapping_add(range.end - 1 - region.start))?,
                None => missing.push(range.clone()),
            }
        }
        if missing.is_empty() {
            read(&copies);
            return Ok(());
        }
        self.source.lend(&missing, &mut |mut lent| {
            for (copy, range) in copies.iter_mut().filter(|copy| copy.is_null()).zip(&missing) {
                (*copy, lent) = (lent, lent.wrapping_add(range.len()));
            }
            read(&copies);
        })
    }

    /// Cuts stretches into *clusters*, each of which one call can fetch: in order, near one another, and in one region.
    pub(super) fn clusters<'s, To>(&'s self, mut rest: &'s [Stretch<To>]) -> impl Iterator<Item = &'s [Stretch<To>]> {
        std::iter::from_fn(move || {
            let start = rest.first()?.from;
            let limit = self.region(start).map_or(start, |region| region.end.min(start + Memory::MOST_PER_COPY));
            let joins = |pair: &&[Stretch<To>]| {
                let end = pair[0].from + pair[0].len;
                (end..=end + MOST_SKIPPED).contains(&pair[1].from) && pair[1].from + pair[1].len <= limit
            };
            rest.split_off(..1 + rest.windows(2).take_while(joins).count())
        })
    }

    /// Lends the bytes of each stretch of a cluster.
    #[inline]
    pub(super) fn read_cluster<To>(&self, cluster: &[Stretch<To>], mut read: impl FnMut(&To, &[u8])) -> Result<()> {
        let extent = extent(cluster);
        assert!(self.region(extent.start).is_some_and(|region| extent.end <= region.end), "a cluster lies in a region");
        self.lend(std::slice::from_ref(&extent), &mut |copies| {
            // SAFETY: that is a copy of all the cluster's bytes, which have arrived.
            let bytes = unsafe { std::slice::from_raw_parts(copies[0], extent.len()) };
            cluster.iter().for_each(|Stretch { from, to, len }| read(to, &bytes[from - extent.start..][..*len]));
        })
    }

    /// Copies each stretch to its offset in `out`.
    pub fn copy_stretches(&self, stretches: &[Stretch], out: &mut [u8]) -> Result<()> {
        let mut copy = |offset: &usize, bytes: &[u8]| out[*offset..][..bytes.len()].copy_from_slice(bytes);
        self.clusters(stretches).try_for_each(|cluster| self.read_cluster(cluster, &mut copy))
    }
}
