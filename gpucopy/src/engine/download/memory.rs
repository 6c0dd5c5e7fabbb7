//! The device memory that a value may use, and the host's copies of it.

use crate::engine::plan::{ObjectKind, Plan, RecordedLengths, Sharing};
use crate::engine::schedule::WorkerPool;
use crate::error::{Error, Result};
use crate::types::shape::Form;
use foldhash::HashMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// Reads device memory for a download.
pub(crate) trait Source: Sync {
    /// Lends copies of some ranges, side by side. It is quickest for up to [`Memory::MOST_PER_COPY`] bytes in all.
    fn lend(&self, ranges: &[Range<usize>], read: &mut dyn FnMut(*const u8)) -> Result<()>;

    /// Copies straight to `to` if the device can write there, and says whether it did.
    ///
    /// # Safety
    ///
    /// `to` must be writable for `len` bytes, which nothing else uses.
    unsafe fn copy_direct(&self, address: usize, to: *mut u8, len: usize) -> Result<bool>;

    /// The host addresses of copied bytes that may still be on their way. They arrive in order.
    fn late(&self) -> Range<usize>;

    /// Waits until this byte of a copy is not late.
    fn wait_for(&self, last: *const u8) -> Result<()>;

    /// Whether the address is in the memory of any uploaded value.
    fn is_uploaded(&self, address: usize) -> bool;
}

/// A range of device memory.
#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub start: usize,
    pub end: usize,
    /// The plan of a zone. A heap holds any type.
    pub plan: Option<&'static Plan>,
    /// A host copy of all of it, or null.
    pub copy: *const u8,
}

/// The regions that a download may read. Bytes that are fetched on demand are kept, so the build sees what the check
/// saw.
pub(crate) struct Memory<'a> {
    pub(super) regions: &'a [Region],
    pub(super) source: &'a dyn Source,
    pub pool: &'a WorkerPool,
    pub(super) lengths: &'a RecordedLengths,
    /// The bytes of all the regions.
    pub(super) size: usize,
    fetched: Mutex<Fetched>,
    /// What [`keep`](Self::keep) was given.
    lists: Mutex<Vec<Vec<u32>>>,
    failure: Mutex<Option<Error>>,
}

#[derive(Default)]
struct Fetched {
    /// By address and length.
    copies: HashMap<(usize, usize), Vec<u8>>,
    bytes: usize,
}

// SAFETY: the copies are only read, and outlive it.
unsafe impl Sync for Memory<'_> {}

/// Why an address cannot be read.
pub(super) enum Miss {
    Outside,
    Misaligned,
    WrongType(&'static Plan),
    /// Only this many bytes follow the address.
    PastEnd(usize),
    /// The driver failed.
    Failed,
}

impl<'a> Memory<'a> {
    pub const MOST_PER_COPY: usize = 4 << 20;
    /// The unit of a fetch on demand. Copying this many bytes takes about as long as starting a copy.
    const PAGE: usize = 16 << 10;

    /// # Safety
    ///
    /// The regions must be in order and disjoint, and their copies readable and unchanged for `'a`:
    /// each byte from when the source no longer says that it is late.
    pub unsafe fn new(
        regions: &'a [Region],
        lengths: &'a RecordedLengths,
        source: &'a dyn Source,
        pool: &'a WorkerPool,
    ) -> Self {
        let size = regions.iter().map(|region| region.end - region.start).sum();
        let (fetched, lists, failure) = Default::default();
        Memory { regions, source, pool, lengths, size, fetched, lists, failure }
    }

    /// Keeps a list until the download ends, so that any worker can read it whichever has made it.
    pub(super) fn keep(&self, list: Vec<u32>) -> &[u32] {
        let kept = &raw const *list.as_slice();
        self.lists.lock().unwrap_or_else(PoisonError::into_inner).push(list);
        // SAFETY: moving a `Vec` leaves its elements where they are, and nothing changes or drops it while `self` lives.
        unsafe { &*kept }
    }

    pub(super) fn region(&self, address: usize) -> Option<&'a Region> {
        self.regions[..self.regions.partition_point(|region| region.start <= address)]
            .last()
            .filter(|region| address < region.end)
    }

    /// Whether the host has a copy of the whole region around an address.
    pub(super) fn has_copy_at(&self, address: usize) -> bool {
        self.region(address).is_some_and(|region| !region.copy.is_null())
    }

    /// The largest zone that has only objects of this kind, and how many fit in it. There is none unless the host's copies
    /// have room for as many handles, so the cost of a table for them follows what has been fetched.
    pub(super) fn zone_of(&self, kind: &ObjectKind) -> Option<(Range<usize>, usize)> {
        let copies = self.regions.iter().filter(|region| !region.copy.is_null());
        let handles = copies.map(|region| region.end - region.start).sum::<usize>() / size_of::<usize>();
        let zones = self.regions.iter().filter_map(|&Region { start, end, plan, .. }| {
            let plan = plan.filter(|plan| plan.holds_objects && plan.shape.id() == kind.element)?;
            Some((start..end, (end - start) / plan.stride))
        });
        let is_single = matches!(kind.sharing, Sharing::Counted { form: Form::Bare, .. });
        zones.max_by_key(|(_, count)| *count).filter(|(_, count)| is_single && *count <= handles)
    }

    pub(super) fn fail(&self, error: Error) {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
    }

    /// The first error of the driver.
    pub(super) fn failure(&self) -> Result<()> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone().map_or(Ok(()), Err)
    }

    /// Fetches the page around a block, or the block itself if it crosses pages, and returns what it fetched.
    /// Only blocks that overlap can come to more than twice the memory, and from then on whole regions are
    /// fetched, once each.
    #[cold]
    pub(super) fn fetch(&self, region: &Region, address: usize, len: usize) -> Result<(Range<usize>, *const u8), Miss> {
        let page = address - (address - region.start) % Self::PAGE;
        let mut range =
            if address + len <= page + Self::PAGE { (page, Self::PAGE.min(region.end - page)) } else { (address, len) };
        let mut fetched = self.fetched.lock().unwrap_or_else(PoisonError::into_inner);
        if fetched.bytes > 2 * self.size && !fetched.copies.contains_key(&range) {
            range = (region.start, region.end - region.start);
        }
        if !fetched.copies.contains_key(&range) {
            let mut bytes = Vec::with_capacity(range.1);
            while bytes.len() < range.1 {
                let (from, len) = (range.0 + bytes.len(), Self::MOST_PER_COPY.min(range.1 - bytes.len()));
                let lent = self.source.lend(std::slice::from_ref(&(from..from + len)), &mut |at| {
                    // SAFETY: `lend` gives `len` bytes.
                    bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(at, len) })
                });
                lent.map_err(|error| self.fail(error)).or(Err(Miss::Failed))?;
            }
            fetched.bytes += range.1;
            fetched.copies.insert(range, bytes);
        }
        Ok((range.0..range.0 + range.1, fetched.copies[&range].as_ptr()))
    }
}
