//! Finds out what many ranges of addresses cover, and whether any two overlap, in whatever order threads meet them.
//!
//! Each worker has a set of its own, so adding a range needs no atomic. Long ranges are listed, and short
//! ones are bits in pages that are made on demand. The sets are compared when the walk has ended.

use super::pointer::HostPtr;
use crate::engine::schedule::WorkerPool;
use foldhash::HashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// A page has one bit for each of this many granules.
const PAGE: usize = 4096;
/// A set lists this many ranges before it makes a page, so that a value whose blocks lie in order needs none.
const FEW: usize = 48;
/// How many pages are allocated at a time.
const SHELF: usize = 32;
/// How many pages it can find with no hashing.
const RECENT: usize = 1024;
/// Fewer ranges and pages than this are not worth another thread.
const LEAST_SHARE: usize = 128;

type BitPage = [u64; PAGE / 64];

/// The address of a page's first granule, plus the logarithm of the granule's size, plus one.
type PageKey = usize;

#[derive(Default)]
pub(crate) struct RangeSet {
    listed: SmallVec<[Range<usize>; 8]>,
    /// The pages, [`SHELF`] to a list. Freeing each alone, from another thread, would take as long as comparing them.
    shelves: Vec<Vec<BitPage>>,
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
            Some((its, page)) if its == key && last - first < 64 && first / PAGE == last / PAGE => {
                // SAFETY: by the invariant that is a page of this set, which is borrowed mutably.
                let page = unsafe { &mut *page.raw().cast::<BitPage>() };
                // It takes no branch on whether the bits are in one word or in two.
                let (bits, low) =
                    ((u64::MAX >> (63 - (last - first))).rotate_left(first as u32), u64::MAX << (first % 64));
                for (granule, bits) in [(first, bits & low), (last, bits & !low)] {
                    self.overlaps_itself |= page[granule % PAGE / 64] & bits != 0;
                    page[granule % PAGE / 64] |= bits;
                }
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
                self.shelves[count / SHELF].push([0; PAGE / 64]);
                count
            });
            // No reference to the shelf's pages is made, so the addresses of the others stay good.
            *recent = (key, HostPtr::new(self.shelves[index / SHELF].as_mut_ptr().wrapping_add(index % SHELF).cast()));
        }
        // SAFETY: by the invariant that is a page of this set, which is borrowed mutably.
        let page = unsafe { &mut *recent.1.raw().cast::<BitPage>() };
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

/// Whether no two ranges overlap. Overlaps within and between the sets that come with `true` are ignored.
pub(crate) fn are_disjoint(sets: &[(&RangeSet, bool)], pool: &WorkerPool) -> bool {
    sets.iter().all(|(set, may_overlap)| *may_overlap || !set.overlaps_itself)
        && pool.all(sectors(sets.iter().map(|(set, _)| *set), pool).into_iter(), |sector| are_disjoint_in(sets, sector))
}

/// Cuts the whole address space into *sectors*, at most one for each thread. About as many ranges and pages start in each.
fn sectors<'a>(sets: impl Iterator<Item = &'a RangeSet> + Clone, pool: &WorkerPool) -> SmallVec<[Range<usize>; 1]> {
    let count: usize = sets.clone().map(|set| set.listed.len() + set.indices.len()).sum();
    if count <= LEAST_SHARE {
        return SmallVec::from_buf([0..usize::MAX; 1]);
    }
    let threads = (count / LEAST_SHARE).min(pool.threads());
    let (step, mut starts) = (count / threads / 16, Vec::new());
    for set in sets {
        starts.extend(set.listed.iter().step_by(step).map(|range| range.start));
        starts.extend(set.indices.keys().step_by(step));
    }
    starts.sort_unstable();
    let bound = |index: usize| starts.get(index * starts.len() / threads).map_or(usize::MAX, |start| *start);
    (0..threads).map(|index| if index == 0 { 0 } else { bound(index) }..bound(index + 1)).collect()
}

/// The pages whose keys are in a sector, each with what its set comes with. Those of one key are together.
fn pages_in<'a, T: Copy>(
    sets: impl Iterator<Item = (&'a RangeSet, T)>,
    sector: &Range<usize>,
) -> Vec<(PageKey, T, &'a BitPage)> {
    let mut pages = Vec::new();
    for (set, with) in sets {
        let inside = set.indices.iter().filter(|(key, _)| sector.contains(key));
        pages.extend(inside.map(|(key, index)| (*key, with, &set.shelves[index / SHELF][index % SHELF])));
    }
    pages.sort_unstable_by_key(|(key, ..)| *key);
    pages
}

/// [`are_disjoint`] for the ranges that touch a sector, and the pages whose keys are in it.
fn are_disjoint_in(sets: &[(&RangeSet, bool)], sector: Range<usize>) -> bool {
    let pages = pages_in(sets.iter().copied(), &sector);
    let bytes = pages.iter().map(|(key, ..)| bytes_of(*key).0);
    let Range { start, end } = bytes.fold(sector, |all, page| all.start.min(page.start)..all.end.max(page.end));
    let mut listed = <[SmallVec<[Range<usize>; 16]>; 2]>::default();
    for &(set, may_overlap) in sets {
        let touching = set.listed.iter().filter(|range| range.end >= start && range.start < end);
        listed[usize::from(may_overlap)].extend(touching.cloned());
    }
    listed.iter_mut().for_each(|ranges| ranges.sort_unstable_by_key(|range| range.start));
    let [strict, lenient] = &mut listed;
    lenient.dedup_by(|later, earlier| {
        let joins = later.start <= earlier.end;
        if joins {
            earlier.end = earlier.end.max(later.end);
        }
        joins
    });
    strict.windows(2).all(|pair| pair[0].end <= pair[1].start)
        && lenient.iter().all(|range| touching(strict, range).next().is_none())
        && pages.chunk_by(|a, b| a.0 == b.0).all(|group| are_pages_disjoint(group, &listed))
}

/// Compares the pages of one key with each other, and with sorted ranges: those that may overlap are the second list.
fn are_pages_disjoint(group: &[(PageKey, bool, &BitPage)], listed: &[SmallVec<[Range<usize>; 16]>; 2]) -> bool {
    let ((bytes, shift), mut all, mut common) = (bytes_of(group[0].0), [[0; PAGE / 64]; 2], 0);
    for &(_, may_overlap, page) in group {
        for (sum, word) in all[usize::from(may_overlap)].iter_mut().zip(page) {
            common |= if may_overlap { 0 } else { *sum & word };
            *sum |= word;
        }
    }
    common |= all[0].iter().zip(&all[1]).fold(0, |common, (strict, lenient)| common | (strict & lenient));
    for (ranges, others) in [(&listed[0], &all[..]), (&listed[1], &all[..1])] {
        for range in touching(ranges, &bytes) {
            let [first, last] = [range.start.max(bytes.start), range.end.min(bytes.end) - 1].map(|at| at - bytes.start);
            for_each_word(first >> shift, last >> shift, |index, bits| {
                others.iter().for_each(|page| common |= page[index] & bits);
            });
        }
    }
    common == 0
}

/// Ranges that cover what some sets do, in no order. They may overlap. The sets must have only whole granules, of one
/// size. A range may be joined to one that ends at or after `padding` of its start.
pub(crate) fn union_of<'a>(
    sets: impl Iterator<Item = &'a RangeSet> + Clone + Sync,
    padding: impl Fn(usize) -> usize + Sync,
    pool: &WorkerPool,
) -> Vec<Range<usize>> {
    let sectors = sectors(sets.clone(), pool);
    let mut found = vec![Vec::<Range<usize>>::new(); sectors.len()];
    pool.for_each(sectors.iter().zip(&mut found), |(sector, found)| {
        for group in pages_in(sets.clone().map(|set| (set, ())), sector).chunk_by(|a, b| a.0 == b.0) {
            let ((Range { start, .. }, shift), mut all): (_, BitPage) = (bytes_of(group[0].0), [0; PAGE / 64]);
            group.iter().for_each(|(.., page)| all.iter_mut().zip(*page).for_each(|(sum, word)| *sum |= word));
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
    sets.flat_map(|set| set.listed.iter().cloned()).chain(found.into_iter().flatten()).collect()
}

/// The bytes of a page, and the logarithm of a granule's size.
fn bytes_of(key: PageKey) -> (Range<usize>, usize) {
    let (start, shift) = (key / PAGE * PAGE, key % PAGE - 1);
    (start..start + (PAGE << shift), shift)
}

/// Those of some sorted, disjoint ranges that have a byte in `bytes`.
fn touching<'a>(ranges: &'a [Range<usize>], bytes: &Range<usize>) -> impl Iterator<Item = &'a Range<usize>> {
    let end = bytes.end;
    ranges[ranges.partition_point(|range| range.end <= bytes.start)..].iter().take_while(move |range| range.start < end)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ranges that do not overlap, of whole granules of 8 bytes. Most are short, and some touch.
    fn ranges(rng: &mut fastrand::Rng) -> Vec<Range<usize>> {
        let mut end = 1 << 20;
        let next = |_| {
            let most = *rng.choice(&[4, 4, 70, 2000]).unwrap();
            let start = end + 8 * rng.usize(..3);
            end = start + 8 * rng.usize(1..most);
            start..end
        };
        (0..2000).map(next).collect()
    }

    #[test]
    fn one_overlap_is_found_in_whichever_sector_and_sets_it_is() {
        rayon_core::ThreadPoolBuilder::new().num_threads(5).build().unwrap().install(|| {
            let (mut rng, pool) = (fastrand::Rng::with_seed(1), WorkerPool::default());
            for round in 0..200 {
                let (mut ranges, has_overlap) = (ranges(&mut rng), round % 8 != 0);
                let overlapped = ranges[rng.usize(..ranges.len())].clone();
                let start = overlapped.start + 8 * rng.usize(..overlapped.len() / 8);
                ranges.extend(has_overlap.then_some(start..start + 8));
                rng.shuffle(&mut ranges);
                let mut sets = <[RangeSet; 4]>::default();
                ranges.into_iter().for_each(|range| sets[rng.usize(..4)].add(range, 3));
                assert_eq!(sectors(sets.iter(), &pool).len(), 5);
                assert_eq!(
                    are_disjoint(&sets.each_ref().map(|set| (set, false)), &pool),
                    !has_overlap,
                    "round {round}"
                );
            }
        });
    }
}
