//! The one walk of device bytes: takes batches from the work list, and each step for a whole batch.
//! A [`DevicePass`] makes it check, build or search.

use super::frontier::{DeviceBlock, Frontier, Pair, PairContext, Strip};
use crate::engine::plan::{Choice, ColumnsStep, Follow, MapStep, Number, NumberEnum, Op, Plan, Site, Step};
use crate::engine::schedule::{MOST_EFFORT, Walked};
use crate::engine::walk::{At, BATCH, Batch, ElementQueue, Next, prefetch_run_ahead};
use crate::types::shape::{Cell, Shape};

/// Each unsafe method takes parts that are what its operation describes, and otherwise as the invariant of
/// [`Frontier`] says. So does each unsafe function in this file.
#[allow(unused_variables)]
pub(super) trait DevicePass<'a> {
    /// The bytes have been checked, and the pass writes the host's.
    const BUILDS: bool = false;

    fn frontier(&mut self) -> &mut Frontier<'a>;
    unsafe fn copy(&mut self, len: usize, parts: Strip) {}
    unsafe fn number(&mut self, number: Number, numbers: Strip) -> Walked {
        Ok(())
    }
    unsafe fn follow(&mut self, follow: &'static Follow, step: &'static Step, pointers: Strip) -> Walked;
    /// Fills a batch from a stack of nodes and follows their children, unless it returns false.
    unsafe fn gather(
        &mut self,
        plan: &'static Plan,
        is_old: bool,
        stack: &mut Vec<Pair>,
        batch: &mut Batch<Pair>,
    ) -> Walked<bool> {
        Ok(false)
    }
    unsafe fn link(&mut self, target_type: usize, links: Strip) -> Walked {
        Ok(())
    }
    fn targets(&mut self, site: &Site, targets: Strip);
    unsafe fn map(&mut self, map: &'static MapStep, maps: Strip) -> Walked {
        Ok(())
    }
    unsafe fn columns(&mut self, columns: &'static ColumnsStep, arrays: Strip) -> Walked {
        Ok(())
    }
    unsafe fn convert(&mut self, adapter: usize, form: &'static Plan, fields: Strip) -> Walked {
        Ok(())
    }
    unsafe fn host_only(&mut self, default: usize, fields: Strip) {}
    unsafe fn read_only(&mut self, steps: &'static [Step], fields: Strip) -> Walked;
    unsafe fn unchanged(&mut self, len: usize, lengths: Strip) -> Walked {
        Ok(())
    }
    /// Meets a value that would have to be made, of a type that never may be.
    fn upload_only(&mut self, shape: &Shape) -> Walked {
        Ok(())
    }
    fn bad_tag(&mut self, choice: &Choice, tag: i128) -> Walked {
        Ok(())
    }
    /// Takes enums that this table copies, whose tags are valid.
    unsafe fn numbers(&mut self, choice: &Choice, table: &NumberEnum, enums: Strip) {}
    /// Takes enums that hold this variant on the device, and no old value of it.
    unsafe fn new_variant(&mut self, choice: &'static Choice, variant: usize, enums: Strip) -> Walked {
        Ok(())
    }
    unsafe fn cell(&mut self, cell: &Cell, steps: &'static [Step], cells: Strip) -> Walked {
        Ok(())
    }
    unsafe fn unaligned(&mut self, shape: &Shape, steps: &'static [Step], field: Pair, context: PairContext) -> Walked {
        Ok(())
    }
    /// Called after each batch.
    fn goes_on(&mut self) -> Walked {
        Ok(())
    }
}

/// Works through about [`MOST_EFFORT`] elements.
pub(super) fn advance<'a>(pass: &mut impl DevicePass<'a>) -> Walked {
    let mut batch = Batch::new();
    pass.frontier().effort = 0;
    loop {
        let frontier = pass.frontier();
        let mut older = frontier.work.blocks.len();
        match (frontier.effort < MOST_EFFORT).then(|| frontier.work.next(true)).flatten() {
            None => return Ok(()),
            // SAFETY: the elements come from the work list.
            Some(Next::Queue(queue)) => unsafe { run_queue(pass, queue, &mut batch)? },
            Some(Next::Block(mut array)) => {
                let len = frontier.position.batch_len();
                older -= usize::from(array.len <= len);
                frontier.work.blocks.extend((array.len > len).then(|| array.split(len)));
                // SAFETY: the elements come from the work list.
                unsafe { run_array(pass, &array)? }
            }
        }
        // So that the first that was found is the first to be taken.
        pass.frontier().work.blocks[older..].reverse();
        pass.goes_on()?;
    }
}

/// Takes the root. One element needs no work list, so a small download allocates nothing.
pub(super) unsafe fn start<'a>(pass: &mut impl DevicePass<'a>, root: DeviceBlock) -> Walked {
    // SAFETY: the root is as the invariant says.
    unsafe { if root.len == 1 { run_array(pass, &root)? } else { pass.frontier().push(root)? } };
    pass.frontier().work.blocks.reverse();
    Ok(())
}

/// Takes an array of at most one batch.
unsafe fn run_array<'a>(pass: &mut impl DevicePass<'a>, array: &DeviceBlock) -> Walked {
    let (&DeviceBlock { plan, address, host, object, len, context, .. }, frontier) = (array, pass.frontier());
    let (size, stride) = (plan.shape.size, plan.stride);
    frontier.effort += len * stride.div_ceil(32).min(16);
    frontier.position.at = At { place: array.place, index: array.first, label: "" };
    if array.has_slots() {
        // SAFETY: the array is as the invariant says.
        return unsafe { run_slots(pass, array) };
    }
    let first = Pair { bytes: frontier.reader.wait(array.bytes, len * stride)?, address, host, object };
    if !plan.is_prefetched_by_step {
        prefetch_run_ahead(first.bytes.raw(), len * stride);
        prefetch_run_ahead(host.raw(), if context.is_old { len * size } else { 0 });
    }
    // SAFETY: these are the array's elements, whose bytes have arrived.
    unsafe { run(pass, &plan.steps, Strip::of_array(&first, len, plan, context)) }
}

/// The same for entries of a hash table.
#[inline(never)]
unsafe fn run_slots<'a>(pass: &mut impl DevicePass<'a>, array: &DeviceBlock) -> Walked {
    let mut batch = Batch::new();
    for DeviceBlock { bytes, address, host, object, .. } in array.elements() {
        batch.push(Pair { bytes: pass.frontier().reader.wait(bytes, array.plan.stride)?, address, host, object });
    }
    // SAFETY: these are the array's elements, whose bytes have arrived.
    unsafe { run(pass, &array.plan.steps, Strip::new(batch.as_slice(), array.context)) }
}

/// Takes one batch from a queue.
unsafe fn run_queue<'a>(pass: &mut impl DevicePass<'a>, queue: usize, batch: &mut Batch<Pair>) -> Walked {
    let ElementQueue { plan, is_old, elements } = pass.frontier().work.queue_at(queue);
    let (plan, mut context, mut stack) = (*plan, PairContext::new(*is_old), std::mem::take(elements));
    // Neighbours in a heap belong to different lists, so there it pays to take many lists a step at a time.
    let is_scattered = stack.len() > BATCH / 4 && pass.frontier().reader.window(plan).region.plan.is_none();
    // SAFETY: the stack has nodes of this plan.
    context.has_children =
        !plan.children.is_empty() && !is_scattered && unsafe { pass.gather(plan, context.is_old, &mut stack, batch)? };
    if !context.has_children {
        batch.take_from(&mut stack);
    }
    // Gathering may have queued more.
    let elements = pass.frontier().work.queue(plan, context.is_old);
    stack.append(elements);
    *elements = stack;
    pass.frontier().effort += batch.as_slice().len() * plan.stride.div_ceil(32).min(16);
    // SAFETY: the batch has elements of the plan.
    unsafe { run(pass, &plan.steps, Strip::new(batch.as_slice(), context)) }
}

/// Takes each step for all the elements of a strip.
pub(super) unsafe fn run<'a, P: DevicePass<'a>>(pass: &mut P, steps: &'static [Step], elements: Strip) -> Walked {
    for step in steps {
        pass.frontier().position.at.label = &step.label;
        let parts = elements.part(step.host, step.device);
        // SAFETY: a step describes the part of each element at its offsets, so the parts are what its operation takes.
        unsafe {
            match &step.op {
                Op::Copy(len) => pass.copy(*len, parts),
                Op::Number(number) => pass.number(*number, parts)?,
                Op::Follow(follow) if follow.is_child && parts.context.has_children => {}
                Op::Follow(follow) => pass.follow(follow, step, parts)?,
                Op::Link(target_type) => pass.link(*target_type, parts)?,
                Op::Site(site) => pass.targets(site, parts),
                Op::Map(map) => pass.map(map, parts)?,
                Op::Columns(columns) => pass.columns(columns, parts)?,
                Op::Host(default) => pass.host_only(*default, parts),
                Op::ReadOnly(steps) => pass.read_only(steps, parts)?,
                Op::Unchanged(len) => pass.unchanged(*len, parts)?,
                Op::UploadOnly(shape) => pass.upload_only(shape)?,
                Op::Validate(_) => {}
                Op::WriteOnly(steps) => inside(pass, |pass| run(pass, steps, parts))?,
                Op::Choice(choice) => inside(pass, |pass| variants(pass, choice, parts))?,
                Op::Cell(cell, steps) => inside(pass, |pass| pass.cell(cell, steps, parts))?,
                Op::Array(array) => inside(pass, |pass| {
                    pass.frontier().effort += parts.len() * array.len / 8;
                    parts.for_each_inside(array, pass.frontier().position.batch_len(), |index, elements| {
                        pass.frontier().position.at.index = index;
                        run(pass, &array.steps, elements).and_then(|()| pass.goes_on())
                    })
                })?,
                Op::Convert(adapter, form) => {
                    let form = &pass.frontier().program.plans[*form];
                    inside(pass, |pass| pass.convert(*adapter, form, parts))?;
                }
                Op::Unaligned(shape, steps) => {
                    inside(pass, |pass| {
                        parts.iter().try_for_each(|field| pass.unaligned(shape, steps, field, parts.context))
                    })?;
                }
            }
        }
    }
    Ok(())
}

/// Runs `walk` on what lies inside the current part. It is out of line, so that the frame of `run` stays small.
#[inline(never)]
fn inside<'a, P: DevicePass<'a>>(pass: &mut P, walk: impl FnOnce(&mut P) -> Walked) -> Walked {
    let outer = pass.frontier().position.enter();
    walk(pass).map(|()| pass.frontier().position.at = outer)
}

/// Sorts enums by the variant on the device. Those whose old value holds the same one pair with it.
#[inline(always)]
unsafe fn variants<'a, P: DevicePass<'a>>(pass: &mut P, choice: &'static Choice, mut enums: Strip) -> Walked {
    // SAFETY: the bytes are those of this enum.
    let arm_at = |pair: Pair| unsafe { choice.arm_at(pair.bytes.raw()) };
    if !P::BUILDS {
        // SAFETY: the bytes are those of this enum.
        let is_sound = unsafe { choice.are_indices(enums.map(|pair| pair.bytes.raw())) };
        if let Some(tag) = enums.take(if is_sound { 0 } else { BATCH }).find_map(|pair| arm_at(pair).err()) {
            pass.bad_tag(choice, tag)?;
            enums = enums.split(|pair| arm_at(pair).is_ok()).0;
        }
    }
    if let Some(table) = &choice.numbers {
        // SAFETY: the table is that of these enums, whose tags are valid.
        unsafe { pass.numbers(choice, table, enums) };
        return Ok(());
    }
    // SAFETY: the bytes are those of this enum, and their tags are valid.
    let variant_of = |pair: Pair| unsafe { choice.valid_arm_at(pair.bytes.raw()) };
    for (variant, mut group) in enums.by_variant(choice.arms.len(), variant_of) {
        // SAFETY: an old enum is valid. Those that hold the variant on both sides have its fields on both.
        unsafe {
            if group.context.is_old {
                let (same, other) = group.split(|pair| (choice.access.variant)(pair.host.raw()) == variant);
                fields(pass, choice, variant, same)?;
                group = other;
            }
            if !group.is_empty() {
                pass.new_variant(choice, variant, group)?;
            }
        }
    }
    Ok(())
}

/// Takes the fields of enums that hold this variant on the device, and are valid values of it on the host.
#[inline(always)]
pub(super) unsafe fn fields<'a>(
    pass: &mut impl DevicePass<'a>,
    choice: &'static Choice,
    variant: usize,
    enums: Strip,
) -> Walked {
    let fields = &choice.arms[variant].fields;
    // SAFETY: each holds the variant on both sides, and so has the fields that these steps take.
    unsafe {
        let strips = enums.fields(&choice.access, fields.len());
        fields.iter().zip(strips).try_for_each(|((_, steps), parts)| run(pass, steps, parts))
    }
}
