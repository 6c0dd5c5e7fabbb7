//! The one walk of a host value: takes batches from the work list, and each step for a whole batch.
//!
//! Every pass visits elements in the same order: the value is borrowed, and the first walk holds its guards and its
//! adapters' results.
//!
//! Each unsafe function takes valid host values of what comes with them and, if the pass writes, room for
//! their device bytes. That room is zero where the steps may write nothing.

use super::block::{Block, Entry, HostLayout, LARGE, Pair, Strip};
use super::boxes::gather_nodes;
use super::calls::{convert, list_unvalidated, unlock};
use super::containers;
use super::follow::follow;
use super::pass::HostPass;
use super::placer::{Placer, meet_end};
use super::table::HostTable;
use crate::engine::plan::{Choice, Number, NumberEnum, Op, Plan, Spare, Step};
use crate::engine::schedule::Walked;
use crate::engine::walk::{At, BATCH, Batch, HostPtr, NO_INDEX, Next, TempBuffer};
use crate::engine::walk::{copy_bytes, copy_each, prefetch, prefetch_run_ahead};
use crate::types::shape::Scalar;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// Places a group of small blocks, and walks the full batches that they lead to. Returns the offset of the
/// first in its span.
pub(super) unsafe fn start_group<P: HostPass>(placer: &mut Placer<P>, blocks: &[Block]) -> Walked<usize> {
    let (plan, align) = (blocks[0].plan, blocks.iter().map(Block::align).fold(1, usize::max));
    let mut cursor = placer.cursors[plan.id];
    let start = cursor.advance::<P>(align, 0, 0);
    placer.set_cursor(plan, cursor);
    for block in blocks {
        let (_, out) = placer.allot(block);
        // SAFETY: the block is valid, and that is its room.
        unsafe {
            // A lone element, such as the root, needs no queue, so a small upload allocates nothing.
            if blocks.len() == 1 && block.len == 1 && !plan.same_bytes && placer.visits(plan) {
                meet_end(&mut placer.pass, block, out);
                run_block(placer, block, out, &mut Batch::new())?;
            } else {
                placer.visit(block, out);
            }
        }
    }
    drain(placer, false).map(|()| start)
}

/// Walks the first elements of a large block, until the task has `enough` bytes. Returns how many it took.
pub(super) unsafe fn start_piece<P: HostPass>(
    placer: &mut Placer<P>,
    block: &Block,
    out: HostPtr,
    enough: usize,
) -> Walked<usize> {
    let (stride, mut rest) = (block.plan.stride, *block);
    let most =
        if block.plan.same_bytes || block.plan.member.is_some() { block.len } else { (LARGE / stride).clamp(1, BATCH) };
    while rest.len > 0 && (rest.len == block.len || placer.used < enough) {
        let (mut some, out) = (rest, out.add((block.len - rest.len) * stride));
        rest = some.split(most.min(rest.len));
        placer.used += some.len * stride;
        // SAFETY: these are some of the elements, and that is their part of the room.
        unsafe { placer.visit(&some, out) };
        drain(placer, false)?;
    }
    Ok(block.len - rest.len)
}

/// Walks what the work list has: everything if `is_all`, and otherwise all but batches that are not full.
pub(super) fn drain<P: HostPass>(placer: &mut Placer<P>, is_all: bool) -> Walked {
    let mut batch = Batch::new();
    while let Some(next) = placer.work.next(is_all) {
        let mut older = placer.work.blocks.len();
        match next {
            // SAFETY: by the placer's invariant, these are valid elements of that plan, with their room.
            Next::Queue(queue) => unsafe { run_queue(placer, queue, &mut batch)? },
            Next::Block((mut block, out)) => {
                let len = placer.position.batch_len();
                if block.len > len {
                    placer.work.blocks.push((block.split(len), out.add(len * block.plan.stride)));
                    older += 1;
                }
                // SAFETY: by the placer's invariant, the block is valid and has that room.
                unsafe { run_block(placer, &block, out, &mut batch)? }
            }
        }
        // So that the first that was found is the first to be taken.
        placer.work.blocks[older..].reverse();
    }
    Ok(())
}

/// Takes a block of at most one batch.
unsafe fn run_block<P: HostPass>(
    placer: &mut Placer<P>,
    block: &Block,
    mut out: HostPtr,
    batch: &mut Batch<Pair>,
) -> Walked {
    let plan = block.plan;
    placer.position.at =
        At { place: block.place, index: if block.is_indexed { block.first } else { NO_INDEX }, label: "" };
    if let HostLayout::Entries(plans) | HostLayout::Slots(plans) = block.layout {
        // SAFETY: the block is valid, and that is its room.
        return unsafe { run_entries(placer, block, plans, out, batch) };
    }
    // SAFETY: the block is valid.
    for (host, len) in unsafe { block.runs() } {
        prefetch_run_ahead(host.raw(), if plan.is_prefetched_by_step { 0 } else { len * plan.shape.size });
        // SAFETY: these are elements of the block, with their part of the room.
        unsafe { run(placer, &plan.steps, Strip::of_array(&Pair { host, out }, len, plan, block.row_lens))? };
        out = out.add(len * plan.stride);
    }
    Ok(())
}

/// The same for a block of a map. `plans` are those of its keys and of its values.
#[inline(never)]
unsafe fn run_entries<P: HostPass>(
    placer: &mut Placer<P>,
    block: &Block,
    plans: [u32; 2],
    out: HostPtr,
    batch: &mut Batch<Pair>,
) -> Walked {
    let (Block { first, len, .. }, mut entries) = (*block, Batch::new());
    let rooms = (0..len).map(|index| out.add(index * block.plan.stride));
    let entries = if let HostLayout::Slots(_) = block.layout {
        // SAFETY: `host` is a table, which the first walk keeps.
        let table = unsafe { &*block.host.raw().cast::<HostTable>() };
        // The slots are in no order that the host has, so later batches have their entries fetched in two stages.
        table.entries_of(first + 2 * len, len).for_each(|(entry, _)| prefetch((&raw const *entry).cast(), 1));
        table.entries_of(first + len, len).flat_map(|(entry, _)| entry.parts).for_each(|part| prefetch(part.raw(), 1));
        entries.select(
            table.entries_of(first, len).zip(rooms).map(|((entry, is_taken), out)| ((entry.parts, out), is_taken)),
        )
    } else {
        // SAFETY: `host` is a list of entries, which the first walk keeps, and these are some of them.
        let list = unsafe { std::slice::from_raw_parts(block.host.raw().cast::<Entry>().add(first), len) };
        list.iter().flat_map(|entry| entry.parts).for_each(|part| prefetch(part.raw(), 1));
        entries.fill(list.iter().map(|entry| entry.parts).zip(rooms))
    };
    plans.into_iter().enumerate().filter(|_| !entries.is_empty()).try_for_each(|(part, plan)| {
        batch.fill(entries.iter().map(|&(parts, out)| Pair { host: parts[part], out }));
        // SAFETY: that plan walks this part of an entry from its own address, into the entry's room.
        unsafe { run(placer, &placer.program.plans[plan as usize].steps, Strip::new(batch.as_slice(), 0)) }
    })
}

/// Takes one batch from a queue.
unsafe fn run_queue<P: HostPass>(placer: &mut Placer<P>, queue: usize, batch: &mut Batch<Pair>) -> Walked {
    let plan = placer.work.queue_at(queue).plan;
    placer.has_children = !plan.children.is_empty();
    if placer.has_children {
        // SAFETY: the queue has such nodes.
        unsafe { gather_nodes(placer, queue, batch) };
    } else {
        batch.take_from(&mut placer.work.queue_at(queue).elements);
    }
    // Once its children are placed, a plain node has only bytes to copy.
    let steps = if plan.is_plain_node && !P::WRITES { &[] } else { &plan.steps[..] };
    // SAFETY: the batch has elements of the plan.
    unsafe { run(placer, steps, Strip::new(batch.as_slice(), 0)) }.map(|()| placer.has_children = false)
}

/// Takes each step for all the elements of a strip.
pub(super) unsafe fn run<P: HostPass>(placer: &mut Placer<P>, steps: &'static [Step], elements: Strip) -> Walked {
    for step in steps {
        placer.position.at.label = &step.label;
        let parts = elements.part(step.host, step.device);
        // SAFETY: a step describes the part of each element at its offsets, so the parts are what its operation takes.
        unsafe {
            match &step.op {
                Op::Copy(len) => copy::<P>(parts, *len),
                Op::Number(Number { scalar, atomic: false, .. }) => copy::<P>(parts, scalar.size()),
                Op::Number(Number { scalar, atomic: true, .. }) => load::<P>(parts, scalar.size()),
                Op::Follow(pointer) => follow(placer, pointer, parts)?,
                Op::Link(target_type) => placer.pass.links(&mut placer.position, *target_type, parts)?,
                Op::Site(site) => placer.pass.targets(site, parts),
                Op::Map(map) => parts.iter().try_for_each(|pair| containers::map(placer, map, pair))?,
                Op::Columns(columns) => parts.for_each(|pair| containers::columns(placer, columns, pair)),
                Op::Validate(validate) => list_unvalidated(placer, *validate, parts)?,
                Op::ReadOnly(steps) => run(placer, steps, parts)?,
                Op::Host(_) | Op::WriteOnly(_) | Op::Unchanged(_) | Op::UploadOnly(_) => {}
                Op::Choice(choice) => inside(placer, |placer| variants(placer, choice, parts))?,
                Op::Array(array) => inside(placer, |placer| {
                    parts.for_each_inside(array, placer.position.batch_len(), |index, elements| {
                        placer.position.at.index = index;
                        run(placer, &array.steps, elements)
                    })
                })?,
                Op::Cell(cell, steps) => {
                    if let Some(offset) = unlock(placer, cell, parts)? {
                        inside(placer, |placer| run(placer, steps, parts.part(offset, 0)))?;
                    }
                }
                Op::Convert(adapter, plan) => {
                    if let Some(forms) = convert(placer, *adapter, parts) {
                        let Plan { shape, steps, .. } = &placer.program.plans[*plan];
                        let form = |(index, pair): (usize, Pair)| Pair { host: forms.add(index * shape.size), ..pair };
                        inside(placer, |placer| {
                            run(placer, steps, Strip::new(Batch::new().fill(parts.iter().enumerate().map(form)), 0))
                        })?;
                    }
                }
                Op::Unaligned(shape, steps) => inside(placer, |placer| {
                    parts.iter().try_for_each(|pair| {
                        TempBuffer::with_copy(shape, pair.host, |host| {
                            run(placer, steps, Strip::new(&[Pair { host, ..pair }], parts.context))
                        })
                    })
                })?,
            }
        }
    }
    Ok(())
}

/// Runs `walk` on what lies inside the current part. It is out of line, so that the frame of `run` stays small.
#[inline(never)]
fn inside<P>(placer: &mut Placer<P>, walk: impl FnOnce(&mut Placer<P>) -> Walked) -> Walked {
    let outer = placer.position.enter();
    walk(placer).map(|()| placer.position.at = outer)
}

#[inline(always)]
unsafe fn copy<P: HostPass>(parts: Strip, len: usize) {
    if P::WRITES {
        // SAFETY: each part is `len` plain bytes, with room for them.
        unsafe { copy_each(parts.iter().map(|pair| (pair.host.raw().cast_const(), pair.out.raw())), len) }
    }
}

/// Copies atomics of `size` bytes.
unsafe fn load<P: HostPass>(atomics: Strip, size: usize) {
    for Pair { host, out } in atomics.iter().filter(|_| P::WRITES) {
        // SAFETY: it is an atomic of that size, and all such have one layout.
        let value: u64 = unsafe {
            match size {
                1 => (*host.raw().cast::<AtomicU8>()).load(Relaxed).into(),
                2 => (*host.raw().cast::<AtomicU16>()).load(Relaxed).into(),
                4 => (*host.raw().cast::<AtomicU32>()).load(Relaxed).into(),
                _ => (*host.raw().cast::<AtomicU64>()).load(Relaxed),
            }
        };
        // SAFETY: there is room for `size` bytes, which is at most 8.
        unsafe { copy_bytes(value.to_le_bytes().as_ptr(), out.raw(), size) };
    }
}

#[inline(always)]
unsafe fn variants<P: HostPass>(placer: &mut Placer<P>, choice: &'static Choice, enums: Strip) -> Walked {
    if let Some(table) = &choice.numbers {
        if P::WRITES {
            // SAFETY: the table is that of these enums.
            unsafe { write_numbers(choice, table, enums) };
        }
        return Ok(());
    }
    // SAFETY: each is a valid enum of this type.
    let variant_of = |pair: Pair| unsafe { (choice.access.variant)(pair.host.raw()) };
    for (variant, group) in enums.by_variant(choice.arms.len(), variant_of) {
        let arm = &choice.arms[variant];
        if let (true, Some(tag)) = (P::WRITES, choice.tag) {
            let bytes = arm.discriminant.to_le_bytes();
            // SAFETY: the tag is first in each one's room.
            unsafe { copy_each(group.iter().map(|pair| (bytes.as_ptr(), pair.out.raw())), tag.size()) };
        }
        // SAFETY: each of the group holds this variant, and so has valid fields for these steps.
        unsafe {
            let mut fields = arm.fields.iter().zip(group.fields(&choice.access, arm.fields.len()));
            fields.try_for_each(|((_, steps), fields)| run(placer, steps, fields))?;
        }
    }
    Ok(())
}

/// Takes enums that this table copies.
#[inline(never)]
unsafe fn write_numbers(choice: &Choice, table: &NumberEnum, enums: Strip) {
    let (variant_of, arms, mut spare) = (choice.access.variant, &choice.arms[..], Spare::NEW);
    // SAFETY: each is a valid enum of this type.
    let tag_of = move |pair: Pair| (&raw const arms[unsafe { variant_of(pair.host.raw()) }].discriminant).cast();
    // SAFETY: the tag is first in each one's room, and is the low bytes of its discriminant.
    unsafe { copy_each(enums.map(move |pair| (tag_of(pair), pair.out.raw())), choice.tag.map_or(0, Scalar::size)) };
    for run in &table.runs {
        let places = run.places(&mut spare);
        // SAFETY: the tags have been written. The run is plain bytes of the enum's own variant, with room for them, or
        // else it is spare on both sides.
        unsafe {
            let places = enums.map(move |Pair { host, out }| places(out.read(), [host.raw(), out.raw()]));
            copy_each(places.map(|[host, out]| (host.cast_const(), out)), run.len);
        }
    }
}
