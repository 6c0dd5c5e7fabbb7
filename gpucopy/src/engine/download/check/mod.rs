//! Walks the device's bytes, beside the old value where that matters, and changes neither.

mod claims;
mod columns;
mod cycles;
mod describe;
mod follow;
mod hashed;
mod listing;
mod map;
mod nodes;
mod nulls;
mod pass;
mod pointer;
mod pointer_table;
mod saved;
mod state;
mod staying;
mod table;
mod verdict;

pub(crate) use listing::{BlockRun, Listing};
pub(crate) use pointer_table::{Held, PointerTable};
pub(super) use state::Goal;
pub(crate) use state::Move;

use super::forms::FormRun;
use super::frontier::{DeviceBlock, PairContext};
use super::memory::Memory;
use super::origin::{Failure, Origin};
use super::steps::start;
use crate::engine::schedule::{Walked, share};
use crate::engine::walk::{DevicePtr, Fault, HostPtr, LinkMaps, ObjectTables, are_disjoint};
use crate::error::Problem;
use foldhash::HashMap;
use smallvec::SmallVec;
use state::{CheckJob, CheckTables, Checker, LentBytes, Mode, Suspect};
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
    pub links: LinkMaps,
    pub adapted: Vec<FormRun>,
    /// For a trial, each pointer that it borrows from the old value, by its device address.
    pub lent: HashMap<DevicePtr, LentBytes>,
    /// Those of each worker, if the goal lists pointers.
    pub listings: Vec<Listing>,
    pub pointer_table: PointerTable,
    /// How many pointers with recorded lengths are null.
    pub nulls: usize,
}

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
        // Only a type of any depth has edges, so for any other the second walk would repeat the first.
        let root = self.origin.program.root();
        let with_edges = (root.is_deep && root.reach.handles).then_some(Mode::Quick { lists_edges: true });
        for mode in [Some(Mode::Quick { lists_edges: false }), with_edges, Some(Mode::Exact)].into_iter().flatten() {
            match self.attempt(mode) {
                Ok(checked) => return Ok(checked),
                Err(Suspect::Overlap) => {}
                Err(suspect) => return Err(self.explain(suspect)),
            }
        }
        Err(self.explain(Suspect::Overlap))
    }

    /// Walks on every thread, and then looks for the faults that show only at the end.
    #[inline(always)]
    fn attempt(self, mode: Mode) -> Result<Checked<'a>, Suspect> {
        let job = self.job(mode);
        let mut checked = {
            let mut checker = Checker::new(&job);
            let mut others = self.walk(&mut checker)?;
            self.conclude(&mut std::iter::once(&mut checker.tables).chain(&mut others).collect::<SmallVec<[_; 1]>>())?
        };
        (checked.objects, checked.pointer_table) = (job.objects, job.pointer_table);
        if self.goal.is_saved() {
            let Checked { listings, pointer_table, objects, links, .. } = &mut checked;
            Listing::complete(listings, pointer_table, objects, links, self.memory.pool);
        }
        Ok(checked)
    }

    /// Returns the side tables of the other workers.
    fn walk(self, checker: &mut Checker) -> Result<Vec<CheckTables>, Suspect> {
        let mut others = Vec::new();
        let walked = self.run(checker, &mut others);
        std::iter::once(&mut *checker).chain(&mut others).for_each(|worker| worker.claims.close_all());
        let workers = std::iter::once(&*checker).chain(&others);
        if self.memory.failure().is_err() || workers.clone().any(|worker| worker.tables.fault.is_some()) {
            return Err(Suspect::Nothing);
        }
        let claims: SmallVec<[_; 1]> = workers.map(|worker| (&worker.claims.closed, false)).collect();
        if walked.is_err() || !are_disjoint(&claims, self.memory.pool) {
            return Err(Suspect::Overlap);
        }
        drop(claims);
        Ok(others.into_iter().map(|other| other.tables).collect())
    }

    /// Looks at what all the workers have found. The caller fills in `objects` and `pointer_table`.
    #[inline(always)]
    fn conclude(self, tables: &mut [&mut CheckTables]) -> Result<Checked<'a>, Suspect> {
        let (memory, program) = (self.memory, self.origin.program);
        verdict::check_keys(memory, program, tables)?;
        let nulls = tables.iter().map(|tables| tables.nulls).sum();
        if nulls > memory.lengths.nulls {
            return Err(Suspect::Null);
        }
        if self.goal.is_saved() {
            memory.pool.for_each(tables.iter_mut(), |tables| tables.join_target_runs());
        }
        // SAFETY: by the invariant the old value is borrowed, and the check has not changed it.
        let links = unsafe { verdict::find_targets(memory, program, tables)? };
        let edges: Vec<_> = tables.iter().map(|tables| &tables.edges[..]).filter(|edges| !edges.is_empty()).collect();
        if !edges.is_empty()
            && let Some((from, to)) = cycles::closing_edge(&edges, program, memory.pool)
        {
            return Err(Suspect::Handle(from, to));
        }
        let count = |default: usize| tables.iter().map(|tables| tables.defaults[default]).sum();
        let defaults = (0..program.defaults.len()).map(count).collect();
        let (mut adapted, mut lent, mut listings) = (Vec::new(), HashMap::default(), Vec::new());
        for tables in tables {
            adapted.append(&mut tables.adapted);
            lent.extend(tables.lent.drain(..));
            listings.extend(self.goal.lists_pointers().then(|| std::mem::take(&mut tables.listing)));
        }
        let (objects, pointer_table) = Default::default();
        Ok(Checked { request: self, defaults, objects, links, adapted, lent, listings, pointer_table, nulls })
    }

    /// The path of a field of this adapter.
    pub fn path_of(self, adapter: usize, address: DevicePtr) -> Result<String, Failure> {
        match self.explain(Suspect::Adapted(adapter, address)) {
            Failure::Refused(fault) => Ok(fault.path),
            failure => Err(failure),
        }
    }

    fn job<'j>(self, mode: Mode<'j>) -> CheckJob<'j>
    where
        'a: 'j,
    {
        let Request { memory, origin: Origin { program, address, len }, goal, has_aliases, .. } = self;
        let root = program.root();
        let moving_bytes = if goal == Goal::New && len.is_none() { root.stride + root.gap(false) } else { 0 };
        // A saved value's zones can be far larger than its file.
        let zone_of = |kind: &_| memory.zone_of(kind).filter(|_| goal != Goal::Saved(Move::Restore));
        CheckJob {
            memory,
            program,
            goal,
            mode,
            has_aliases,
            moving: address..address + moving_bytes,
            unclaimed: AtomicUsize::new(memory.size).into(),
            sequence: <_>::default(),
            objects: ObjectTables::new(program, memory.pool, zone_of),
            pointer_table: if goal.is_saved() { PointerTable::new(memory.regions) } else { PointerTable::default() },
        }
    }

    fn run<'j>(self, checker: &mut Checker<'j>, others: &mut Vec<Checker<'j>>) -> Walked {
        let (plan, address, len) =
            (self.origin.program.root(), DevicePtr::new(self.origin.address), self.origin.count());
        checker.frontier.reader.start_at(plan, address);
        if self.origin.len.is_some() && self.goal != Goal::Saved(Move::SaveFront) {
            checker.tables.add_end(plan, address, len);
        }
        if len == 0 {
            return Ok(());
        }
        checker.find(plan, address, len)?;
        if let Some(root) = pointer::claim(checker, plan, address, len, self.origin.len.is_some())? {
            let context = PairContext::new(!self.old.is_null() && plan.reach.paired);
            // SAFETY: the reader has found the root's bytes, and by the invariant the old elements are valid.
            unsafe { start(checker, DeviceBlock { host: self.old, context, ..root })? };
        }
        share(checker, (!checker.frontier.position.records_paths()).then_some(self.memory.pool), others)
    }

    /// Walks again with paths, to say what is wrong.
    #[cold]
    fn explain(self, suspect: Suspect) -> Failure {
        let job = self.job(Mode::Paths(&suspect));
        let mut checker = Checker::new(&job);
        // Why it stopped is in the checker, or in the memory.
        let _ = self.memory.failure().map(|()| self.run(&mut checker, &mut Vec::new()));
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
