//! The memory that edits take and give back. The host alone keeps its books, so taking some makes no driver call.
//!
//! Free ranges lie in typed zones: those of the upload, and those of segments that the store adds. Nothing in use ever
//! moves. A range becomes free only in a sweep, which is told what the value still reaches.

use super::segment::{Segment, at, blocks_of};
use crate::driver::Stream;
use crate::engine::plan::{Class, Plan};
use crate::engine::upload::{Image, LARGE, LARGE_ALIGN, Zone};
use crate::engine::watching;
use crate::error::{Error, Result};
use crate::types::layout::array_align;
use std::collections::BTreeSet;
use std::ops::Range;

/// Ranges are taken in multiples of this, so that none lies in the padding between two arrays. A download would have
/// to check the value twice to tell that from an overlap.
const GRANULE: usize = 16;
/// The least size of a segment that edits share.
const LEAST_SEGMENT: usize = 8 << 10;
/// Such a segment is at most this share of the value, unless one block needs more.
const SEGMENT_SHARE: usize = 32;
/// The least turnover between two sweeps.
const LEAST_TURNOVER: usize = 32 << 10;
/// A sweep is due when the turnover is this share of the value. A smaller share saves memory, and costs more walks.
const TURNOVER_SHARE: usize = 12;
/// What listing a range adds to the turnover, if the range is shorter.
const LEAST_WEIGHT: usize = 32;

/// Zones with the same contents can hold each other's blocks.
type Contents = (u64, Class);

fn contents_of(plan: &Plan) -> Contents {
    (plan.signature, if matches!(plan.class, Class::Root | Class::WriteOnly) { Class::Copied } else { plan.class })
}

/// They sort so that the first one that is long enough is the best fit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct FreeRange {
    contents: Contents,
    /// The bytes of its whole granules.
    usable: usize,
    start: usize,
    end: usize,
}

/// All the memory of a value but its heap.
pub(super) struct Store {
    /// What the upload filled.
    pub image: Segment,
    /// What edits have added since, in the order of their addresses.
    added: Vec<Segment>,
    free: BTreeSet<FreeRange>,
    /// What edits have made or replaced. Each is freed by the first sweep at which the value reaches no byte of it.
    /// Other uploaded memory is never freed, since a kernel may keep a pointer to it where no walk looks.
    watched: Vec<Range<usize>>,
    /// The bytes that edits have made or replaced since the last sweep.
    turnover: usize,
}

impl Store {
    pub fn new(image: Segment) -> Self {
        Store { image, added: Vec::new(), free: BTreeSet::new(), watched: Vec::new(), turnover: 0 }
    }

    /// Forgets every edit, for an upload into the image.
    pub fn reset(&mut self) {
        (self.added, self.free, self.watched, self.turnover) = Default::default();
    }

    /// The image comes first.
    pub fn segments(&self) -> impl Iterator<Item = &Segment> {
        std::iter::once(&self.image).chain(&self.added)
    }

    pub fn bytes(&self) -> usize {
        self.segments().map(Segment::size).sum()
    }

    /// Makes `stream` wait for the last use of all the segments, which are always on one stream. Two threads must not
    /// call it at once.
    pub fn order_on(&self, stream: &Stream) -> Result<()> {
        if self.image.allocation.move_to(stream)? {
            self.added.iter().for_each(|segment| segment.allocation.set_stream(stream));
        }
        Ok(())
    }

    /// The addresses and the plan of the zone that holds `address`.
    pub fn zone_at(&self, address: usize) -> Option<(Range<usize>, &'static Plan)> {
        let added = self.added[..self.added.partition_point(|segment| segment.base <= address)].last();
        let mut zones = std::iter::once(&self.image).chain(added).flat_map(Segment::placed_zones);
        zones.find(|(zone, _)| zone.contains(&address))
    }

    /// The address of `bytes` for blocks of this plan, aligned as an array of that size is.
    pub fn take(&mut self, plan: &'static Plan, bytes: usize, stream: &Stream) -> Result<usize> {
        let (len, contents) = (bytes.min(1 << 60).next_multiple_of(GRANULE), contents_of(plan));
        let align = array_align(len, plan.align).max(if len >= LARGE { LARGE_ALIGN } else { GRANULE });
        if watching::is_on() {
            // Guards need fresh memory, and a pointer that dangles is easier to catch in it.
            let mut segment = Self::segment_of(plan, len + watching::guard_bytes(), len, stream)?;
            segment.blocks = Some(std::iter::once(0..bytes).collect());
            return Ok(self.add_used(segment));
        }
        let best_from = |usable| self.free.range(FreeRange { contents, usable, start: 0, end: 0 }..).next().copied();
        let fits = |free: &FreeRange| free.contents == contents && free.start.next_multiple_of(align) + len <= free.end;
        let found = best_from(len).filter(fits).or_else(|| best_from(len + align - GRANULE).filter(fits));
        let room = match found {
            Some(free) => {
                self.free.remove(&free);
                free.start..free.end
            }
            None => self.grow(plan, len, stream)?,
        };
        let start = room.start.next_multiple_of(align);
        self.free
            .extend([room.start..start, start + len..room.end].into_iter().filter_map(|rest| free(contents, rest)));
        self.watch(start..start + len);
        Ok(start)
    }

    /// The address of a segment of its own for a whole image.
    pub fn take_for(&mut self, image: &Image, stream: &Stream) -> Result<usize> {
        let segment = Segment::new(image.size, image.align, stream)?;
        Ok(self.add_used(Segment { zones: image.zones.clone(), blocks: blocks_of(image), ..segment }))
    }

    /// Adds a segment of at least `len` bytes. Those of one kind double up to a bound, so that they stay few and
    /// little of them is spare.
    fn grow(&mut self, plan: &'static Plan, len: usize, stream: &Stream) -> Result<Range<usize>> {
        let zones = self.added.iter().flat_map(|segment| &segment.zones);
        let alike = zones.filter(|zone| contents_of(zone.plan) == contents_of(plan)).map(|zone| zone.bytes.len());
        let size = alike
            .sum::<usize>()
            .min(self.bytes() / SEGMENT_SHARE)
            .max(LEAST_SEGMENT)
            .next_multiple_of(LARGE_ALIGN)
            .max(len);
        let segment = match Self::segment_of(plan, size, len, stream) {
            Err(Error::OutOfMemory { .. }) if size > len => Self::segment_of(plan, len, len, stream)?,
            segment => segment?,
        };
        let room = segment.base..segment.base + segment.size();
        self.add(segment);
        Ok(room)
    }

    /// A zeroed segment of one zone, for blocks of about `len` bytes.
    fn segment_of(plan: &'static Plan, size: usize, len: usize, stream: &Stream) -> Result<Segment> {
        let mut segment = Segment::new(size, plan.align.max(LARGE_ALIGN), stream)?;
        segment.zones.push(Zone { plan, bytes: 0..size, is_fine: len < LARGE });
        stream.zero(at(segment.base), size).map(|()| segment)
    }

    fn add(&mut self, segment: Segment) {
        self.added.insert(self.added.partition_point(|other| other.base < segment.base), segment);
    }

    fn add_used(&mut self, segment: Segment) -> usize {
        segment.placed_zones().for_each(|(zone, _)| self.watch(zone));
        let base = segment.base;
        self.add(segment);
        base
    }

    /// Has a sweep free these bytes of one zone, once the value reaches none of them.
    pub fn watch(&mut self, range: Range<usize>) {
        self.turnover += range.len().max(LEAST_WEIGHT);
        self.watched.push(range);
    }

    /// Whether edits have moved enough bytes to pay for a walk of the value, whose heap has `heap_bytes` in use.
    pub fn is_due(&self, heap_bytes: usize) -> bool {
        self.turnover > LEAST_TURNOVER && self.turnover > (self.bytes() + heap_bytes) / TURNOVER_SHARE
    }

    /// Starts the count towards the next sweep.
    pub fn put_off(&mut self) {
        self.turnover = 0;
    }

    /// Frees the watched ranges of which no byte is reached, and gives back each segment that is then empty.
    pub fn sweep(&mut self, is_reached: impl Fn(&Range<usize>) -> bool) {
        let mut ranges: Vec<_> = self.free.iter().map(|free| free.start..free.end).collect();
        self.watched.sort_unstable_by_key(|range| (range.start, range.end));
        self.watched.dedup();
        ranges.extend(self.watched.extract_if(.., |range| !is_reached(range)));
        ranges.sort_unstable_by_key(|range| range.start);

        let mut joined: Vec<(Contents, Range<usize>)> = Vec::new();
        for range in ranges {
            let Some((zone, plan)) = self.zone_at(range.start) else { continue };
            // The padding that aligned an array of leaves is freed with the arrays on both sides of it. Among nodes
            // such a gap may be a node that a kernel has kept.
            let is_padding = |gap: Range<usize>| {
                plan.leaf && gap.start.next_multiple_of(array_align(range.len(), 1)) == gap.end && !is_reached(&gap)
            };
            let end = range.end.min(zone.end);
            match joined.last_mut().filter(|(_, last)| last.start >= zone.start) {
                Some((_, last)) if range.start <= last.end || is_padding(last.end..range.start) => {
                    last.end = last.end.max(end);
                }
                _ => joined.push((contents_of(plan), range.start..end)),
            }
        }
        let is_free = |zone: Range<usize>| {
            joined.binary_search_by_key(&(zone.start, zone.end), |(_, range)| (range.start, range.end)).is_ok()
        };
        self.added.retain(|segment| !segment.placed_zones().all(|(zone, _)| is_free(zone)));
        joined.retain(|(_, range)| self.zone_at(range.start).is_some());
        self.free = joined.into_iter().filter_map(|(contents, range)| free(contents, range)).collect();
    }

    /// A store on `stream`'s device with the same books, whose bytes the caller copies. Also returns the addresses of
    /// each segment, and where it starts in the new store.
    pub fn try_clone(&self, stream: &Stream) -> Result<(Store, Moves)> {
        let (mut copy, mut moves) = (Store::new(self.image.twin(stream)?), Moves::new());
        moves.push((self.image.base..self.image.base + self.image.size(), copy.image.base));
        for segment in &self.added {
            let twin = segment.twin(stream)?;
            moves.push((segment.base..segment.base + segment.size(), twin.base));
            copy.add(twin);
        }
        moves.sort_unstable_by_key(|(range, _)| range.start);
        let moved =
            |range: &Range<usize>| find(&moves, range.start).map(|(to, offset)| to + offset..to + offset + range.len());
        copy.free = self.free.iter().filter_map(|old| free(old.contents, moved(&(old.start..old.end))?)).collect();
        (copy.watched, copy.turnover) = (self.watched.iter().filter_map(moved).collect(), self.turnover);
        Ok((copy, moves))
    }
}

/// Ranges of addresses in order, and where each starts in a copy.
pub(super) type Moves = Vec<(Range<usize>, usize)>;

/// What goes with the range that holds `address`, and the offset in it.
pub(super) fn find<T: Copy>(ranges: &[(Range<usize>, T)], address: usize) -> Option<(T, usize)> {
    let (range, value) = ranges[..ranges.partition_point(|(range, _)| range.start <= address)].last()?;
    range.contains(&address).then(|| (*value, address - range.start))
}

/// `None` for no bytes.
fn free(contents: Contents, Range { start, end }: Range<usize>) -> Option<FreeRange> {
    let usable = (end / GRANULE).saturating_sub(start.div_ceil(GRANULE)) * GRANULE;
    (start < end).then_some(FreeRange { contents, usable, start, end })
}
