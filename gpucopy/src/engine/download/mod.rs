//! Bytes to value, with no driver calls. It uses `plan`, `schedule`, `walk` and `upload`.
//!
//! Bytes from a device are untrusted. The check walks them first and changes nothing. Then comes the user's
//! code that can fail. Only then does the build touch the host value, and it cannot fail halfway: a driver
//! error leaves zeros or old numbers, never an invalid value.

mod build;
mod check;
mod forms;
mod frontier;
mod lengths;
mod memory;
mod origin;
mod pairing;
mod reader;
mod steps;
mod stretches;
mod table;
mod targets;
mod unchanged;
mod zeros;

pub(crate) use check::{BlockRun, Held, Listing, Move, PointerTable};
pub(crate) use memory::{Memory, Region, Source};
pub(crate) use origin::{Failure, Origin};
pub(crate) use stretches::Stretch;

use crate::engine::upload::{Root, find_aliases, validate};
use crate::engine::walk::{Garbage, HostPtr, Owned};
use build::{build, prebuild};
use check::{Checked, Goal, Request};

/// Builds new host elements.
pub(crate) fn download(memory: &Memory, origin: Origin) -> Result<Owned, Failure> {
    new_value(Request::new(memory, origin, Goal::New)).map(|(value, _)| value)
}

/// Makes the host elements at `host` equal to the device's.
///
/// # Safety
///
/// They must be valid elements of the program's root, as many as the origin has, borrowed mutably.
pub(crate) unsafe fn download_into(memory: &Memory, origin: Origin, host: *mut u8) -> Result<(), Failure> {
    let Origin { program, len, .. } = origin;
    // SAFETY: the old value is valid.
    let has_aliases = program.borrows_raw && unsafe { find_aliases(Root { program, start: host, len }, memory.pool)? };
    // SAFETY: it is borrowed mutably until this function ends.
    let request = |goal| unsafe { Request::new(memory, origin, goal).beside(HostPtr::new(host), has_aliases) };
    let checked = request(Goal::InPlace).check()?;
    if program.validates {
        let (trial, _loans) = new_value(request(Goal::Trial))?;
        Garbage::from(trial).drop_on(memory.pool);
    }
    let prebuilt = prebuild(&checked)?;
    // SAFETY: this is the old value that was checked. The user's code has not reached it since, as it is borrowed.
    Ok(unsafe { build(&checked, &prebuilt, HostPtr::new(host), true).finish(memory) }?)
}

/// Checks the bytes, and returns the address of every pointer that leads into the value, and what it holds.
pub(crate) fn pointers(memory: &Memory, origin: Origin) -> Result<Vec<(usize, usize)>, Failure> {
    let listings = Request::new(memory, origin, Goal::Pointers).check()?.listings;
    Ok(listings.into_iter().flat_map(|listing| listing.pointers).collect())
}

/// What it takes to move a value to other addresses.
pub(crate) struct Listed {
    pub pointer_table: PointerTable,
    /// Those of each worker.
    pub listings: Vec<Listing>,
    /// How many pointers with recorded lengths are null.
    pub nulls: usize,
}

/// Checks the bytes of a value that is saved or restored.
pub(crate) fn list(memory: &Memory, origin: Origin, way: Move) -> Result<Listed, Failure> {
    let Checked { pointer_table, mut listings, nulls, .. } = Request::new(memory, origin, Goal::Saved(way)).check()?;
    listings[0].lengths.extend(memory.lengths.prefixes());
    Ok(Listed { pointer_table, listings, nulls })
}

/// Returns a new value and, for a trial, what that borrows.
fn new_value(request: Request) -> Result<(Owned, Garbage), Failure> {
    let (Request { memory, origin, goal, .. }, checked) = (request, request.check()?);
    let (plan, prebuilt) = (origin.program.root(), prebuild(&checked)?);
    // Declared before the value, so that they are dropped after it.
    let loans;
    let mut value = Owned::with_capacity(plan.shape, origin.count()).described(goal == Goal::Trial, 0);
    // SAFETY: there is room for the elements that were checked, and the build initialises them all.
    unsafe {
        let mut cleanup = build(&checked, &prebuilt, value.at(0), false);
        loans = std::mem::take(&mut cleanup.loans);
        value.set_len(origin.count());
        cleanup.finish(memory)?;
    }
    if origin.program.validates {
        // SAFETY: the value is whole.
        unsafe { validate(plan, value.at(0).raw(), origin.len, memory.pool)? };
    }
    Ok((value, loans))
}
