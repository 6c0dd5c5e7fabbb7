//! Hints at the memory that a walk will need. A hint takes any address, and changes nothing.

use std::hint::select_unpredictable;
use std::ops::Range;

/// How many turns ahead a loop prefetches what it will find through a pointer.
pub(crate) const AHEAD: usize = 16;
/// The bytes of a small page of host memory.
pub(super) const PAGE: usize = 4096;

/// Hints that a walk will soon read the first `len` bytes at `start`, or as many of them as are worth it.
#[inline(always)]
pub(crate) fn prefetch(start: *const u8, len: usize) {
    let (mut offset, len) = (0, len.min(512));
    loop {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch reads nothing, and takes any address.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(start.wrapping_add(offset).cast());
        }
        offset += 64;
        if offset >= len {
            return;
        }
    }
}

/// Hints that a walk is heading past `at`. The processor's own guess stops at the end of each page.
#[inline(always)]
pub(crate) fn prefetch_ahead(at: *const u8) {
    prefetch(at.wrapping_add(PAGE), 1);
}

/// The same for each cache line of a run of bytes, up to a page of them.
#[inline(always)]
pub(crate) fn prefetch_run_ahead(start: *const u8, len: usize) {
    (0..len.min(PAGE)).step_by(64).for_each(|offset| prefetch_ahead(start.wrapping_add(offset)));
}

/// Hints that a walk will come to a node of this size. Those that were allocated in order lie soon after their parents,
/// and for them it is the memory further on that is worth a hint. The hint is twice as long as a node, because what
/// nodes own lies between them.
#[inline(always)]
pub(crate) fn prefetch_node(node: *const u8, parent: *const u8, size: usize) {
    let is_in_order = node.addr().wrapping_sub(parent.addr()) <= 32 << 10;
    prefetch(node.wrapping_add(select_unpredictable(is_in_order, PAGE, 0)), 2 * size);
}

/// Hints that writes are heading past `at`.
#[inline(always)]
pub(crate) fn prefetch_for_writing(at: *mut u8) {
    prefetch_to_change::<1024>(at);
}

/// Hints that the counts of a shared object will soon change. They lie just before its elements, which are at `start`.
#[inline(always)]
pub(crate) fn prefetch_header(start: *const u8) {
    prefetch_to_change::<-16>(start);
}

/// Hints that the byte at this offset from `at` will soon be written.
#[inline(always)]
fn prefetch_to_change<const OFFSET: isize>(at: *const u8) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch writes nothing, and takes any address. A processor that lacks this one skips it.
    unsafe {
        std::arch::asm!("prefetchw [{} + {}]", in(reg) at, const OFFSET, options(nostack, preserves_flags, readonly));
    }
    let _ = at;
}

/// The order in which to take `len` host elements of this size through some columns: a tile of indices, and a column. A tile
/// stays in the first level of the cache through all its columns, each of which prefetches a share of the next tile.
#[inline(always)]
pub(crate) fn tiles(
    start: *const u8,
    size: usize,
    len: usize,
    columns: usize,
) -> impl Iterator<Item = (Range<usize>, usize)> {
    let most = ((16 << 10) / size.max(1)).max(16);
    let share = (most * size).div_ceil(columns);
    (0..len).step_by(most).flat_map(move |first| {
        (0..columns).map(move |column| {
            let next = start.wrapping_add((first + most) * size + column * share);
            (0..if first + most < len { share } else { 0 })
                .step_by(64)
                .for_each(|offset| prefetch(next.wrapping_add(offset), 1));
            (first..len.min(first + most), column)
        })
    })
}
