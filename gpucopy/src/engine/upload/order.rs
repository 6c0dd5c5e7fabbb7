//! Sorts the entries of a host map into the order that they have on the device.
//!
//! Entries are sorted by a *digit*: a word with the next few bytes of the key. Those whose digits tie are
//! then sorted by the digit after. So comparing reads no key, and long keys cost only where they are alike.

use super::block::Entry;
use super::replay::pack_leaf;
use crate::engine::plan::{Key, MapStep, Op, Program, SortingBytes, Step};
use crate::engine::schedule::{WorkerPool, sort_by_key};
use crate::engine::walk::{AHEAD, HostPtr, advise_huge_pages, prefetch};
use crate::types::shape::Elements;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Fewer entries than this are sorted by one thread.
const LONG: usize = 1 << 14;

/// Two keys of a map are equal on the device.
pub(crate) struct EqualKeys;

impl Entry {
    pub fn new(key: *const u8, value: *const u8) -> Self {
        Entry { parts: [key, value].map(HostPtr::new), digit: 0 }
    }
}

/// Room for the device bytes of a key.
pub(super) type KeyBytes = smallvec::SmallVec<[u8; 64]>;

/// The bytes of a host key that is a string, or the device bytes of any other. They are the key's own, or in `buffer`.
///
/// # Safety
///
/// `key` must be a valid key of this map, for `'a`.
#[inline(always)]
pub(super) unsafe fn host_key<'a>(
    program: &'static Program,
    map: &MapStep,
    key: HostPtr,
    buffer: &'a mut KeyBytes,
) -> &'a [u8] {
    match (&map.key, &program.plans[map.parts[0].0].steps[..]) {
        // SAFETY: the key is a valid string, whose bytes are these.
        (Key::Text(view), _) => unsafe {
            let Elements { start, len } = view(key.raw());
            std::slice::from_raw_parts(start, len)
        },
        (Key::Value(size, _), [Step { host: 0, device: 0, op: Op::Copy(len), .. }]) if len == size => {
            // SAFETY: the key's host bytes are its device bytes.
            unsafe { std::slice::from_raw_parts(key.raw(), *size) }
        }
        (Key::Value(size, _), steps) => {
            *buffer = KeyBytes::from_elem(0, *size);
            // SAFETY: such a key is a leaf that starts its entry, and has that size on the device.
            unsafe { pack_leaf(program, steps, key.raw(), buffer.as_mut_ptr()) };
            buffer
        }
    }
}

/// The bytes by which a host key sorts on the device. They are the key's own, or in `buffer`.
///
/// # Safety
///
/// `key` must be a valid key of this map, for `'a`.
#[inline(always)]
pub(crate) unsafe fn sorting_bytes<'a>(
    program: &'static Program,
    map: &MapStep,
    key: HostPtr,
    buffer: &'a mut SortingBytes,
) -> &'a [u8] {
    if let Key::Text(view) = &map.key {
        // SAFETY: the key is a valid string, whose bytes are these.
        return unsafe {
            let Elements { start, len } = view(key.raw());
            std::slice::from_raw_parts(start, len)
        };
    }
    let mut bytes = KeyBytes::new();
    // SAFETY: the key is valid.
    map.key.sorting_bytes(unsafe { host_key(program, map, key, &mut bytes) }, buffer);
    buffer
}

/// Lists the entries of a map, in no order.
///
/// # Safety
///
/// `value` must be a valid map of this type.
pub(crate) unsafe fn list_entries(map: &MapStep, value: HostPtr, pool: &WorkerPool) -> Vec<Entry> {
    // SAFETY: the map is valid.
    let len = unsafe { (map.access.len)(value.raw()) };
    let mut entries = Vec::<Entry>::with_capacity(len);
    advise_huge_pages(entries.as_mut_ptr().cast(), len * size_of::<Entry>());
    // A thread must step over the entries before its own, so only a few threads share a map, and only a large one.
    let share = if len < 16 * LONG { len.max(1) } else { len.div_ceil(pool.threads().min(8)) };
    pool.for_each(entries.spare_capacity_mut()[..len].chunks_mut(share).enumerate(), |(index, rooms)| {
        let (range, mut rooms) = (index * share..index * share + rooms.len(), rooms.iter_mut());
        let mut keep = |key, value| _ = rooms.next().map(|room| room.write(Entry::new(key, value)));
        // SAFETY: the map is valid.
        unsafe { (map.access.entries)(value.raw(), range, &mut keep) };
    });
    // SAFETY: the map has that many entries, so each room was written.
    unsafe { entries.set_len(len) };
    entries
}

/// # Safety
///
/// Each entry must have a valid key of this map.
pub(crate) unsafe fn sort_entries(
    program: &'static Program,
    map: &MapStep,
    entries: &mut [Entry],
    pool: &WorkerPool,
) -> Result<(), EqualKeys> {
    Sorter { program, map, pool }.sort(entries, 0)
}

/// Invariant: every entry that it is given has a valid key of its map.
struct Sorter<'a> {
    program: &'static Program,
    map: &'a MapStep,
    pool: &'a WorkerPool,
}

impl Sorter<'_> {
    /// Sets each digit to the `depth`th of its key. Returns whether any key has more digits.
    fn set_digits(&self, entries: &mut [Entry], depth: usize) -> bool {
        // A string may be the start of another, so its digit ends with how many bytes are left.
        let width = if let Key::Text(_) = self.map.key { 7 } else { 8 };
        let (mut packed, mut buffer, mut has_more) = (KeyBytes::new(), SortingBytes::new(), false);
        for index in 0..entries.len() {
            entries.get(index + AHEAD).into_iter().for_each(|later| prefetch(later.parts[0].raw(), 1));
            if let (Key::Text(view), Some(later)) = (&self.map.key, entries.get(index + AHEAD / 2)) {
                // SAFETY: by the invariant, the key is a valid string.
                prefetch(unsafe { view(later.parts[0].raw()) }.start.wrapping_add(depth * width), 1);
            }
            // SAFETY: by the invariant, the key is valid.
            let key = unsafe { host_key(self.program, self.map, entries[index].parts[0], &mut packed) };
            if let Some(word) = self.map.key.sorting_word(key) {
                entries[index].digit = word;
                continue;
            }
            let bytes = self.map.key.sorting_bytes(key, &mut buffer);
            let rest = bytes.get(depth * width..).unwrap_or_default();
            let short =
                || rest.iter().zip((0..8).rev()).fold(0, |word, (byte, place)| word | u64::from(*byte) << (8 * place));
            let word = rest.first_chunk().map_or_else(short, |word| u64::from_be_bytes(*word));
            entries[index].digit = if width == 7 { word & !0xff | rest.len().min(8) as u64 } else { word };
            has_more |= rest.len() > width;
        }
        has_more
    }

    /// Sorts entries whose keys agree in their first `depth` digits.
    fn sort(&self, entries: &mut [Entry], depth: usize) -> Result<(), EqualKeys> {
        let (mut next, mut waiting) = (Some((entries, depth)).filter(|(entries, _)| entries.len() > 1), Vec::new());
        while let Some((entries, depth)) = next.take().or_else(|| waiting.pop()) {
            if let (Key::Value(..), 2) = (&self.map.key, depth) {
                // Each digit of such a key costs as much as the whole of it.
                // SAFETY: by the invariant, the key is valid.
                let key = |entry: &Entry| unsafe {
                    sorting_bytes(self.program, self.map, entry.parts[0], &mut SortingBytes::new()).to_vec()
                };
                entries.sort_by_cached_key(key);
                entries.iter().map(key).is_sorted_by(|a, b| a < b).then_some(()).ok_or(EqualKeys)?;
                continue;
            }
            let (has_more, is_long) = (AtomicBool::new(false), entries.len() >= LONG);
            let set_digits = |some| _ = has_more.fetch_or(self.set_digits(some, depth), Relaxed);
            self.pool.for_each(entries.chunks_mut(LONG / 4), set_digits);
            sort_by_key(self.pool, entries, |entry| entry.digit);
            // Keys that fit in one digit seldom tie, and threads can share the search for a tie.
            let share = |start: usize| &entries[start..entries.len().min(start + LONG + 1)];
            let lacks_ties = |start| share(start).is_sorted_by(|a, b| a.digit < b.digit);
            if self.pool.all((0..entries.len()).step_by(LONG), lacks_ties) {
                continue;
            }
            let mut shared = Vec::new();
            for tie in entries.chunk_by_mut(|a, b| a.digit == b.digit).filter(|tie| tie.len() > 1) {
                let tie = has_more.load(Relaxed).then_some((tie, depth + 1)).ok_or(EqualKeys)?;
                if is_long && tie.0.len() < LONG { shared.push(tie) } else { waiting.push(tie) }
            }
            let most = shared.len() / 256 + 1;
            self.pool.try_each(shared.chunks_mut(most), |ties| {
                ties.iter_mut().try_for_each(|(tie, depth)| self.sort(tie, *depth))
            })?;
        }
        Ok(())
    }
}
