//! Spreads a walk over threads, once it has proved long enough to be worth it.

use super::crew::{Crew, Scope};
use super::{Stop, Walked};
use crossbeam_deque::Injector;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

/// How long a worker goes on alone between two hand-overs: several times what one costs.
const PAUSE: Duration = Duration::from_micros(15);

/// One thread's part of a walk.
pub(crate) trait Worker: Sized {
    type Item;

    /// What is left to do, the next item last.
    fn work(&mut self) -> &mut Vec<Self::Item>;
    /// Cuts the second half off a long array.
    fn halve(item: &mut Self::Item) -> Option<Self::Item>;
    /// Cuts off all but the start of an array that is best taken in order, for the next thread that is free.
    fn surplus(&mut self) -> Option<Self::Item> {
        None
    }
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
/// With no crew, it stays on this thread.
pub(crate) fn share<W: Worker + Send>(first: &mut W, crew: Option<&Crew>) -> Walked<Vec<W>> {
    while !first.work().is_empty() {
        if let Some(crew) = crew
            && crew.threads() > 1
            && let Some(second) = give_away(first)
        {
            let team = Team {
                threads: crew.threads(),
                active: AtomicUsize::new(2),
                started: AtomicUsize::new(2),
                stopped: AtomicBool::new(false),
                done: Injector::new(),
            };
            crew.scope(|scope| {
                team.spawn(scope, second);
                team.run(scope, first);
            });
            let done = std::iter::from_fn(|| team.done.steal().success()).collect();
            return if team.stopped.into_inner() { Err(Stop) } else { Ok(done) };
        }
        first.step()?;
    }
    Ok(Vec::new())
}

/// The oldest item is the largest: the rest of an array, or the other half of a tree.
fn give_away<W: Worker>(worker: &mut W) -> Option<W> {
    if let Some(other) = give_surplus(worker) {
        return Some(other);
    }
    let work = worker.work();
    let share = match (W::halve(work.first_mut()?), work.len()) {
        (Some(half), _) => vec![half],
        (None, 1) => return None,
        (None, ..=32) => vec![work.remove(0)],
        (None, len) => work.drain(..len / 2).collect(),
    };
    Some(fork_with(worker, share))
}

fn give_surplus<W: Worker>(worker: &mut W) -> Option<W> {
    worker.surplus().map(|surplus| fork_with(worker, vec![surplus]))
}

fn fork_with<W: Worker>(worker: &W, work: Vec<W::Item>) -> W {
    let mut other = worker.fork();
    *other.work() = work;
    other
}

struct Team<W> {
    threads: usize,
    active: AtomicUsize,
    started: AtomicUsize,
    stopped: AtomicBool,
    done: Injector<W>,
}

impl<W: Worker + Send> Team<W> {
    fn spawn<'s>(&'s self, scope: &'s Scope<'s, '_>, mut worker: W) {
        scope.spawn(move || {
            self.run(scope, &mut worker);
            self.done.push(worker);
        });
    }

    fn run<'s>(&'s self, scope: &'s Scope<'s, '_>, worker: &mut W) {
        let (threads, mut since) = (self.threads, Instant::now());
        while !worker.work().is_empty() && !self.stopped.load(Relaxed) {
            // Until each thread has had a share, work is given at once. Without the pause after that,
            // the end of a walk would be thousands of hand-overs of next to nothing.
            let is_wanted = self.active.load(Relaxed) < threads
                && (self.started.load(Relaxed) < threads || since.elapsed() > PAUSE);
            if let Some(other) = if is_wanted { give_away(worker) } else { give_surplus(worker) } {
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
