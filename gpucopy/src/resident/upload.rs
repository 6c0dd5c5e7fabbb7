//! Makes a host value resident: measures it, finds it memory, and sends it there.

use super::heap::Heap;
use super::segment::{Segment, blocks_of};
use super::send::Measured;
use super::store::Store;
use super::value::{ReplacedNodes, Resident};
use crate::driver::trace::{Silence, span};
use crate::driver::{Stream, Uncapturable};
use crate::engine::plan::Program;
use crate::engine::schedule::WorkerPool;
use crate::engine::upload::{self, Options, Root};
use crate::engine::watching;
use crate::error::{Error, Problem, Result};
use crate::types::shape::Foreign;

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
             make those fields private, or copy it with the unsafe `{method}_unchecked`"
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
    /// The root must be valid, and stay borrowed for as long as the result lives. If raw pointers are
    /// trusted, each must be null or good for its length.
    pub unsafe fn measure(&self, stream: &Stream) -> Result<Measured> {
        if let Some((path, message)) = self.trust.refusal(self.root.program, self.method) {
            return Err(Error::Upload { root: (self.name)(), path, problem: Problem::Exposed, message });
        }
        stream.refuse_capture(Uncapturable::Transfer)?;
        let gpu = stream.gpu();
        let is_pinned = |start, len| gpu.is_pinned(start, len);
        // SAFETY: the walk gives a valid handle with its own description, and `gpu` holds the context.
        let refusal_of = |buffer: &Foreign, handle| unsafe { (buffer.refusal)(handle, gpu.cuda_context()) };
        let options = Options {
            is_pinned: Some(&is_pinned),
            refusal_of: Some(&refusal_of),
            guard_bytes: watching::guard_bytes(),
        };
        let (silence, pool) = (Silence::begin(), WorkerPool::default());
        span!(DEBUG, "measure");
        // SAFETY: the root is valid and stays borrowed. This thread can reach the user's code only through a span,
        // which the silence holds back, or by waiting inside rayon, which the pool never does.
        let image = unsafe { upload::measure(self.root, &options, &pool) };
        Ok(Measured { image: image.map_err(|fault| fault.of_upload((self.name)()))?, pool, silence })
    }
}

impl Resident {
    /// # Safety
    ///
    /// That of [`Outgoing::measure`], for this call.
    pub(super) unsafe fn upload(value: &Outgoing, stream: &Stream) -> Result<Self> {
        span!(INFO, "upload", value = (value.name)());
        // SAFETY: the value is valid and borrowed for this call, which the image does not outlive.
        let mut measured = unsafe { value.measure(stream)? };
        let image = &measured.image;
        let segment = Segment::new(image.size, image.align, stream)?;
        let mut resident =
            Resident::new(stream.gpu(), Store::new(segment), image.root(), value.root.len, Heap::default());
        resident.receive(&mut measured, stream)?;
        Ok(resident)
    }

    /// # Safety
    ///
    /// That of [`Outgoing::measure`], for this call.
    pub(super) unsafe fn update(&mut self, value: &Outgoing) -> Result<()> {
        span!(INFO, "update", value = (value.name)());
        let stream = self.stream();
        // SAFETY: the value is valid and borrowed for this call, which the image does not outlive.
        let mut measured = unsafe { value.measure(&stream)? };
        let image = &measured.image;
        // A value that has grown once will do so again.
        let grow = || match Segment::new(image.size + image.size / 8, image.align, &stream) {
            Err(Error::OutOfMemory { .. }) => Segment::new(image.size, image.align, &stream),
            segment => segment,
        };
        let grown = (!self.store.image.fits(image.size, image.align)).then(grow).transpose()?;
        self.is_torn = true;
        self.release()?;
        self.heap().reset(&stream)?;
        if let Some(grown) = grown {
            self.store.image = grown;
        }
        self.pointers().discard();
        self.store.reset();
        self.replaced_nodes = ReplacedNodes::default();
        (self.root, self.len) = (self.store.image.base + image.root(), value.root.len);
        self.receive(&mut measured, &stream)?;
        self.is_torn = false;
        Ok(())
    }

    fn receive(&mut self, measured: &mut Measured, stream: &Stream) -> Result<()> {
        let image = &mut measured.image;
        (self.store.image.zones, self.store.image.align) = (image.zones.clone(), image.align);
        self.store.image.blocks = blocks_of(image);
        self.retained.take_from(image, stream.gpu());
        measured.send(self.store.image.base, measured.image.size, stream)?;
        self.lengths = measured.image.take_lengths();
        Ok(())
    }
}
