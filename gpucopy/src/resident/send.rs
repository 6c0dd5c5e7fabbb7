//! Sends an image to the device, through staging chunks and on every thread.

use super::segment::at;
use crate::driver::trace::{Silence, span};
use crate::driver::{Chunk, Staging, Stream};
use crate::engine::schedule::{Idle, WorkerPool};
use crate::engine::upload::{CopyRange, Filler, Image, Load, Packer};
use crate::error::Result;
use crossbeam_deque::Injector;
use smallvec::SmallVec;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::AcqRel;
use std::sync::{Arc, Mutex, OnceLock};

/// The driver takes a copy of this size along with its command, which beats pinning.
const INLINE: usize = 4 << 10;

/// A value between the two walks of its upload. None of the user's code runs on this thread while it lives.
pub(super) struct Measured {
    pub image: Image,
    /// The threads that measured it, at hand for packing it.
    pub pool: WorkerPool,
    /// Last, so that it ends after the image has let go of the value.
    pub silence: Silence,
}

impl Measured {
    /// Queues the first `size` bytes of the image for the address `base`. The host value is free on return.
    pub fn send(&self, base: usize, size: usize, stream: &Stream) -> Result<()> {
        let Measured { image, pool, silence } = self;
        let clip = |range: &Range<usize>| (at(base + range.start), range.end.min(size).saturating_sub(range.start));
        image.zeros.iter().map(clip).try_for_each(|(to, len)| stream.zero(to, len))?;
        Sender { packer: Packer::new(image, base), base, size, stream, pool }.send(silence)?;

        if image.direct.is_empty() {
            return Ok(());
        }
        let queued = image.direct.iter().try_for_each(|direct| {
            let (to, len) = clip(&direct.to);
            // SAFETY: the bytes are in the borrowed value, and the wait below is never skipped.
            unsafe { stream.copy_from_pinned(to, direct.from, len) }
        });
        queued.and(stream.wait())
    }
}

struct Sender<'a> {
    packer: Packer<'a>,
    base: usize,
    size: usize,
    stream: &'a Stream,
    pool: &'a WorkerPool,
}

/// A load that is being packed.
struct Staged {
    room: LoadBuffer,
    out: *mut u8,
    copies: SmallVec<[CopyRange; 4]>,
}

enum LoadBuffer {
    Pinned(Chunk),
    /// For one element that is larger than a chunk, and not plain.
    Ordinary(Vec<u8>),
}

// SAFETY: `out` is the start of its own room.
unsafe impl Send for Staged {}
// SAFETY: each thread that shares it writes only the bytes of its own tasks.
unsafe impl Sync for Staged {}

/// Hands tasks out in order, so that all threads fill the same few chunks. The bus then starts early.
struct Dispenser<'a> {
    loads: std::slice::Iter<'a, Load>,
    /// A load that has tasks left.
    open: Option<(Range<usize>, Arc<Staged>)>,
    /// The bytes of all the tasks that are left.
    left: usize,
    threads: usize,
}

impl Dispenser<'_> {
    /// The caller must hold no chunk, since this may wait for one.
    fn next(&mut self, sender: &Sender) -> Result<Option<(Range<usize>, Arc<Staged>)>> {
        let (tasks, staged) = match self.open.take() {
            Some(open) => open,
            None => match self.loads.next() {
                Some(load) => (load.tasks.clone(), Arc::new(sender.stage(load)?)),
                None => return Ok(None),
            },
        };
        // Memory is quickest to read in long runs, but the threads should end together.
        let run = sender.packer.first_of(tasks.clone(), (self.left / self.threads / 3).min(512 << 10));
        self.left -= run.bytes;
        self.open = (run.tasks.end < tasks.end).then(|| (run.tasks.end..tasks.end, staged.clone()));
        Ok(Some((run.tasks, staged)))
    }
}

/// Loads that are packed. One thread at a time queues them, while the others go on packing: those that
/// met in the driver would sleep on its lock.
#[derive(Default)]
struct Outbox {
    loads: Injector<Staged>,
    /// How many have been posted, and not queued.
    waiting: AtomicUsize,
}

impl Outbox {
    fn post(&self, staged: Staged, queue: impl Fn(Staged) -> Result<()>) -> Result<()> {
        self.loads.push(staged);
        let (mut is_mine, mut queued) = (self.waiting.fetch_add(1, AcqRel) == 0, Ok(Ok(())));
        while is_mine {
            if let Some(staged) = self.loads.steal().success() {
                // After a failure or a panic they are still dropped, since another thread may be waiting for their chunks.
                if let Ok(Ok(())) = queued {
                    queued = catch_unwind(AssertUnwindSafe(|| queue(staged)));
                }
                is_mine = self.waiting.fetch_sub(1, AcqRel) > 1;
            }
        }
        queued.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Sender<'_> {
    fn send(&self, silence: &Silence) -> Result<()> {
        let (packer, whole) = (&self.packer, self.packer.whole());
        let bytes = whole.bytes;
        if bytes <= INLINE {
            let mut room = MaybeUninit::<[u8; INLINE]>::uninit();
            let (copies, out) = (packer.copies(&whole), room.as_mut_ptr().cast::<u8>());
            // SAFETY: there is room for the load, and `fill` writes every byte of it.
            let bytes = unsafe {
                self.fill(&mut packer.filler(), whole.tasks, &copies, out);
                std::slice::from_raw_parts(out, bytes)
            };
            return self.clip(&copies).try_for_each(|(range, to)| self.stream.write(at(to), &bytes[range]));
        }
        // Small enough that the bus is soon busy, and large enough that a call is cheap beside a copy.
        let most = (bytes / 8).min(self.stream.gpu().staging().limit() / 8).clamp(Packer::LEAST, Staging::CHUNK);
        let loads = packer.loads(1 << most.ilog2());
        if bytes > 2 * Packer::LEAST {
            return self.send_together(&loads, silence);
        }
        let mut filler = packer.filler();
        loads.iter().try_for_each(|load| {
            let staged = self.stage(load)?;
            // SAFETY: the room is this load's, and no other thread fills it.
            unsafe { self.fill(&mut filler, load.tasks.clone(), &staged.copies, staged.out) };
            self.queue(staged)
        })
    }

    fn send_together(&self, loads: &[Load], silence: &Silence) -> Result<()> {
        let whole = self.packer.whole();
        let dispenser = Dispenser { loads: loads.iter(), open: None, left: whole.bytes, threads: self.pool.threads() };
        let (dispenser, failure) = (Mutex::new(dispenser), OnceLock::new());
        let outbox = Outbox::default();
        let work = silence.inherit(|| {
            let mut filler = self.packer.filler();
            loop {
                let Some((tasks, staged)) = Idle::lock(&dispenser).next(self)? else { return Ok(()) };
                // SAFETY: the room is that of the tasks' load, and no other thread has them.
                unsafe { self.fill(&mut filler, tasks, &staged.copies, staged.out) };
                match Arc::into_inner(staged) {
                    // It takes chunks to go up, so it must not hold up those in the outbox.
                    Some(staged @ Staged { room: LoadBuffer::Ordinary(_), .. }) => self.queue(staged)?,
                    Some(staged) => outbox.post(staged, |staged| self.queue(staged))?,
                    None => {}
                }
            }
        });
        self.pool.run(whole.tasks.len(), || {
            if let Err(error) = work() {
                failure.get_or_init(|| error);
                Idle::lock(&dispenser).loads = [].iter();
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    fn stage(&self, load: &Load) -> Result<Staged> {
        let mut room = match load.bytes {
            ..=Staging::CHUNK => LoadBuffer::Pinned(self.stream.gpu().staging().take(load.bytes)?),
            _ => LoadBuffer::Ordinary(vec![0; load.bytes]),
        };
        let out = match &mut room {
            LoadBuffer::Pinned(chunk) => chunk.as_mut_ptr(),
            LoadBuffer::Ordinary(bytes) => bytes.as_mut_ptr(),
        };
        Ok(Staged { room, out, copies: self.packer.copies(load) })
    }

    /// # Safety
    ///
    /// That of [`Filler::fill`].
    unsafe fn fill(&self, filler: &mut Filler, tasks: Range<usize>, copies: &[CopyRange], out: *mut u8) {
        #[cfg(feature = "tracing")]
        let bytes = self.packer.load(tasks.clone()).bytes;
        span!(DEBUG, "pack", bytes);
        // SAFETY: `out` is the room of the tasks' load, and this thread alone has them.
        unsafe { filler.fill(tasks, copies, out) }
    }

    fn queue(&self, Staged { room, copies, .. }: Staged) -> Result<()> {
        let mut copies = self.clip(&copies);
        match room {
            LoadBuffer::Pinned(mut chunk) => chunk.upload_all(copies.map(|(range, to)| (range, at(to))), self.stream),
            LoadBuffer::Ordinary(bytes) => {
                copies.try_for_each(|(range, to)| send_bytes(&bytes[range], to, self.stream, self.pool))
            }
        }
    }

    /// The bytes of a load that are wanted, and their addresses.
    fn clip(&self, copies: &[CopyRange]) -> impl Iterator<Item = (Range<usize>, usize)> {
        copies.iter().map(|copy| {
            let len = copy.from.len().min(self.size.saturating_sub(copy.to));
            (copy.from.start..copy.from.start + len, self.base + copy.to)
        })
    }
}

/// Queues a copy of ordinary memory of any size.
pub(super) fn send_bytes(bytes: &[u8], to: usize, stream: &Stream, pool: &WorkerPool) -> Result<()> {
    if bytes.len() <= INLINE {
        return stream.write(at(to), bytes);
    }
    pool.try_each(bytes.chunks(1 << 20).enumerate(), |(index, piece)| {
        let mut chunk = stream.gpu().staging().take(piece.len())?;
        // SAFETY: the chunk has that many bytes, and no copy is queued on it.
        unsafe { piece.as_ptr().copy_to_nonoverlapping(chunk.as_mut_ptr(), piece.len()) };
        chunk.upload(0..piece.len(), at(to + (index << 20)), stream)
    })
}
