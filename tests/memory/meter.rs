//! An allocator that charges each block to the meter of the thread that made it, so that the harness's
//! own do not count. It also ends the process if a block is freed with another layout than it had.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub struct Meter {
    live: AtomicUsize,
    peak: AtomicUsize,
    made: AtomicUsize,
}

thread_local!(static CURRENT: Cell<Option<&'static Meter>> = const { Cell::new(None) });

impl Meter {
    /// Runs `work` in a rayon pool of its own, whose threads share one meter.
    pub fn run<R: Send>(threads: usize, work: impl FnOnce(&'static Meter) -> R + Send) -> R {
        let (_turn, meter) = (take_a_turn(), Meter::new());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).start_handler(|_| meter.watch_this_thread());
        let pool = pool.build().unwrap();
        pool.broadcast(|_| ());
        pool.install(|| work(meter))
    }

    /// A block can outlive its test, so meters last for ever. They are static, or valgrind would call them lost.
    pub fn new() -> &'static Meter {
        static METERS: [Meter; 256] =
            [const { Meter { live: AtomicUsize::new(0), peak: AtomicUsize::new(0), made: AtomicUsize::new(0) } }; 256];
        static USED: AtomicUsize = AtomicUsize::new(0);
        &METERS[USED.fetch_add(1, SeqCst)]
    }

    pub fn watch_this_thread(&'static self) {
        CURRENT.set(Some(self));
    }

    /// The bytes that are allocated now.
    pub fn live(&self) -> usize {
        self.live.load(SeqCst)
    }

    /// How many blocks were ever allocated.
    pub fn made(&self) -> usize {
        self.made.load(SeqCst)
    }

    /// The result of `work`, and the most bytes that it had at one time.
    pub fn peak<R>(&self, work: impl FnOnce() -> R) -> (R, usize) {
        let before = self.live();
        self.peak.store(before, SeqCst);
        (work(), self.peak.load(SeqCst) - before)
    }

    /// The first round fills the caches that are kept on purpose; the second must keep nothing.
    #[track_caller]
    pub fn assert_no_leak(&self, mut round: impl FnMut()) {
        round();
        let before = self.live();
        round();
        assert!(self.live() <= before, "{} bytes of host memory leaked", self.live() - before);
    }
}

/// The emulator has one map of its memory for the process. A node that one test adds to it would stay for
/// another's sake, and pass for a leak, so tests take turns.
pub fn take_a_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
#[should_panic(expected = "3 bytes of host memory leaked")]
fn a_leak_in_every_round_is_found() {
    let mut held = Vec::with_capacity(16);
    Meter::run(1, |meter| meter.assert_no_leak(|| held.push(vec![0u8; 3])));
}

/// What lies just before each block.
type Header = (Option<&'static Meter>, Layout);

struct Metered;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

/// The layout with room for a header, and the offset of the block in it.
fn with_header(layout: Layout) -> (Layout, usize) {
    Layout::new::<Header>().extend(layout).unwrap_or_else(|_| std::process::abort())
}

// SAFETY: each block is the aligned end of one of the system's, which is freed with the same layout.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let ((whole, offset), meter) = (with_header(layout), CURRENT.get());
        // SAFETY: the size is not zero, and the header fits before the offset, which is aligned for it.
        unsafe {
            let start = System.alloc(whole);
            if start.is_null() {
                return start;
            }
            start.add(offset).cast::<Header>().sub(1).write((meter, layout));
            if let Some(meter) = meter {
                meter.made.fetch_add(1, SeqCst);
                meter.peak.fetch_max(meter.live.fetch_add(layout.size(), SeqCst) + layout.size(), SeqCst);
            }
            start.add(offset)
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let (whole, offset) = with_header(layout);
        // SAFETY: `alloc` made the block, and wrote its header.
        unsafe {
            let (meter, original) = block.cast::<Header>().sub(1).read();
            if original != layout {
                std::process::abort();
            }
            if let Some(meter) = meter {
                meter.live.fetch_sub(layout.size(), SeqCst);
            }
            System.dealloc(block.sub(offset), whole);
        }
    }
}
