//! The build as a pass of the walk, and as work that threads share.

use super::boxes::gather_nodes;
use super::converted::LastForm;
use super::map::build_entries;
use super::pointer;
use super::state::{Builder, Phase};
use crate::engine::download::frontier::{Frontier, Pair, PairContext, Strip, Work};
use crate::engine::download::steps::{DevicePass, advance, fields, run};
use crate::engine::download::targets::FOUND;
use crate::engine::download::unchanged::UnchangedPart;
use crate::engine::plan::{
    AdaptedType, Choice, ColumnsStep, Follow, MapStep, Number, NumberEnum, Plan, Site, Spare, Step,
};
use crate::engine::schedule::{Walked, Worker};
use crate::engine::walk::{BATCH, Batch, HostPtr, TempBuffer, copy_bytes, copy_each};
use crate::types::shape::{Cell, Shape};
use smallvec::SmallVec;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

/// Runs `walk` in one phase.
#[inline(always)]
fn in_phase<'a>(builder: &mut Builder<'a>, makes: bool, walk: impl FnOnce(&mut Builder<'a>) -> Walked) -> Walked {
    let outer = std::mem::replace(&mut builder.phase, Phase { makes, follows: !makes });
    walk(builder).map(|()| builder.phase = outer)
}

/// Builds the fields of new values in rooms of `size` bytes, and has `make` move each room's to its value.
/// `fields` gives the steps and the offset in a room of each.
///
/// # Safety
///
/// The values' device bytes must have been checked, and have these fields. A room must have place for them.
#[inline(always)]
unsafe fn make_from_fields(
    builder: &mut Builder,
    values: Strip,
    (size, align): (usize, usize),
    fields: impl Iterator<Item = (&'static [Step], usize)> + Clone,
    mut make: impl FnMut(HostPtr, HostPtr),
) -> Walked {
    let (size, context) = (size.next_multiple_of(align), PairContext { is_old: false, ..values.context });
    let most = (TempBuffer::INLINE / size.max(1)).clamp(1, BATCH);
    let (mut room, mut batch, mut left) = (TempBuffer::new(most * size, align), Batch::new(), values.iter());
    let (start, mut places) = (room.start(), values.iter());
    loop {
        let in_room = |(index, value): (usize, Pair)| Pair { host: start.add(index * size), ..value };
        let rooms = batch.fill(left.by_ref().take(most).enumerate().map(in_room));
        if rooms.is_empty() {
            return Ok(());
        }
        in_phase(builder, true, |builder| {
            // SAFETY: each field has its place in each room.
            fields.clone().try_for_each(|(steps, offset)| unsafe {
                run(builder, steps, Strip::new(rooms, context).part(offset, 0))
            })
        })?;
        rooms.iter().zip(places.by_ref()).for_each(|(room, value)| make(room.host, value.host));
    }
}

impl<'a> DevicePass<'a> for Builder<'a> {
    const BUILDS: bool = true;

    #[inline(always)]
    fn frontier(&mut self) -> &mut Frontier<'a> {
        &mut self.frontier
    }

    #[inline(always)]
    unsafe fn copy(&mut self, len: usize, parts: Strip) {
        if self.phase.makes {
            // SAFETY: each part is `len` bytes that are the same on both sides, and are valid on the host.
            unsafe { copy_each(parts.iter().map(|part| (part.bytes.raw(), part.host.raw())), len) }
        }
    }

    #[inline(always)]
    unsafe fn number(&mut self, number: Number, numbers: Strip) -> Walked {
        // SAFETY: the check has found each to be valid.
        unsafe { self.copy(number.scalar.size(), numbers) };
        Ok(())
    }

    #[inline(always)]
    unsafe fn follow(&mut self, follow: &'static Follow, step: &'static Step, pointers: Strip) -> Walked {
        // SAFETY: the parts are such pointers.
        unsafe { pointer::follow(self, follow, step, pointers) };
        Ok(())
    }

    unsafe fn gather(
        &mut self,
        plan: &'static Plan,
        is_old: bool,
        stack: &mut Vec<Pair>,
        batch: &mut Batch<Pair>,
    ) -> Walked<bool> {
        // SAFETY: the stack has such nodes, which are as old as it says.
        unsafe {
            if is_old {
                gather_nodes::<true>(self, plan, stack, batch)
            } else {
                gather_nodes::<false>(self, plan, stack, batch)
            }
        };
        Ok(true)
    }

    #[inline(never)]
    unsafe fn link(&mut self, target_type: usize, links: Strip) -> Walked {
        let (map, mut hosts, mut left) = (&self.job.checked.links[target_type], Batch::new(), Batch::new());
        // SAFETY: a link is one address on the device, and one `usize` on the host, where any number is valid.
        unsafe {
            if map.is_empty() || !self.phase.follows {
                copy_each(links.map(|link| (link.bytes.raw(), link.host.raw())), size_of::<usize>());
                return Ok(());
            }
            // A link usually points back, at something that has its host address already. The others keep the device's.
            let mut hosts = map.get_each(links.map(|link| link.bytes.read()), &mut hosts).iter();
            let left = left.select(links.map(|link| {
                let address: usize = link.bytes.read();
                let host = hosts.next().copied().flatten().map_or(FOUND, |host| host.load(Relaxed));
                link.host.write(select_unpredictable(host == FOUND, address, host));
                ((link.host, target_type), (host == FOUND) & (address != 0))
            }));
            self.tables.links.extend_from_slice(left);
        }
        Ok(())
    }

    #[inline(never)]
    fn targets(&mut self, site: &Site, targets: Strip) {
        if self.phase.follows {
            self.job.checked.links.store(site, targets, |target| [target.address.addr(), target.host.expose()]);
        }
    }

    #[inline(never)]
    unsafe fn map(&mut self, map: &'static MapStep, maps: Strip) -> Walked {
        // SAFETY: a new map is made as an empty one, and has its entries built once it is in its place.
        unsafe {
            self.host_only(map.empty, maps);
            if self.phase.follows {
                maps.iter().for_each(|value| build_entries(self, map, value, maps.context.is_old));
            }
        }
        Ok(())
    }

    #[inline(never)]
    unsafe fn columns(&mut self, columns: &'static ColumnsStep, arrays: Strip) -> Walked {
        // SAFETY: each part is such an array.
        arrays.for_each(|array| unsafe { super::columns::columns(self, columns, array, arrays.context.is_old) });
        Ok(())
    }

    unsafe fn convert(&mut self, adapter: usize, _: &'static Plan, fields: Strip) -> Walked {
        let AdaptedType { shape, on_any_thread, .. } = self.frontier.program.adapters[adapter];
        let (converted, mut last) = (&self.job.prebuilt.converted[adapter], LastForm::default());
        // SAFETY: each new field is moved out once. An old one is given up before its place is taken, or takes the new
        // one's place and is dropped from there. The form of an adapter that runs on any thread is a vector, and so has
        // a size.
        unsafe {
            match (on_any_thread, fields.context.is_old) {
                _ if !self.phase.makes => {}
                (true, _) if shape.drop.is_none() => {
                    let moves =
                        fields.map(|one| (converted.lend(one.address, &mut last).raw().cast_const(), one.host.raw()));
                    copy_each(moves, shape.size);
                }
                (true, true) => fields.for_each(|Pair { address, host, .. }| {
                    let new = converted.lend(address, &mut last).raw().cast::<MaybeUninit<u8>>();
                    std::ptr::swap_nonoverlapping(new, host.raw().cast(), shape.size);
                }),
                (_, is_old) => fields.for_each(|Pair { address, host, .. }| {
                    self.discard(shape, host, usize::from(is_old), 0);
                    copy_bytes(converted.take(address, &mut last).raw(), host.raw(), shape.size);
                }),
            }
        }
        Ok(())
    }

    unsafe fn host_only(&mut self, default: usize, fields: Strip) {
        if self.phase.makes && !fields.context.is_old {
            let (values, size) = (
                self.job.prebuilt.take_defaults(default, fields.len()),
                self.frontier.program.defaults[default].1.size,
            );
            let moves = fields
                .iter()
                .enumerate()
                .map(|(index, field)| (values.add(index * size).raw().cast_const(), field.host.raw()));
            // SAFETY: there is a default for each field, which is moved to the room for it.
            unsafe { copy_each(moves, size) };
        }
    }

    unsafe fn read_only(&mut self, steps: &'static [Step], fields: Strip) -> Walked {
        if !fields.context.is_old {
            // SAFETY: the steps are those of the fields.
            return unsafe { run(self, steps, fields) };
        }
        UnchangedPart::list(&mut self.tables.unchanged, self.frontier.program, steps, fields);
        Ok(())
    }

    #[inline(never)]
    unsafe fn numbers(&mut self, choice: &Choice, table: &NumberEnum, enums: Strip) {
        if !self.phase.makes {
            return;
        }
        let (blank, mut spare) = (table.blanks(), Spare::NEW);
        // SAFETY: each has a valid tag, and its host address is this worker's own room for the enum, where an old one needs
        // no drop. A blank owns nothing, so a copy of it is a value of its variant.
        unsafe { copy_each(enums.map(move |one| (blank(one.bytes.read()), one.host.raw())), choice.shape.size) };
        for run in &table.runs {
            let places = run.places(&mut spare);
            // SAFETY: the run is plain bytes of the enum's own variant, or else it is spare on both sides.
            unsafe {
                let places =
                    enums.map(move |one| places(one.bytes.read(), [one.host.raw(), one.bytes.raw().cast_mut()]));
                copy_each(places.map(|[host, bytes]| (bytes.cast_const(), host)), run.len);
            }
        }
    }

    #[inline(never)]
    unsafe fn new_variant(&mut self, choice: &'static Choice, variant: usize, mut enums: Strip) -> Walked {
        let arm = &choice.arms[variant];
        if std::mem::take(&mut enums.context.is_old) {
            // SAFETY: each old enum is given up, and made anew below.
            enums.iter().for_each(|value| unsafe { self.discard(choice.shape, value.host, 1, 0) });
        }
        if self.phase.makes {
            let (mut offsets, mut size) = (SmallVec::<[usize; 8]>::new(), 0usize);
            for (shape, _) in &arm.fields {
                offsets.push(size.next_multiple_of(shape.align));
                size = size.next_multiple_of(shape.align) + shape.size;
            }
            let (mut addresses, offsets) =
                (SmallVec::<[*mut u8; 8]>::from_elem(std::ptr::null_mut(), offsets.len()), &offsets[..]);
            let (fields, addresses) =
                (arm.fields.iter().map(|(_, steps)| &steps[..]).zip(offsets.iter().copied()), &mut addresses[..]);
            // SAFETY: the enums hold this variant on the device. Each field is initialised in its aligned place
            // before `make` moves it.
            unsafe {
                make_from_fields(self, enums, (size, choice.shape.align), fields, |room, value| {
                    addresses.iter_mut().zip(offsets).for_each(|(address, offset)| *address = room.add(*offset).raw());
                    (choice.access.make)(variant, addresses.as_ptr(), value.raw());
                })?;
            }
        }
        if self.phase.follows && arm.has_addresses {
            // SAFETY: each enum has been made as this variant.
            in_phase(self, false, |builder| unsafe { fields(builder, choice, variant, enums) })?;
        }
        Ok(())
    }

    unsafe fn cell(&mut self, cell: &Cell, steps: &'static [Step], cells: Strip) -> Walked {
        let inner = (cell.inner)();
        // SAFETY: on the device a cell is its inside. A new cell is made from an inside that is initialised,
        // before it is looked into.
        unsafe {
            if cells.context.is_old {
                return run(self, steps, cells.insides(cell));
            }
            if self.phase.makes {
                let make = |room: HostPtr, value: HostPtr| (cell.make)(room.raw(), value.raw());
                make_from_fields(self, cells, (inner.size, inner.align), std::iter::once((steps, 0)), make)?;
            }
            if self.phase.follows {
                in_phase(self, false, |builder| run(builder, steps, cells.insides(cell)))
            } else {
                Ok(())
            }
        }
    }

    unsafe fn unaligned(&mut self, shape: &Shape, steps: &'static [Step], field: Pair, context: PairContext) -> Walked {
        let [links, weaks, unchanged] = [self.tables.links.len(), self.tables.weaks.len(), self.tables.unchanged.len()];
        // SAFETY: the field is moved to an aligned copy, built there, and moved back.
        let copy = unsafe {
            TempBuffer::with_copy(shape, field.host, |host| {
                run(self, steps, Strip::new(&[Pair { host, ..field }], context))?;
                copy_bytes(host.raw(), field.host.raw(), shape.size);
                Ok(host)
            })?
        };
        // What was noted in the copy is now in the field.
        let links = self.tables.links[links..].iter_mut().map(|link| &mut link.0);
        for noted in links.chain(self.tables.weaks[weaks..].iter_mut().map(|weak| &mut weak.place)) {
            *noted = field.host.add(noted.addr() - copy.addr());
        }
        self.tables.unchanged.truncate(unchanged);
        Ok(())
    }
}

impl Worker for Builder<'_> {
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
        Builder::new(self.job)
    }

    fn begin(&mut self, work: Work) {
        self.frontier.work.append(work);
    }

    fn advance(&mut self) -> Walked {
        advance(self)?;
        self.arrays.release();
        // A worker fetches its own arrays while their destinations are in its cache.
        if self.tables.scatter.is_due() || self.frontier.work.is_empty() {
            // SAFETY: each is a block that was checked, with host memory of its own.
            unsafe { self.tables.scatter.flush(self.frontier.reader.memory) };
        }
        Ok(())
    }
}
