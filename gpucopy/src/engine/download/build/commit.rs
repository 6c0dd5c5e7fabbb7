//! Runs one build, and what is left of it when the value is valid again.

use super::counts::{count_handles, resolve_weaks};
use super::map::UnfilledMaps;
use super::members::PlainMembers;
use super::prebuilt::PrebuiltValues;
use super::state::{BuildJob, BuildTables, Builder, CHECKED};
use crate::engine::download::check::Checked;
use crate::engine::download::memory::Memory;
use crate::engine::download::targets::FOUND;
use crate::engine::download::unchanged::search;
use crate::engine::schedule::{WorkerPool, share};
use crate::engine::walk::{Garbage, ObjectTables};
use crate::error::Result;
use std::sync::atomic::Ordering::Relaxed;

/// Only a bug in this crate can panic in a build, and unwinding would drop a value that is not valid.
struct NoUnwinding;

impl Drop for NoUnwinding {
    fn drop(&mut self) {
        std::process::abort();
    }
}

/// Builds what `start` gives the builder, and all that it leads to. With no pool, the walk stays on this thread.
///
/// # Safety
///
/// `start` must give it only elements that `checked` has accepted, with host memory that is the caller's alone. If
/// they are old, they must be those that were checked. `prebuilt` must have what they need.
pub(super) unsafe fn commit(
    checked: &Checked,
    prebuilt: &PrebuiltValues,
    pool: Option<&WorkerPool>,
    start: impl FnOnce(&mut Builder),
) -> Cleanup {
    let (memory, program) = (checked.request.memory, checked.request.origin.program);
    let mut job = BuildJob { checked, prebuilt, arrays: ObjectTables::default(), sequence: <_>::default() };
    if checked.request.has_aliases {
        job.arrays = ObjectTables::new(program, memory.pool, |_| None);
    }
    let (mut builder, mut others) = (Builder::new(&job), Vec::new());
    // After the builders, so that it acts before anything that they hold is dropped.
    let guard = NoUnwinding;
    start(&mut builder);
    share(&mut builder, pool, &mut others).ok().expect(CHECKED);

    let own = &mut builder.tables;
    others.iter_mut().for_each(|other| own.scatter.absorb(&mut other.tables.scatter));
    // SAFETY: each is a block that was checked, with host memory of its own.
    unsafe { own.scatter.finish(memory) };
    let all = || std::iter::once(&*own).chain(others.iter().map(|other| &other.tables));
    // SAFETY: each has columns that were checked, and members of its own on the host.
    unsafe { PlainMembers::copy_all(all().flat_map(|tables| &tables.members), memory) };
    // SAFETY: the workers have ended, and what they noted is where it stays.
    unsafe { resolve_links(checked, all) };
    // SAFETY: the workers have ended, so no other thread is using a count, and what they noted is where it stays.
    unsafe {
        all().for_each(|tables| count_handles(&tables.uncounted));
        resolve_weaks(checked, all().map(|tables| &tables.weaks[..]));
    }
    std::mem::forget(guard);

    let BuildTables { mut maps, mut garbage, mut loans, .. } = builder.tables;
    for Builder { tables, .. } in others {
        maps.absorb(tables.maps);
        garbage.absorb(tables.garbage);
        loans.absorb(tables.loans);
    }
    Cleanup { maps, garbage, loans }
}

/// Gives the links that still hold a device address their host address.
///
/// # Safety
///
/// The links and the unchanged parts must be where they were noted, and the caller's alone.
unsafe fn resolve_links<'t, I: Iterator<Item = &'t BuildTables>>(checked: &Checked, all: impl Fn() -> I) {
    let (memory, program) = (checked.request.memory, checked.request.origin.program);
    let pieces: Vec<_> = all().flat_map(|tables| tables.links.chunks(4096)).collect();
    if pieces.is_empty() {
        return;
    }
    let has_unchanged = || all().any(|tables| !tables.unchanged.is_empty());
    if has_unchanged() && checked.links.target_with(memory.pool, |value| value == FOUND).is_some() {
        // SAFETY: the parts are old elements that the build has left alone.
        unsafe { search(memory, program, &checked.links, all().flat_map(|tables| &tables.unchanged), true) };
    }
    checked.links.copy_ends();
    memory.pool.each(pieces.len(), |piece| {
        for &(link, target_type) in pieces[piece] {
            // SAFETY: a link is one `usize`, and each is in one piece.
            unsafe {
                let host = checked.links[target_type].get(link.read()).map(|value| value.load(Relaxed));
                // A target has no address only if the driver has failed.
                link.write(host.filter(|host| *host != FOUND).unwrap_or(0));
            }
        }
    });
}

/// What is left to do when the value is valid again.
#[must_use]
pub(in crate::engine::download) struct Cleanup {
    maps: UnfilledMaps,
    garbage: Garbage,
    /// They must outlive the trial that borrows them.
    pub loans: Garbage,
}

impl Cleanup {
    /// Fills the maps, and drops what the value lost. The user's code runs here, and may panic.
    ///
    /// # Safety
    ///
    /// The value must be where it was built, and unchanged.
    pub unsafe fn finish(mut self, memory: &Memory) -> Result<()> {
        // SAFETY: the value is whole, and has not moved.
        unsafe { self.maps.fill(&mut self.garbage, memory.pool) };
        self.garbage.drop_on(memory.pool);
        memory.failure()
    }
}
