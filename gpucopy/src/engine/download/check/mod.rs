//! Walks the device's bytes, beside the old value where that matters, and changes neither.

mod chain;
mod claims;
mod columns;
mod cycles;
mod describe;
mod hashed;
mod listing;
mod map;
mod nulls;
mod pass;
mod pointer;
mod pointer_table;
mod pointers;
mod saved;
mod state;
mod staying;
mod table;
mod verdict;

pub(crate) use listing::{Listing, Run};
pub(crate) use pointer_table::{Held, PointerTable};
pub(super) use state::Goal;
pub(crate) use state::Move;

use super::forms::FormRun;
use super::frontier::{Array, Context};
use super::memory::Memory;
use super::origin::{Failure, Origin};
use super::steps::start;
use crate::engine::schedule::{Walked, share};
use crate::engine::walk::{AddressMap, DevicePtr, Fault, HostPtr, ObjectTables, are_disjoint};
use crate::error::Problem;
use foldhash::HashMap;
use smallvec::SmallVec;
use state::{Checker, Job, LentBytes, Mode, SideTables, Suspect};
use std::sync::atomic::AtomicUsize;

/// What to check. Invariant: `old` is null, or as many valid root elements as the origin has, borrowed mutably.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub memory: &'a Memory<'a>,
    pub origin: Origin,
    pub goal: Goal,
    /// Two borrowed raw pointers of the old value may lead to one array.
    pub has_aliases: bool,
    old: HostPtr,
}

/// The proof that a download can go ahead, and what its build looks up.
pub(super) struct Checked<'a> {
    pub request: Request<'a>,
    /// How many of each of the program's defaults it needs.
    pub defaults: SmallVec<[usize; 4]>,
    pub objects: ObjectTables,
    /// For each type of target, the addresses that links hold.
    pub links: Vec<AddressMap>,
    pub adapted: Vec<FormRun>,
    /// For a trial, each pointer that it borrows from the old value, by its device address.
    pub lent: HashMap<DevicePtr, LentBytes>,
    /// Those of each worker, if the goal lists pointers.
    pub listings: Vec<Listing>,
    pub pointer_table: PointerTable,
    /// How many pointers with recorded lengths are null.
    pub nulls: usize,
}

/// One worker's tables are inline, so a small download allocates nothing.
type AllTables = SmallVec<[SideTables; 1]>;

impl<'a> Request<'a> {
    pub fn new(memory: &'a Memory<'a>, origin: Origin, goal: Goal) -> Self {
        Request { memory, origin, goal, has_aliases: false, old: HostPtr::NULL }
    }

    /// # Safety
    ///
    /// `old` must be as the invariant says, for as long as the request is used, and `has_aliases` true of it.
    pub unsafe fn beside(self, old: HostPtr, has_aliases: bool) -> Self {
        Request { old, has_aliases, ..self }
    }

    pub fn check(self) -> Result<Checked<'a>, Failure> {
        let (memory, program) = (self.memory, self.origin.program);
        let (mut tables, objects, pointer_table) = match self.walk(Mode::Quick)? {
            Some(found) => found,
            None => self.walk(Mode::Exact)?.ok_or_else(|| self.explain(Suspect::Nothing))?,
        };
        let hashed: Vec<_> = tables.iter().flat_map(|tables| &tables.hashed).collect();
        let misplaced = || hashed::misplaced_key(memory, program, &hashed);
        if let Some(entry) = verdict::key_out_of_order(memory, program, &tables).or_else(misplaced) {
            return Err(self.explain(Suspect::Key(entry)));
        }
        let nulls = tables.iter().map(|tables| tables.nulls).sum();
        if nulls > memory.lengths.nulls {
            return Err(self.explain(Suspect::Null));
        }
        if self.goal.is_saved() {
            memory.pool.for_each(tables.iter_mut(), SideTables::join_target_runs);
        }
        // SAFETY: by the invariant the old value is borrowed, and the check has not changed it.
        let (links, are_found) = unsafe { verdict::find_targets(memory, program, &mut tables) };
        if !are_found || tables.iter().any(|tables| tables.has_bad_link) {
            return Err(self.explain(Suspect::Links(&links)));
        }
        let edges = tables.iter_mut().map(|tables| std::mem::take(&mut tables.edges)).filter(|edges| !edges.is_empty());
        if let Some((from, to)) = cycles::closing_edge(edges.collect(), memory.pool) {
            return Err(self.explain(Suspect::Handle(from, to)));
        }
        let defaults =
            (0..program.defaults.len()).map(|index| tables.iter().map(|tables| tables.defaults[index]).sum());
        let (adapted, lent, listings) = Default::default();
        let mut checked = Checked {
            request: self,
            defaults: defaults.collect(),
            objects,
            links,
            adapted,
            lent,
            listings,
            pointer_table,
            nulls,
        };
        for tables in &mut tables {
            checked.adapted.append(&mut tables.adapted);
            checked.lent.extend(tables.lent.drain(..));
            checked.listings.extend(self.goal.lists_pointers().then(|| std::mem::take(&mut tables.listing)));
        }
        if self.goal.is_saved() {
            Listing::complete(
                &mut checked.listings,
                &checked.pointer_table,
                &checked.objects,
                &checked.links,
                memory.pool,
            );
        }
        Ok(checked)
    }

    /// The path of a field of this adapter.
    pub fn path_of(self, adapter: usize, address: DevicePtr) -> Result<String, Failure> {
        match self.explain(Suspect::Adapted(adapter, address)) {
            Failure::Refused(fault) => Ok(fault.path),
            failure => Err(failure),
        }
    }

    fn job<'j>(self, mode: Mode<'j>) -> Job<'j>
    where
        'a: 'j,
    {
        let Request { memory, origin: Origin { program, address, len }, goal, has_aliases, .. } = self;
        let moving = address
            ..address
                + if goal == Goal::New && len.is_none() {
                    program.root().stride + program.root().gap(false)
                } else {
                    0
                };
        // A saved value's zones can be far larger than its file.
        let zone_of = |kind: &_| memory.zone_of(kind).filter(|_| goal != Goal::Saved(Move::Restore));
        let (unclaimed, objects) =
            (AtomicUsize::new(memory.size).into(), ObjectTables::for_zones(program, memory.pool, zone_of));
        let pointer_table = if goal.is_saved() { PointerTable::new(memory.regions) } else { PointerTable::default() };
        Job {
            memory,
            program,
            goal,
            mode,
            has_aliases,
            moving,
            unclaimed,
            sequence: <_>::default(),
            objects,
            pointer_table,
        }
    }

    fn run(self, checker: &mut Checker) -> Walked {
        let (plan, address, len) =
            (self.origin.program.root(), DevicePtr::new(self.origin.address), self.origin.count());
        checker.frontier.reader.start_at(plan, address);
        if self.origin.len.is_some() && self.goal != Goal::Saved(Move::SaveFront) {
            checker.tables.add_end(plan, address, len);
        }
        if len == 0 {
            return Ok(());
        }
        if let Err(miss) = checker.frontier.reader.find(plan, address, len) {
            return checker.missed(miss, plan, address, len);
        }
        if let Some(root) = pointer::claim(checker, plan, address, len, self.origin.len.is_some())? {
            let context = Context::new(!self.old.is_null() && plan.reach.paired);
            // SAFETY: the reader has found the root's bytes, and by the invariant the old elements are valid.
            unsafe { start(checker, Array { host: self.old, context, ..root })? };
        }
        share(checker, (!checker.frontier.position.records_paths()).then_some(self.memory.pool))
    }

    /// Walks on every thread. Returns `None` if this mode suspects a fault.
    fn walk(self, mode: Mode) -> Result<Option<(AllTables, ObjectTables, PointerTable)>, Failure> {
        let job = self.job(mode);
        let mut checker = Checker::new(&job);
        let walked = self.run(&mut checker);
        let tables: AllTables = checker.finish().collect();
        self.memory.failure()?;
        if tables.iter().any(|tables| tables.fault.is_some()) {
            drop((tables, job.objects, job.pointer_table));
            return Err(self.explain(Suspect::Nothing));
        }
        let is_sound =
            walked.is_ok() && are_disjoint(tables.iter().map(|tables| (&tables.claims, false)), self.memory.pool);
        Ok(is_sound.then_some((tables, job.objects, job.pointer_table)))
    }

    /// Walks again with paths, to say what is wrong.
    #[cold]
    fn explain(self, suspect: Suspect) -> Failure {
        let job = self.job(Mode::Paths(suspect));
        let mut checker = Checker::new(&job);
        // Why it stopped is in the checker, or in the memory.
        let _ = self.run(&mut checker);
        if let Err(error) = self.memory.failure() {
            return error.into();
        }
        // Bytes that are read as two things look wrong as one of them, so an overlap is the better reason.
        let (overlap, paths) = (checker.claims.first_overlap(), checker.frontier.position.into_tree());
        let fault = overlap.map(|places| describe::describe_overlap(&paths, places)).or(checker.tables.fault);
        let message = "changed on the device while it was being downloaded; wait for whatever writes it first";
        fault
            .unwrap_or_else(|| Fault { path: String::new(), problem: Problem::Invalid, message: message.to_owned() })
            .into()
    }
}
