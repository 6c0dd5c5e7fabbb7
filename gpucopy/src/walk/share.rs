//! Spreads a walk over rayon's threads, once it has proved long enough to be worth it.

use super::{Stop, Walked};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long a worker goes on alone between two hand-overs: several times what one costs.
const PAUSE: Duration = Duration::from_micros(100);

/// One thread's part of a walk.
pub(crate) trait Worker: Sized {
    type Item;

    /// What is left to do, the next item last.
    fn work(&mut self) -> &mut Vec<Self::Item>;
    /// Cuts the second half off a long array.
    fn halve(item: &mut Self::Item) -> Option<Self::Item>;
    /// A worker of the same walk, with nothing to do.
    fn fork(&self) -> Self;
    /// Works for some tens of microseconds, or until nothing is left.
    fn step(&mut self) -> Walked;
}

/// How many elements a worker's next step takes. The first are short, so that it soon has work to give.
pub(crate) fn next_share(last: usize) -> usize {
    (last * 2).clamp(512, 4096)
}

/// Finishes the work that `first` has left, and returns the other workers that took part.
pub(crate) fn share<W: Worker + Send>(first: &mut W, parallel: bool) -> Walked<Vec<W>> {
    while !first.work().is_empty() {
        if parallel
            && rayon::current_num_threads() > 1
            && let Some(second) = give_away(first)
        {
            let team = Team {
                active: AtomicUsize::new(2),
                started: AtomicUsize::new(2),
                stopped: AtomicBool::new(false),
                done: Mutex::default(),
            };
            rayon::in_place_scope(|scope| {
                team.spawn(scope, second);
                team.run(scope, first);
            });
            let done = team.done.into_inner().unwrap_or_else(PoisonError::into_inner);
            return if team.stopped.into_inner() { Err(Stop) } else { Ok(done) };
        }
        first.step()?;
    }
    Ok(Vec::new())
}

/// The oldest item is the largest: the rest of an array, or the other half of a tree.
fn give_away<W: Worker>(worker: &mut W) -> Option<W> {
    let work = worker.work();
    let share = match (W::halve(work.first_mut()?), work.len()) {
        (Some(half), _) => vec![half],
        (None, 1) => return None,
        (None, ..=32) => vec![work.remove(0)],
        (None, len) => work.drain(..len / 2).collect(),
    };
    let mut other = worker.fork();
    *other.work() = share;
    Some(other)
}

struct Team<W> {
    active: AtomicUsize,
    started: AtomicUsize,
    stopped: AtomicBool,
    done: Mutex<Vec<W>>,
}

impl<W: Worker + Send> Team<W> {
    fn spawn<'s>(&'s self, scope: &rayon::Scope<'s>, mut worker: W) {
        scope.spawn(move |scope| {
            self.run(scope, &mut worker);
            self.done.lock().unwrap_or_else(PoisonError::into_inner).push(worker);
        });
    }

    fn run<'s>(&'s self, scope: &rayon::Scope<'s>, worker: &mut W) {
        let threads = rayon::current_num_threads();
        let mut since = Instant::now();
        while !worker.work().is_empty() && !self.stopped.load(Relaxed) {
            // Until each thread has had a share, work is given at once. Without the pause after that,
            // the end of a walk would be thousands of hand-overs of next to nothing.
            if self.active.load(Relaxed) < threads
                && (self.started.load(Relaxed) < threads || since.elapsed() > PAUSE)
                && let Some(other) = give_away(worker)
            {
                self.active.fetch_add(1, Relaxed);
                self.started.fetch_add(1, Relaxed);
                self.spawn(scope, other);
                since = Instant::now();
            }
            if worker.step().is_err() {
                self.stopped.store(true, Relaxed);
            }
        }
        self.active.fetch_sub(1, Relaxed);
    }
}
