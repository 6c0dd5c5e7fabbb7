//! Groups an image's tasks into loads, and writes the device bytes of each.

use super::image::{Image, Script};
use super::placer::Placer;
use super::replay::{Replay, replay};
use super::task::{Piece, Task, TaskInput};
use crate::engine::schedule::Idle;
use crate::engine::walk::HostPtr;
use smallvec::SmallVec;
use std::ops::Range;

/// Writes an image for one device address. Any thread may use it: it only reads the value, while the thread
/// that owns the image runs none of the user's code.
pub(crate) struct Packer<'a> {
    script: &'a Script,
    /// Each with the bytes that it needs of a staging chunk.
    tasks: SmallVec<[(&'a Task, usize); 1]>,
    base: usize,
}

/// Tasks that share a staging chunk.
#[derive(Clone)]
pub(crate) struct Load {
    pub tasks: Range<usize>,
    pub bytes: usize,
}

/// Bytes of a load, and their offset in the image.
pub(crate) struct CopyRange {
    pub from: Range<usize>,
    pub to: usize,
}

impl<'a> Packer<'a> {
    /// A smaller load would take longer to queue than to copy.
    pub const LEAST: usize = 256 << 10;

    pub fn new(image: &'a Image, base: usize) -> Self {
        Packer { script: &image.script, tasks: image.script.tasks().map(|task| (task, task.bytes)).collect(), base }
    }

    /// Every task, as one load.
    pub fn whole(&self) -> Load {
        self.load(0..self.tasks.len())
    }

    /// The first of some tasks, and those after it that fit with it in `most` bytes.
    pub fn first_of(&self, tasks: Range<usize>, most: usize) -> Load {
        let mut load = self.load(tasks.start..tasks.start + 1);
        for (_, bytes) in &self.tasks[load.tasks.end..tasks.end] {
            if load.bytes + bytes > most {
                break;
            }
            (load.tasks.end, load.bytes) = (load.tasks.end + 1, load.bytes + bytes);
        }
        load
    }

    pub fn load(&self, tasks: Range<usize>) -> Load {
        Load { bytes: self.tasks[tasks.clone()].iter().map(|(_, bytes)| bytes).sum(), tasks }
    }

    /// Groups the tasks into loads of at most `most` bytes, or of one task that has more. The last loads are
    /// smaller, since nothing overlaps with their copies.
    pub fn loads(&self, most: usize) -> SmallVec<[Load; 1]> {
        let (mut loads, mut left) = (SmallVec::new(), self.whole());
        while !left.tasks.is_empty() {
            let load = self.first_of(left.tasks.clone(), (left.bytes / 2).max(most / 4).max(Self::LEAST).min(most));
            (left.tasks.start, left.bytes) = (load.tasks.end, left.bytes - load.bytes);
            loads.push(load);
        }
        loads
    }

    pub fn filler(&self) -> Filler<'_> {
        let Packer { script, ref tasks, base } = *self;
        Filler { script, tasks, base, placer: script.replayer(base, &script.links) }
    }

    /// Where the bytes of a load go. Neighbours on the device are neighbours in the chunk, and one copy.
    pub fn copies(&self, load: &Load) -> SmallVec<[CopyRange; 4]> {
        let mut extents = SmallVec::<[(usize, usize); 8]>::new();
        for (task, _) in &self.tasks[load.tasks.clone()] {
            let spans = task.spans.iter().filter(|span| span.plan.class.goes_up());
            extents.extend(spans.map(|span| (self.script.offsets[span.anchor], span.len)));
            for part in &task.parts {
                let TaskInput::Piece(piece) = part else { continue };
                let extent = |one: Piece| (self.script.offsets[one.anchor] + one.bytes().start, one.bytes().len());
                extents.extend(piece.each(self.script.program).map(extent));
            }
        }
        extents.sort_unstable();
        let mut copies = SmallVec::<[CopyRange; 4]>::new();
        let mut end = 0;
        for (to, len) in extents {
            match copies.last_mut() {
                Some(last) if last.to + last.from.len() == to => last.from.end += len,
                _ => copies.push(CopyRange { from: end..end + len, to }),
            }
            end += len;
        }
        copies
    }
}

/// One thread's walker.
pub(crate) struct Filler<'a> {
    script: &'a Script,
    tasks: &'a [(&'a Task, usize)],
    base: usize,
    placer: Placer<Replay<'a, true>>,
}

impl Filler<'_> {
    /// Writes the bytes of some tasks of a load, which has these `copies`. All its tasks write all its bytes,
    /// and no two the same one.
    ///
    /// # Safety
    ///
    /// `out` must be writable for the bytes of the load, and no other thread may be filling these tasks.
    pub unsafe fn fill(&mut self, tasks: Range<usize>, copies: &[CopyRange], out: *mut u8) {
        let room = |offset: usize| {
            let copy = &copies[copies.partition_point(|copy| copy.to <= offset) - 1];
            HostPtr::new(out).add(copy.from.start + offset - copy.to)
        };
        let address = |room: HostPtr| {
            let offset = room.addr() - out.addr();
            let copy = &copies[copies.partition_point(|copy| copy.from.start <= offset) - 1];
            self.base + copy.to + offset - copy.from.start
        };
        for (task, _) in &self.tasks[tasks] {
            // SAFETY: the task is one of an image that is still alive, and `copies` gives each of its spans and
            // pieces its own bytes of `out`.
            unsafe { replay(&mut self.placer, task, room) };
            let Replay { lengths, empties, .. } = &mut self.placer.pass;
            lengths.end_task();
            lengths.empties.extend(empties.drain(..).map(|(room, held)| [address(room), held]));
        }
    }
}

impl Drop for Filler<'_> {
    fn drop(&mut self) {
        if !self.placer.pass.lengths.is_empty() {
            Idle::lock(&self.script.logs).push(std::mem::take(&mut self.placer.pass.lengths));
        }
    }
}
