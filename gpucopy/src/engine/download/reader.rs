//! One worker's view of the device memory. All device bytes that a download reads come from here.

use super::memory::{Memory, Miss, Region};
use super::zeros::ZeroSearch;
use crate::engine::plan::{LengthCursor, Plan, Program};
use crate::engine::schedule::{Stop, Walked};
use crate::engine::walk::DevicePtr;
use smallvec::SmallVec;
use std::hint::select_unpredictable;
use std::ops::Range;
use std::ptr::null;

/// The start of a host copy of a block that has arrived. It stays as it is for the whole download.
#[derive(Clone, Copy)]
pub(super) struct DeviceBytes(*const u8);

// SAFETY: the copy is only read.
unsafe impl Send for DeviceBytes {}
// SAFETY: as for `Send`.
unsafe impl Sync for DeviceBytes {}

impl DeviceBytes {
    #[inline(always)]
    pub fn add(self, bytes: usize) -> Self {
        DeviceBytes(self.0.wrapping_add(bytes))
    }

    #[inline(always)]
    pub fn raw(self) -> *const u8 {
        self.0
    }

    /// # Safety
    ///
    /// A `T` must fit in the block from here, and any bytes must be a valid one.
    #[inline(always)]
    pub unsafe fn read<T: Copy>(self) -> T {
        // SAFETY: the bytes are in the copy, which has arrived.
        unsafe { self.0.cast::<T>().read_unaligned() }
    }

    /// # Safety
    ///
    /// That many bytes must fit in the block from here, and `'a` must end with the download.
    #[inline(always)]
    pub unsafe fn slice<'a>(self, len: usize) -> &'a [u8] {
        // SAFETY: the bytes are in the copy, which has arrived and does not change.
        unsafe { std::slice::from_raw_parts(self.0, len) }
    }
}

/// The same for a copy that may still be on its way. Only [`Reader::wait`] makes it readable.
#[derive(Clone, Copy)]
pub(super) struct LateBytes(DeviceBytes);

impl LateBytes {
    #[inline(always)]
    pub fn add(self, bytes: usize) -> Self {
        LateBytes(self.0.add(bytes))
    }
}

impl From<DeviceBytes> for LateBytes {
    fn from(bytes: DeviceBytes) -> Self {
        LateBytes(bytes)
    }
}

/// Where the blocks of a plan were last found. A loop keeps it in registers.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub region: Region,
    /// The part of the region whose copy has arrived: its device address, its length and the copy.
    start: usize,
    len: usize,
    copy: *const u8,
}

// SAFETY: the copies that it points at are only read.
unsafe impl Send for Window {}

/// A range of device addresses.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    start: usize,
    len: usize,
}

impl Bounds {
    /// Whether a block is aligned, and whole in the range.
    #[inline(always)]
    pub fn holds(self, address: DevicePtr, bytes: usize, align: usize) -> bool {
        (address.addr().wrapping_sub(self.start) < (self.len + 1).saturating_sub(bytes))
            & (address.addr() & (align - 1) == 0)
    }

    /// Whether all these arrays are empty, or aligned and whole in the range. None may have over `most` elements, which
    /// must be few enough for their bytes to be counted.
    #[inline(always)]
    pub fn holds_all(self, arrays: &[(DevicePtr, usize)], plan: &Plan, most: usize) -> bool {
        let (mut len_bits, mut address_bits, mut reach) = (0, 0, 0);
        for &(address, len) in arrays {
            let offset = select_unpredictable(len > 0, address.addr().wrapping_sub(self.start), 0);
            reach = offset.saturating_add(len.wrapping_mul(plan.stride)).max(reach);
            (len_bits, address_bits) = (len_bits | len, address_bits | address.addr());
        }
        len_bits <= most && address_bits & (plan.align - 1) == 0 && reach <= self.len
    }
}

impl Window {
    #[inline(always)]
    pub fn whole(&self) -> Bounds {
        Bounds { start: self.region.start, len: self.region.end - self.region.start }
    }

    #[inline(always)]
    pub fn at_hand(&self) -> Bounds {
        Bounds { start: self.start, len: self.len }
    }

    /// The bytes of a block, if it is aligned and they are at hand.
    #[inline(always)]
    pub fn bytes(&self, address: DevicePtr, bytes: usize, align: usize) -> Option<DeviceBytes> {
        self.at_hand().holds(address, bytes, align).then_some(self.bytes_at(address))
    }

    /// Where the bytes of a block are. They may be read only if they are at hand.
    #[inline(always)]
    pub fn bytes_at(&self, address: DevicePtr) -> DeviceBytes {
        DeviceBytes(self.copy.wrapping_add(address.addr().wrapping_sub(self.start)))
    }

    /// How many bytes are at hand from an address on.
    pub fn bytes_from(&self, address: DevicePtr) -> usize {
        self.len.saturating_sub(address.addr().wrapping_sub(self.start))
    }
}

pub(super) struct Reader<'a> {
    pub memory: &'a Memory<'a>,
    pub lengths: LengthCursor<'a>,
    pub zeros: ZeroSearch,
    /// By plan.
    windows: SmallVec<[Window; 6]>,
    /// The host addresses of copies that may not have arrived: at least those that the source says.
    late: Range<usize>,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn new(memory: &'a Memory<'a>, program: &Program) -> Self {
        let nothing =
            Window { region: Region { start: 0, end: 0, plan: None, copy: null() }, start: 0, len: 0, copy: null() };
        Reader {
            memory,
            lengths: memory.lengths.cursor(),
            zeros: ZeroSearch::default(),
            late: memory.source.late(),
            windows: SmallVec::from_elem(nothing, program.plans.len()),
        }
    }

    #[inline(always)]
    pub fn window(&self, plan: &Plan) -> Window {
        self.windows[plan.id]
    }

    fn window_on(&self, region: Region) -> Window {
        let (start, len) = (region.copy.addr(), region.end - region.start);
        let arrived = match start {
            0 => 0,
            _ if self.late.contains(&(start + len - 1)) => self.late.start.saturating_sub(start),
            _ => len,
        };
        Window { region, start: region.start, len: arrived, copy: region.copy }
    }

    /// Lets the root lie in a zone of any type, as a field does.
    pub fn start_at(&mut self, plan: &Plan, address: DevicePtr) {
        if let Some(region) = self.memory.region(address.addr()) {
            self.windows[plan.id] = self.window_on(*region);
        }
    }

    /// Moves the plan's window to a block, if that is whole, aligned, and among its own type.
    #[inline(always)]
    pub fn find(&mut self, plan: &Plan, address: DevicePtr, len: usize) -> Result<(), Miss> {
        let is_here = self.windows[plan.id].whole().holds(address, len.saturating_mul(plan.stride), plan.align);
        if is_here { Ok(()) } else { self.search(plan, address, len) }
    }

    #[inline(never)]
    fn search(&mut self, plan: &Plan, address: DevicePtr, len: usize) -> Result<(), Miss> {
        if !self.windows[plan.id].whole().holds(address, 1, 1) {
            self.windows[plan.id] = match self.memory.region(address.addr()) {
                None => return Err(Miss::Outside),
                Some(Region { plan: Some(other), .. }) if other.signature != plan.signature => {
                    return Err(Miss::WrongType(other));
                }
                Some(region) => self.window_on(*region),
            };
        }
        let rest = self.windows[plan.id].region.end - address.addr();
        match () {
            () if address.addr() & (plan.align - 1) != 0 => Err(Miss::Misaligned),
            () if len.saturating_mul(plan.stride) > rest => Err(Miss::PastEnd(rest)),
            () => Ok(()),
        }
    }

    /// The copy of a block, which is fetched if there is none yet.
    #[inline(always)]
    pub fn locate(&mut self, plan: &Plan, address: DevicePtr, len: usize) -> Result<LateBytes, Miss> {
        match self.windows[plan.id].bytes(address, len.saturating_mul(plan.stride), plan.align) {
            Some(bytes) => Ok(bytes.into()),
            None => self.locate_slowly(plan, address, len),
        }
    }

    #[inline(never)]
    fn locate_slowly(&mut self, plan: &Plan, address: DevicePtr, len: usize) -> Result<LateBytes, Miss> {
        self.find(plan, address, len)?;
        let Window { region, .. } = self.windows[plan.id];
        self.windows[plan.id] = if region.copy.is_null() {
            let (fetched, copy) = self.memory.fetch(&region, address.addr(), len * plan.stride)?;
            Window { region, start: fetched.start, len: fetched.len(), copy }
        } else {
            self.window_on(region)
        };
        let Window { start, copy, .. } = self.windows[plan.id];
        Ok(LateBytes(DeviceBytes(copy.wrapping_add(address.addr() - start))))
    }

    /// Waits for the first `len` bytes of a copy. If the driver fails, the memory keeps the error.
    #[inline(always)]
    pub fn wait(&mut self, LateBytes(bytes): LateBytes, len: usize) -> Walked<DeviceBytes> {
        let last = bytes.0.wrapping_add(len).wrapping_sub(1);
        if self.late.contains(&last.addr()) { self.wait_slowly(last).map(|()| bytes) } else { Ok(bytes) }
    }

    #[inline(never)]
    fn wait_slowly(&mut self, last: *const u8) -> Walked {
        let waited = self.memory.source.wait_for(last).map_err(|error| self.memory.fail(error));
        self.late = self.memory.source.late();
        waited.or(Err(Stop))
    }

    /// The bytes of a block, unless it cannot be read.
    #[inline(always)]
    pub fn bytes(&mut self, plan: &Plan, address: DevicePtr, len: usize) -> Option<DeviceBytes> {
        let late = self.locate(plan, address, len).ok()?;
        self.wait(late, len * plan.stride).ok()
    }

    /// Whether some bytes may still be on their way.
    pub fn is_early(&self) -> bool {
        !self.late.is_empty()
    }
}
