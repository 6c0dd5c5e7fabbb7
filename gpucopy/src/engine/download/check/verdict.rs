//! The faults that show only when a walk has ended: in the order of keys, and in links.

use super::state::{KeyRun, SideTables};
use crate::engine::download::memory::Memory;
use crate::engine::download::pairing::device_key;
use crate::engine::download::reader::Reader;
use crate::engine::download::unchanged::{FOUND, search, store_targets};
use crate::engine::plan::{Program, SortingBytes};
use crate::engine::walk::{AddressMap, DevicePtr};
use std::mem::replace;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The lowest entry whose key does not sort after that of the entry before it.
pub(super) fn key_out_of_order(memory: &Memory, program: &'static Program, tables: &[SideTables]) -> Option<DevicePtr> {
    let runs: Vec<_> = tables.iter().flat_map(|tables| &tables.keys).collect();
    let keys: usize = runs.iter().map(|run| run.len).sum();
    let lowest = AtomicUsize::new(usize::MAX);
    memory.pool.each_range(runs.len(), runs.len().div_ceil(keys / 4096 + 1).max(1), |range| {
        let (mut reader, mut buffers) = (Reader::new(memory, program), <[SortingBytes; 2]>::default());
        for &&KeyRun { map, first: (address, bytes), len } in &runs[range] {
            let stride = program.plans[map.target].stride;
            // SAFETY: the walk has found these entries among the map's.
            let mut keys =
                (0..len).map(|index| unsafe { device_key(&mut reader, program, map, bytes.add(index * stride)) });
            let mut last = keys.next().flatten();
            let mut last_word = last.and_then(|key| map.key.sorting_word(key));
            let fault = keys.position(|key| {
                let (word, [before, own]) = (key.and_then(|key| map.key.sorting_word(key)), &mut buffers);
                match (replace(&mut last, key), replace(&mut last_word, word)) {
                    (_, earlier @ Some(_)) => earlier >= word,
                    (earlier, None) => {
                        earlier.map(|key| map.key.sorting_bytes(key, before))
                            >= key.map(|key| map.key.sorting_bytes(key, own))
                    }
                }
            });
            fault.inspect(|index| _ = lowest.fetch_min(address.addr() + (index + 1) * stride, Relaxed));
        }
    });
    Some(lowest.into_inner()).filter(|lowest| *lowest != usize::MAX).map(DevicePtr::new)
}

/// For each type of target, the addresses that links hold. Those at which there is such a target have the value
/// [`FOUND`]. Also returns whether all do.
///
/// # Safety
///
/// The old value that was checked must be as it was.
pub(super) unsafe fn find_targets(
    memory: &Memory,
    program: &'static Program,
    tables: &mut [SideTables],
) -> (Vec<AddressMap>, bool) {
    let lists = |target: usize| tables.iter().map(move |tables| &tables.links[target][0]);
    let mut maps: Vec<_> =
        (0..program.targets.len()).map(|target| AddressMap::new(lists(target), memory.pool)).collect();
    // SAFETY: the old value is as it was.
    if maps.iter().all(AddressMap::is_empty) || unsafe { mark_found(memory, program, tables, &maps) } {
        return (maps, true);
    }
    maps.as_chunks_mut().0.iter_mut().for_each(|[elements, ends]| *ends = elements.missing(memory.pool));
    // SAFETY: the old value is as it was.
    unsafe { mark_found(memory, program, tables, &maps) };
    maps.as_chunks().0.iter().for_each(|[elements, ends]| elements.complete(ends));
    let are_found = !maps.iter().any(|map| map.any(memory.pool, |value| value == 0));
    (maps, are_found)
}

/// Stores [`FOUND`] for each address at which there is a target, and returns whether there is one at all of them.
///
/// # Safety
///
/// That of [`find_targets`].
unsafe fn mark_found(memory: &Memory, program: &'static Program, tables: &[SideTables], maps: &[AddressMap]) -> bool {
    memory.pool.each(tables.len(), |worker| {
        let SideTables { links, target_runs, .. } = &tables[worker];
        for (map, [_, targets]) in maps.iter().zip(links).filter(|(map, _)| !map.is_empty()) {
            map.for_each_of(targets, |value| value.store(FOUND, Relaxed));
        }
        target_runs.iter().for_each(|run| store_targets(&maps[run.target], run.start, run.stride, run.count, None));
    });
    let are_found = || !maps.iter().any(|map| map.any(memory.pool, |value| value == 0));
    are_found() || {
        // SAFETY: the parts are of the old value, which is as it was.
        unsafe { search(memory, program, maps, tables.iter().flat_map(|tables| &tables.unchanged), false) };
        are_found()
    }
}
