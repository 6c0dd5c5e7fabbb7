//! Sends an image to the device, through staging chunks and on every thread.

use super::guarded::blocks_of;
use super::resident::{Resident, Segment, at};
use super::shadow::Shadow;
use crate::checking;
use crate::device::{Staging, Stream};
use crate::encode::{self, Image, Load, Options, Packer, Root};
use crate::error::{Error, Problem, Result};
use crate::heap::Heap;
use crate::plan::Program;
use crate::shape::Foreign;
use crate::trace::{self, span};
use rayon::prelude::*;
use std::mem::MaybeUninit;
use std::ops::Range;

/// The driver takes a copy of this size along with its command, which beats pinning.
const TINY: usize = 4 << 10;

/// Whether the caller of a transfer vouches for raw pointers that outside code can set.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trust {
    Nothing,
    RawPointers,
}

impl Trust {
    /// The path and the message of a refusal, given the name of the safe method.
    pub fn refusal(self, program: &Program, method: &str) -> Option<(String, String)> {
        let path = program.exposed.clone().filter(|_| self == Trust::Nothing)?;
        let message = format!(
            "is a raw pointer that code outside its module can set, or whose length it can, so nothing vouches for it; \
             make those fields private, or call the unsafe `{method}_unchecked`"
        );
        Some((path, message))
    }
}

/// A host value that is about to go up.
#[derive(Clone, Copy)]
pub(super) struct Outgoing<'a> {
    pub root: Root,
    pub name: fn() -> String,
    pub trust: Trust,
    pub method: &'a str,
}

impl Outgoing<'_> {
    /// # Safety
    ///
    /// The root must be valid, and stay borrowed for as long as the image lives. If raw pointers are
    /// trusted, each must be null or good for its length.
    pub unsafe fn measure(&self, stream: &Stream) -> Result<Image> {
        if let Some((path, message)) = self.trust.refusal(self.root.program, self.method) {
            return Err(Error::Upload { root: (self.name)(), path, problem: Problem::Exposed, message });
        }
        let gpu = stream.gpu();
        let is_pinned = |start, len| gpu.is_pinned(start, len);
        // SAFETY: the walk gives a valid handle with its own description, and `gpu` holds the context.
        let refusal_of = |buffer: &Foreign, handle| unsafe { (buffer.refusal)(handle, gpu.cuda_context()) };
        let options = Options {
            is_pinned: Some(&is_pinned),
            refusal_of: Some(&refusal_of),
            survey: checking::is_on(),
            guard: checking::guard(),
        };
        span!(DEBUG, "measure");
        // SAFETY: the caller's promise.
        unsafe { encode::measure(self.root, &options) }.map_err(|fault| fault.of_upload((self.name)()))
    }
}

impl Resident {
    /// # Safety
    ///
    /// That of [`Outgoing::measure`], for this call.
    pub(super) unsafe fn upload(value: &Outgoing, stream: &Stream) -> Result<Self> {
        span!(INFO, "upload", value = (value.name)());
        // SAFETY: the caller's promise.
        let mut image = unsafe { value.measure(stream)? };
        let segment = Segment::new(image.size, image.align, stream)?;
        let mut resident = Resident::new(stream.gpu(), segment, image.root(), value.root.len, Heap::default());
        resident.receive(&mut image, stream)?;
        Ok(resident)
    }

    /// # Safety
    ///
    /// That of [`Outgoing::measure`], for this call.
    pub(super) unsafe fn update(&mut self, value: &Outgoing) -> Result<()> {
        span!(INFO, "update", value = (value.name)());
        let stream = self.stream();
        // SAFETY: the caller's promise.
        let mut image = unsafe { value.measure(&stream)? };
        // A value that has grown once will do so again.
        let grow = || match Segment::new(image.size + image.size / 8, image.align, &stream) {
            Err(Error::OutOfMemory { .. }) => Segment::new(image.size, image.align, &stream),
            segment => segment,
        };
        let grown = (!self.image.fits(image.size, image.align)).then(grow).transpose()?;
        self.is_torn = true;
        self.release()?;
        self.heap().reset(&stream)?;
        if let Some(grown) = grown {
            self.image = grown;
        }
        *self.shadow() = Shadow::default();
        self.annexes.clear();
        (self.root, self.len, self.annexes_in_use) = (self.image.base + image.root(), value.root.len, (0, 0));
        self.receive(&mut image, &stream)?;
        self.is_torn = false;
        Ok(())
    }

    fn receive(&mut self, image: &mut Image, stream: &Stream) -> Result<()> {
        (self.image.zones, self.image.align) = (image.zones.clone(), image.align);
        self.image.blocks = blocks_of(image);
        self.retained.take_from(image, stream.gpu());
        send(image, self.image.base, image.size, stream)
    }
}

/// Queues the first `size` bytes of an image for the address `base`. The host value is free on return.
pub(super) fn send(image: &Image, base: usize, size: usize, stream: &Stream) -> Result<()> {
    let clip = |range: &Range<usize>| (at(base + range.start), range.end.min(size).saturating_sub(range.start));
    image.zeros.iter().map(clip).try_for_each(|(to, len)| stream.zero(to, len))?;

    let packer = Packer::new(image, base as u64);
    let limit = || stream.gpu().staging().limit();
    // Small enough that every thread has some, and large enough that they do not queue for the driver.
    let largest = if packer.bytes() < 256 << 20 { Staging::CHUNK / 2 } else { Staging::CHUNK };
    let most = if packer.bytes() <= TINY {
        TINY
    } else {
        1 << (packer.bytes() / 16).min(limit() / 32).clamp(256 << 10, largest).ilog2()
    };
    let loads = packer.loads(most);
    // SAFETY: loads go to other threads only if the value is `Sync`.
    let send = |load: &Load| unsafe { send_load(&packer, load, base, size, stream) };
    if packer.is_sync() && loads.len() > 2 {
        loads.par_iter().with_max_len(1).try_for_each(trace::inherit(send))?;
    } else {
        loads.iter().try_for_each(send)?;
    }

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

/// # Safety
///
/// Unless the value is `Sync`, this must be the thread that measured it.
unsafe fn send_load(packer: &Packer, load: &Load, base: usize, size: usize, stream: &Stream) -> Result<()> {
    let fill = |out: *mut u8| {
        span!(DEBUG, "pack", bytes = load.bytes);
        // SAFETY: each branch gives `load.bytes` of room, and the caller vouches for the thread.
        unsafe { packer.fill(load, out) }.into_iter().map(|copy| {
            let len = copy.from.len().min(size.saturating_sub(copy.to));
            (copy.from.start..copy.from.start + len, base + copy.to)
        })
    };
    if load.bytes <= TINY {
        let mut room = MaybeUninit::<[u8; TINY]>::uninit();
        let out = room.as_mut_ptr().cast::<u8>();
        // SAFETY: `fill` has written every byte of the load.
        let bytes = |range: Range<usize>| unsafe { std::slice::from_raw_parts(out.add(range.start), range.len()) };
        fill(out).try_for_each(|(range, to)| stream.write(at(to), bytes(range)))
    } else if load.bytes <= Staging::CHUNK {
        let mut chunk = stream.gpu().staging().take(load.bytes)?;
        chunk.upload_all(fill(chunk.as_mut_ptr()).map(|(range, to)| (range, at(to))), stream)
    } else {
        // One element that is larger than a chunk, and not plain.
        let mut bytes = vec![0; load.bytes];
        fill(bytes.as_mut_ptr()).try_for_each(|(range, to)| send_bytes(&bytes[range], to, stream))
    }
}

/// Queues a copy of ordinary memory of any size.
pub(super) fn send_bytes(bytes: &[u8], to: usize, stream: &Stream) -> Result<()> {
    if bytes.len() <= TINY {
        return stream.write(at(to), bytes);
    }
    bytes.par_chunks(1 << 20).enumerate().try_for_each(|(index, piece)| {
        let mut chunk = stream.gpu().staging().take(piece.len())?;
        // SAFETY: the chunk has that many bytes, and no copy is queued on it.
        unsafe { piece.as_ptr().copy_to_nonoverlapping(chunk.as_mut_ptr(), piece.len()) };
        chunk.upload(0..piece.len(), at(to + (index << 20)), stream)
    })
}
