//! Builds the entries of a map beside it. They are inserted when the value is whole, since that moves them and may
//! run the user's code.

use super::state::{Builder, CHECKED};
use crate::engine::download::check::Goal;
use crate::engine::download::frontier::{DeviceBlock, Pair, PairContext};
use crate::engine::download::pairing::{Entries, pair_entries};
use crate::engine::download::reader::{DeviceBytes, Reader};
use crate::engine::download::table::DeviceTable;
use crate::engine::plan::{DropFacts, MapStep, Program, TableHeader};
use crate::engine::schedule::{Idle, WorkerPool};
use crate::engine::upload::{Entry, sort_entries};
use crate::engine::walk::{DevicePtr, Garbage, HostPtr, Owned};
use crate::types::shape;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

/// How many entries are worth another thread.
const SHARE: usize = 4096;

/// A map, and the entries that are to replace its own.
struct UnfilledMap {
    map: HostPtr,
    access: &'static shape::Map,
    entries: Owned,
    is_trial: bool,
}

#[derive(Default)]
pub(super) struct UnfilledMaps {
    /// Those that any thread may fill, and that hold no other map, each with the thread that built its entries.
    on_any_thread: Vec<(usize, UnfilledMap)>,
    /// The others, each with a number that is less than those of the maps inside its entries.
    numbered: Vec<(usize, UnfilledMap)>,
}

impl UnfilledMap {
    /// Puts the entries in place of the map's own, which become garbage.
    ///
    /// # Safety
    ///
    /// The map must be valid, where it was built, and the caller's alone. So must the entries.
    unsafe fn fill(&mut self, garbage: &mut Garbage) {
        let UnfilledMap { map, access, is_trial, .. } = *self;
        let entry = (access.entry)();
        // SAFETY: the map is valid, and each result is the parts of a `Vec`.
        unsafe {
            if entry.drop.is_none() && !DropFacts::of(entry).owns_raw {
                (access.clear)(map.raw());
            } else {
                garbage.push(Owned::new(entry, (access.drain)(map.raw())));
            }
            let lost = (access.extend)(map.raw(), self.entries.take_parts());
            garbage.push(Owned::new((access.value)(), lost).described(is_trial, 0));
        }
    }
}

impl UnfilledMaps {
    pub fn absorb(&mut self, mut other: UnfilledMaps) {
        self.on_any_thread.append(&mut other.on_any_thread);
        self.numbered.append(&mut other.numbered);
    }

    /// Fills them all, inner ones first. The user's code runs here, and may panic.
    ///
    /// # Safety
    ///
    /// The value must be whole, where it was built, and the caller's alone.
    pub unsafe fn fill(mut self, garbage: &mut Garbage, pool: &WorkerPool) {
        let entries: usize = self.on_any_thread.iter().map(|(_, map)| map.entries.len() + 1).sum();
        if let Some(most) = (self.on_any_thread.len() * SHARE).checked_div(entries) {
            let (chunks, all) = (self.on_any_thread.chunks_mut(most.max(1)), Mutex::new(&mut *garbage));
            pool.for_each_own_first(chunks.map(|maps| (maps[0].0, maps)), |maps| {
                let mut garbage = Garbage::default();
                // SAFETY: each map is in one chunk, and filling one moves no other. That runs only the standard
                // library's code, and whatever the entries hold is only moved.
                maps.iter_mut().for_each(|(_, map)| unsafe { map.fill(&mut garbage) });
                Idle::lock(&all).absorb(garbage);
            });
        }
        self.numbered.sort_unstable_by_key(|(number, _)| *number);
        while let Some((_, mut map)) = self.numbered.pop() {
            // SAFETY: it has not moved, since a map that holds it is filled later, and no value that could reach it
            // has been dropped.
            unsafe { map.fill(garbage) };
        }
    }
}

/// Builds the device's entries for a map.
///
/// # Safety
///
/// The device bytes must be such a map that was checked. The host's must be a valid one, which is this worker's
/// alone and stays where it is until it is filled. Unless it is old, it must be empty.
pub(super) unsafe fn build_entries(builder: &mut Builder, map: &'static MapStep, value: Pair, is_old: bool) {
    let (program, request) = (builder.frontier.program, builder.job.checked.request);
    let (plan, is_trial) = (&program.plans[map.plan], request.goal == Goal::Trial);
    // SAFETY: the map was checked.
    let mut arrays = unsafe { device_entries(&mut builder.frontier.reader, program, map, value.bytes) };
    let len = arrays.iter().map(|array| array.len).sum();
    let mut entries = Owned::with_capacity(plan.shape, len).described(is_trial, 0);
    // A plan that leads to a map is `paired`, so entries that are not hold no other map.
    let on_any_thread = map.is_standard && !plan.reach.paired;
    let number = (!on_any_thread).then(|| builder.job.sequence.fetch_add(1, Relaxed));
    let mut host = entries.at(0);
    for array in &mut arrays {
        (array.host, host) = (host, host.add(array.len * plan.shape.size));
    }
    // SAFETY: the entries were checked, and are filled before the build ends. Only then are they used. An old map
    // gives up its entries as a `Vec`.
    unsafe {
        entries.set_len(len);
        if is_old && plan.reach.paired && len > 0 {
            fill_in_pairs(builder, map, &arrays, &mut Owned::new(plan.shape, (map.access.drain)(value.host.raw())));
        } else {
            arrays.into_iter().for_each(|array| builder.frontier.push(array).ok().expect(CHECKED));
        }
    }
    if is_old || len > 0 {
        let unfilled = UnfilledMap { map: value.host, access: map.access, entries, is_trial };
        match number {
            Some(number) => builder.tables.maps.numbered.push((number, unfilled)),
            None => builder.tables.maps.on_any_thread.push((request.memory.pool.thread_index(), unfilled)),
        }
    }
}

/// # Safety
///
/// The bytes must be those of such a map, which was checked.
unsafe fn device_entries(
    reader: &mut Reader,
    program: &'static Program,
    map: &'static MapStep,
    bytes: DeviceBytes,
) -> Entries {
    let (plan, mut entries) = (&program.plans[map.plan], Entries::new());
    let Some(table) = &map.table else {
        // SAFETY: a sorted map is a slice of entries on the device.
        let (address, len): (DevicePtr, usize) = unsafe { (bytes.read(), bytes.add(8).read()) };
        let bytes = (len > 0).then(|| reader.locate(plan, address, len).ok().expect(CHECKED));
        return bytes.map(|bytes| DeviceBlock::new(plan, bytes, address, HostPtr::NULL, len)).into_iter().collect();
    };
    let mut next = Some(bytes);
    while let Some(bytes) = next {
        // SAFETY: a hashed map is a header, and so is each table that follows.
        let header: TableHeader = unsafe { bytes.read() };
        if header.slots > 0 {
            entries.push(DeviceTable::read(reader, program, (map, table), &header).ok().expect(CHECKED).entries());
        }
        let following = || reader.bytes(&program.plans[table.next], DevicePtr::new(header.next), 1).expect(CHECKED);
        next = (header.next != 0).then(following);
    }
    entries
}

/// Fills entries, each over the old one of its key if there is one. The other old ones become garbage.
///
/// # Safety
///
/// The entries must be those of such a map that was checked, with host memory that is not initialised.
unsafe fn fill_in_pairs(builder: &mut Builder, map: &MapStep, entries: &Entries, old: &mut Owned) {
    let (program, reader) = (builder.frontier.program, &mut builder.frontier.reader);
    let (shape, [(_, key), (_, value)]) = (program.plans[map.plan].shape, map.parts);
    let mut sorted: Vec<_> = std::iter::from_fn(|| old.pop())
        .map(|entry| Entry::new(entry.add(key).raw(), entry.add(value).raw()))
        .collect();
    // SAFETY: these are the old entries, which have been given up, and the device's. Each old one is moved once.
    unsafe {
        sort_entries(program, map, &mut sorted, reader.memory.pool).ok().expect(CHECKED);
        let pairs = pair_entries(reader, program, map, entries, &sorted);
        let mut left: Vec<_> = sorted.iter().map(|entry| Some(entry.parts[0].add(key.wrapping_neg()))).collect();
        for (mut entry, pair) in entries.iter().flat_map(|array| array.elements()).zip(pairs) {
            if let Some(old) = pair.and_then(|index| left[index].take()) {
                old.raw().copy_to_nonoverlapping(entry.host.raw(), shape.size);
                entry.context = PairContext::new(true);
            }
            builder.frontier.push(entry).ok().expect(CHECKED);
        }
        left.into_iter().flatten().for_each(|old| builder.discard(shape, old, 1, 0));
    }
}
