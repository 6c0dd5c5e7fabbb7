//! Spreads a walk over threads, once it has proved long enough to be worth it.

use super::crew::{Crew, Idle, Scope};
use super::{Stop, Walked};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long a worker goes on alone between two hand-overs: several times what one costs.
const PAUSE: Duration = Duration::from_micros(25);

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
    /// Takes on the results of a worker that has ended.
    fn absorb(&mut self, other: Self);
    /// Works for some tens of microseconds, or until nothing is left.
    fn step(&mut self) -> Walked;
}

/// How many elements a worker's next step takes. The first are short, so that it soon has work to give.
pub(crate) fn next_share(last: usize) -> usize {
    (last + 256).clamp(512, 4096)
}

/// Finishes the work that `first` has left, and has it absorb the other workers that took part.
/// With no crew, it stays on this thread.
pub(crate) fn share<W: Worker + Send>(first: &mut W, crew: Option<&Crew>) -> Walked {
    while !first.work().is_empty() {
        if let Some(crew) = crew.filter(|crew| crew.threads() > 1)
            && let Some(gift) = surplus(first).or_else(|| spare(first))
        {
            let (threads, done) = (crew.threads(), Mutex::new(first.fork()));
            let team = Team { threads, active: 1.into(), started: 1.into(), stopped: false.into(), done };
            crew.scope(|scope| {
                team.spawn(scope, first, gift);
                team.run(scope, first);
            });
            first.absorb(team.done.into_inner().unwrap_or_else(PoisonError::into_inner));
            return if team.stopped.into_inner() { Err(Stop) } else { Ok(()) };
        }
        first.step()?;
    }
    Ok(())
}

/// Work for another thread.
struct Gift<Item> {
    work: Vec<Item>,
    /// It is the rest of an array that is taken in order, so most of it is to be passed on at once.
    is_surplus: bool,
}

fn surplus<W: Worker>(worker: &mut W) -> Option<Gift<W::Item>> {
    Some(Gift { work: vec![worker.surplus()?], is_surplus: true })
}

/// About half of what a worker has left. The oldest item is the largest.
fn spare<W: Worker>(worker: &mut W) -> Option<Gift<W::Item>> {
    let work = worker.work();
    let work = match (W::halve(work.first_mut()?), work.len()) {
        (Some(half), _) => vec![half],
        (None, 1) => return None,
        // Every other one is about half, be they siblings or the way down a tree.
        (None, ..=32) => {
            let mut is_given = false;
            work.extract_if(.., |_| {
                is_given = !is_given;
                is_given
            })
            .collect()
        }
        (None, len) => work.drain(..len / 2).collect(),
    };
    Some(Gift { work, is_surplus: false })
}

struct Team<W> {
    threads: usize,
    active: AtomicUsize,
    started: AtomicUsize,
    stopped: AtomicBool,
    done: Mutex<W>,
}

impl<W: Worker + Send> Team<W> {
    fn spawn<'s>(&'s self, scope: &'s Scope<'s, '_>, giver: &W, Gift { work, is_surplus }: Gift<W::Item>) {
        self.active.fetch_add(1, Relaxed);
        self.started.fetch_add(1, Relaxed);
        let mut worker = giver.fork();
        *worker.work() = work;
        scope.spawn(move || {
            if is_surplus && let Some(rest) = surplus(&mut worker) {
                self.spawn(scope, &worker, rest);
            }
            self.run(scope, &mut worker);
            Idle::lock(&self.done).absorb(worker);
        });
    }

    fn run<'s>(&'s self, scope: &'s Scope<'s, '_>, worker: &mut W) {
        let mut since = Instant::now();
        while !worker.work().is_empty() && !self.stopped.load(Relaxed) {
            if worker.step().is_err() {
                self.stopped.store(true, Relaxed);
            }
            // Until each thread has had a share, work is given at once. Without the pause after that,
            // the end of a walk would be thousands of hand-overs of next to nothing.
            if self.active.load(Relaxed) < self.threads
                && (self.started.load(Relaxed) < self.threads || since.elapsed() > PAUSE)
                && let Some(gift) = spare(worker)
            {
                self.spawn(scope, worker, gift);
                since = Instant::now();
            }
        }
        self.active.fetch_sub(1, Relaxed);
    }
}
