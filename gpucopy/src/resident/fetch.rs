//! Host copies of device memory, and the [`Source`] through which a download reads the rest.

use super::segment::at;
use crate::driver::{Chunk, Staging, Stream, Uncapturable};
use crate::engine::download::Source;
use crate::engine::schedule::{Idle, WorkerPool};
use crate::engine::walk::{HUGE_PAGE, advise_huge_pages, aligned_pieces};
use crate::error::Result;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

/// A copy of this size is on the stack.
pub(super) const TINY: usize = 1 << 10;
/// The bus stands still for some microseconds between two copies, so a piece is no smaller than this.
const PIECE: usize = 3 << 20;

pub(super) type Ranges = SmallVec<[Range<usize>; 2]>;

#[expect(clippy::large_enum_variant, reason = "a small download allocates nothing")]
enum Store {
    Pinned(Chunk),
    /// It can be read piece by piece. With the host address of each, and of the end.
    Pieces(Chunk, Vec<usize>),
    Tiny(SmallVec<[u8; TINY]>),
    /// It is empty until it is complete.
    Ordinary(Vec<u8>),
}

/// Copies of some ranges of the device, side by side.
pub(super) struct HostCopy {
    ranges: Ranges,
    store: Store,
    /// Whether the store has been filled, or a copy that fills it is queued.
    is_started: bool,
}

impl HostCopy {
    /// Queues the copies, if they go to pinned memory.
    pub fn new(ranges: Ranges, stream: &Stream) -> Result<Self> {
        let bytes = ranges.iter().map(Range::len).sum();
        if bytes <= TINY && ranges.len() <= 1 {
            return Ok(HostCopy { ranges, store: Store::Tiny(SmallVec::from_elem(0, bytes)), is_started: false });
        }
        let pinned = Self::pinned(&ranges, stream)?;
        Ok(pinned.unwrap_or_else(|| HostCopy { ranges, store: Store::Ordinary(Vec::new()), is_started: false }))
    }

    /// Queues the copies in the order of the ranges, if the staging pool has room for them.
    pub fn pinned(ranges: &Ranges, stream: &Stream) -> Result<Option<Self>> {
        stream.refuse_capture(Uncapturable::Transfer)?;
        let bytes = ranges.iter().map(Range::len).sum();
        let Some(mut chunk) = stream.gpu().staging().try_take(bytes)? else { return Ok(None) };
        let store = if bytes > 2 * PIECE {
            let most = PIECE.max(bytes / 16);
            let cut = |range: &Range<usize>| {
                let end = range.end;
                range.clone().step_by(most).map(move |from| (at(from), most.min(end - from)))
            };
            chunk.download_pieces(ranges.iter().flat_map(cut), stream)?;
            let mut bounds = vec![chunk.as_mut_ptr().addr()];
            ranges.iter().flat_map(cut).for_each(|(_, len)| bounds.push(bounds[bounds.len() - 1] + len));
            Store::Pieces(chunk, bounds)
        } else {
            chunk.download_all(ranges.iter().map(|range| (at(range.start), range.len())), stream)?;
            Store::Pinned(chunk)
        };
        Ok(Some(HostCopy { ranges: ranges.clone(), store, is_started: true }))
    }

    pub fn bytes(&self) -> usize {
        self.ranges.iter().map(Range::len).sum()
    }

    /// Whether `complete` will wait for the whole stream.
    pub fn waits_for_stream(&self) -> bool {
        matches!(&self.store, Store::Tiny(bytes) if !bytes.is_empty() && !self.is_started)
    }

    /// Whether a [`Fetcher`] can wait for a part of it.
    pub fn is_in_pieces(&self) -> bool {
        matches!(self.store, Store::Pieces(..))
    }

    /// Waits for the bytes.
    pub fn complete(&mut self, stream: &Stream, pool: &WorkerPool) -> Result<()> {
        match &mut self.store {
            Store::Pinned(chunk) | Store::Pieces(chunk, _) => chunk.wait()?,
            _ if self.is_started => {}
            Store::Tiny(bytes) => self.ranges.iter().try_for_each(|range| stream.read(at(range.start), bytes))?,
            Store::Ordinary(bytes) => *bytes = receive_bytes(&self.ranges, stream, pool)?,
        }
        self.is_started = true;
        Ok(())
    }

    /// Each range, and its copy.
    pub fn copies(&mut self) -> impl Iterator<Item = (Range<usize>, *mut u8)> {
        let start = match &mut self.store {
            Store::Pinned(chunk) | Store::Pieces(chunk, _) => chunk.as_mut_ptr(),
            Store::Tiny(bytes) => bytes.as_mut_ptr(),
            Store::Ordinary(bytes) => bytes.as_mut_ptr(),
        };
        self.ranges
            .iter()
            .scan(start, |next, range| Some((range.clone(), std::mem::replace(next, next.wrapping_add(range.len())))))
    }
}

/// Copies ranges of any size to ordinary memory, side by side.
pub(super) fn receive_bytes(ranges: &[Range<usize>], stream: &Stream, pool: &WorkerPool) -> Result<Vec<u8>> {
    let len = ranges.iter().map(Range::len).sum();
    let mut bytes = Vec::with_capacity(len);
    advise_huge_pages(bytes.as_mut_ptr(), len);
    let mut rest = &mut bytes.spare_capacity_mut()[..len];
    for range in ranges {
        let offsets = aligned_pieces(rest.as_ptr().cast(), range.len(), HUGE_PAGE);
        let pieces = offsets.map(|piece| (piece.start, rest.split_off_mut(..piece.len()).unwrap_or_default()));
        pool.try_each(pieces, |(offset, piece)| {
            let (start, to, len) = (range.start + offset, piece.as_mut_ptr(), piece.len());
            // SAFETY: `lend` gives `len` bytes.
            stream.lend(std::slice::from_ref(&(start..start + len)), &mut |bytes| unsafe {
                bytes.copy_to_nonoverlapping(to.cast(), len)
            })
        })?;
    }
    // SAFETY: the pieces are all of these bytes, and each has been written.
    unsafe { bytes.set_len(len) };
    Ok(bytes)
}

impl Stream {
    /// Lends copies of some device bytes, side by side. They should fit in one chunk.
    pub(super) fn lend(&self, ranges: &[Range<usize>], read: &mut dyn FnMut(*const u8)) -> Result<()> {
        let len = ranges.iter().map(Range::len).sum();
        if len > Staging::CHUNK {
            return receive_bytes(ranges, self, &WorkerPool::default()).map(|bytes| read(bytes.as_ptr()));
        }
        let mut chunk = self.gpu().staging().take(len)?;
        chunk.download_all(ranges.iter().map(|range| (at(range.start), range.len())), self)?;
        chunk.wait()?;
        read(chunk.as_mut_ptr());
        Ok(())
    }
}

/// What a download sees of a device.
pub(super) struct Fetcher<'a> {
    stream: &'a Stream,
    /// The one copy that need not be complete.
    arriving: Option<(&'a Chunk, &'a [usize])>,
    /// How many of its pieces have been waited for.
    arrived: AtomicUsize,
    /// One thread asks the driver, and the others watch it.
    asking: Mutex<()>,
}

impl<'a> Fetcher<'a> {
    pub fn new(stream: &'a Stream, copy: &'a HostCopy) -> Self {
        let arriving = match &copy.store {
            Store::Pieces(chunk, bounds) => Some((chunk, &bounds[..])),
            _ => None,
        };
        Fetcher { stream, arriving, arrived: 0.into(), asking: Mutex::new(()) }
    }
}

impl Source for Fetcher<'_> {
    fn lend(&self, ranges: &[Range<usize>], read: &mut dyn FnMut(*const u8)) -> Result<()> {
        self.stream.lend(ranges, read)
    }

    fn late(&self) -> Range<usize> {
        self.arriving.map_or(0..0, |(_, bounds)| bounds[self.arrived.load(Acquire)]..bounds[bounds.len() - 1])
    }

    fn wait_for(&self, last: *const u8) -> Result<()> {
        let (is_late, mut idle) = (|| self.late().contains(&last.addr()), Idle::default());
        while let Some((chunk, _)) = self.arriving.filter(|_| is_late()) {
            let Some(_asking) = Idle::try_lock(&self.asking) else {
                idle.pause();
                continue;
            };
            if is_late() {
                chunk.wait_for_piece(self.arrived.load(Acquire))?;
                self.arrived.fetch_add(1, Release);
            }
        }
        Ok(())
    }

    unsafe fn copy_direct(&self, address: usize, to: *mut u8, len: usize) -> Result<bool> {
        if !self.stream.gpu().is_pinned(to, len) {
            return Ok(false);
        }
        // SAFETY: the destination is writable and unused, and the wait is never skipped.
        unsafe { self.stream.copy_to_pinned(to, at(address), len) }.and(self.stream.wait()).map(|()| true)
    }

    fn is_uploaded(&self, address: usize) -> bool {
        self.stream.gpu().holds(at(address))
    }
}
