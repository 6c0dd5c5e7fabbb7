//! Copies arrays that have the same bytes on both sides to their destinations, many to one driver call.

use crate::engine::download::memory::Memory;
use crate::engine::download::stretches::{MOST_SKIPPED, Stretch, extent};
use crate::engine::schedule::sort_by_key;
use crate::engine::walk::{HUGE_PAGE, HostPtr, aligned_pieces, copy_bytes};

/// A worker fetches its own arrays when it has this many bytes of them, while they are in its cache.
const ENOUGH: usize = 2 << 20;
/// An array of this size is left for the end, when every thread can take a part.
pub(super) const LEFT_FOR_THE_END: usize = 256 << 10;

/// Bytes that are yet to be copied.
pub(super) type UncopiedArray = Stretch<HostDestination>;

#[derive(Clone, Copy)]
pub(super) struct HostDestination {
    pub start: HostPtr,
    /// It is not initialised.
    pub is_new: bool,
}

#[derive(Default)]
pub(super) struct Scatter {
    recent: Vec<UncopiedArray>,
    recent_bytes: usize,
    /// Too far from their neighbours for one worker to fetch well.
    stray: Vec<UncopiedArray>,
    large: Vec<UncopiedArray>,
}

impl Scatter {
    #[inline(always)]
    pub fn push(&mut self, copy: UncopiedArray) {
        if copy.len >= LEFT_FOR_THE_END {
            self.large.push(copy);
        } else {
            self.recent.push(copy);
            self.recent_bytes += copy.len;
        }
    }

    pub fn is_due(&self) -> bool {
        self.recent_bytes >= ENOUGH
    }

    /// Makes the recent copies that lie close together.
    ///
    /// # Safety
    ///
    /// Each destination must be writable, and each source in the memory.
    pub unsafe fn flush(&mut self, memory: &Memory) {
        self.recent.sort_unstable_by_key(|copy| copy.from);
        for cluster in memory.clusters(&self.recent) {
            let useful: usize = cluster.iter().map(|copy| copy.len).sum();
            if useful >= MOST_SKIPPED.max(extent(cluster).len() / 4) {
                // SAFETY: each destination is writable, and each source in the memory.
                unsafe { fetch(memory, cluster) };
            } else {
                self.stray.extend_from_slice(cluster);
            }
        }
        self.recent.clear();
        self.recent_bytes = 0;
    }

    pub fn absorb(&mut self, other: &mut Scatter) {
        self.stray.append(&mut other.stray);
        self.stray.append(&mut other.recent);
        self.large.append(&mut other.large);
    }

    /// Makes every copy that is left.
    ///
    /// # Safety
    ///
    /// As for [`flush`](Self::flush).
    pub unsafe fn finish(&mut self, memory: &Memory) {
        if self.recent.is_empty() && self.stray.is_empty() && self.large.is_empty() {
            return;
        }
        self.stray.append(&mut self.recent);
        let is_long = self.stray.iter().chain(&self.large).map(|copy| copy.len).sum::<usize>() >= ENOUGH;
        sort_by_key(memory.pool, &mut self.stray, |copy| copy.from as u64);
        let mut pieces = Vec::new();
        for copy in &self.large {
            let direct = if memory.has_copy_at(copy.from) {
                Ok(false)
            } else {
                // SAFETY: the destination is writable, and no other array has it.
                unsafe { memory.source.copy_direct(copy.from, copy.to.start.raw(), copy.len) }
            };
            if !direct.map_err(|error| memory.fail(error)).unwrap_or(false) {
                let most = (copy.len / 64).next_power_of_two().clamp(LEFT_FOR_THE_END, HUGE_PAGE);
                pieces.extend(aligned_pieces(copy.to.start.raw(), copy.len, most).map(|piece| UncopiedArray {
                    from: copy.from + piece.start,
                    to: HostDestination { start: copy.to.start.add(piece.start), ..copy.to },
                    len: piece.len(),
                }));
            }
        }
        let clusters: Vec<_> = memory.clusters(&self.stray).chain(pieces.chunks(1)).collect();
        // SAFETY: each destination is writable, and each cluster is fetched by one thread.
        let fetch = |index: usize| unsafe { fetch(memory, clusters[index]) };
        if is_long {
            memory.pool.each(clusters.len(), fetch)
        } else {
            (0..clusters.len()).for_each(fetch)
        }
        *self = Scatter::default();
    }
}

/// After a driver error, new destinations get zeros, so that they are valid all the same. Zeros may be invalid for a type that
/// is checked, but its bytes come from a copy that has arrived, with no call that could fail.
///
/// # Safety
///
/// Each destination must be writable for its array's length.
unsafe fn fetch(memory: &Memory, cluster: &[UncopiedArray]) {
    // SAFETY: the destination has room for its array's bytes.
    let copy = |to: &HostDestination, bytes: &[u8]| unsafe { copy_bytes(bytes.as_ptr(), to.start.raw(), bytes.len()) };
    let may_read = if memory.has_copy_at(cluster[0].from) { Ok(()) } else { memory.failure() };
    if let Err(error) = may_read.and_then(|()| memory.read_cluster(cluster, copy)) {
        memory.fail(error);
        for UncopiedArray { to, len, .. } in cluster.iter().filter(|array| array.to.is_new) {
            // SAFETY: the destination has room for that many.
            unsafe { to.start.raw().write_bytes(0, *len) };
        }
    }
}
