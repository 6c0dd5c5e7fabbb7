//! Large host allocations, whose cost is mostly that of the first write to each page.

use crate::engine::schedule::WorkerPool;
use std::alloc::{Layout, alloc_zeroed, handle_alloc_error};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize};

/// From this size on, glibc maps new pages for each allocation.
pub(super) const ALWAYS_MAPPED: usize = 32 << 20;
pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// Asks for large pages behind new memory. A first write to each small one costs more than all the work on it.
#[inline]
pub(crate) fn advise_huge_pages(start: *mut u8, len: usize) {
    if len >= 2 * HUGE_PAGE {
        let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        #[cfg(target_os = "linux")]
        // SAFETY: this advice changes no byte, whatever the range is. If it fails, the pages stay small.
        unsafe {
            libc::madvise(
                start.wrapping_add(skipped).cast(),
                (len - skipped) / HUGE_PAGE * HUGE_PAGE,
                libc::MADV_HUGEPAGE,
            )
        };
        let _ = skipped;
    }
}

/// Cuts `len` host bytes into pieces of at most `most`, and gives their offsets. Each cut is at an address that is a
/// multiple of `most`, because two threads that write to the same new large page would each clear one.
pub(crate) fn aligned_pieces(start: *const u8, len: usize, most: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    let before = if len > most { start.addr() % most } else { 0 };
    (0..before + len).step_by(most).map(move |cut| cut.saturating_sub(before)..len.min(cut + most - before))
}

/// An atomic integer.
///
/// # Safety
///
/// Zero bytes must be a valid one.
pub(crate) unsafe trait Atomic: Send {}

// SAFETY: it has the bytes of an integer.
unsafe impl Atomic for AtomicUsize {}
// SAFETY: it has the bytes of an integer.
unsafe impl Atomic for AtomicU32 {}
// SAFETY: it has the bytes of an integer.
unsafe impl Atomic for AtomicU8 {}

/// Atomics that hold 0. The system can hand out such memory unwritten, so the threads that use it share that cost.
pub(crate) fn zeroed_atomics<A: Atomic>(len: usize) -> Box<[A]> {
    let layout = Layout::array::<A>(len).expect("the length was checked");
    if layout.size() == 0 {
        return Box::default();
    }
    // SAFETY: the size is not zero.
    let start = unsafe { alloc_zeroed(layout) };
    if start.is_null() {
        handle_alloc_error(layout);
    }
    advise_huge_pages(start, layout.size());
    // SAFETY: the allocation has the layout of that many, and zeros are valid ones.
    unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(start.cast(), len)) }
}

/// The same for atomics that will all be used. The allocator keeps freed memory of a middling size, and would clear it
/// on one thread. Threads clear that here. New pages are zeros already.
pub(crate) fn zeroed_atomics_on<A: Atomic>(pool: &WorkerPool, len: usize) -> Box<[A]> {
    const SHARE: usize = 256 << 10;
    if !(4 * SHARE..ALWAYS_MAPPED).contains(&len.saturating_mul(size_of::<A>())) {
        return zeroed_atomics(len);
    }
    let mut atomics = Box::<[A]>::new_uninit_slice(len);
    advise_huge_pages(atomics.as_mut_ptr().cast(), size_of_val(&*atomics));
    pool.for_each(atomics.chunks_mut(SHARE / size_of::<A>()), |some| some.fill_with(MaybeUninit::zeroed));
    // SAFETY: each is zeros, which is a valid one.
    unsafe { atomics.assume_init() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_cover_the_bytes_and_are_cut_where_addresses_are_aligned() {
        let pieces = |start, len| aligned_pieces(std::ptr::without_provenance(start), len, 16).collect::<Vec<_>>();
        assert_eq!(pieces(35, 50), [0..13, 13..29, 29..45, 45..50]);
        assert_eq!(pieces(32, 32), [0..16, 16..32]);
        assert_eq!(pieces(47, 17), [0..1, 1..17]);
        assert_eq!((pieces(35, 16).len(), pieces(35, 0).len()), (1, 0));
    }
}
