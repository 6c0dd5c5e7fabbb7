//! The check as a pass of the walk, and as work that threads share.

use super::describe::describe_link;
use super::nodes::gather_nodes;
use super::state::{Checker, Goal, Mode, Suspect};
use super::staying::lengths_agree;
use super::{columns, follow, map};
use crate::engine::download::forms::FormRun;
use crate::engine::download::frontier::{Frontier, Pair, PairContext, Strip, Work};
use crate::engine::download::steps::{DevicePass, advance, run};
use crate::engine::download::unchanged::UnchangedPart;
use crate::engine::plan::{Choice, ColumnsStep, Follow, MapStep, Number, Op, Plan, Site, Step, read_integer};
use crate::engine::schedule::{Stop, Walked, Worker};
use crate::engine::walk::{Batch, DevicePtr, TempBuffer};
use crate::error::{Problem, short_name};
use crate::types::layout::Layout;
use crate::types::shape::{Cell, Scalar, Shape};
use std::sync::atomic::Ordering::Relaxed;

/// The same parts with no old value.
fn as_new(mut parts: Strip) -> Strip {
    parts.context.is_old = false;
    parts
}

impl<'a> DevicePass<'a> for Checker<'a> {
    #[inline(always)]
    fn frontier(&mut self) -> &mut Frontier<'a> {
        &mut self.frontier
    }

    #[inline(never)]
    unsafe fn number(&mut self, Number { scalar, non_zero, .. }: Number, numbers: Strip) -> Walked {
        // SAFETY: each is a number of that size.
        let value = |pair: Pair| unsafe { read_integer(scalar, pair.bytes.raw()) };
        let (name, invalid) = match scalar {
            Scalar::Bool => {
                // SAFETY: a `bool` is one byte.
                let byte = |pair: Pair| unsafe { pair.bytes.read::<u8>() };
                // SAFETY: those that lie side by side are one slice, of which a loop can take many at a time.
                let slice = |first: Pair| unsafe { first.bytes.slice(numbers.len()) };
                let bits = match numbers.as_array() {
                    Some((first, [_, 1])) => slice(first).iter().fold(0, |bits, byte| bits | byte),
                    _ => numbers.fold(0, |bits, pair| bits | byte(pair)),
                };
                let is_any_invalid = bits > 1;
                ("bool", is_any_invalid.then(|| numbers.iter().find(|pair| byte(*pair) > 1)).flatten())
            }
            Scalar::Char => (
                "char",
                numbers.iter().find(|pair| char::from_u32(value(*pair) as u32).is_none_or(|c| non_zero && c == '\0')),
            ),
            _ => ("NonZero", numbers.iter().find(|pair| non_zero && value(*pair) == 0)),
        };
        let Some(value) = invalid.map(value) else { return Ok(()) };
        self.fail(
            Problem::Invalid,
            format!("holds {value:#x}, which is no `{name}`; have the kernel store a valid one"),
        )
    }

    #[inline(always)]
    unsafe fn follow(&mut self, follow: &'static Follow, step: &'static Step, pointers: Strip) -> Walked {
        // SAFETY: the parts are such pointers.
        unsafe { follow::follow(self, follow, step, pointers) }
    }

    unsafe fn gather(
        &mut self,
        plan: &'static Plan,
        is_old: bool,
        stack: &mut Vec<Pair>,
        batch: &mut Batch<Pair>,
    ) -> Walked<bool> {
        // SAFETY: the stack has such nodes.
        let gathered = unsafe {
            match plan.children.len() {
                _ if !self.may_hurry() || is_old => return Ok(false),
                1 if plan.is_plain_node => gather_nodes::<true>(self, plan, stack, batch),
                _ => gather_nodes::<false>(self, plan, stack, batch),
            }
        };
        gathered.map(|()| true)
    }

    #[inline(never)]
    unsafe fn link(&mut self, target_type: usize, links: Strip) -> Walked {
        // SAFETY: a link is one address.
        let address_of = |link: Pair| unsafe { link.bytes.read::<DevicePtr>() };
        let (mut addresses, moving) = (links.map(|link| address_of(link).addr()), &self.job.moving);
        if self.job.goal.is_saved() {
            if Layout::of(self.job.program.target_types[target_type].shape).size == 0
                && addresses.clone().any(|one| one != 0)
            {
                let message = "is a link to a type of no size, whose address can be that of a neighbour too; \
                               point it at the struct around that";
                return self.fail(Problem::Invalid, message);
            }
            let listed = links.map(|link| (link.address.addr(), address_of(link).addr(), target_type));
            self.tables.listing.links.extend(listed.filter(|(_, address, _)| *address != 0));
        }
        match self.job.mode {
            _ if self.job.goal == Goal::Pointers => links.for_each(|link| self.note_pointer(link, address_of(link))),
            // While paths are recorded, a strip has one element.
            Mode::Paths(Suspect::Links(maps)) => match addresses.next().unwrap_or(0) {
                0 => {}
                address if maps[target_type].get(address).is_none_or(|value| value.load(Relaxed) == 0) => {
                    let (problem, message) =
                        describe_link(self.job.memory, self.job.program.target_types[target_type].shape, address);
                    return self.fail(problem, message);
                }
                address if moving.contains(&address) => {
                    let message =
                        "is a link into the value's own bytes, which move when it is returned; use `download_into`";
                    return self.fail(Problem::Borrowed, message);
                }
                _ => {}
            },
            _ => {
                let moves = !moving.is_empty() && addresses.clone().any(|address| moving.contains(&address));
                self.tables.has_bad_link |= !self.tables.links[target_type][0].add(addresses) || moves;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn targets(&mut self, site: &Site, targets: Strip) {
        if let (1, Some((first, [_, stride]))) = (site.count, targets.as_array()) {
            self.tables.add_targets(site.target_type, first.address, stride, targets.len());
        } else if site.count == 1 {
            self.tables.links[site.target_type][1].add(targets.map(|pair| pair.address.addr()));
        } else {
            targets.for_each(|pair| self.tables.add_targets(site.target_type, pair.address, site.stride, site.count));
        }
    }

    #[inline(never)]
    unsafe fn map(&mut self, map: &'static MapStep, maps: Strip) -> Walked {
        // SAFETY: each part is such a map.
        maps.iter().try_for_each(|value| unsafe { map::map(self, map, value, maps.context) })
    }

    #[inline(never)]
    unsafe fn columns(&mut self, columns: &'static ColumnsStep, arrays: Strip) -> Walked {
        // SAFETY: each part is such an array.
        arrays.iter().try_for_each(|array| unsafe { columns::columns(self, columns, array, arrays.context) })
    }

    unsafe fn convert(&mut self, adapter: usize, form: &'static Plan, fields: Strip) -> Walked {
        if let Mode::Paths(&Suspect::Adapted(its, address)) = self.job.mode
            && its == adapter
            && fields.iter().any(|field| field.address == address)
        {
            return self.fail(Problem::Rejected, "");
        }
        // A form that has adapted fields must be numbered before them, so it cannot join an earlier strip's run.
        let (nests, runs) = (form.reach.adapters, &mut self.tables.adapted);
        let sequence = if nests { self.job.sequence.fetch_add(1, Relaxed) } else { 0 };
        let mut open = runs.pop_if(|run| run.adapter == adapter && !nests);
        let mut add = |Pair { address, bytes, .. }, spacing, len| {
            let run = FormRun { adapter, sequence, start: address, bytes, spacing, len };
            if !open.as_mut().is_some_and(|open| open.join(&run)) {
                runs.extend(open.replace(run));
            }
        };
        match fields.as_array() {
            Some((first, [_, spacing])) => add(first, spacing, fields.len()),
            None => fields.for_each(|field| add(field, 1, 1)),
        }
        runs.extend(open);
        // SAFETY: on the device each field is its form.
        unsafe { run(self, &form.steps, as_new(fields)) }
    }

    unsafe fn host_only(&mut self, default: usize, fields: Strip) {
        self.tables.defaults[default] += if self.is_new(fields.context.is_old) { fields.len() } else { 0 };
    }

    unsafe fn read_only(&mut self, steps: &'static [Step], fields: Strip) -> Walked {
        if self.is_new(fields.context.is_old) {
            // SAFETY: the steps are those of the fields.
            return unsafe { run(self, steps, fields) };
        }
        UnchangedPart::list(&mut self.tables.unchanged, self.job.program, steps, fields);
        match steps {
            [Step { op: Op::Follow(follow), label, .. }] if follow.is_read_only && follow.has_function() => {
                self.frontier.position.at.label = label;
                // SAFETY: each field is that pointer, and is old.
                unsafe { lengths_agree(self, follow, fields) }
            }
            _ => Ok(()),
        }
    }

    unsafe fn unchanged(&mut self, len: usize, lengths: Strip) -> Walked {
        // SAFETY: each is an integer of `len` bytes, on the device and in the old value.
        let differs = |pair: Pair| unsafe { std::slice::from_raw_parts(pair.host.raw(), len) != pair.bytes.slice(len) };
        if lengths.context.is_old && lengths.iter().any(differs) {
            let message =
                "has changed, but it gives the length of a raw pointer that stays; leave it alone in the kernel";
            return self.fail(Problem::Length, message);
        }
        Ok(())
    }

    fn upload_only(&mut self, shape: &Shape) -> Walked {
        let remedy = match self.job.goal {
            Goal::Pointers | Goal::Saved(_) => return Ok(()),
            Goal::New => "use `download_into`, which leaves it alone, or `read` other parts",
            Goal::InPlace => "use `download_into` on a value that has it in that place already",
            Goal::Trial => "`validate` elsewhere in the value needs a whole copy, so `read_into` that part alone",
        };
        let name = short_name(shape.name());
        self.fail(
            Problem::Rejected,
            format!("is a `{name}`, which is `upload_only`, so no download makes one; {remedy}"),
        )
    }

    fn bad_tag(&mut self, choice: &Choice, tag: i128) -> Walked {
        let name = short_name(choice.shape.name());
        self.fail(
            Problem::Invalid,
            format!("has the tag {tag}, which is no variant of `{name}`; assign it a whole variant in the kernel"),
        )
    }

    #[inline(always)]
    unsafe fn new_variant(&mut self, choice: &'static Choice, variant: usize, enums: Strip) -> Walked {
        // SAFETY: on the device, each enum has the fields of this variant.
        choice.arms[variant].fields.iter().try_for_each(|(_, steps)| unsafe { run(self, steps, as_new(enums)) })
    }

    unsafe fn cell(&mut self, cell: &Cell, steps: &'static [Step], mut cells: Strip) -> Walked {
        cells.context.is_in_cell = true;
        // SAFETY: on the device a cell is its inside, and an old one is valid and this worker's alone.
        unsafe { run(self, steps, if cells.context.is_old { cells.insides(cell) } else { cells }) }
    }

    unsafe fn unaligned(&mut self, shape: &Shape, steps: &'static [Step], field: Pair, context: PairContext) -> Walked {
        let unchanged = self.tables.unchanged.len();
        // SAFETY: the steps are those of the field, and an aligned copy of an old one is as good to read.
        unsafe {
            let mut walk = |host| run(self, steps, Strip::new(&[Pair { host, ..field }], context));
            if context.is_old { TempBuffer::with_copy(shape, field.host, walk)? } else { walk(field.host)? }
        }
        // They would point into the copy.
        self.tables.unchanged.truncate(unchanged);
        Ok(())
    }

    #[inline(always)]
    fn goes_on(&mut self) -> Walked {
        if self.claims.bytes > self.job.memory.size || self.claims.has_overlap() { Err(Stop) } else { Ok(()) }
    }
}

impl Worker for Checker<'_> {
    type Work = Work;

    fn next_len(&self) -> Option<usize> {
        self.frontier.next_len()
    }

    fn spare(&mut self) -> Option<Work> {
        self.frontier.spare()
    }

    fn surplus(&mut self) -> Option<Work> {
        self.frontier.surplus()
    }

    fn fork(&self) -> Self {
        Checker::new(self.job)
    }

    fn begin(&mut self, work: Work) {
        self.frontier.work.append(work);
    }

    fn advance(&mut self) -> Walked {
        let walked = advance(self);
        self.objects.release();
        let bytes = std::mem::take(&mut self.claims.bytes);
        walked.and(
            self.job.unclaimed.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).map(drop).or(Err(Stop)),
        )
    }
}
