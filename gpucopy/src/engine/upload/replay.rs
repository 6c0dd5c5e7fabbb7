//! Repeats a measured task: to write its device bytes, or only to find where its link targets lie.

use super::block::{Anchor, Block, Pair, Spot, Strip};
use super::job::Purpose;
use super::measure::Measure;
use super::pass::HostPass;
use super::placer::{CHANGED, Cursor, Placer};
use super::slabs::Slabs;
use super::steps::{drain, run, start_group, start_piece};
use super::task::{Task, TaskInput};
use crate::engine::plan::{LengthLog, Plan, Program, Site, Step};
use crate::engine::schedule::{Stop, Walked};
use crate::engine::walk::{Batch, HostPtr, LinkMaps, ObjectKey, ObjectView, WalkPosition, tiles};
use crate::error::Problem;
use crate::types::shape::{Elements, Weak};
use smallvec::SmallVec;
use std::sync::atomic::Ordering::Relaxed;

/// A pass that looks up what the first walk has kept. It runs none of the user's code.
pub(super) struct Replay<'a, const WRITES: bool> {
    /// The device address of the image, and the offset of each anchor in it.
    base: usize,
    offsets: &'a [usize],
    objects: ObjectView<'a>,
    /// For each type of target: one more than its offset in the image, by its host address.
    links: &'a LinkMaps,
    slabs: &'a Slabs,
    pub lengths: LengthLog,
    /// The room of each pointer of this task whose recorded length is 0, and the address that it holds.
    pub empties: Vec<(HostPtr, usize)>,
    tape: std::slice::Iter<'a, usize>,
    firsts: std::slice::Iter<'a, bool>,
}

impl<'a, const WRITES: bool> Replay<'a, WRITES> {
    pub fn new(
        base: usize,
        offsets: &'a [usize],
        objects: ObjectView<'a>,
        links: &'a LinkMaps,
        slabs: &'a Slabs,
    ) -> Self {
        let (lengths, empties) = Default::default();
        Replay { base, offsets, objects, links, slabs, lengths, empties, tape: [].iter(), firsts: [].iter() }
    }

    fn next(&mut self) -> usize {
        *self.tape.next().expect(CHANGED)
    }

    fn next_few(&mut self, count: usize) -> &'a [usize] {
        let (few, rest) = self.tape.as_slice().split_at_checked(count).expect(CHANGED);
        self.tape = rest.iter();
        few
    }
}

/// Repeats a task. `room` gives the room for the bytes at an offset in the image.
///
/// # Safety
///
/// The task must be of the image that the pass looks things up in, whose value is still borrowed. If the pass
/// writes, the room of each of the task's spans and pieces must be writable for its length, by this thread alone.
pub(super) unsafe fn replay<'a, const WRITES: bool>(
    placer: &mut Placer<Replay<'a, WRITES>>,
    task: &'a Task,
    room: impl Fn(usize) -> HostPtr,
) {
    let Replay { base, offsets, .. } = placer.pass;
    (placer.pass.tape, placer.pass.firsts) = (task.tape.iter(), task.firsts.iter());
    placer.start_task(task.anchors, task.budget);
    let zero = |out: HostPtr, from: usize, len: usize| {
        if WRITES {
            // SAFETY: `out` is the room of a span or a piece of `len` bytes.
            unsafe { out.add(from).raw().write_bytes(0, len - from) }
        }
    };
    for span in &task.spans {
        let (offset, len, mut out) = (offsets[span.anchor], span.len, HostPtr::NULL);
        if span.plan.class.goes_up() {
            out = room(offset);
            zero(out, span.written, len);
        }
        placer.cursors[span.plan.id] = Cursor { address: base + offset, out, len, ..Cursor::new(span.anchor) };
    }
    let walked = task.parts.iter().try_for_each(|part| match part {
        // SAFETY: the first walk found these blocks in the value, and the cursors have the room of its spans.
        TaskInput::Group(_, blocks) => unsafe { start_group(placer, blocks).map(drop) },
        TaskInput::Piece(piece) => {
            let mut blocks = SmallVec::<[_; 1]>::new();
            for one in piece.each(placer.program) {
                let (plan, out) = (one.block.plan, room(offsets[one.anchor] + one.bytes().start));
                zero(out, if plan.padded { 0 } else { one.block.len * plan.stride }, one.bytes().len());
                blocks.push((one.block, out));
            }
            // SAFETY: the first walk found these blocks in the value, and each has the room of its piece.
            unsafe { side_by_side(placer, &blocks) }
        }
    });
    assert!(walked.and_then(|()| drain(placer, true)).is_ok(), "{CHANGED}");
}

/// Walks a block, or the same elements of several columns. Those are taken a few at a time through every column.
///
/// # Safety
///
/// That of [`start_piece`], for each block and its room.
unsafe fn side_by_side<P: HostPass>(placer: &mut Placer<P>, blocks: &[(Block, HostPtr)]) -> Walked {
    if let [(block, out)] = blocks {
        // SAFETY: that is the block's room.
        return unsafe { start_piece(placer, block, *out, usize::MAX) }.map(drop);
    }
    let Block { plan, first, len, host, .. } = blocks[0].0;
    for (tile, column) in tiles(host.add(first * plan.shape.size).raw(), plan.shape.size, len, blocks.len()) {
        let (block, out) = blocks[column];
        let some = Block { first: first + tile.start, len: tile.len(), ..block };
        // SAFETY: these are some of the block's elements, and that is their part of its room.
        unsafe { start_piece(placer, &some, out.add(tile.start * block.plan.stride), usize::MAX)? };
    }
    Ok(())
}

/// Writes the device bytes of a leaf over zeros.
///
/// # Safety
///
/// `host` must be a valid value of these steps, which lead nowhere, and `out` must have room for it.
pub(crate) unsafe fn pack_leaf(program: &'static Program, steps: &'static [Step], host: *const u8, out: *mut u8) {
    let (objects, links) = Default::default();
    let mut placer =
        Placer::new(program, Replay::<true>::new(0, &[], ObjectView::new(&objects), &links, Slabs::NONE), 0, false);
    let pair = [Pair { host: HostPtr::new(host), out: HostPtr::new(out) }];
    // SAFETY: the pair has a valid value of the steps, and zeroed room for it.
    assert!(unsafe { run(&mut placer, steps, Strip::new(&pair, 0)) }.is_ok(), "{CHANGED}");
}

impl<const WRITES: bool> HostPass for Replay<'_, WRITES> {
    const WRITES: bool = WRITES;

    #[inline(always)]
    fn purpose(&self) -> Purpose {
        Purpose::Upload
    }

    fn needs_leaves(&self, plan: &Plan) -> bool {
        WRITES || plan.has_targets
    }

    fn refuse(&mut self, _: &mut WalkPosition, _: Problem, _: impl FnOnce() -> String) -> Walked {
        Err(Stop)
    }

    fn address(&self, anchor: Anchor) -> usize {
        self.base + self.offsets[anchor]
    }

    #[inline(always)]
    fn if_first<R>(&mut self, _: impl FnOnce(&mut Measure) -> R) -> Option<R> {
        None
    }

    fn keep(&mut self, _: impl FnOnce(&mut Measure) -> usize) -> usize {
        self.next()
    }

    fn try_keep<const N: usize>(&mut self, _: impl FnOnce(&mut Measure) -> Walked<[usize; N]>) -> Walked<[usize; N]> {
        Ok(std::array::from_fn(|_| self.next()))
    }

    #[inline(always)]
    fn slabs(&self) -> &Slabs {
        self.slabs
    }

    #[inline(always)]
    fn keep_lengths(&mut self, arrays: &mut [(HostPtr, usize)]) {
        let kept = self.next_few(arrays.len());
        arrays.iter_mut().zip(kept).for_each(|(array, len)| array.1 = *len);
    }

    #[inline(always)]
    fn record_lengths(&mut self, plan: &Plan, arrays: &[(usize, usize)]) {
        if WRITES {
            self.lengths.add(plan.id, arrays);
        }
    }

    fn record_empty(&mut self, out: HostPtr, address: usize) {
        self.empties.extend(WRITES.then_some((out, address)));
    }

    #[inline(always)]
    fn end(&mut self, target_type: usize, host: HostPtr, offset: usize) {
        if !WRITES {
            self.links[target_type].get(host.addr()).inspect(|value| value.store(offset + 1, Relaxed));
        }
    }

    fn find_known<'b>(&mut self, _: usize, objects: &[Elements], spots: &'b mut Batch<usize>) -> &'b [usize] {
        if self.next() == 0 {
            return spots.fill(objects.iter().map(|_| 0));
        }
        spots.fill(self.next_few(objects.len()).iter().copied())
    }

    #[inline(always)]
    fn find_object(&mut self, kind: usize, key: &ObjectKey) -> Option<usize> {
        (!*self.firsts.next().expect(CHANGED)).then(|| {
            let word = WRITES.then(|| Some(self.objects.get(kind, key)?.load(Relaxed))).flatten();
            word.map_or(0, |word| self.address_of(Spot::from_word(word)))
        })
    }

    #[inline(never)]
    unsafe fn weaks(&mut self, kind: usize, weak: &Weak, weaks: Strip) {
        if !WRITES {
            return;
        }
        // SAFETY: each is a valid `Weak`.
        let objects = weaks.map(|pair| unsafe { (weak.address)(pair.host.raw()) }.addr());
        let (mut found, mut words) = (Batch::new(), Batch::new());
        let found = self.objects.table(kind).find_each(objects, &mut found);
        let words = words.fill(found.iter().map(|value| value.map(|value| value.load(Relaxed))));
        for (pair, word) in weaks.zip(words) {
            // SAFETY: it is one address on the device.
            unsafe { pair.out.write(word.map_or(0, |word| self.address_of(Spot::from_word(word)))) };
        }
    }

    #[inline(never)]
    unsafe fn links(&mut self, _: &mut WalkPosition, target_type: usize, links: Strip) -> Walked {
        if !WRITES {
            return Ok(());
        }
        let (base, mut offsets) = (self.base, Batch::new());
        // SAFETY: a link is one `usize` on the host. An adapter may have changed one in a `Cell` since it was listed.
        let mut offsets =
            self.links[target_type].get_each(links.map(|pair| unsafe { pair.host.read() }), &mut offsets).iter();
        links.for_each(|pair| {
            let address = offsets.next().copied().flatten().map_or(0, |offset| base + offset.load(Relaxed) - 1);
            // SAFETY: it is one address on the device.
            unsafe { pair.out.write(address) };
        });
        Ok(())
    }

    #[inline(never)]
    fn targets(&mut self, site: &Site, targets: Strip) {
        if !WRITES {
            self.links.store(site, targets, |Pair { host, out }| [host.addr(), out.addr() + 1]);
        }
    }

    #[inline(always)]
    fn target_run(&mut self, site: &Site, host: HostPtr, offset: usize, stride: usize, count: usize) {
        if !WRITES {
            let links = &self.links[site.target_type];
            links.for_each_in(host.addr(), stride, count, |index, value| {
                value.store(offset + index * stride + 1, Relaxed)
            });
        }
    }
}
