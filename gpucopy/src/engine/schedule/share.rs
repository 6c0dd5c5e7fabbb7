//! Spreads a walk over threads, once it has proved long enough to be worth it.

use super::pool::{Idle, Scope, WorkerPool};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

/// How long a worker goes on alone between two hand-overs: several times what one costs.
const PAUSE: Duration = Duration::from_micros(25);
/// An array of this many elements is shared at once. Any other work is shared if one call of `advance` does not end it.
const LONG: usize = 8192;

/// A thread's lists start with room for this many items, or fewer if they are large. The allocator may take a short
/// list from another thread's arena, and growing it would then wait for that arena's lock.
pub(crate) const LIST_CAPACITY: usize = 256;

/// About how many elements a worker takes in one call of `advance`. It can give work away only between two calls.
pub(crate) const MOST_EFFORT: usize = 1024;

/// A walk ended early, because it suspects a fault or the driver failed.
pub(crate) struct Stop;

pub(crate) type Walked<T = ()> = Result<T, Stop>;

/// One thread's part of a walk.
pub(crate) trait Worker: Sized + Send {
    /// What one worker hands to another.
    type Work: Send;

    /// How many elements its next piece of work has, or `None` when it has none left.
    fn next_len(&self) -> Option<usize>;
    /// Gives up about half of its work.
    fn spare(&mut self) -> Option<Self::Work>;
    /// Keeps the start of a long array and gives up the rest, so that threads take it in the order that it arrives.
    fn surplus(&mut self) -> Option<Self::Work> {
        None
    }
    /// A worker of the same walk, with nothing to do.
    fn fork(&self) -> Self;
    /// Takes work, when it has none.
    fn begin(&mut self, work: Self::Work);
    /// Works for some tens of microseconds, or until nothing is left.
    fn advance(&mut self) -> Walked;
}

/// Takes about half of the work from a stack. `halve` cuts the second half off an item, if that is long.
pub(crate) fn spare_items<T>(items: &mut Vec<T>, halve: impl FnOnce(&mut T) -> Option<T>) -> Option<Vec<T>> {
    let mut turns = [true, false].into_iter().cycle();
    // The oldest item is the largest.
    match (halve(items.first_mut()?), items.len()) {
        (Some(half), _) => Some(vec![half]),
        (None, 1) => None,
        // Every other item is about half, whether they are siblings or lie on the way down a tree.
        (None, ..=32) => Some(items.extract_if(.., |_| turns.next() == Some(true)).collect()),
        (None, len) => Some(items.drain(..len / 2).collect()),
    }
}

/// Finishes the work that `first` has. The workers that took part are added to `others`, even if the walk stops.
/// With no pool, it stays on this thread.
pub(crate) fn share<W: Worker>(first: &mut W, pool: Option<&WorkerPool>, others: &mut Vec<W>) -> Walked {
    if first.next_len().is_some_and(|len| len < LONG) {
        first.advance()?;
    }
    while first.next_len().is_some() {
        if let Some(pool) = pool.filter(|pool| pool.threads() > 1)
            && let Some(work) = first.surplus().or_else(|| first.spare())
        {
            let team = Team::new(pool, first.fork());
            pool.scope(|scope| {
                team.spawn(scope, work);
                team.run(scope, first);
            });
            team.resting.iter().for_each(|workers| others.append(&mut Idle::lock(workers)));
            return if team.is_stopped.into_inner() { Err(Stop) } else { Ok(()) };
        }
        first.advance()?;
    }
    Ok(())
}

/// The workers of one walk.
struct Team<'a, W> {
    pool: &'a WorkerPool,
    /// How many have work now, and how many pieces of work have been handed out in all.
    active: AtomicUsize,
    started: AtomicUsize,
    is_stopped: AtomicBool,
    /// What new workers are forked from.
    model: Mutex<W>,
    /// Each thread's workers, between its jobs. Threads that freed one another's lists would queue in the allocator.
    /// A thread has several only if it has done one job while it waited within another.
    resting: Vec<Mutex<Vec<W>>>,
}

impl<'a, W: Worker> Team<'a, W> {
    fn new(pool: &'a WorkerPool, model: W) -> Self {
        let resting = (0..=pool.threads()).map(|_| Mutex::new(Vec::new())).collect();
        Team { pool, active: 1.into(), started: 1.into(), is_stopped: false.into(), model: model.into(), resting }
    }

    fn spawn<'s>(&'s self, scope: &'s Scope<'s, '_>, work: W::Work) {
        self.active.fetch_add(1, Relaxed);
        let started = self.started.fetch_add(1, Relaxed);
        scope.spawn(move || self.take(scope, work));
        if started == 4 {
            // The walk is a long one, and threads are slow to wake.
            self.pool.wake_all();
        }
    }

    fn take<'s>(&'s self, scope: &'s Scope<'s, '_>, work: W::Work) {
        let home = &self.resting[self.pool.thread_index()];
        let rested = Idle::lock(home).pop();
        let mut worker = rested.unwrap_or_else(|| Idle::lock(&self.model).fork());
        worker.begin(work);
        if let Some(rest) = worker.surplus() {
            self.spawn(scope, rest);
        }
        self.run(scope, &mut worker);
        Idle::lock(home).push(worker);
    }

    fn run<'s>(&'s self, scope: &'s Scope<'s, '_>, worker: &mut W) {
        let (threads, mut since, mut gifts) = (self.pool.threads(), Instant::now(), 0);
        while worker.next_len().is_some() && !self.is_stopped.load(Relaxed) {
            // Until each thread has had a share, work is given at once. Without the pause after that,
            // the end of a walk would be thousands of hand-overs of next to nothing.
            while self.active.load(Relaxed) < threads
                && (self.started.load(Relaxed) < threads || since.elapsed() > PAUSE)
                && let Some(work) = worker.spare()
            {
                self.spawn(scope, work);
                since = Instant::now();
                gifts += 1;
                if gifts % 2 == 0 {
                    break;
                }
            }
            if worker.advance().is_err() {
                self.is_stopped.store(true, Relaxed);
            }
        }
        self.active.fetch_sub(1, Relaxed);
    }
}
