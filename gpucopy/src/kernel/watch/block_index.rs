//! Every block that a launch's arguments lead to in one snapshot, with its path.
//!
//! Unlike a download's check it refuses nothing: between two launches a value need not be whole, so
//! what cannot be followed is passed over.

use super::naming::{Subject, field_at};
use super::snapshot::Snapshot;
use super::value::Argument;
use crate::engine::plan::{
    Choice, Class, FixedArray, Follow, HashLayout, LengthCursor, MapStep, Op, Plan, Program, Step,
};
use crate::engine::walk::{At, NO_INDEX, PathTree, Place};
use crate::error::Result;
use crate::types::layout::Layout;
use crate::types::shape::{Form, Kind, Shape, Struct};
use foldhash::HashSet;
use std::ops::Range;

/// The elements behind one pointer.
#[derive(Clone)]
pub(super) struct Pointee {
    /// With any spare capacity.
    pub bytes: Range<usize>,
    pub shape: &'static Shape,
    pub stride: usize,
    pub indexed: bool,
    pub is_read_only: bool,
    /// The index of the argument that leads to it. Those that are `&mut` have the first claim.
    pub argument: usize,
    place: Place,
}

/// The bytes of a `read_only` member, in a block that may otherwise change.
pub(super) struct Member {
    pub bytes: Range<usize>,
    /// The tags of the enums that it is in. With another variant, the bytes are no longer its.
    pub tags: Vec<Range<usize>>,
}

#[derive(Default)]
pub(super) struct BlockIndex {
    pub blocks: Vec<Pointee>,
    pub read_only_members: Vec<Member>,
    /// What links point at. They name what no owner leads to, such as a deleted node.
    linked: Vec<Pointee>,
    paths: PathTree,
}

impl BlockIndex {
    pub fn new(snapshot: &Snapshot, arguments: &[Argument]) -> Result<Self> {
        let mut block_index = BlockIndex::default();
        let mut seen = HashSet::default();
        let mut order: Vec<_> = arguments.iter().enumerate().collect();
        order.sort_by_key(|(_, argument)| !argument.mutable);
        for (index, argument) in order {
            let (program, target) = (Program::of(argument.shape)?, argument.target);
            // Pointers that overlap could otherwise make the work quadratic.
            let budget = 2 * snapshot.regions().map(|(_, bytes)| bytes.len()).sum::<usize>();
            let (block_index, seen, work, tags) = (&mut block_index, &mut seen, Vec::new(), Vec::new());
            let lengths = target.resident.lengths.cursor();
            let mut walk = Walk { block_index, seen, snapshot, lengths, program, argument: index, budget, work, tags };
            let at = At { place: Place::default(), index: NO_INDEX, label: argument.name };
            let extent = Extent::array(target.address.0 as usize, target.len);
            walk.reach(program.root(), extent, target.is_slice, at);
            walk.finish();
        }
        Ok(block_index)
    }

    pub fn block_at(&self, address: usize) -> Option<&Pointee> {
        self.blocks.iter().chain(&self.linked).find(|block| block.bytes.contains(&address))
    }

    /// A column is named by its member, as in `particles[..].x`.
    pub fn path_to(&self, block: &Pointee) -> String {
        let path = self.paths.path(block.place);
        match block.shape.kind {
            Kind::Struct(Struct { fields: [member], .. }) if block.shape.is_projected() => {
                format!("{path}[..].{}", member.name)
            }
            _ => path,
        }
    }

    pub fn path_of(&self, address: usize, subject: Subject) -> Option<String> {
        let block = self.block_at(address)?;
        let offset = address - block.bytes.start;
        let index = if block.indexed { format!("[{}]", offset / block.stride) } else { String::new() };
        Some(match subject {
            Subject::Block if offset == 0 || (block.indexed && offset.is_multiple_of(block.stride)) => {
                self.path_to(block)
            }
            _ => self.paths.path(block.place) + &index + &field_at(block.shape, offset % block.stride),
        })
    }
}

/// What a pointer says of its elements.
#[derive(Clone, Copy)]
struct Extent {
    address: usize,
    len: usize,
    room: usize,
    row: usize,
    /// For the slots of a hash table: the table, and the address of its words.
    table: Option<(&'static HashLayout, usize)>,
}

impl Extent {
    fn array(address: usize, len: usize) -> Self {
        Extent { address, len, room: len, row: 0, table: None }
    }
}

/// A part of one element.
#[derive(Clone, Copy)]
struct Part<'a> {
    /// The whole element, in which `len` formulas read their operands.
    element: &'a [u8],
    address: usize,
    offset: usize,
    row: usize,
    place: Place,
    index: usize,
    is_read_only: bool,
}

impl Part<'_> {
    fn word(&self, index: usize) -> usize {
        usize::from_le_bytes(self.element[self.offset..].as_chunks().0[index])
    }

    fn bytes(&self, len: usize) -> Range<usize> {
        self.address + self.offset..self.address + self.offset + len
    }
}

struct Walk<'a> {
    block_index: &'a mut BlockIndex,
    seen: &'a mut HashSet<(usize, u64)>,
    snapshot: &'a Snapshot,
    lengths: LengthCursor<'a>,
    program: &'static Program,
    argument: usize,
    /// The bytes that may still be walked.
    budget: usize,
    work: Vec<(&'static Plan, Extent, Pointee)>,
    tags: Vec<Range<usize>>,
}

impl Walk<'_> {
    fn block(&mut self, shape: &'static Shape, stride: usize, extent: Extent, at: At) -> Option<Pointee> {
        let bytes = extent.address..extent.address.checked_add(extent.room.checked_mul(stride)?)?;
        self.snapshot.get(&bytes).filter(|bytes| !bytes.is_empty())?;
        let place = self.block_index.paths.add(at);
        Some(Pointee { bytes, shape, stride, indexed: false, is_read_only: false, argument: self.argument, place })
    }

    fn reach(&mut self, plan: &'static Plan, extent: Extent, indexed: bool, at: At) {
        let Some(block) = self.block(plan.shape, plan.stride, extent, at) else { return };
        if block.bytes.len() > self.budget || !self.seen.insert((extent.address, plan.signature)) {
            return;
        }
        self.budget -= block.bytes.len();
        let block = Pointee { indexed, is_read_only: plan.class == Class::ReadOnly, ..block };
        if !plan.leaf || plan.reach.paired {
            self.work.push((plan, extent, block.clone()));
        }
        self.block_index.blocks.push(block);
    }

    fn finish(mut self) {
        while let Some((plan, extent, block)) = self.work.pop() {
            let elements = self.snapshot.get(&block.bytes).unwrap_or_default().chunks_exact(plan.stride);
            for (index, element) in elements.take(extent.len).enumerate() {
                let (address, row, place) = (extent.address + index * plan.stride, extent.row, block.place);
                let index = if block.indexed { index } else { NO_INDEX };
                // A slot that gets another mark holds another entry, as an enum with another tag does.
                self.tags.extend(extent.table.map(|(table, marks)| match table.mark_in_key {
                    Some(size) if index >= table.slots_aside() => address..address + size,
                    _ => marks.wrapping_add(8 * index)..marks.wrapping_add(8 * index + 8),
                }));
                self.run(&plan.steps, Part { element, address, offset: 0, row, place, index, is_read_only: false });
                self.tags.clear();
            }
        }
    }

    fn run(&mut self, steps: &'static [Step], outer: Part) {
        for step in steps {
            let part = Part { offset: outer.offset + step.device, ..outer };
            let at = At { place: part.place, index: part.index, label: &step.label };
            let mut inside = || Part { place: self.block_index.paths.add(at), index: NO_INDEX, ..part };
            match &step.op {
                Op::Copy(len) => self.note(&part, *len),
                Op::Number(number) => self.note(&part, number.scalar.size()),
                &Op::Array(FixedArray { ref steps, len, stride, .. }) => {
                    let array = inside();
                    (0..len).for_each(|index| {
                        self.run(steps, Part { offset: array.offset + index * stride, index, ..array });
                    });
                }
                Op::Choice(choice) => {
                    let part = inside();
                    self.choice(choice, part);
                }
                Op::Cell(_, steps) | Op::Unaligned(_, steps) => {
                    let part = inside();
                    self.run(steps, part);
                }
                Op::Convert(_, target) => {
                    let part = inside();
                    self.run(&self.program.plans[*target].steps, part);
                }
                Op::ReadOnly(steps) => self.run(steps, Part { is_read_only: true, ..part }),
                Op::Follow(follow) => self.follow(follow, &part, at),
                Op::Map(map) => {
                    let layout = if map.table.is_some() { Layout::HASH_TABLE } else { Layout::of_form(Form::Slice) };
                    self.note(&part, layout.size);
                    self.map(map, &part.element[part.offset..], at);
                }
                Op::Columns(columns) => {
                    self.note(&part, 8 * (columns.plans.len() + 1));
                    for (_, plan, address, len) in columns.pointers(&part.element[part.offset..]) {
                        self.reach(&self.program.plans[plan], Extent::array(address, len), true, at);
                    }
                }
                Op::Link(target) => {
                    let target = self.program.target_types[*target].shape;
                    self.note(&part, Layout::of_form(Form::Bare).size);
                    let extent = Extent::array(part.word(0), 1);
                    if extent.address != 0 {
                        let block = self.block(target, Layout::of(target).stride(), extent, at);
                        self.block_index.linked.extend(block);
                    }
                }
                Op::WriteOnly(_)
                | Op::Site(_)
                | Op::Host(_)
                | Op::Validate(_)
                | Op::Unchanged(_)
                | Op::UploadOnly(_) => {}
            }
        }
    }

    fn map(&mut self, map: &'static MapStep, bytes: &[u8], at: At) {
        let pointers = map.pointers(bytes);
        for (index, &(_, plan, address, len)) in pointers.iter().enumerate() {
            let table = map.table.as_ref().filter(|_| index == 0).map(|table| (table, pointers[1].2));
            self.reach(&self.program.plans[plan], Extent { table, ..Extent::array(address, len) }, index == 0, at);
        }
    }

    fn note(&mut self, part: &Part, len: usize) {
        if part.is_read_only {
            self.block_index.read_only_members.push(Member { bytes: part.bytes(len), tags: self.tags.clone() });
        }
    }

    fn choice(&mut self, choice: &'static Choice, part: Part) {
        let tag_size = choice.tag.map_or(Layout::of_form(Form::Bare).size, |tag| tag.size());
        self.note(&part, tag_size);
        // SAFETY: a plan's steps lie inside its element, all of which is in the slice.
        let Ok(arm) = (unsafe { choice.arm_at(part.element.as_ptr().add(part.offset)) }) else { return };
        self.tags.push(part.bytes(tag_size));
        choice.arms[arm].fields.iter().for_each(|(_, steps)| self.run(steps, part));
        self.tags.pop();
    }

    fn follow(&mut self, follow: &'static Follow, part: &Part, at: At) {
        self.note(part, Layout::of_form(follow.form).size);
        // SAFETY: the pointer and the operands of its formulas lie inside the element, all of which is
        // in the slice.
        let lengths = unsafe { follow.device_lengths(part.element.as_ptr().add(part.offset), part.row, &self.lengths) };
        let Some((len, row)) = lengths else { return };
        let room = if follow.form == Form::Vec { part.word(2) } else { len };
        let indexed = follow.is_indexed;
        self.reach(
            &self.program.plans[follow.plan],
            Extent { room, row, ..Extent::array(part.word(0), len) },
            indexed,
            at,
        );
    }
}
