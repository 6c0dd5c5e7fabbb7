//! The lengths of arrays that the device has no number for. The host records them at upload, by the address of
//! each array, so a kernel may move or swap such pointers but cannot make one up.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

/// The device address of an array, and its length.
type RecordedArray = (usize, usize);

/// About the most entries in a run, which bounds the cost of adding one in its middle.
const RUN: usize = 4096;
/// An array that is further than this from the last one starts a new run.
const NEAR: usize = 64 << 10;

#[derive(Clone, Default)]
pub(crate) struct RecordedLengths {
    /// Sorted entries, by the address of the first. No run starts inside another.
    runs: BTreeMap<usize, Vec<RecordedArray>>,
    /// How many such pointers went up as null. A download that finds more has lost an array.
    pub nulls: usize,
    /// For each pointer to an empty array, in order: its own address, and the address that it holds. Unless that is
    /// null, another array may start there too.
    empties: Vec<[usize; 2]>,
    /// The arrays that start where a longer one does. Only those that are read and never written can.
    prefixes: BTreeSet<RecordedArray>,
}

/// What one thread records while it packs.
#[derive(Default)]
pub(crate) struct LengthLog {
    /// By plan, since each has a zone of its own.
    open: Vec<Vec<RecordedArray>>,
    runs: Vec<Vec<RecordedArray>>,
    pub empties: Vec<[usize; 2]>,
}

impl LengthLog {
    /// The arrays must be in the order of their addresses.
    #[inline]
    pub fn add(&mut self, plan: usize, arrays: &[RecordedArray]) {
        let Some((first, _)) = arrays.first() else { return };
        if plan >= self.open.len() {
            self.open.resize_with(plan + 1, Vec::new);
        }
        let run = &mut self.open[plan];
        if run.last().is_some_and(|(last, _)| first.wrapping_sub(last + 1) >= NEAR || run.len() >= RUN) {
            self.runs.push(run.clone());
            run.clear();
        }
        run.extend_from_slice(arrays);
    }

    /// Ends its runs, since another thread's arrays may come next on the device.
    pub fn end_task(&mut self) {
        for run in self.open.iter_mut().filter(|run| !run.is_empty()) {
            self.runs.push(run.clone());
            run.clear();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.empties.is_empty()
    }
}

impl RecordedLengths {
    pub fn new(logs: Vec<LengthLog>) -> Self {
        let (mut lengths, mut runs) = (RecordedLengths::default(), Vec::new());
        for mut log in logs {
            runs.append(&mut log.runs);
            lengths.empties.append(&mut log.empties);
        }
        lengths.nulls = lengths.empties.iter().filter(|[_, address]| *address == 0).count();
        lengths.empties.sort_unstable();
        runs.sort_unstable_by_key(|run| run[0].0);
        let mut runs = runs.into_iter().peekable();
        while let Some(mut run) = runs.next() {
            let (len, mut last) = (run.len(), run[run.len() - 1].0);
            while let Some(inside) = runs.next_if(|next| next[0].0 <= last) {
                last = last.max(inside[inside.len() - 1].0);
                run.extend(inside);
            }
            let is_sorted = run.len() == len;
            if !is_sorted {
                // Arrays that are only read may start together, and the longest then stands for all.
                run.sort_by_key(|&(address, len)| (address, std::cmp::Reverse(len)));
                lengths.prefixes.extend(prefixes_in(&run));
            }
            lengths.insert(run, is_sorted);
        }
        lengths
    }

    /// Those of a saved value, in any order. Where several arrays start together, the shorter ones are prefixes.
    pub fn of_entries(mut entries: Vec<RecordedArray>, mut empties: Vec<[usize; 2]>, nulls: usize) -> Self {
        entries.sort_unstable_by_key(|&(address, len)| (address, std::cmp::Reverse(len)));
        empties.sort_unstable();
        let mut lengths =
            RecordedLengths { nulls, empties, prefixes: prefixes_in(&entries).collect(), ..Self::default() };
        lengths.insert(entries, false);
        lengths
    }

    pub fn prefixes(&self) -> impl Iterator<Item = RecordedArray> {
        self.prefixes.iter().copied()
    }

    /// For memory that is all zeros.
    pub fn all_null() -> Self {
        RecordedLengths { nulls: usize::MAX, ..Self::default() }
    }

    /// The entries must lie between two runs. Of those with one address, the first is kept.
    fn insert(&mut self, mut entries: Vec<RecordedArray>, is_sorted: bool) {
        if is_sorted {
            self.runs.insert(entries[0].0, entries);
            return;
        }
        entries.sort_by_key(|(address, _)| *address);
        entries.dedup_by_key(|(address, _)| *address);
        self.runs.extend(entries.chunks(RUN).map(|run| (run[0].0, run.to_vec())));
    }

    /// Adds the arrays of an edit, in place of any that had their addresses before.
    pub fn absorb(&mut self, newer: RecordedLengths) {
        self.nulls = self.nulls.saturating_add(newer.nulls);
        self.prefixes.extend(newer.prefixes);
        for empty in newer.empties.into_iter().filter(|[_, address]| *address != 0) {
            self.empties.binary_search(&empty).err().inspect(|index| self.empties.insert(*index, empty));
        }
        for (first, mut run) in newer.runs {
            let before = self.runs.range(..=run[run.len() - 1].0).rev();
            let met: Vec<_> =
                before.take_while(|(_, old)| old[old.len() - 1].0 >= first).map(|(key, _)| *key).collect();
            run.extend(met.iter().filter_map(|key| self.runs.remove(key)).flatten());
            self.insert(run, met.is_empty());
        }
    }

    /// The same for memory that has been copied elsewhere. `moved` gives the new address of an old one.
    pub fn moved(&self, moved: impl Fn(usize) -> Option<usize>) -> Self {
        let mut log = LengthLog::default();
        let entries = self.runs.values().flatten().filter_map(|&(address, len)| Some((moved(address)?, len)));
        entries.for_each(|entry| log.add(0, &[entry]));
        log.end_task();
        let empty = |&[pointer_at, address]: &[usize; 2]| Some([moved(pointer_at)?, moved(address).unwrap_or(0)]);
        log.empties.extend(self.empties.iter().filter_map(empty));
        let prefixes = self.prefixes.iter().filter_map(|&(address, len)| Some((moved(address)?, len))).collect();
        RecordedLengths { nulls: self.nulls, prefixes, ..Self::new(vec![log]) }
    }

    /// Whether the pointer at `pointer_at` went up holding this address, with no elements there.
    pub fn was_empty(&self, pointer_at: usize, address: usize) -> bool {
        self.empties.binary_search(&[pointer_at, address]).is_ok()
    }

    /// Whether an array of this length went up as the start of a longer one.
    pub fn was_prefix(&self, address: usize, len: usize) -> bool {
        self.prefixes.contains(&(address, len))
    }

    pub fn cursor(&self) -> LengthCursor<'_> {
        LengthCursor { lengths: self, rest: Cell::new(&[]) }
    }
}

/// The entries that start where a longer one does. They must be in order, with the longest first.
fn prefixes_in(entries: &[RecordedArray]) -> impl Iterator<Item = RecordedArray> {
    entries.windows(2).filter(|pair| pair[0].0 == pair[1].0 && pair[0].1 > pair[1].1).map(|pair| pair[1])
}

/// Looks lengths up. Walks mostly meet arrays in the order of their addresses, and then it need not search.
#[derive(Clone)]
pub(crate) struct LengthCursor<'a> {
    lengths: &'a RecordedLengths,
    /// The entries after the one that was last found.
    rest: Cell<&'a [RecordedArray]>,
}

impl LengthCursor<'_> {
    #[inline(always)]
    pub fn get(&self, address: usize) -> Option<usize> {
        match self.rest.get() {
            [(next, len), rest @ ..] if *next == address => {
                self.rest.set(rest);
                Some(*len)
            }
            _ => self.search(address),
        }
    }

    #[inline(never)]
    fn search(&self, address: usize) -> Option<usize> {
        let (_, run) = self.lengths.runs.range(..=address).next_back()?;
        let index = run.binary_search_by_key(&address, |(address, _)| *address).ok()?;
        self.rest.set(&run[index + 1..]);
        Some(run[index].1)
    }
}
