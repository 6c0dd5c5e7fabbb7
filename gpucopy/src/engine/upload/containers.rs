//! Follows the containers whose elements do not lie on the device as they do on the host: maps, and arrays in columns.
//!
//! Each unsafe function takes a valid container of the kind that it names. If the pass writes, that has room for its
//! device form.

use super::block::{Access, Block, HostLayout, LARGE, Pair, Spot};
use super::job::{MeasureJob, Purpose};
use super::measure::Measure;
use super::order::{list_entries, sort_entries};
use super::pass::HostPass;
use super::placer::Placer;
use super::pointer::write_form;
use super::table::{HostTable, SEED};
use crate::engine::plan::{ColumnsStep, HashLayout, MapStep, TableHeader};
use crate::engine::schedule::Walked;
use crate::engine::walk::{BATCH, HostPtr};
use crate::error::Problem;
use crate::types::shape::{Elements, Form};

const EQUAL_KEYS: &str = "has two keys that differ only in fields that do not travel; make those fields travel";

#[inline(never)]
pub(super) unsafe fn map<P: HostPass>(placer: &mut Placer<P>, map: &MapStep, pair: Pair) -> Walked {
    // SAFETY: the map is valid. A sorted one is a slice on the device.
    unsafe {
        if let Some(table) = &map.table {
            return hashed(placer, map, table, pair);
        }
        let block = listed(placer, map, pair.host)?;
        let address = address_of(placer, block, Access::OWNER);
        write_form::<P>(pair.out, Form::Slice, [address, block.len, block.len]);
    }
    Ok(())
}

/// The entries of a map as a list, which is empty if the walk has no use for them.
unsafe fn listed<P: HostPass>(placer: &mut Placer<P>, map: &MapStep, value: HostPtr) -> Walked<Block> {
    let plan = &placer.program.plans[map.plan];
    let make_list = |first: &mut Measure| {
        let MeasureJob { program, purpose, pool, .. } = *first.job;
        // SAFETY: the map is valid.
        let mut entries = unsafe { list_entries(map, value, pool) };
        // Paths give the entries' indices in this order.
        let is_sorted = purpose == Purpose::Upload || placer.position.records_paths();
        // SAFETY: these are the map's own entries.
        if is_sorted && unsafe { sort_entries(program, map, &mut entries, pool) }.is_err() {
            return first.fail(&mut placer.position, Problem::Invalid, EQUAL_KEYS);
        }
        // One thread would otherwise free the lists of all the small maps, at the end.
        if entries.len() <= BATCH {
            return Ok([first.tables().stable_room.keep(&entries).expose(), entries.len()]);
        }
        let list = [entries.as_ptr().expose_provenance(), entries.len()];
        first.tables().entries.push(entries);
        Ok(list)
    };
    let [list, len] = if placer.pass.purpose().needs_entries(plan) { placer.pass.try_keep(make_list)? } else { [0; 2] };
    let layout = HostLayout::Entries(map.parts.map(|(plan, _)| plan as u32));
    Ok(Block { layout, ..Block::new(plan, HostPtr::from_exposed(list), len, true) })
}

/// The entries of a `hashed` map in a table of its capacity. It is null if the map is empty, or if the walk has no use for
/// slots.
unsafe fn filled_table<P: HostPass>(
    placer: &mut Placer<P>,
    (map, table): (&MapStep, &HashLayout),
    value: HostPtr,
    capacity: usize,
) -> Walked<*const HostTable> {
    // Slots differ from run to run, so paths count the entries in the order of their keys.
    let needs_slots = placer.pass.purpose() == Purpose::Upload && !placer.position.records_paths();
    // SAFETY: the map is valid.
    if !needs_slots || unsafe { (map.access.len)(value.raw()) } == 0 {
        return Ok(std::ptr::null());
    }
    let [kept] = placer.pass.try_keep(|first| {
        let MeasureJob { program, pool, .. } = *first.job;
        // SAFETY: these are the map's own entries, and that is its capacity.
        let filled = unsafe { HostTable::new(program, (map, table), list_entries(map, value, pool), capacity, pool) };
        let Ok(filled) = filled else { return first.fail(&mut placer.position, Problem::Invalid, EQUAL_KEYS) };
        let kept = &mut first.tables().hashed;
        kept.push(Box::new(filled));
        Ok([(&raw const *kept[kept.len() - 1]).expose_provenance()])
    })?;
    Ok(std::ptr::with_exposed_provenance(kept))
}

unsafe fn hashed<P: HostPass>(placer: &mut Placer<P>, map: &MapStep, table: &HashLayout, pair: Pair) -> Walked {
    // SAFETY: the map is valid.
    let capacity = unsafe { (table.capacity)(pair.host.raw()) };
    if capacity > HashLayout::MOST_KEYS {
        let message = || format!("has a capacity of {capacity}, and that of a `hashed` map is at most 2^31; shrink it");
        return placer.pass.refuse(&mut placer.position, Problem::Length, message);
    }
    let (slots, plans) = (table.slots_for(capacity), &placer.program.plans);
    let mut words =
        Block { capacity: table.words_for(capacity), ..Block::new(&plans[table.words], HostPtr::NULL, 0, true) };
    // SAFETY: the map is valid, and that is its capacity. The first walk keeps its table for the whole upload.
    let entries = match unsafe { filled_table(placer, (map, table), pair.host, capacity)?.as_ref() } {
        Some(filled) => {
            (words.host, words.len) = (HostPtr::new(filled.words.as_ptr().cast()), words.capacity);
            let layout = HostLayout::Slots(map.parts.map(|(plan, _)| plan as u32));
            Block { layout, ..Block::new(&plans[map.plan], HostPtr::new((&raw const *filled).cast()), slots, true) }
        }
        // SAFETY: the map is valid.
        None => Block { capacity: slots, ..unsafe { listed(placer, map, pair.host)? } },
    };
    // SAFETY: the first walk keeps what each block points at, and the map keeps its entries.
    let (entries, words) = unsafe {
        let (entries, map) = (address_of(placer, entries, Access::OWNER), placer.position.enter());
        placer.position.at.label = ".marks";
        let words = address_of(placer, words, Access::OWNER);
        placer.position.at = map;
        (entries, words)
    };
    if P::WRITES {
        let header =
            TableHeader { entries, slots, words, next: 0, capacity, has_erased: 0, seed: *SEED, field: table.field };
        // SAFETY: that is the map's device form.
        unsafe { pair.out.write(header) };
    }
    Ok(())
}

#[inline(never)]
pub(super) unsafe fn columns<P: HostPass>(placer: &mut Placer<P>, columns: &'static ColumnsStep, pair: Pair) {
    // SAFETY: the array is valid.
    let Elements { start, len } = unsafe { (columns.sequence.view)(pair.host.raw()) };
    let (plans, start) = (&placer.program.plans, HostPtr::new(start));
    let blocks = columns.plans.iter().map(|plan| Block::new(&plans[*plan], start, len, true));
    // Long columns are cut into pieces together, so that each host element is read from memory once.
    let is_large = blocks.clone().any(|block| block.bytes() >= LARGE) && !placer.position.records_paths();
    let anchors = is_large.then(|| placer.pass.keep(|first| first.defer_columns(&columns.plans, start, len)));
    for (index, block) in blocks.enumerate() {
        let access = Access { is_repeat: index > 0, ..Access::OWNER };
        let address = match anchors.map(|first| first + index) {
            Some(anchor) => {
                placer.pass.if_first(|first| first.note_block(&block, Spot { anchor, offset: 0 }, access));
                placer.pass.address(anchor)
            }
            // SAFETY: the array keeps its elements, and the plan reads one member of each.
            None => unsafe { address_of(placer, block, access) },
        };
        // SAFETY: the device form has a word for each column.
        unsafe { write_form::<P>(pair.out.add(8 * index), Form::Bare, [address, 0, 0]) };
    }
    // SAFETY: it ends with one more.
    unsafe { write_form::<P>(pair.out.add(8 * columns.plans.len()), Form::Bare, [len, 0, 0]) };
}

/// Places a block, unless it has no room.
///
/// # Safety
///
/// That of [`Placer::place`].
unsafe fn address_of<P: HostPass>(placer: &mut Placer<P>, block: Block, access: Access) -> usize {
    if block.capacity == 0 {
        return 0;
    }
    let block = Block { place: placer.position.place(), ..block };
    // SAFETY: the block is valid for the whole upload.
    let spot = unsafe { placer.place(&block, access) };
    placer.pass.address_of(spot)
}
