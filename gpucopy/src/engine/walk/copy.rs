//! Copies runs of bytes, most of which are too short to be worth a call. Nothing here needs alignment.

use std::ptr::copy_nonoverlapping;

/// Copies `N` to `2 * N` bytes as two runs of `N`, which may overlap.
///
/// # Safety
///
/// That of `copy_nonoverlapping`, for a `len` in that range.
#[inline(always)]
unsafe fn copy_ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: one run starts where the `len` bytes do, the other ends where they do, and neither is longer.
    unsafe {
        copy_nonoverlapping(from, to, N);
        copy_nonoverlapping(from.add(len - N), to.add(len - N), N);
    }
}

/// Copies `len` bytes from the first address of each pair to the second, with no call if they are few.
///
/// # Safety
///
/// That of `copy_nonoverlapping`, for each pair.
#[inline(always)]
pub(crate) unsafe fn copy_each(pairs: impl Iterator<Item = (*const u8, *mut u8)>, len: usize) {
    macro_rules! each {
        ($copy:expr, $len:expr) => {
            // SAFETY: each arm below copies exactly `len` bytes, and gives `copy_ends` a length in its range.
            pairs.fold((), |(), (from, to)| unsafe { $copy(from, to, $len) })
        };
    }
    match len {
        1 => each!(copy_nonoverlapping, 1),
        2..4 => each!(copy_ends::<2>, len),
        4 => each!(copy_nonoverlapping, 4),
        5..8 => each!(copy_ends::<4>, len),
        8 => each!(copy_nonoverlapping, 8),
        9..=16 => each!(copy_ends::<8>, len),
        17..=32 => each!(copy_ends::<16>, len),
        33..=64 => each!(copy_ends::<32>, len),
        _ => each!(copy_nonoverlapping, len),
    }
}

/// Copies `count` runs of `len` bytes. Each side is its first address, and the step from one run to the next.
///
/// # Safety
///
/// That of `copy_nonoverlapping`, for each run.
#[inline(never)]
pub(crate) unsafe fn copy_spaced(from: (*const u8, usize), to: (*mut u8, usize), count: usize, len: usize) {
    let run = |index: usize| (from.0.wrapping_add(index * from.1), to.0.wrapping_add(index * to.1));
    // SAFETY: these are the runs.
    unsafe { copy_each((0..count).map(run), len) }
}

/// `memcpy`, with no call for a short length.
///
/// # Safety
///
/// That of `copy_nonoverlapping`.
#[inline(always)]
pub(crate) unsafe fn copy_bytes(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each arm copies exactly `len` bytes, and gives `copy_ends` a length in its range.
    unsafe {
        match len {
            65.. => copy_nonoverlapping(from, to, len),
            33.. => copy_ends::<32>(from, to, len),
            17.. => copy_ends::<16>(from, to, len),
            8.. => copy_ends::<8>(from, to, len),
            4.. => copy_ends::<4>(from, to, len),
            2.. => copy_ends::<2>(from, to, len),
            1 => copy_nonoverlapping(from, to, 1),
            0 => {}
        }
    }
}

/// [`copy_bytes`] with fewer branches, for lengths that differ from one call to the next, as those of words do.
///
/// # Safety
///
/// That of `copy_nonoverlapping`.
#[inline(always)]
pub(crate) unsafe fn copy_short(from: *const u8, to: *mut u8, len: usize) {
    if !(8..=32).contains(&len) {
        // SAFETY: the arguments are passed on as they are.
        return unsafe { copy_bytes(from, to, len) };
    }
    for start in [0, 8.min(len - 8), 16.min(len - 8), len - 8] {
        // SAFETY: each run of 8 ends within the `len` bytes.
        unsafe { copy_nonoverlapping(from.add(start), to.add(start), 8) };
    }
}
