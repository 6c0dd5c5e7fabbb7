//! Keeps rayon's threads at hand for the length of one transfer.
//!
//! A transfer of a million pointers is a few phases of under a millisecond each, and waking a pool
//! takes about as long. So a thread that is called stays, and watches for the next job, until the
//! transfer ends or has had none for a while. The caller never waits for a thread that has not come:
//! in a busy pool it does the jobs itself.
//!
//! This is the only file that calls rayon. It never waits inside rayon, where a thread would run the
//! program's other jobs, so none of the user's code can run here in the middle of a walk.

use crossbeam_deque::Injector;
use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, TryLockError};
use std::time::{Duration, Instant};

/// How long a thread with nothing to do stays awake.
const PATIENCE: Duration = Duration::from_micros(600);

/// How many helpers have been spawned on rayon and have not started. A busy pool would let them pile up.
static UNANSWERED: AtomicUsize = AtomicUsize::new(0);
const MOST_UNANSWERED: usize = 4096;

type Closure<'a> = Box<dyn FnOnce() + Send + 'a>;

/// The threads of one transfer. It costs nothing until one is called, and dropping it sends them back.
#[derive(Default)]
pub(crate) struct WorkerPool(OnceLock<Arc<JobQueue>>);

struct JobQueue {
    jobs: Injector<(Closure<'static>, Arc<ScopeState>)>,
    /// How many threads have been called, and have not left.
    helpers: AtomicUsize,
    /// The size of the pool, which the caller counts towards.
    threads: usize,
    is_over: AtomicBool,
}

impl JobQueue {
    /// Calls one more thread, unless all have been.
    fn call(self: &Arc<Self>) -> bool {
        let more = |helpers| Some(helpers + 1).filter(|helpers| *helpers < self.threads);
        let is_called =
            UNANSWERED.load(Relaxed) < MOST_UNANSWERED && self.helpers.fetch_update(Relaxed, Relaxed, more).is_ok();
        if is_called {
            let queue = self.clone();
            UNANSWERED.fetch_add(1, Relaxed);
            rayon_core::spawn(move || {
                UNANSWERED.fetch_sub(1, Relaxed);
                queue.help();
            });
        }
        is_called
    }

    fn help(&self) {
        let mut idle = Idle::default();
        while !self.is_over.load(Relaxed) {
            if !self.do_job(&mut idle) && !idle.spin() {
                break;
            }
        }
        self.helpers.fetch_sub(1, Relaxed);
    }

    fn do_job(&self, idle: &mut Idle) -> bool {
        let job = if self.jobs.is_empty() { None } else { self.jobs.steal().success() };
        let Some((job, state)) = job else { return false };
        state.catch(job);
        state.unfinished.fetch_sub(1, Release);
        *idle = Idle::default();
        true
    }
}

impl WorkerPool {
    fn queue(&self) -> &Arc<JobQueue> {
        self.0.get_or_init(|| {
            let threads = rayon_core::current_num_threads();
            Arc::new(JobQueue { jobs: Injector::new(), helpers: 0.into(), threads, is_over: false.into() })
        })
    }

    /// How many can work at once, with the caller.
    pub fn threads(&self) -> usize {
        self.0.get().map_or_else(rayon_core::current_num_threads, |queue| queue.threads)
    }

    /// A number below [`threads`](Self::threads) plus one, which is the same for all jobs that this thread runs.
    pub fn thread_index(&self) -> usize {
        rayon_core::current_thread_index().map_or(0, |index| index + 1) % (self.threads() + 1)
    }

    /// Calls every thread now, for work that is about to come.
    pub fn wake_all(&self) {
        while self.queue().call() {}
    }

    /// Runs `work`, and every job that it starts. A panic in any of them goes on from here.
    pub fn scope<'env>(&self, work: impl for<'s> FnOnce(&'s Scope<'s, 'env>)) {
        let scope = Scope { queue: self.queue().clone(), state: Arc::default(), lifetimes: PhantomData };
        scope.state.catch(|| work(&scope));
        let mut idle = Idle::default();
        while scope.state.unfinished.load(Acquire) > 0 {
            if !scope.queue.do_job(&mut idle) {
                idle.pause();
            }
        }
        let panic = Idle::lock(&scope.state.panics).pop();
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
    }

    /// Runs `work` here, and on as many other threads as make `count`, if the pool has them.
    pub fn run(&self, count: usize, work: impl Fn() + Sync) {
        if count < 2 || self.threads() < 2 {
            return work();
        }
        self.scope(|scope| {
            (1..count.min(self.threads())).for_each(|_| scope.spawn(&work));
            work();
        });
    }

    /// Runs `work` for each index below `count`, and starts them in order.
    pub fn each(&self, count: usize, work: impl Fn(usize) + Sync) {
        let next = AtomicUsize::new(0);
        let indices = || std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|index| *index < count);
        self.run(count, || indices().for_each(&work));
    }

    /// Runs `work` for each run of at most `most` indices below `len`.
    pub fn each_range(&self, len: usize, most: usize, work: impl Fn(Range<usize>) + Sync) {
        self.each(len.div_ceil(most), |index| work(index * most..len.min((index + 1) * most)));
    }

    /// Runs `work` for each item.
    pub fn for_each<T>(&self, items: impl ExactSizeIterator<Item = T> + Send, work: impl Fn(T) + Sync) {
        let work = |item| {
            work(item);
            Ok::<(), std::convert::Infallible>(())
        };
        let Ok(()) = self.try_each(items, work);
    }

    /// The same for items that each come with the [`thread_index`](Self::thread_index) of the thread that allocated them.
    /// It is for work that both frees and allocates. A thread starts with its own items, because freeing another's waits for
    /// the lock under which the other allocates.
    pub fn for_each_own_first<T: Send>(&self, items: impl Iterator<Item = (usize, T)>, work: impl Fn(T) + Sync) {
        let lists: Vec<_> = (0..=self.threads()).map(|_| Mutex::new(Vec::new())).collect();
        let count = items.map(|(thread, item)| Idle::lock(&lists[thread % lists.len()]).push(item)).count();
        self.run(count, || {
            for list in lists.iter().cycle().skip(self.thread_index()).take(lists.len()) {
                std::iter::from_fn(|| Idle::lock(list).pop()).for_each(&work);
            }
        });
    }

    /// The same as [`for_each`](Self::for_each), for work that can fail. It returns one of the errors. After an
    /// error no more items are started.
    pub fn try_each<T, E: Send + Sync>(
        &self,
        items: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        if items.len() < 2 {
            return items.into_iter().try_for_each(work);
        }
        let (count, items, failure) = (items.len(), Mutex::new(items), OnceLock::new());
        let next = || Idle::lock(&items).next().filter(|_| failure.get().is_none());
        self.run(count, || _ = std::iter::from_fn(next).try_for_each(&work).map_err(|error| failure.set(error)));
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Whether `test` holds for every item. After one for which it does not, no more are started.
    pub fn all<T>(&self, items: impl ExactSizeIterator<Item = T> + Send, test: impl Fn(T) -> bool + Sync) -> bool {
        self.try_each(items, |item| test(item).then_some(()).ok_or(())).is_ok()
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.0.get().into_iter().for_each(|queue| queue.is_over.store(true, Relaxed));
    }
}

/// Starts jobs that borrow what outlives [`WorkerPool::scope`]. The lifetimes are those of `std::thread::Scope`.
pub(crate) struct Scope<'s, 'env: 's> {
    queue: Arc<JobQueue>,
    state: Arc<ScopeState>,
    lifetimes: PhantomData<(&'s mut &'s (), &'env mut &'env ())>,
}

impl<'s> Scope<'s, '_> {
    pub fn spawn(&'s self, job: impl FnOnce() + Send + 's) {
        // SAFETY: `WorkerPool::scope` neither returns nor unwinds until the state is 0, and the job counts
        // there until it has run and been dropped.
        let job = unsafe { std::mem::transmute::<Closure<'s>, Closure<'static>>(Box::new(job)) };
        self.state.unfinished.fetch_add(1, Relaxed);
        self.queue.jobs.push((job, self.state.clone()));
        self.queue.call();
    }
}

/// How the jobs of one scope stand.
#[derive(Default)]
struct ScopeState {
    unfinished: AtomicUsize,
    panics: Mutex<Vec<Box<dyn Any + Send>>>,
}

impl ScopeState {
    fn catch(&self, work: impl FnOnce()) {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Idle::lock(&self.panics).push(panic));
    }
}

/// A wait for another thread that is likely to be short.
#[derive(Default)]
pub(crate) struct Idle {
    since: Option<Instant>,
}

impl Idle {
    /// Passes a moment, unless the wait has grown long.
    fn spin(&mut self) -> bool {
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        if waited > PATIENCE / 16 {
            // The thread that is waited for may have no core.
            std::thread::yield_now();
        }
        (0..16).for_each(|_| std::hint::spin_loop());
        waited < PATIENCE
    }

    /// Passes a moment, asleep if the wait has grown long.
    pub fn pause(&mut self) {
        if !self.spin() {
            std::thread::sleep(PATIENCE / 16);
        }
    }

    /// Locks a mutex that is usually held only briefly. `Mutex::lock` would go to sleep at once, and be slow to wake.
    pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        let mut idle = Idle::default();
        loop {
            match Self::try_lock(mutex) {
                Some(guard) => return guard,
                None if idle.spin() => {}
                None => return mutex.lock().unwrap_or_else(PoisonError::into_inner),
            }
        }
    }

    pub fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
        match mutex.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    fn on_four_threads(work: impl FnOnce() + Send) {
        rayon_core::ThreadPoolBuilder::new().num_threads(4).build().unwrap().install(work);
    }

    #[test]
    fn every_thread_of_the_pool_takes_part_again_after_it_has_left() {
        on_four_threads(|| {
            let (workers, all) = (WorkerPool::default(), Barrier::new(4));
            for _ in 0..2 {
                let arrivals = AtomicUsize::new(0);
                workers.run(100, || {
                    all.wait();
                    arrivals.fetch_add(1, Relaxed);
                });
                assert_eq!(arrivals.into_inner(), 4);
                while workers.queue().helpers.load(Relaxed) > 0 {
                    std::thread::sleep(PATIENCE);
                }
            }
        });
    }

    #[test]
    fn a_panic_goes_on_only_when_every_job_has_ended() {
        on_four_threads(|| {
            let (workers, ended) = (WorkerPool::default(), AtomicUsize::new(0));
            let panic = catch_unwind(AssertUnwindSafe(|| {
                workers.scope(|scope| {
                    scope.spawn(|| resume_unwind(Box::new(7)));
                    for _ in 0..8 {
                        scope.spawn(|| {
                            std::thread::sleep(PATIENCE * 4);
                            ended.fetch_add(1, Relaxed);
                        });
                    }
                });
            }));
            assert_eq!((panic.unwrap_err().downcast_ref(), ended.into_inner()), (Some(&7), 8));
        });
    }
}
