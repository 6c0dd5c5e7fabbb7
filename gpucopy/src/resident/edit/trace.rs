//! Finds the blocks that some device elements lead to. Unlike a download's check it gives their whole capacity, fetches
//! no leaf, and goes on past what is invalid.

use crate::engine::plan::{Follow, LengthCursor, Op, Plan, Program, RecordedLengths, Step};
use crate::error::Result;
use crate::resident::pages::{PAGE, Pages};
use crate::resident::segment::at;
use crate::resident::value::Resident;
use crate::types::layout::Layout;
use crate::types::shape::{Form, Owner};
use foldhash::HashSet;
use std::ops::Range;

/// The most bytes of an array that are on the host at a time.
const BATCH: usize = 1 << 20;
/// Most edits replace one or two blocks, so this many are read alone before whole pages are.
const EXACT_READS: usize = 3;

/// A pointer into the value's memory.
pub(super) struct Pointer {
    /// Where the pointer itself is.
    pub slot: usize,
    /// All that it points at, spare capacity included.
    pub bytes: Range<usize>,
    pub align: usize,
}

/// Elements that lie side by side.
#[derive(Clone, Copy)]
pub(super) struct Block {
    program: &'static Program,
    plan: &'static Plan,
    address: usize,
    len: usize,
    /// Its row lengths.
    row: usize,
}

impl Block {
    /// Elements of the program's root.
    pub fn new(program: &'static Program, address: usize, len: usize) -> Self {
        Block { program, plan: program.root(), address, len, row: 0 }
    }
}

pub(super) struct Tracer<'a> {
    resident: Option<&'a Resident>,
    lengths: LengthCursor<'a>,
    /// More memory, which is on the host already: addresses in order, and their bytes.
    on_host: &'a [(usize, Vec<u8>)],
    /// What the heap has handed out, once that has been asked.
    heap: Option<Vec<Range<usize>>>,
    pages: Pages,
    reads: usize,
    pending: Vec<Block>,
    /// Links and weak handles that are yet to be followed: the slot, and the target.
    referred: Vec<(usize, Block)>,
    seen: HashSet<(usize, usize, *const Plan)>,
    /// The bytes that it has walked, and those of the areas that it has met, which only overlapping blocks can pass.
    walked: usize,
    areas: HashSet<usize>,
    area_bytes: usize,
    found: Vec<Pointer>,
    /// It has met a pointer, a length or a tag that makes no sense, so it may have missed blocks.
    pub is_incomplete: bool,
}

impl<'a> Tracer<'a> {
    /// The device must have seen every pointer in the resident's cache.
    pub fn new(resident: Option<&'a Resident>, lengths: &'a RecordedLengths, on_host: &'a [(usize, Vec<u8>)]) -> Self {
        Tracer {
            resident,
            lengths: lengths.cursor(),
            on_host,
            heap: None,
            pages: Pages::default(),
            reads: 0,
            pending: Vec::new(),
            referred: Vec::new(),
            seen: HashSet::default(),
            walked: 0,
            areas: HashSet::default(),
            area_bytes: 0,
            found: Vec::new(),
            is_incomplete: false,
        }
    }

    /// Every owning pointer that `root` leads to. Shared handles count as owners.
    pub fn owned_by(&mut self, root: Block) -> Result<Vec<Pointer>> {
        self.pending.extend((root.len > 0 && !root.plan.leaf).then_some(root));
        self.run().map(|()| std::mem::take(&mut self.found))
    }

    /// The links and weak handles that it has met, and every pointer that their targets lead to.
    pub fn referred(&mut self) -> Result<Vec<Pointer>> {
        while let Some((slot, target)) = self.referred.pop() {
            // Links may lead many times into one array, each time as another type.
            self.walked = 0;
            self.note(slot, target, target.len)?;
            self.run()?;
        }
        Ok(std::mem::take(&mut self.found))
    }

    fn run(&mut self) -> Result<()> {
        let mut bytes = Vec::new();
        while let Some(block @ Block { plan, address, .. }) = self.pending.pop() {
            let len = block.len.min(BATCH.div_ceil(plan.stride));
            let rest = Block { address: address + len * plan.stride, len: block.len - len, ..block };
            self.pending.extend((rest.len > 0).then_some(rest));
            bytes.resize(len * plan.stride, 0);
            self.read(address, &mut bytes)?;
            for (index, element) in bytes.chunks(plan.stride).enumerate() {
                self.steps(&plan.steps, Block { address: address + index * plan.stride, ..block }, element, 0)?;
            }
        }
        Ok(())
    }

    /// `bytes` are the first element of `block`, and the steps are those of the part of it at `offset`.
    fn steps(&mut self, steps: &'static [Step], block: Block, bytes: &[u8], offset: usize) -> Result<()> {
        let program = block.program;
        for step in steps {
            let offset = offset + step.device;
            let word = |index: usize| usize::from_le_bytes(bytes[offset..].as_chunks().0[index]);
            let slot = block.address + offset;
            match &step.op {
                Op::Follow(follow) => {
                    // SAFETY: the step is one of this element's, so a pointer of that form is there, in its struct.
                    let lengths =
                        unsafe { follow.device_lengths(bytes.as_ptr().wrapping_add(offset), block.row, &self.lengths) };
                    self.is_incomplete |= lengths.is_none() && word(0) != 0;
                    let (len, row) = lengths.unwrap_or_default();
                    let target = Block { program, plan: &program.plans[follow.plan], address: word(0), len, row };
                    self.follow(follow, slot, target, if follow.form == Form::Vec { word(2) } else { len })?;
                }
                Op::Map(map) => {
                    for (at, plan, address, len) in map.pointers(&bytes[offset..]) {
                        self.note(slot + at, Block { program, plan: &program.plans[plan], address, len, row: 0 }, len)?;
                    }
                }
                Op::Columns(columns) => {
                    for (at, plan, address, len) in columns.pointers(&bytes[offset..]) {
                        self.note(slot + at, Block { program, plan: &program.plans[plan], address, len, row: 0 }, len)?;
                    }
                }
                Op::Link(_) if word(0) == 0 => {}
                Op::Link(target) => {
                    let target = Block::new(Program::of(program.target_types[*target].shape)?, word(0), 1);
                    self.referred.push((slot, target));
                }
                // SAFETY: the step is one of this element's, so the whole enum is there.
                Op::Choice(choice) => match unsafe { choice.arm_at(bytes.as_ptr().wrapping_add(offset)) } {
                    Ok(arm) => {
                        let mut fields = choice.arms[arm].fields.iter();
                        fields.try_for_each(|(_, steps)| self.steps(steps, block, bytes, offset))?;
                    }
                    // Zeros hide no pointer, and they fill each slot of a hash table that has no entry.
                    Err(_) if bytes[offset..][..Layout::of(choice.shape).size].iter().all(|byte| *byte == 0) => {}
                    Err(_) => self.is_incomplete |= choice.arms.iter().any(|arm| arm.has_addresses),
                },
                Op::Array(array) => {
                    let mut offsets = (0..array.len).map(|index| offset + index * array.stride);
                    offsets.try_for_each(|offset| self.steps(&array.steps, block, bytes, offset))?;
                }
                Op::Convert(_, form) => self.steps(&program.plans[*form].steps, block, bytes, offset)?,
                Op::Cell(_, steps) | Op::ReadOnly(steps) | Op::Unaligned(_, steps) => {
                    self.steps(steps, block, bytes, offset)?;
                }
                Op::Copy(_) | Op::Number(_) | Op::Site(_) | Op::Host(_) => {}
                Op::WriteOnly(_) | Op::Validate(_) | Op::Unchanged(_) | Op::UploadOnly(_) => {}
            }
        }
        Ok(())
    }

    fn follow(&mut self, follow: &Follow, slot: usize, target: Block, capacity: usize) -> Result<()> {
        match follow.owner {
            Owner::Foreign(_) => {}
            Owner::Weak(_) => self.referred.push((slot, target)),
            _ => self.note(slot, target, capacity)?,
        }
        Ok(())
    }

    /// Lists a pointer, and queues the elements behind it.
    fn note(&mut self, slot: usize, block: Block, capacity: usize) -> Result<()> {
        let Block { plan, address, len, .. } = block;
        let bytes = address..address.saturating_add(capacity.saturating_mul(plan.stride));
        let is_sound = |area: &Range<usize>| bytes.end <= area.end && len <= capacity;
        let Some(area) = self.area_at(address)?.filter(is_sound) else {
            self.is_incomplete |= address != 0 && len.max(capacity) > 0;
            return Ok(());
        };
        self.is_incomplete |= capacity > 0 && !address.is_multiple_of(plan.align);
        self.found.push(Pointer { slot, bytes, align: plan.align });
        if len > 0 && !plan.leaf && self.seen.insert((address, len, plan)) {
            self.area_bytes += if self.areas.insert(area.start) { area.len() } else { 0 };
            self.walked += len * plan.stride;
            match self.walked > 2 * self.area_bytes {
                true => self.is_incomplete = true,
                false => self.pending.push(block),
            }
        }
        Ok(())
    }

    fn host_area_at(&self, address: usize) -> Option<&'a (usize, Vec<u8>)> {
        let before = &self.on_host[..self.on_host.partition_point(|(start, _)| *start <= address)];
        before.last().filter(|(start, bytes)| address < start + bytes.len())
    }

    /// The zone, or other stretch of memory, that holds `address`.
    fn area_at(&mut self, address: usize) -> Result<Option<Range<usize>>> {
        if let Some((start, bytes)) = self.host_area_at(address) {
            return Ok(Some(*start..start + bytes.len()));
        }
        let Some(resident) = self.resident.filter(|_| address != 0) else { return Ok(None) };
        if let Some((zone, _)) = resident.store.zone_at(address) {
            return Ok(Some(zone));
        }
        let heap = match &mut self.heap {
            Some(heap) => heap,
            none => none.insert(resident.heap_ranges()?),
        };
        Ok(heap.iter().find(|used| used.contains(&address)).cloned())
    }

    /// The bytes must lie in one area.
    fn read(&mut self, address: usize, to: &mut [u8]) -> Result<()> {
        if let Some((start, bytes)) = self.host_area_at(address) {
            to.copy_from_slice(&bytes[address - start..][..to.len()]);
        } else if let Some(stream) = self.resident.map(Resident::stream) {
            self.reads += 1;
            let is_paged = self.reads > EXACT_READS && to.len() < PAGE;
            match if is_paged { self.area_at(address)? } else { None } {
                Some(area) => self.pages.read(&stream, &area, address, to)?,
                None => stream.read(at(address), to)?,
            }
        }
        Ok(())
    }
}
