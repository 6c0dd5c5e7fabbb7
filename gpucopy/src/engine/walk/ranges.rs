//! Finds out what many ranges of addresses cover, and whether any two overlap, in whatever order threads meet them.
//!
//! Each worker has a set of its own, so adding a range needs no atomic. Long ranges are listed, and short
//! ones are bits in pages that are made on demand. The sets are compared when the walk has ended.

use super::pointer::HostPtr;
use crate::engine::schedule::{WorkerPool, sort_by_key};
use foldhash::HashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// A page has one bit for each of this many granules.
const PAGE: usize = 4096;
/// A set lists this many ranges before it makes a page, so that a value whose blocks lie in order needs none.
const FEW: usize = 384;
/// How many pages are allocated at a time.
const SHELF: usize = 32;
/// How many pages it can find with no hashing.
const RECENT: usize = 1024;

type Page = [u64; PAGE / 64];

/// The address of a page's first granule, plus the logarithm of the granule's size, plus one.
type PageKey = usize;

#[derive(Default)]
pub(crate) struct RangeSet {
    listed: SmallVec<[Range<usize>; 8]>,
    /// The pages, [`SHELF`] to a list. Freeing each alone, from another thread, would take as long as comparing them.
    shelves: Vec<Vec<(PageKey, Page)>>,
    indices: HashMap<PageKey, usize>,
    /// The page that was last used, for each of a few hashes of its key. There is none until `listed` is long.
    /// Invariant: each entry is 0 and null, or a key and the address of its page, which no shelf ever moves.
    recent: Option<Box<[(PageKey, HostPtr); RECENT]>>,
    /// Two of its own ranges are known to overlap.
    pub overlaps_itself: bool,
}

impl RangeSet {
    /// Adds a range, and with it the rest of each granule of `1 << shift` bytes that it touches. Ranges that
    /// could overlap must have the same shift.
    #[inline(always)]
    pub fn add(&mut self, range: Range<usize>, shift: u32) {
        let (first, last) = (range.start >> shift, (range.end - 1) >> shift);
        let (key, slot) = (((first / PAGE * PAGE) << shift) + shift as usize + 1, first / PAGE % RECENT);
        match self.recent.as_ref().map(|recent| recent[slot]) {
            Some((its, page)) if its == key && first / 64 == last / 64 => {
                // SAFETY: by the invariant that is a page of this set, which is borrowed mutably.
                let word = unsafe { &mut (*page.raw().cast::<Page>())[first % PAGE / 64] };
                let bits = (2u64 << (last % 64)).wrapping_sub(1 << (first % 64));
                self.overlaps_itself |= *word & bits != 0;
                *word |= bits;
            }
            _ => self.add_slowly(range, (first, last), key),
        }
    }

    #[inline(never)]
    fn add_slowly(&mut self, range: Range<usize>, (first, last): (usize, usize), key: PageKey) {
        if self.listed.len() < FEW || last - first >= PAGE / 8 || first / PAGE != last / PAGE {
            return self.listed.push(range);
        }
        let recent =
            &mut self.recent.get_or_insert_with(|| Box::new([(0, HostPtr::NULL); RECENT]))[first / PAGE % RECENT];
        if recent.0 != key {
            let count = self.indices.len();
            let index = *self.indices.entry(key).or_insert_with(|| {
                self.shelves.resize_with(count / SHELF + 1, || Vec::with_capacity(SHELF));
                self.shelves[count / SHELF].push((key, [0; PAGE / 64]));
                count
            });
            // No reference to the shelf's pages is made, so the addresses of the others stay good.
            let entry = HostPtr::new(self.shelves[index / SHELF].as_mut_ptr().wrapping_add(index % SHELF).cast());
            *recent = (key, entry.add(std::mem::offset_of!((PageKey, Page), 1)));
        }
        // SAFETY: by the invariant that is a page of this set, which is borrowed mutably.
        let page = unsafe { &mut *recent.1.raw().cast::<Page>() };
        for_each_word(first % PAGE, last % PAGE, |index, bits| {
            self.overlaps_itself |= page[index] & bits != 0;
            page[index] |= bits;
        });
    }

    /// Adds exactly this range.
    pub fn add_exactly(&mut self, range: Range<usize>) {
        self.listed.push(range);
    }
}

/// Visits the words of a page that have the bits from `first` to `last`.
#[inline(always)]
fn for_each_word(first: usize, last: usize, mut visit: impl FnMut(usize, u64)) {
    let mut bits = u64::MAX << (first % 64);
    for index in first / 64..last / 64 {
        visit(index, std::mem::replace(&mut bits, u64::MAX));
    }
    visit(last / 64, bits & (u64::MAX >> (63 - last % 64)));
}

/// Whether no range overlaps another, but for those of two sets that both come with `true`: these may overlap
/// one another, and themselves.
pub(crate) fn are_disjoint<'a>(sets: impl Iterator<Item = (&'a RangeSet, bool)>, pool: &WorkerPool) -> bool {
    let (mut listed, mut pages) = (<[SmallVec<[Range<usize>; 16]>; 2]>::default(), Vec::new());
    for (set, may_overlap) in sets {
        if set.overlaps_itself && !may_overlap {
            return false;
        }
        listed[usize::from(may_overlap)].extend(set.listed.iter().cloned());
        pages.extend(set.shelves.iter().flatten().map(|(key, page)| (*key, may_overlap, page)));
    }
    listed.iter_mut().for_each(|ranges| sort_by_key(pool, ranges, |range| range.start as u64));
    let [strict, lenient] = &mut listed;
    lenient.dedup_by(|later, earlier| {
        let joins = later.start <= earlier.end;
        if joins {
            earlier.end = earlier.end.max(later.end);
        }
        joins
    });
    if strict.windows(2).any(|pair| pair[1].start < pair[0].end)
        || lenient.iter().any(|range| touching(strict, range).next().is_some())
    {
        return false;
    }

    sort_by_key(pool, &mut pages, |(key, ..)| *key as u64);
    let groups: Vec<_> = pages.chunk_by(|a, b| a.0 == b.0).collect();
    let compare = |group: &&[(PageKey, bool, &Page)]| {
        let (start, shift) = start_and_shift(group[0].0);
        let (bytes, mut all, mut common) = (start..start + (PAGE << shift), [[0; PAGE / 64]; 2], 0);
        for &(_, may_overlap, page) in *group {
            for (sum, word) in all[usize::from(may_overlap)].iter_mut().zip(page) {
                common |= if may_overlap { 0 } else { *sum & word };
                *sum |= word;
            }
        }
        common |= all[0].iter().zip(&all[1]).fold(0, |common, (strict, lenient)| common | (strict & lenient));
        for (ranges, others) in [(&listed[0], &all[..]), (&listed[1], &all[..1])] {
            for range in touching(ranges, &bytes) {
                let (first, last) = (range.start.max(start) - start, range.end.min(bytes.end) - 1 - start);
                for_each_word(first >> shift, last >> shift, |index, bits| {
                    others.iter().for_each(|page| common |= page[index] & bits);
                });
            }
        }
        common == 0
    };
    pool.try_each(groups.chunks(32), |groups| groups.iter().all(compare).then_some(()).ok_or(())).is_ok()
}

/// Ranges that cover what some sets do, in no order. They may overlap. The sets must have only whole granules, of one
/// size. A range may be joined to one that ends at or after `padding` of its start.
pub(crate) fn union_of<'a>(
    sets: impl Iterator<Item = &'a RangeSet>,
    padding: impl Fn(usize) -> usize + Sync,
    pool: &WorkerPool,
) -> Vec<Range<usize>> {
    let (mut ranges, mut pages) = (Vec::new(), Vec::new());
    for set in sets {
        ranges.extend(set.listed.iter().cloned());
        pages.extend(set.shelves.iter().flatten().map(|(key, page)| (*key, page)));
    }
    sort_by_key(pool, &mut pages, |(key, _)| *key as u64);
    let groups: Vec<_> = pages.chunk_by(|a, b| a.0 == b.0).collect();
    let mut found = vec![Vec::<Range<usize>>::new(); groups.len().div_ceil(32)];
    pool.for_each(groups.chunks(32).zip(&mut found), |(groups, found)| {
        for group in groups {
            let ((start, shift), mut all): (_, Page) = (start_and_shift(group[0].0), [0; PAGE / 64]);
            group.iter().for_each(|(_, page)| all.iter_mut().zip(*page).for_each(|(sum, word)| *sum |= word));
            for (first, mut word) in (0..).step_by(64).zip(all) {
                while word != 0 {
                    let low = word.trailing_zeros() as usize;
                    let len = (word >> low).trailing_ones() as usize;
                    let (from, to) = (start + ((first + low) << shift), start + ((first + low + len) << shift));
                    match found.last_mut() {
                        Some(last) if last.end >= padding(from) => last.end = to,
                        _ => found.push(from..to),
                    }
                    // The carry clears the lowest run of ones.
                    word &= word.wrapping_add(1 << low);
                }
            }
        }
    });
    ranges.extend(found.into_iter().flatten());
    ranges
}

/// The address of a page's first granule, and the logarithm of a granule's size.
fn start_and_shift(key: PageKey) -> (usize, usize) {
    (key / PAGE * PAGE, key % PAGE - 1)
}

/// Those of some sorted, disjoint ranges that have a byte in `bytes`.
fn touching<'a>(ranges: &'a [Range<usize>], bytes: &Range<usize>) -> impl Iterator<Item = &'a Range<usize>> {
    let end = bytes.end;
    ranges[ranges.partition_point(|range| range.end <= bytes.start)..].iter().take_while(move |range| range.start < end)
}
