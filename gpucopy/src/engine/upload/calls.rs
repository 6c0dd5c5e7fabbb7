//! The steps that call a field's own code: its lock, its adapter, or that of another library's buffer. Only the first walk
//! makes these calls, and it holds the guards and the results until the upload ends. It also lists the calls to
//! `validate` that are due.
//!
//! Each unsafe function takes valid host values of the kind that it names.

use super::block::Strip;
use super::holdings::Holding;
use super::job::{HostSuspect, MeasureJob, Purpose};
use super::measure::Measure;
use super::pass::HostPass;
use super::placer::Placer;
use crate::engine::plan::AdaptedType;
use crate::engine::schedule::Walked;
use crate::engine::walk::{HostPtr, Owned};
use crate::error::Problem;
use crate::types::shape::{Cell, Foreign, Unreadable, ValidateFn};

/// The offset of the inside of some cells, unless the walk stays out.
pub(super) unsafe fn unlock<P: HostPass>(placer: &mut Placer<P>, cell: &Cell, cells: Strip) -> Walked<Option<usize>> {
    if placer.pass.purpose() == Purpose::Index {
        return Ok(None);
    }
    let Some(lock) = cell.lock else { return Ok(Some(0)) };
    let [offset] = placer.pass.try_keep(|first| {
        let (held, MeasureJob { program, locked_earlier, .. }) = (&mut first.held, first.job);
        // SAFETY: each is a valid cell, in the borrowed value or in something that is already held. A program peeks only if
        // the cell's own thread runs none of the user's code until the upload ends, so nothing borrows the cell meanwhile.
        let open = |cell_at: HostPtr| unsafe {
            match program.peek_for(cell) {
                Some(peek) => peek(cell_at.raw()).map(|inner| inner.addr() - cell_at.addr()),
                None => held.lock(cell, lock, cell_at, locked_earlier),
            }
        };
        let message = match cells.map(|pair| pair.host).map(open).try_fold(0, |_, offset| offset) {
            Ok(offset) => return Ok([offset]),
            Err(Unreadable::Borrowed) => "is a `RefCell` that is mutably borrowed; drop the borrow first",
            Err(Unreadable::Poisoned) => "is a poisoned lock; repair what it holds, and call `clear_poison`",
            Err(Unreadable::Locked) => {
                first.tables().is_busy = true;
                "is a lock that stayed locked for 3 seconds; drop its guard first"
            }
        };
        first.fail(&mut placer.position, Problem::Locked, message)
    })?;
    Ok(Some(offset))
}

/// The device forms of some adapted fields, side by side, unless the walk stays out.
pub(super) unsafe fn convert<P: HostPass>(placer: &mut Placer<P>, adapter: usize, fields: Strip) -> Option<HostPtr> {
    let AdaptedType { conversion, on_any_thread, .. } = placer.program.adapters[adapter];
    let shape = (conversion.device)();
    // SAFETY: each is a valid field of this adapter, whose `to_device` initialises a form in the room that it gets.
    let make_forms = |first: &mut Measure| unsafe {
        if on_any_thread {
            assert!(shape.align <= align_of::<usize>());
            let start = first.tables().stable_room.room(shape.size * fields.len());
            let rooms = (0..).map(|index| start.add(index * shape.size));
            fields.zip(rooms).for_each(|(pair, room)| (conversion.to_device)(pair.host.raw(), room.raw()));
            start.expose()
        } else {
            let mut forms = Owned::with_capacity(shape, fields.len());
            fields.for_each(|pair| forms.push_with(|form| (conversion.to_device)(pair.host.raw(), form)));
            let start = forms.at(0);
            first.held.list.push(Holding::Forms(forms));
            start.expose()
        }
    };
    (placer.pass.purpose() == Purpose::Upload).then(|| HostPtr::from_exposed(placer.pass.keep(make_forms)))
}

/// Keeps another library's buffer alive, if the device can reach it.
pub(super) unsafe fn retain<P: HostPass>(placer: &mut Placer<P>, foreign: &Foreign, buffer: HostPtr) -> Walked {
    let retain = |first: &mut Measure| {
        if let Some(message) = first.job.options.refusal_of.and_then(|ask| ask(foreign, buffer.raw())) {
            return first.fail(&mut placer.position, Problem::Outside, message);
        }
        // SAFETY: the buffer's handle is valid.
        first.tables().retained.push(unsafe { (foreign.retain)(buffer.raw()) });
        Ok(())
    };
    placer.pass.if_first(retain).unwrap_or(Ok(()))
}

/// Lists values whose `validate` is to run when the walk has ended.
pub(super) fn list_unvalidated<P: HostPass>(placer: &mut Placer<P>, validate: ValidateFn, values: Strip) -> Walked {
    let list = |first: &mut Measure| {
        for pair in values.iter().filter(|_| first.job.purpose == Purpose::Validate) {
            if let Some(HostSuspect::Rejected(refusing, value)) = first.job.suspect
                && value == pair.host
                && std::ptr::fn_addr_eq(refusing, validate)
            {
                return first.fail(&mut placer.position, Problem::Rejected, "");
            }
            first.held.list.push(Holding::Unvalidated(validate, pair.host));
        }
        Ok(())
    };
    placer.pass.if_first(list).unwrap_or(Ok(()))
}
