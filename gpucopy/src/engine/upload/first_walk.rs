//! Runs a first walk, and walks again if that suspects a fault.

use super::block::{Access, Block};
use super::cutter::{Findings, cut_into_tasks};
use super::holdings::{Insides, Retries};
use super::job::{HostSuspect, MeasureJob, MeasureTables, Options, Purpose};
use super::slabs::Slabs;
use super::task::ROOT;
use crate::engine::plan::Program;
use crate::engine::schedule::WorkerPool;
use crate::engine::walk::{Fault, HostPtr, ObjectTables, PathTree, are_disjoint};
use crate::error::Problem;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// The host elements that a walk starts from.
#[derive(Clone, Copy)]
pub(crate) struct Root {
    pub program: &'static Program,
    pub start: *const u8,
    /// `None` for one value, where paths do not start with an index.
    pub len: Option<usize>,
}

/// What a walk expects of the arrays behind raw pointers. It starts with the least, which costs the least.
#[derive(Clone, Copy, PartialEq)]
enum Aliasing {
    /// No two touch the same 8-byte word. Checking that takes one bit for each word, and not one for each byte.
    Apart,
    Distinct,
    /// Some are the same array.
    Equal,
    /// They overlap others, but a walk with paths has found that they do so only in ways that are allowed.
    Allowed,
}

/// A first walk that found no fault.
pub(super) struct FirstWalk {
    pub found: Findings,
    pub anchors: usize,
    pub objects: ObjectTables,
    pub raw_may_alias: bool,
    pub slabs: Slabs,
}

/// Invariant: the root is valid elements of its program, and stays borrowed for as long as any result lives.
pub(super) struct FirstWalker<'a> {
    root: Root,
    purpose: Purpose,
    options: &'a Options<'a>,
    pool: &'a WorkerPool,
    locked_earlier: Insides,
    pub retries: Retries,
}

impl<'a> FirstWalker<'a> {
    /// # Safety
    ///
    /// The root must be as the invariant says.
    pub unsafe fn new(root: Root, purpose: Purpose, options: &'a Options<'a>, pool: &'a WorkerPool) -> Self {
        FirstWalker { root, purpose, options, pool, locked_earlier: Insides::default(), retries: Retries::default() }
    }

    pub fn walk(&mut self) -> Result<FirstWalk, Fault> {
        if !(self.root.program.has_raw && matches!(self.purpose, Purpose::Upload | Purpose::Overlaps)) {
            return self.quickly(Aliasing::Allowed, Slabs::NONE);
        }
        let mut aliasing = if self.granule() < 4 { Aliasing::Apart } else { Aliasing::Distinct };
        loop {
            let walk = self.quickly(aliasing, Slabs::NONE)?;
            let sets: Vec<_> = walk.found.tables.iter().flat_map(|one| one.ranges.iter().zip([false, true])).collect();
            if aliasing == Aliasing::Allowed || are_disjoint(&sets, self.pool) {
                return self.with_slabs(aliasing, walk);
            }
            drop(walk);
            aliasing = match aliasing {
                Aliasing::Apart => Aliasing::Distinct,
                Aliasing::Distinct => Aliasing::Equal,
                _ => self.walk_with_paths(HostSuspect::Nothing).map(|_| Aliasing::Allowed)?,
            };
        }
    }

    /// What every block's host address and size are a multiple of.
    fn granule(&self) -> usize {
        // The plan of bytes is there for every program, and has no blocks of its own.
        let program = self.root.program;
        program
            .plans
            .iter()
            .filter(|plan| plan.id != program.bytes().id)
            .map(|plan| plan.shape.align)
            .fold(8, usize::min)
    }

    /// Walks again if this walk has found slabs. Its guards stay, so that their elements are still the value's.
    fn with_slabs(&mut self, aliasing: Aliasing, mut walk: FirstWalk) -> Result<FirstWalk, Fault> {
        let slabs = Slabs::new(walk.found.tables.iter_mut().map(|tables| &mut tables.slabs), self.pool);
        if slabs.is_empty() {
            return Ok(walk);
        }
        let mut held = std::mem::take(&mut walk.found.held);
        drop(walk);
        self.locked_earlier = held.insides().clone();
        let ended = catch_unwind(AssertUnwindSafe(|| self.quickly(aliasing, &slabs)));
        self.locked_earlier.clear();
        let mut walk = match ended {
            Ok(walk) => walk?,
            Err(panic) => {
                // The guards go first, so that their locks are not poisoned.
                drop(held);
                resume_unwind(panic)
            }
        };
        walk.found.held = held.followed_by(std::mem::take(&mut walk.found.held));
        Ok(FirstWalk { slabs, ..walk })
    }

    /// Walks with no paths, unless it finds a fault.
    fn quickly(&mut self, aliasing: Aliasing, slabs: &Slabs) -> Result<FirstWalk, Fault> {
        self.attempt(aliasing, slabs, None).map_err(|fault| self.with_path(fault, HostSuspect::Nothing))
    }

    /// The same fault with its path. It has none if the value has changed, so that a second walk cannot find it.
    pub fn with_path(&mut self, fault: Fault, suspect: HostSuspect) -> Fault {
        self.walk_with_paths(suspect).err().unwrap_or(fault)
    }

    /// Walks on this thread, one element at a time.
    pub fn walk_with_paths(&mut self, suspect: HostSuspect) -> Result<Findings, Fault> {
        let FirstWalk { found, .. } = self.attempt(Aliasing::Allowed, Slabs::NONE, Some(suspect))?;
        if self.root.program.has_raw && self.purpose != Purpose::Validate {
            let blocks = found.tables.iter().flat_map(|tables| &tables.blocks);
            refuse_overlaps(blocks.map(|(block, _, access)| (block, *access)), &found.paths)?;
        }
        Ok(found)
    }

    fn attempt(&mut self, aliasing: Aliasing, slabs: &Slabs, suspect: Option<HostSuspect>) -> Result<FirstWalk, Fault> {
        let Root { program, start, len } = self.root;
        let FirstWalker { purpose, options, pool, .. } = *self;
        let root = Block::new(program.root(), HostPtr::new(start), len.unwrap_or(1), len.is_some());
        let range_shift = match aliasing {
            Aliasing::Apart => Some(size_of::<usize>().ilog2()),
            Aliasing::Distinct | Aliasing::Equal => Some(self.granule().ilog2()),
            Aliasing::Allowed => None,
        };
        let raw_may_alias = matches!(aliasing, Aliasing::Equal | Aliasing::Allowed);
        let finds_slabs = purpose == Purpose::Upload && program.borrows_raw;
        let mut began = None;
        loop {
            let job = MeasureJob {
                program,
                purpose,
                options,
                pool,
                suspect,
                range_shift,
                raw_may_alias,
                notes_all: finds_slabs || range_shift.is_some() || options.guard_bytes > 0 || suspect.is_some(),
                slabs,
                locked_earlier: &self.locked_earlier,
                anchors: AtomicUsize::new(ROOT + 1).into(),
                objects: ObjectTables::new(program, pool, |_| None),
            };
            // SAFETY: by the invariant, the root is valid and stays borrowed.
            let mut found = unsafe { cut_into_tasks(&job, root) };
            let faults = |tables: &mut MeasureTables| Some((tables.fault.take()?, tables.is_busy));
            let Some((fault, is_busy)) = found.tables.iter_mut().find_map(faults) else {
                let (anchors, slabs) = (job.anchors.load(Relaxed), Slabs::default());
                return Ok(FirstWalk { found, anchors, objects: job.objects, raw_may_alias, slabs });
            };
            drop(found);
            if !is_busy || !self.retries.wait(began) {
                return Err(fault);
            }
            began = Some(Instant::now());
        }
    }
}

/// Refuses a raw pointer's array that overlaps another block, unless both are only read. On the device the two would be
/// separate, so a write through one would not show in the other.
fn refuse_overlaps<'a>(blocks: impl Iterator<Item = (&'a Block, Access)>, paths: &PathTree) -> Result<(), Fault> {
    let mut arrays = Vec::new();
    for (block, access) in blocks.filter(|(block, _)| !block.host.is_null() && block.plan.shape.size > 0) {
        // SAFETY: the walk found the block in the value, and what it keeps is still alive.
        let runs = unsafe { block.runs() };
        arrays.extend(
            runs.map(|(start, len)| (start.addr(), start.addr() + len * block.plan.shape.size, access, block.place)),
        );
    }
    arrays.sort_by_key(|(start, ..)| *start);
    // For each sort of access, the array so far that reaches furthest.
    let mut furthest = [None; 4];
    for (start, end, access, place) in arrays {
        let clashes = |&(other_end, other, _): &(usize, Access, _)| {
            other_end > start && (other.is_raw || access.is_raw) && !(other.is_const && access.is_const)
        };
        if let Some((_, _, other)) = furthest.into_iter().flatten().find(clashes) {
            let (raw, other) = if access.is_raw { (place, other) } else { (other, place) };
            let message = format!(
                "overlaps {}, and on the device the two are separate; point both at the same whole array \
                 with borrowed `*mut` pointers, or keep an index or a `Link` instead; a raw pointer becomes one with `link`",
                paths.mention(other)
            );
            return Err(Fault { path: paths.path(raw), problem: Problem::Overlap, message });
        }
        let sort = &mut furthest[usize::from(access.is_raw) * 2 + usize::from(access.is_const)];
        *sort = sort.filter(|(other_end, ..)| *other_end > end).or(Some((end, access, place)));
    }
    Ok(())
}
