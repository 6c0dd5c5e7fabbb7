//! Brings to the host the bytes that a download must check, and fetches the rest when it is asked.

use super::resident::{Resident, Segment, at};
use super::upload::Trust;
use crate::decode::{self, Failure, Memory, Origin, Region, Source};
use crate::device::{Chunk, Event, Stream};
use crate::error::{Error, Problem, Result};
use crate::plan::Class;
use crate::trace::span;
use crate::value::Value;
use rayon::prelude::*;
use smallvec::SmallVec;
use std::ops::Range;

/// Up to this size, a second driver call costs more than fetching plain arrays with the rest.
const SMALL: usize = 256 << 10;
const TINY: usize = 1 << 10;

/// What is fetched ahead of the check.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ahead {
    /// Nothing: the download is of one part, and its cost must follow that part's size.
    Nothing,
    /// What needs checking, but for `read_only` data.
    Changes,
    /// What needs checking.
    Structure,
    /// The changes, with their plain arrays if the staging pool has room.
    Everything,
}

enum Store {
    Pinned(Chunk),
    Tiny(SmallVec<[u8; TINY]>),
    Ordinary(Vec<u8>),
}

/// Copies of some ranges of the device, side by side.
pub(super) struct Mirror {
    ranges: SmallVec<[Range<usize>; 2]>,
    store: Store,
    /// Whether the store has been filled, or a copy that fills it is queued.
    is_started: bool,
}

impl Mirror {
    fn new(ranges: SmallVec<[Range<usize>; 2]>, stream: &Stream) -> Result<Self> {
        let bytes = ranges.iter().map(Range::len).sum();
        if bytes <= TINY && ranges.len() <= 1 {
            return Ok(Mirror { ranges, store: Store::Tiny(SmallVec::from_elem(0, bytes)), is_started: false });
        }
        let Some(mut chunk) = stream.gpu().staging().try_take(bytes)? else {
            return Ok(Mirror { ranges, store: Store::Ordinary(vec![0; bytes]), is_started: false });
        };
        let mut offset = 0;
        for range in &ranges {
            chunk.download(offset..offset + range.len(), at(range.start), stream)?;
            offset += range.len();
        }
        Ok(Mirror { ranges, store: Store::Pinned(chunk), is_started: true })
    }

    /// Waits for the bytes.
    fn complete(&mut self, stream: &Stream) -> Result<()> {
        match &mut self.store {
            Store::Pinned(chunk) => chunk.wait()?,
            _ if self.is_started => {}
            Store::Tiny(bytes) => self.ranges.iter().try_for_each(|range| stream.read(at(range.start), bytes))?,
            Store::Ordinary(bytes) => {
                let mut rest = &mut bytes[..];
                for range in &self.ranges {
                    receive_bytes(range.start, rest.split_off_mut(..range.len()).unwrap_or_default(), stream)?;
                }
            }
        }
        self.is_started = true;
        Ok(())
    }

    /// Each range, and its copy.
    pub fn copies(&mut self) -> impl Iterator<Item = (Range<usize>, *mut u8)> {
        let start = match &mut self.store {
            Store::Pinned(chunk) => chunk.as_mut_ptr(),
            Store::Tiny(bytes) => bytes.as_mut_ptr(),
            Store::Ordinary(bytes) => bytes.as_mut_ptr(),
        };
        self.ranges
            .iter()
            .scan(start, |next, range| Some((range.clone(), std::mem::replace(next, next.wrapping_add(range.len())))))
    }
}

/// Copies to ordinary memory of any size.
pub(super) fn receive_bytes(from: usize, to: &mut [u8], stream: &Stream) -> Result<()> {
    to.par_chunks_mut(1 << 20).enumerate().try_for_each(|(index, piece)| {
        let (to, len) = (piece.as_mut_ptr(), piece.len());
        // SAFETY: `lend` gives `len` bytes.
        stream.lend(from + (index << 20), len, &mut |bytes| unsafe { bytes.copy_to_nonoverlapping(to, len) })
    })
}

impl Source for Stream {
    fn lend(&self, address: usize, len: usize, read: &mut dyn FnMut(*const u8)) -> Result<()> {
        let mut chunk = self.gpu().staging().take(len)?;
        chunk.download(0..len, at(address), self)?;
        chunk.wait()?;
        read(chunk.as_mut_ptr());
        Ok(())
    }

    unsafe fn copy_direct(&self, address: usize, to: *mut u8, len: usize) -> Result<bool> {
        if !self.gpu().is_pinned(to, len) {
            return Ok(false);
        }
        // SAFETY: the caller's promise, and the wait is never skipped.
        unsafe { self.copy_to_pinned(to, at(address), len) }.and(self.wait()).map(|()| true)
    }

    fn is_uploaded(&self, address: usize) -> bool {
        self.gpu().holds(at(address))
    }
}

/// A download whose first copies may still be on their way.
pub(super) struct Incoming {
    stream: Stream,
    ahead: Ahead,
    pub zones: Mirror,
    pub heap: Option<Mirror>,
    /// Follows the first copies, where more may be queued behind them.
    event: Option<Event>,
}

impl Incoming {
    /// `converts`: the value has adapters, which would fetch their arrays one by one.
    pub fn start(resident: &Resident, ahead: Ahead, converts: bool) -> Result<Self> {
        resident.settle()?;
        let stream = resident.stream();
        let comes_back = |region: &Region| match region.plan.map(|plan| plan.class) {
            Some(Class::Scratch) => false,
            Some(Class::ReadOnly) => ahead == Ahead::Structure,
            _ => ahead != Ahead::Nothing,
        };
        let regions = || resident.segments().flat_map(Segment::regions).filter(comes_back);
        let bytes: usize = regions().map(|region| region.end - region.start).sum();
        let with_plain =
            bytes <= SMALL || converts || (ahead == Ahead::Everything && bytes <= stream.gpu().staging().limit() / 2);
        let mut ranges = SmallVec::<[Range<usize>; 2]>::new();
        for segment in resident.segments() {
            let first = ranges.len();
            for region in segment
                .regions()
                .filter(comes_back)
                .filter(|region| with_plain || !region.plan.is_some_and(|plan| plan.is_unread()))
            {
                match ranges[first..].last_mut() {
                    Some(last) if last.end == region.start => last.end = region.end,
                    _ => ranges.push(region.start..region.end),
                }
            }
        }
        let zones = Mirror::new(ranges, &stream)?;
        let event = (ahead == Ahead::Everything).then(|| stream.record()).transpose()?;
        Ok(Incoming { stream, ahead, zones, heap: None, event })
    }

    /// Waits for the copies, reports what queued kernels did wrong, and lends the memory to `decode`.
    pub fn decode<R>(
        &mut self,
        resident: &Resident,
        origin: Origin,
        name: fn() -> String,
        decode: impl FnOnce(&Memory) -> Result<R, Failure>,
    ) -> Result<R> {
        let stream = &self.stream;
        let is_tiny = matches!(&self.zones.store, Store::Tiny(bytes) if !bytes.is_empty() && !self.zones.is_started);
        match &self.event {
            Some(event) => event.wait()?,
            // Reading a tiny mirror is such a wait.
            None if is_tiny => {}
            None => stream.wait()?,
        }
        self.zones.complete(stream)?;

        let mut regions: SmallVec<[Region; 4]> = resident.segments().flat_map(Segment::regions).collect();
        if !origin.program.root().leaf || self.ahead == Ahead::Nothing {
            let used = resident.heap().handed_out(stream)?;
            let used =
                used.iter().filter(|(_, len)| *len > 0).map(|(start, len)| start.0 as usize..start.0 as usize + len);
            regions.extend(used.clone().map(|Range { start, end }| Region {
                start,
                end,
                plan: None,
                mirror: std::ptr::null(),
            }));
            if self.ahead != Ahead::Nothing && used.clone().next().is_some() {
                self.heap.insert(Mirror::new(used.collect(), stream)?).complete(stream)?;
            }
        }
        regions.sort_unstable_by_key(|region| region.start);
        for (range, copy) in self.zones.copies().chain(self.heap.iter_mut().flat_map(Mirror::copies)) {
            let first = regions.partition_point(|region| region.start < range.start);
            for region in regions[first..].iter_mut().take_while(|region| region.end <= range.end) {
                region.mirror = copy.wrapping_add(region.start - range.start);
            }
        }

        let builtin = if resident.follows_builtin_heap { fetch_builtin(&regions, origin, stream)? } else { Vec::new() };
        if !builtin.is_empty() {
            regions.extend(builtin.iter().map(|(start, bytes)| Region {
                start: *start,
                end: start + bytes.len(),
                plan: None,
                mirror: bytes.as_ptr(),
            }));
            regions.sort_unstable_by_key(|region| region.start);
        }
        // SAFETY: the regions are sorted parts of different allocations, and their mirrors are complete.
        decode(&unsafe { Memory::new(&regions, stream) }).map_err(|failure| failure.into_error(name))
    }
}

fn fetch_builtin(regions: &[Region], origin: Origin, stream: &Stream) -> Result<Vec<(usize, Vec<u8>)>> {
    let known: Vec<_> = regions.iter().map(|region| (at(region.start), region.end - region.start)).collect();
    let (element, count) = (origin.program.root().shape, origin.len.unwrap_or(1));
    // SAFETY: whoever called `follow_builtin_heap` vouched for the pointers that leave the value.
    let fetched = unsafe { crate::heap::builtin::fetch(stream, at(origin.address), element, count, &known)? };
    Ok(fetched.into_iter().map(|(start, bytes)| (start.0 as usize, bytes)).collect())
}

/// Where the bytes of a download come from.
pub(super) enum Supply<'a> {
    Fetch(Ahead),
    Started(&'a mut Incoming),
}

/// A download of a value or of a part.
pub(super) struct Download<'a> {
    pub resident: &'a Resident,
    pub origin: Origin,
    pub supply: Supply<'a>,
    pub name: fn() -> String,
}

impl Download<'_> {
    fn run<R>(self, decode: impl FnOnce(&Memory) -> Result<R, Failure>) -> Result<R> {
        let Download { resident, origin, supply, name } = self;
        span!(INFO, "download", value = name());
        let decode = |memory: &Memory| {
            span!(DEBUG, "unpack");
            decode(memory)
        };
        let plan = origin.program.root();
        let bytes = origin.len.unwrap_or(1) * plan.stride;
        match supply {
            Supply::Started(incoming) => incoming.decode(resident, origin, name, decode),
            Supply::Fetch(Ahead::Nothing) if plan.leaf => {
                let stream = resident.stream();
                let range = origin.address..origin.address + bytes;
                let is_fetched = bytes > 0 && (bytes <= SMALL || !plan.is_unread());
                let mut mirror = Mirror::new(is_fetched.then(|| range.clone()).into_iter().collect(), &stream)?;
                if !is_fetched || bytes > TINY {
                    stream.wait()?;
                }
                mirror.complete(&stream)?;
                let copy = mirror.copies().next().map_or(std::ptr::null(), |(_, copy)| copy.cast_const());
                let regions = [Region { start: range.start, end: range.end, plan: None, mirror: copy }];
                // SAFETY: one region, whose mirror is complete.
                decode(&unsafe { Memory::new(&regions, &stream) }).map_err(|failure| failure.into_error(name))
            }
            Supply::Fetch(ahead) => {
                Incoming::start(resident, ahead, origin.program.converts)?.decode(resident, origin, name, decode)
            }
        }
    }

    /// `T`'s elements must be the root of the origin's program.
    pub fn new_value<T: Value + ?Sized>(self) -> Result<T::Owned> {
        let origin = self.origin;
        assert!(origin.program.root().shape.is::<T::Element>());
        let elements = self.run(|memory| decode::download(memory, origin))?;
        // SAFETY: they are of that type, as was just asserted.
        Ok(T::from_elements(unsafe { elements.into_parts().into_vec() }))
    }

    /// # Safety
    ///
    /// `host` must be `len` valid elements of the program's root, or one, borrowed mutably. If raw
    /// pointers are trusted, each must be null or good for its length.
    pub unsafe fn into_host(self, host: *mut u8, len: Option<usize>, trust: Trust) -> Result<()> {
        let (origin, name) = (self.origin, self.name);
        if let Some((path, message)) = trust.refusal(origin.program, "download_into") {
            return Err(Error::Download { root: name(), path, problem: Problem::Exposed, message });
        }
        if let (Some(host), Some(device)) = (len, origin.len)
            && host != device
        {
            let message =
                format!("has {device} elements on the device, but the slice has {host}; pass one of the same length");
            return Err(Error::Download { root: name(), path: String::new(), problem: Problem::Length, message });
        }
        // SAFETY: the caller's promise.
        self.run(|memory| unsafe { decode::download_into(memory, origin, host) })
    }

    /// The same for a host value of the origin's own type.
    ///
    /// # Safety
    ///
    /// If raw pointers are trusted, each in `value` must be null or good for its length.
    pub unsafe fn into_value<T: Value + ?Sized>(self, value: &mut T, trust: Trust) -> Result<()> {
        assert!(self.origin.program.root().shape.is::<T::Element>());
        let len = value.elements().1;
        // SAFETY: the type was just asserted, and the caller vouches for raw pointers.
        unsafe { self.into_host((&raw mut *value).cast(), len, trust) }
    }
}
