//! Gives the memory that a value reaches its addresses in a saved value: the root first, and then a zone for each type.

use super::format::BASE;
use super::sections::refusal;
use crate::engine::download::{BlockRun, Failure, Held, Listing, Memory, Origin, Stretch};
use crate::engine::plan::Plan;
use crate::engine::schedule::{WorkerPool, sort_by_key};
use crate::error::{Problem, short_name};
use foldhash::HashMap;
use std::ops::Range;

/// A stretch of zeros that is this long is left out of the body.
const LEAST_HOLE: usize = 4096;

/// Ranges of addresses, and where each now starts. It serves saving and restoring.
pub(super) struct Relocation {
    /// It comes first, since it may lie in the padding of another.
    pub root: (Range<usize>, usize),
    /// In order.
    pub others: Vec<(Range<usize>, usize)>,
}

impl Relocation {
    /// Looks addresses up. Each usually lies in the same range as the one before, and then it need not search.
    pub fn cursor(&self) -> impl FnMut(usize) -> Option<usize> {
        let mut last = &self.root;
        move |address| {
            if self.root.0.contains(&address) {
                return Some(address - self.root.0.start + self.root.1);
            }
            if !last.0.contains(&address) {
                last = self.others[..self.others.partition_point(|(range, _)| range.start <= address)].last()?;
            }
            last.0.contains(&address).then(|| address - last.0.start + last.1)
        }
    }

    /// Gives a pointer its new value. One that leads to nothing becomes null.
    pub fn pointers(&self) -> impl FnMut(Held, usize) -> usize {
        let mut targets = self.cursor();
        move |held, address| match held {
            Held::Inside => targets(address).unwrap_or(0),
            Held::End => targets(address.wrapping_sub(1)).map_or(0, |last| last + 1),
            Held::Nothing => 0,
        }
    }

    /// The recorded lengths of some listings, and their pointers to no elements, at the new addresses.
    pub fn recorded(&self, listings: &[Listing]) -> [Vec<(usize, usize)>; 2] {
        let (mut slots, mut targets) = (self.cursor(), self.cursor());
        let lengths = listings.iter().flat_map(|listing| &listing.lengths);
        let lengths = lengths.filter_map(|&(address, len)| Some((targets(address)?, len))).collect();
        let empties = listings.iter().flat_map(|listing| &listing.empties);
        [lengths, empties.filter_map(|&(slot, address)| Some((slots(slot)?, targets(address).unwrap_or(0)))).collect()]
    }
}

pub(super) struct Arrangement {
    pub relocation: Relocation,
    pub zones: Vec<ArrangedZone>,
}

pub(super) struct ArrangedZone {
    pub plan: &'static Plan,
    pub bytes: Range<usize>,
    /// Its data, in order. The rest of it is zeros.
    pub stretches: Vec<Stretch>,
}

impl ArrangedZone {
    pub fn extents(&self) -> Vec<Range<usize>> {
        let groups = self.stretches.chunk_by(|first, next| next.to - (first.to + first.len) < LEAST_HOLE);
        groups.map(|group| group[0].to..group[group.len() - 1].to + group[group.len() - 1].len).collect()
    }

    /// Adds a run at the end, without its spare capacity, and returns its new address.
    fn push(&mut self, run: &BlockRun, spares: &[Range<usize>]) -> usize {
        let to = self.bytes.end + (run.start.wrapping_sub(self.bytes.end) & (run.align - 1));
        let first = spares.partition_point(|spare| spare.start < run.start);
        let inside = spares[first..].iter().take_while(|spare| spare.start < run.end);
        let mut from = run.start;
        for spare in inside.chain([&(run.end..run.end)]) {
            self.stretches.extend((from < spare.start).then(|| Stretch {
                from,
                to: to + from - run.start,
                len: spare.start - from,
            }));
            from = from.max(spare.end);
        }
        self.bytes.end = to + run.end - run.start;
        to
    }
}

pub(super) fn arrange(origin: Origin, listings: &mut [Listing], memory: &Memory) -> Result<Arrangement, Failure> {
    let pool = memory.pool;
    let mut spares: Vec<_> = listings.iter_mut().flat_map(|listing| std::mem::take(&mut listing.spares)).collect();
    sort_by_key(pool, &mut spares, |spare| spare.start as u64);
    let runs = disjoint_runs(Listing::runs(listings, origin.program, memory), pool)?;

    // The runs of each zone, by their indices.
    let (mut groups, mut known) = (Vec::<Vec<usize>>::new(), HashMap::default());
    for (index, run) in runs.iter().enumerate() {
        let count = known.len();
        let group = *known.entry((run.plan.signature, run.plan.class)).or_insert(count);
        groups.resize_with(known.len(), Vec::new);
        groups[group].push(index);
    }
    // What a download needs then comes in one copy, as after an upload.
    groups.sort_by_key(|group| (runs[group[0]].plan.class, runs[group[0]].plan.is_unread()));

    let plan = origin.program.root();
    let root = origin.address..origin.address + origin.len.unwrap_or(1) * plan.stride;
    let stretches =
        (!root.is_empty()).then_some(Stretch { from: root.start, to: BASE, len: root.len() }).into_iter().collect();
    let mut zones = vec![ArrangedZone { plan, bytes: BASE..BASE + root.len(), stretches }];
    // A link to the end of one array must not become a link to the start of the next.
    let gap = usize::from(!origin.program.target_types.is_empty());
    let (mut others, mut end) = (runs.iter().map(|run| (run.start..run.end, 0)).collect::<Vec<_>>(), BASE + root.len());
    for group in groups {
        let plan = runs[group[0]].plan;
        let start = (end + gap).next_multiple_of(plan.align);
        let mut zone = ArrangedZone { plan, bytes: start..start, stretches: Vec::new() };
        for index in group {
            others[index].1 = zone.push(&runs[index], &spares);
            zone.bytes.end += gap;
        }
        end = zone.bytes.end;
        zones.push(zone);
    }
    Ok(Arrangement { relocation: Relocation { root: (root, BASE), others }, zones })
}

/// Puts runs in order. Those that overlap are joined, and so are those that touch, as rows may need to.
fn disjoint_runs(mut runs: Vec<BlockRun>, pool: &WorkerPool) -> Result<Vec<BlockRun>, Failure> {
    sort_by_key(pool, &mut runs, |run| run.start as u64);
    runs.dedup_by(|next, run| run.absorb(next));
    let Some(conflict) = runs.windows(2).find(|pair| pair[1].start < pair[0].end) else { return Ok(runs) };
    let [first, second] = [0, 1].map(|index| short_name(conflict[index].plan.shape.name()));
    let remedy = "point each `*const` field at memory of its own type";
    Err(refusal(Problem::Overlap, format!("reaches the same bytes as `{first}` and as `{second}`; {remedy}")))
}
