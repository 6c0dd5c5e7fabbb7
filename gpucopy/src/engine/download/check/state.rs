//! What one worker of a check has, and what all have in common.

use super::claims::Claims;
use super::cycles::Edge;
use super::describe::describe;
use super::hashed::HashedMap;
use super::listing::Listing;
use super::pointer_table::{Held, PointerTable};
use crate::engine::download::forms::FormRun;
use crate::engine::download::frontier::{Frontier, Pair};
use crate::engine::download::memory::{Memory, Miss};
use crate::engine::download::reader::DeviceBytes;
use crate::engine::download::unchanged::UnchangedPart;
use crate::engine::plan::{MapStep, Plan, Program};
use crate::engine::schedule::{Stop, Walked};
use crate::engine::walk::{AddressList, DevicePtr, Fault, LinkMaps, ObjectTables, ObjectView};
use crate::error::Problem;
use crossbeam_utils::CachePadded;
use smallvec::SmallVec;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;

/// What the bytes are checked for.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::engine::download) enum Goal {
    New,
    InPlace,
    /// A new value that borrows what the old one does, for `validate` to see before the old changes.
    Trial,
    /// Nothing is built; the walk only finds the pointers.
    Pointers,
    /// Nothing is built. The walk lists all that a saved value needs, and refuses what any download would. It also
    /// proves that each array has the capacity that it says, since kernels will use that.
    Saved(Move),
}

/// Which way a value is moved between the device and its saved form.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Move {
    Save,
    /// A save of some elements of an array that has more after them, so that no link may point at their end.
    SaveFront,
    /// This needs no list of the memory that the value reaches.
    Restore,
}

impl Goal {
    #[inline(always)]
    pub(super) fn is_saved(self) -> bool {
        matches!(self, Goal::Saved(_))
    }

    #[inline(always)]
    pub(super) fn lists_pointers(self) -> bool {
        matches!(self, Goal::Pointers | Goal::Saved(_))
    }
}

/// How closely a walk looks. A later mode runs only if an earlier one suspects a fault.
#[derive(Clone, Copy)]
pub(super) enum Mode<'a> {
    /// It takes a block to own the padding around it. Unless it lists edges, it stops when it meets a shared object again
    /// that could be part of a cycle. So it finds every fault, but also suspects a few sound values.
    Quick { lists_edges: bool },
    /// It tells those values from real faults, and still runs on every thread.
    Exact,
    /// It takes one element at a time on one thread, to find the path of a fault.
    Paths(&'a Suspect),
}

/// A fault that only the end of a walk shows, for a walk with paths to look for.
pub(super) enum Suspect {
    Nothing,
    /// Two claims overlap, or the walk has stopped with no fault. A quick walk can be wrong about this.
    Overlap,
    /// A link to whatever has no value in these maps, or into the bytes that move.
    Links(LinkMaps),
    /// A handle in the first object that leads to the second.
    Handle(DevicePtr, DevicePtr),
    /// The map entry with a key that is out of order, in the wrong slot, or there twice.
    Key(DevicePtr),
    /// A pointer with a recorded length that is null, and did not go up so.
    Null,
    /// A field of this adapter, whose path alone is wanted.
    Adapted(usize, DevicePtr),
}

pub(super) struct CheckJob<'a> {
    pub memory: &'a Memory<'a>,
    pub program: &'static Program,
    pub goal: Goal,
    pub mode: Mode<'a>,
    /// Two borrowed raw pointers of the old value may lead to one array.
    pub has_aliases: bool,
    /// The device bytes of the root, if its host bytes move when it is returned.
    pub moving: Range<usize>,
    /// The bytes that no worker has claimed. When they run out, two claims overlap.
    pub unclaimed: CachePadded<AtomicUsize>,
    /// Counts adapted fields, so that those inside a form come after it.
    pub sequence: CachePadded<AtomicUsize>,
    /// A shared object's value is one more than twice its length.
    pub objects: ObjectTables,
    /// It is filled only for [`Goal::Saved`].
    pub pointer_table: PointerTable,
}

/// Entries of a map, whose keys must be in order.
pub(super) struct KeyRun {
    pub map: &'static MapStep,
    pub first: (DevicePtr, DeviceBytes),
    pub len: usize,
}

/// `count` link targets of one type, at even steps on the device.
pub(super) struct DeviceTargets {
    pub target_type: usize,
    pub start: DevicePtr,
    pub stride: usize,
    pub count: usize,
}

/// The host bytes of a pointer that a trial borrows from the old value.
pub(in crate::engine::download) type LentBytes = SmallVec<[MaybeUninit<u8>; 16]>;

/// What one worker has found, for the end of the check and for the build.
#[derive(Default)]
pub(super) struct CheckTables {
    /// How many of each of the program's defaults the build will need.
    pub defaults: SmallVec<[usize; 4]>,
    /// For each type of target: what links hold, and where there is one of that type.
    pub links: Vec<[AddressList; 2]>,
    pub target_runs: Vec<DeviceTargets>,
    /// A link is not aligned, or points into the bytes that move.
    pub has_bad_link: bool,
    /// How many pointers with recorded lengths are null, in memory that went up.
    pub nulls: usize,
    pub unchanged: Vec<UnchangedPart>,
    pub keys: Vec<KeyRun>,
    pub hashed: Vec<HashedMap>,
    pub adapted: Vec<FormRun>,
    pub edges: Vec<Edge>,
    pub lent: Vec<(DevicePtr, LentBytes)>,
    pub listing: Listing,
    pub fault: Option<Fault>,
}

pub(super) struct Checker<'a> {
    pub job: &'a CheckJob<'a>,
    pub frontier: Frontier<'a>,
    pub claims: Claims,
    pub objects: ObjectView<'a>,
    pub tables: CheckTables,
    /// How many nodes of a list in a row have each pointed at their neighbour.
    pub nodes_in_order: usize,
}

impl<'a> Checker<'a> {
    #[inline(always)]
    pub fn new(job: &'a CheckJob<'a>) -> Self {
        let CheckJob { memory, program, mode, .. } = *job;
        let links = program
            .target_types
            .iter()
            .map(|target_type| [(); 2].map(|()| AddressList::new(target_type.device_shift)))
            .collect();
        Checker {
            job,
            frontier: Frontier::new(memory, program, matches!(mode, Mode::Paths(_))),
            claims: Claims::new(program.plans.len(), !matches!(mode, Mode::Quick { .. })),
            objects: ObjectView::new(&job.objects),
            tables: CheckTables {
                defaults: SmallVec::from_elem(0, program.defaults.len()),
                links,
                ..CheckTables::default()
            },
            nodes_in_order: 0,
        }
    }

    /// Stops at a fault of the current part.
    #[cold]
    pub fn fail<T>(&mut self, problem: Problem, message: impl Into<String>) -> Walked<T> {
        self.tables.fault = Some(self.frontier.position.fault(problem, message.into()));
        Err(Stop)
    }

    /// Moves the plan's window to a block of `len` elements, or stops at the reason why it cannot.
    #[inline(always)]
    pub fn find(&mut self, plan: &Plan, address: DevicePtr, len: usize) -> Walked {
        self.frontier.reader.find(plan, address, len).or_else(|miss| self.missed(miss, plan, address, len))
    }

    /// Stops at a pointer to `len` elements that cannot be followed.
    #[cold]
    pub fn missed<T>(&mut self, miss: Miss, plan: &Plan, address: DevicePtr, len: usize) -> Walked<T> {
        let (problem, message) = describe(self.job.memory, miss, plan.shape, address.addr(), len);
        self.fail(problem, message)
    }

    /// Whether the build will make these elements anew.
    pub fn is_new(&self, is_old: bool) -> bool {
        !is_old || self.job.goal == Goal::Trial
    }

    /// Whether the loops that skip paths and the list of pointers may be used.
    #[inline(always)]
    pub fn may_hurry(&self) -> bool {
        !self.job.goal.lists_pointers() && !self.frontier.position.records_paths()
    }

    #[inline(always)]
    pub fn note_pointer(&mut self, pointer: Pair, address: DevicePtr) {
        match self.job.goal {
            Goal::Pointers if !address.is_null() => {
                self.tables.listing.pointers.push((pointer.address.addr(), address.addr()))
            }
            Goal::Saved(_) if !address.is_null() => self.note_pointer_at(pointer.address.addr(), Held::Inside),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn note_pointer_at(&mut self, pointer_at: usize, held: Held) {
        self.job.pointer_table.set(&mut self.tables.listing.last_region, pointer_at, held);
    }
}

impl CheckTables {
    /// Notes `count` link targets at even steps.
    #[inline(always)]
    pub fn add_targets(&mut self, target_type: usize, start: DevicePtr, stride: usize, count: usize) {
        let continues = |run: &&mut DeviceTargets| {
            (run.target_type, run.stride) == (target_type, stride) && run.start.add(run.count * stride) == start
        };
        match self.target_runs.last_mut().filter(continues) {
            Some(run) => run.count += count,
            None if count == 1 => _ = self.links[target_type][1].add([start.addr()].into_iter()),
            None if count <= 256 && stride == self.links[target_type][1].granule() => {
                self.links[target_type][1].add_run(start.addr(), count)
            }
            None => self.target_runs.push(DeviceTargets { target_type, start, stride, count }),
        }
    }

    /// Joins the runs of targets that overlap, so that none is looked up many times. Only `*const` rows can overlap so.
    pub fn join_target_runs(&mut self) {
        let series = |run: &DeviceTargets| (run.target_type, run.stride, run.start.addr() % run.stride.max(1));
        self.target_runs.sort_unstable_by_key(|run| (series(run), run.start));
        self.target_runs.dedup_by(|next, run| {
            let joins = series(next) == series(run) && next.start < run.start.add(run.count * run.stride);
            if joins {
                run.count = run.count.max((next.start.addr() - run.start.addr()) / run.stride + next.count);
            }
            joins
        });
    }

    /// Notes the end of an array, if a link can point at it.
    #[inline(always)]
    pub fn add_end(&mut self, plan: &Plan, start: DevicePtr, len: usize) {
        if let Some(end) = plan.end.filter(|_| start.addr().is_multiple_of(plan.align)) {
            self.links[end][1].add([start.add(len.wrapping_mul(plan.stride)).addr()].into_iter());
        }
    }

    #[inline(always)]
    pub fn add_plain_targets(&mut self, plan: &Plan, start: DevicePtr, len: usize) {
        plan.plain_targets(len, |site, offset, stride, count| {
            self.add_targets(site.target_type, start.add(offset), stride, count)
        });
    }
}
