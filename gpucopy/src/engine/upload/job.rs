//! What a first walk is for, what its workers have in common, and what each of them finds.

use super::block::{Access, Block, Entry, Spot};
use super::holdings::Insides;
use super::slabs::{SlabList, Slabs};
use super::table::HostTable;
use crate::engine::plan::{Follow, Plan, Program, Site};
use crate::engine::schedule::WorkerPool;
use crate::engine::walk::{AddressList, Fault, HostPtr, LinkMaps, ObjectTables, RangeSet, StableRoom};
use crate::types::shape::{Foreign, Owner, ValidateFn};
use crossbeam_utils::CachePadded;
use std::any::Any;
use std::sync::atomic::AtomicUsize;

#[derive(Default)]
pub(crate) struct Options<'a> {
    /// Whether the device can read these bytes where they are.
    pub is_pinned: Option<&'a (dyn Fn(*const u8, usize) -> bool + Sync)>,
    /// Why the device cannot reach this buffer of another library.
    pub refusal_of: Option<&'a Refusal<'a>>,
    /// Leave this many bytes unused after each block, and list the blocks if that is any.
    pub guard_bytes: usize,
}

/// Takes a buffer's description, and the address of its handle.
type Refusal<'a> = dyn Fn(&Foreign, *const u8) -> Option<String> + Sync + 'a;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Upload,
    /// Find what links can point at, where a shared borrow of the root keeps it alive and unchanged.
    Index,
    Validate,
    /// Find the arrays of the old value that a download will write, keep or free.
    Overlaps,
}

impl Purpose {
    /// Whether the walk takes the entries of a map, given their plan.
    pub fn needs_entries(self, plan: &Plan) -> bool {
        match self {
            Purpose::Upload => true,
            Purpose::Overlaps => !plan.leaf,
            Purpose::Index => plan.reach.targets,
            Purpose::Validate => plan.reach.validates,
        }
    }

    /// Whether it follows a pointer to elements of this plan.
    #[inline(always)]
    pub fn follows(self, follow: &Follow, plan: &Plan) -> bool {
        match self {
            Purpose::Upload => true,
            Purpose::Overlaps => !matches!(follow.owner, Owner::Foreign(_)),
            Purpose::Index => plan.reach.targets && !matches!(follow.owner, Owner::Raw(_) | Owner::Foreign(_)),
            Purpose::Validate => plan.reach.validates && !follow.stays(),
        }
    }
}

/// What a walk that records paths looks for, beside the faults that any walk sees.
#[derive(Clone, Copy)]
pub(super) enum HostSuspect<'a> {
    Nothing,
    /// A link to whatever has no value in these maps.
    Links(&'a LinkMaps),
    /// The value that this function refused.
    Rejected(ValidateFn, HostPtr),
}

/// What the workers of one first walk have in common.
pub(super) struct MeasureJob<'a> {
    pub program: &'static Program,
    pub purpose: Purpose,
    pub options: &'a Options<'a>,
    pub pool: &'a WorkerPool,
    /// `Some` if the walk records paths.
    pub suspect: Option<HostSuspect<'a>>,
    /// If overlaps are looked for, the logarithm of the granule that no two blocks may share.
    pub range_shift: Option<u32>,
    pub raw_may_alias: bool,
    /// It has a use for where every block lies on the host, and not only those with link targets.
    pub notes_all: bool,
    pub slabs: &'a Slabs,
    /// The cells whose guards the walk that found the slabs still holds.
    pub locked_earlier: &'a Insides,
    /// On a cache line of its own, since all threads read the rest for every strip.
    pub anchors: CachePadded<AtomicUsize>,
    pub objects: ObjectTables,
}

/// `count` link targets at even steps on the host.
#[derive(Clone, Copy)]
pub(super) struct HostTargets {
    pub site: Site,
    pub start: usize,
    pub stride: usize,
    pub count: usize,
}

/// What one worker has found beside its tasks.
#[derive(Default)]
pub(super) struct MeasureTables {
    /// By the type of the target.
    pub links: Vec<AddressList>,
    /// The host bytes of blocks that must overlap no other, and of those that may overlap one another.
    pub ranges: [RangeSet; 2],
    /// Some pointer led to an object that another had led to.
    pub has_aliases: bool,
    /// The arrays that must touch on the device if they do on the host.
    pub slabs: SlabList,
    /// Every block, if paths are recorded or there are guard bytes.
    pub blocks: Vec<(Block, Spot, Access)>,
    pub targets: Vec<HostTargets>,
    /// What the tapes point at.
    pub entries: Vec<Vec<Entry>>,
    #[expect(clippy::vec_box, reason = "each must keep its address")]
    pub hashed: Vec<Box<HostTable>>,
    /// Room for short lists of entries, the halves of ring buffers, and the forms of `contiguous` types, which only borrow.
    pub stable_room: StableRoom,
    pub retained: Vec<Box<dyn Any + Send + Sync>>,
    pub fault: Option<Fault>,
    /// Another thread may soon let go of the lock at fault.
    pub is_busy: bool,
}

impl MeasureTables {
    #[cold]
    pub fn new(program: &Program) -> Box<Self> {
        let links = program.target_types.iter().map(|target_type| AddressList::new(target_type.host_shift)).collect();
        Box::new(MeasureTables { links, ..MeasureTables::default() })
    }
}

// SAFETY: the addresses in it are only passed on to threads of the same upload, which may read the value.
unsafe impl Send for MeasureTables {}
