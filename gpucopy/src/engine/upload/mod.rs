//! Value to bytes, with no driver calls. It uses `plan`, `schedule` and `walk`.
//!
//! The first walk cuts a value into tasks, each small enough for a staging chunk, and the image gives each its
//! addresses. Packing then repeats any task alone, on any thread, and writes final pointers at once.

mod arrays;
mod block;
mod boxes;
mod calls;
mod containers;
mod cutter;
mod first_pass;
mod first_walk;
mod follow;
mod handles;
mod holdings;
mod image;
mod job;
mod links;
mod measure;
mod order;
mod pack;
mod pass;
mod placer;
mod pointer;
mod replay;
mod slabs;
mod steps;
mod table;
mod targets;
mod task;

pub(crate) use block::{Entry, LARGE, LARGE_ALIGN};
pub(crate) use first_walk::Root;
pub(crate) use image::{Direct, Image, Zone};
pub(crate) use job::Options;
pub use links::{Links, links};
pub(crate) use order::{list_entries, sort_entries, sorting_bytes};
pub(crate) use pack::{CopyRange, Filler, Load, Packer};
pub(crate) use replay::pack_leaf;

use crate::DeviceCopy;
use crate::engine::plan::{Plan, Program};
use crate::engine::schedule::WorkerPool;
use crate::engine::walk::{Fault, PathTree, Place};
use crate::error::{Error, Problem, Result, short_name};
use block::Block;
use first_pass::stray_link;
use first_walk::FirstWalker;
use holdings::Holding;
use job::{HostSuspect, Purpose};

/// Lays a value out.
///
/// # Safety
///
/// The root must be valid elements of its program, and stay borrowed for as long as the image lives. If the
/// image is packed, this thread must run none of the user's code from now until that is done, but for the
/// adapters that are run here.
pub(crate) unsafe fn measure(root: Root, options: &Options, pool: &WorkerPool) -> Result<Image, Fault> {
    // SAFETY: the root is valid and stays borrowed.
    let mut walker = unsafe { FirstWalker::new(root, Purpose::Upload, options, pool) };
    let mut image = Image::new(root.program, walker.walk()?, options.guard_bytes);
    let Some(target_type) = targets::resolve_links(&mut image, pool) else {
        image.turn = walker.retries.turn;
        return Ok(image);
    };
    let links = std::mem::take(&mut image.script.links);
    drop(image);
    let message = stray_link(root.program.target_types[target_type].shape.name());
    Err(walker.with_path(Fault { path: String::new(), problem: Problem::Outside, message }, HostSuspect::Links(&links)))
}

/// Every block of a value, with its path. A block comes after the one that points to it.
pub(crate) struct Survey {
    pub paths: PathTree,
    pub blocks: Vec<Surveyed>,
}

pub(crate) struct Surveyed {
    pub plan: &'static Plan,
    pub place: Place,
    pub len: usize,
    /// How many elements it has room for.
    pub capacity: usize,
    /// It is an array, not one value.
    pub is_indexed: bool,
}

/// # Safety
///
/// The root must be valid elements of its program.
pub(crate) unsafe fn survey(root: Root, pool: &WorkerPool) -> Result<Survey, Fault> {
    let options = Options::default();
    // SAFETY: the root is valid, and what the walk holds is dropped here.
    let found =
        unsafe { FirstWalker::new(root, Purpose::Upload, &options, pool) }.walk_with_paths(HostSuspect::Nothing)?;
    let blocks = found.tables.iter().flat_map(|tables| &tables.blocks);
    let blocks = blocks.map(|&(Block { plan, place, len, capacity, is_indexed, .. }, ..)| Surveyed {
        plan,
        place,
        len,
        capacity,
        is_indexed,
    });
    Ok(Survey { blocks: blocks.collect(), paths: found.paths })
}

/// Runs every `validate` function in some values of a plan, inner ones first. Each runs while the guards around
/// its value are held, and those inside it are not.
///
/// # Safety
///
/// `start` must be `len` valid elements of the plan, or one.
pub(crate) unsafe fn validate(
    plan: &'static Plan,
    start: *const u8,
    len: Option<usize>,
    pool: &WorkerPool,
) -> Result<(), Fault> {
    let (root, options) = (Root { program: plan.for_host(), start, len }, Options::default());
    // SAFETY: the root is valid, and what the walk holds is dropped here.
    let mut walker = unsafe { FirstWalker::new(root, Purpose::Validate, &options, pool) };
    let mut walk = walker.walk()?;
    while let Some(holding) = walk.found.held.list.pop() {
        let Holding::Unvalidated(validate, value) = holding else { continue };
        // SAFETY: the walk found a valid value there, and the guards that keep it are earlier in the list.
        let Err(reason) = (unsafe { validate(value.raw()) }) else { continue };
        drop(walk);
        let path = walker.walk_with_paths(HostSuspect::Rejected(validate, value)).err().map(|fault| fault.path);
        let message = format!("is refused by `validate`: {reason}");
        return Err(Fault { path: path.unwrap_or_default(), problem: Problem::Rejected, message });
    }
    Ok(())
}

/// Refuses an old value in which a download could write or free one array by two ways. Otherwise returns whether
/// two of its borrowed raw pointers may lead to the same array.
///
/// # Safety
///
/// The root must be valid elements of its program.
pub(crate) unsafe fn find_aliases(root: Root, pool: &WorkerPool) -> Result<bool, Fault> {
    let (root, options) = (Root { program: root.program.root().for_host(), ..root }, Options::default());
    // SAFETY: the root is valid, and what the walk holds is dropped here.
    let walk = unsafe { FirstWalker::new(root, Purpose::Overlaps, &options, pool) }.walk()?;
    Ok(walk.found.tables.iter().any(|tables| tables.has_aliases))
}

/// Appends the device bytes of a pointer-free value.
pub(crate) fn by_value<T: DeviceCopy>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    let program = Program::of(T::SHAPE)?;
    let plan = program.root();
    if !plan.leaf {
        let message = "it holds a pointer, a lock or an adapter, so it cannot be passed as a host value; \
                       upload it, and declare the parameter as a reference or as `ByValue`";
        return Err(Error::Type { name: short_name(T::SHAPE.name()), message: message.to_owned() });
    }
    let start = out.len();
    out.resize(start + plan.stride, 0);
    // SAFETY: the steps are those of `T`, a leaf, and there is room for its stride.
    unsafe { pack_leaf(program, &plan.steps, (&raw const *value).cast(), out[start..].as_mut_ptr()) };
    Ok(())
}
