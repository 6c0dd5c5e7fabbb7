//! What one worker of a build has, what all have in common, and how a block is filled.

use super::counts::{UncountedHandle, UnresolvedWeak};
use super::map::UnfilledMaps;
use super::members::PlainMembers;
use super::prebuilt::PrebuiltValues;
use super::scatter::{self, HostDestination, Scatter, UncopiedArray};
use crate::engine::download::check::Checked;
use crate::engine::download::frontier::{DeviceBlock, Frontier, PairContext};
use crate::engine::download::targets::{store_end, store_plain_targets};
use crate::engine::download::unchanged::UnchangedPart;
use crate::engine::plan::Plan;
use crate::engine::walk::{DevicePtr, Garbage, HostPtr, ObjectTables, ObjectView, copy_bytes};
use crate::types::shape::Shape;
use crossbeam_utils::CachePadded;
use std::sync::atomic::AtomicUsize;

pub(super) const CHECKED: &str = "the check has read these bytes";

pub(super) struct BuildJob<'a> {
    pub checked: &'a Checked<'a>,
    pub prebuilt: &'a PrebuiltValues<'a>,
    /// If borrowed raw pointers have aliases: the host address of each one's array, by its device address.
    pub arrays: ObjectTables,
    /// Counts maps, so that those inside an entry come after its map.
    pub sequence: CachePadded<AtomicUsize>,
}

/// Which half of a step's work to do.
///
/// A new enum or cell is made from fields that are built beside it, and so are moved. A `Box` that has been moved
/// may be written only through the pointer that it then holds, and a link's target has its address only then. So
/// the steps of such fields are taken twice: before the move and after it.
#[derive(Clone, Copy)]
pub(super) struct Phase {
    /// Initialise the part's own bytes, and allocate what it owns.
    pub makes: bool,
    /// Queue what it owns, and note the addresses of its own bytes.
    pub follows: bool,
}

impl Phase {
    pub const BOTH: Phase = Phase { makes: true, follows: true };
}

/// What one worker leaves for the end of the build, or for the calling thread.
#[derive(Default)]
pub(super) struct BuildTables {
    /// Links that still hold their device address, each with the type of its target.
    pub links: Vec<(HostPtr, usize)>,
    pub unchanged: Vec<UnchangedPart>,
    pub weaks: Vec<UnresolvedWeak>,
    pub uncounted: Vec<UncountedHandle>,
    pub maps: UnfilledMaps,
    /// What the value has lost.
    pub garbage: Garbage,
    /// What a trial's mutable references point at.
    pub loans: Garbage,
    pub scatter: Scatter,
    pub members: Vec<PlainMembers>,
}

pub(super) struct Builder<'a> {
    pub job: &'a BuildJob<'a>,
    pub frontier: Frontier<'a>,
    pub phase: Phase,
    pub objects: ObjectView<'a>,
    pub arrays: ObjectView<'a>,
    pub tables: BuildTables,
}

impl<'a> Builder<'a> {
    #[inline]
    pub fn new(job: &'a BuildJob<'a>) -> Self {
        let request = job.checked.request;
        Builder {
            job,
            frontier: Frontier::new(request.memory, request.origin.program, false),
            phase: Phase::BOTH,
            objects: ObjectView::new(&job.checked.objects),
            arrays: ObjectView::new(&job.arrays),
            tables: BuildTables::default(),
        }
    }

    /// Sets old values aside, to be dropped later. Their memory is then not initialised.
    ///
    /// # Safety
    ///
    /// They must be valid values of this shape, which the caller gives up.
    #[inline(always)]
    pub unsafe fn discard(&mut self, shape: &'static Shape, values: HostPtr, count: usize, row_lens: usize) {
        if count > 0 && (shape.drop.is_some() || self.frontier.program.has_raw) {
            // SAFETY: the values are given up.
            unsafe { self.tables.garbage.take(shape, values, count, row_lens) };
        }
    }

    /// # Safety
    ///
    /// The columns must have been checked, and no other worker may have their members on the host.
    #[inline(never)]
    pub unsafe fn fill_members(&mut self, members: PlainMembers) {
        self.frontier.effort += members.len * members.columns.len() / 16;
        // SAFETY: the same holds until the end of the build, which copies what is left.
        unsafe { members.copy_or_leave(&mut self.frontier.reader, &mut self.tables.members) }
    }

    /// Sees to it that host memory holds the `len` device elements at `address` by the end of the build.
    ///
    /// # Safety
    ///
    /// The check must have accepted that block. The memory must be room for it that no other worker has, whose
    /// first `old` elements are valid. `row_lens` are those of the block on the device and in the old value.
    #[inline]
    pub unsafe fn fill(
        &mut self,
        plan: &'static Plan,
        (address, len): (DevicePtr, usize),
        host: HostPtr,
        old: usize,
        row_lens: [usize; 2],
    ) {
        store_end(&self.job.checked.links, plan, address, len, Some(host));
        if len == 0 {
            return;
        }
        if plan.member.is_some() {
            // SAFETY: the column was checked, and that is its memory.
            return unsafe {
                self.fill_members(PlainMembers { host, len, columns: [(plan, address)].into(), is_new: old < len })
            };
        }
        let Frontier { reader, effort, .. } = &mut self.frontier;
        if !plan.same_bytes {
            let mut array =
                DeviceBlock::new(plan, reader.locate(plan, address, len).ok().expect(CHECKED), address, host, len);
            let new = array.split(old);
            for (array, is_old) in [(array, true), (new, false)] {
                // SAFETY: these elements were checked, and their memory is as `is_old` says.
                unsafe {
                    self.frontier
                        .push(DeviceBlock { context: PairContext { row_lens, ..PairContext::new(is_old) }, ..array })
                }
                .ok()
                .expect(CHECKED);
            }
            return;
        }
        let bytes = len * plan.stride;
        *effort += bytes / 64;
        store_plain_targets(&self.job.checked.links, plan, address, len, Some(host));
        reader.find(plan, address, len).ok().expect(CHECKED);
        let copy = match reader.window(plan).region.copy.is_null() {
            false => (bytes < scatter::LEFT_FOR_THE_END).then(|| reader.bytes(plan, address, len)).flatten(),
            // Bytes that were checked must not be fetched again.
            true => (!plan.is_unread()).then(|| reader.bytes(plan, address, len).expect(CHECKED)),
        };
        match copy {
            // SAFETY: the elements have the same bytes on both sides, and there is room for them.
            Some(copy) => unsafe { copy_bytes(copy.raw(), host.raw(), bytes) },
            None => self.tables.scatter.push(UncopiedArray {
                from: address.addr(),
                to: HostDestination { start: host, is_new: old < len },
                len: bytes,
            }),
        }
    }
}
