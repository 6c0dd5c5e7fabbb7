//! Host copies of device memory, and the [`Source`] through which `decode` reads the rest.

use super::resident::at;
use crate::decode::Source;
use crate::device::{Chunk, Event, Stream};
use crate::error::Result;
use crate::walk::Idle;
use rayon::prelude::*;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

pub(super) const TINY: usize = 1 << 10;

pub(super) type Ranges = SmallVec<[Range<usize>; 2]>;

#[expect(clippy::large_enum_variant, reason = "a small download allocates nothing")]
enum Store {
    Pinned(Chunk),
    Tiny(SmallVec<[u8; TINY]>),
    Ordinary(Vec<u8>),
}

/// Copies of some ranges of the device, side by side.
pub(super) struct Mirror {
    ranges: Ranges,
    store: Store,
    /// Whether the store has been filled, or a copy that fills it is queued.
    is_started: bool,
}

impl Mirror {
    /// Queues the copies, if they go to pinned memory.
    pub fn new(ranges: Ranges, stream: &Stream) -> Result<Self> {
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

    pub fn bytes(&self) -> usize {
        self.ranges.iter().map(Range::len).sum()
    }

    /// Whether `complete` will wait for the whole stream.
    pub fn waits_for_stream(&self) -> bool {
        matches!(&self.store, Store::Tiny(bytes) if !bytes.is_empty() && !self.is_started)
    }

    /// Waits for the bytes.
    pub fn complete(&mut self, stream: &Stream) -> Result<()> {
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

impl Stream {
    /// Lends a copy of at most one chunk of device bytes.
    pub(super) fn lend(&self, address: usize, len: usize, read: &mut dyn FnMut(*const u8)) -> Result<()> {
        let mut chunk = self.gpu().staging().take(len)?;
        chunk.download(0..len, at(address), self)?;
        chunk.wait()?;
        read(chunk.as_mut_ptr());
        Ok(())
    }
}

/// A mirror that can be read piece by piece, while the rest is on its way.
pub(super) struct Trickle {
    pub mirror: Mirror,
    progress: Progress,
}

struct Progress {
    /// The host address that it has arrived up to, and where it ends.
    arrived: AtomicUsize,
    end: usize,
    /// Where each piece that nobody has waited for ends.
    pieces: Mutex<VecDeque<(usize, Event)>>,
}

impl Trickle {
    /// Queues the copies, if the staging pool has room for them.
    pub fn start(ranges: Ranges, stream: &Stream) -> Result<Option<Self>> {
        let bytes: usize = ranges.iter().map(Range::len).sum();
        let Some(mut chunk) = stream.gpu().staging().try_take(bytes)? else { return Ok(None) };
        // The link stands still for some microseconds between two pieces.
        let (most, start) = ((bytes / 12).max(4 << 20), chunk.as_mut_ptr().addr());
        let (mut pieces, mut offset) = (VecDeque::new(), 0);
        for range in &ranges {
            for from in range.clone().step_by(most) {
                let end = offset + most.min(range.end - from);
                chunk.download(offset..end, at(from), stream)?;
                pieces.push_back((start + end, stream.record()?));
                offset = end;
            }
        }
        let progress = Progress { arrived: start.into(), end: start + bytes, pieces: pieces.into() };
        Ok(Some(Trickle { mirror: Mirror { ranges, store: Store::Pinned(chunk), is_started: true }, progress }))
    }
}

/// What `decode` sees of a device.
pub(super) struct Fetcher<'a> {
    stream: &'a Stream,
    progress: Option<&'a Progress>,
}

impl<'a> Fetcher<'a> {
    pub fn new(stream: &'a Stream, trickle: Option<&'a Trickle>) -> Self {
        Fetcher { stream, progress: trickle.map(|trickle| &trickle.progress) }
    }
}

impl Source for Fetcher<'_> {
    fn lend(&self, address: usize, len: usize, read: &mut dyn FnMut(*const u8)) -> Result<()> {
        self.stream.lend(address, len, read)
    }

    fn late(&self) -> Range<usize> {
        self.progress.map_or(0..0, |progress| progress.arrived.load(Acquire)..progress.end)
    }

    fn wait_for(&self, last: *const u8) -> Result<()> {
        let Some(progress) = self.progress else { return Ok(()) };
        let mut idle = Idle::default();
        while self.late().contains(&last.addr()) {
            // One thread asks the driver, and the others watch it.
            match progress.pieces.try_lock() {
                Ok(mut pieces) => {
                    if let Some((end, event)) = pieces.front().filter(|_| self.late().contains(&last.addr())) {
                        event.wait()?;
                        progress.arrived.store(*end, Release);
                        pieces.pop_front();
                    }
                }
                Err(_) => idle.pause(),
            }
        }
        Ok(())
    }

    unsafe fn copy_direct(&self, address: usize, to: *mut u8, len: usize) -> Result<bool> {
        if !self.stream.gpu().is_pinned(to, len) {
            return Ok(false);
        }
        // SAFETY: the caller's promise, and the wait is never skipped.
        unsafe { self.stream.copy_to_pinned(to, at(address), len) }.and(self.stream.wait()).map(|()| true)
    }

    fn is_uploaded(&self, address: usize) -> bool {
        self.stream.gpu().holds(at(address))
    }
}
