//! The faults that show only when a walk has ended: in the order of keys, and in links.

use super::hashed::misplaced_key;
use super::state::{CheckTables, KeyRun, Suspect};
use crate::engine::download::memory::Memory;
use crate::engine::download::pairing::device_key;
use crate::engine::download::reader::Reader;
use crate::engine::download::targets::{FOUND, store_targets};
use crate::engine::download::unchanged::search;
use crate::engine::plan::{Program, SortingBytes};
use crate::engine::walk::{DevicePtr, LinkMaps};
use std::mem::replace;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Refuses a key that a kernel's search would not find where it is.
pub(super) fn check_keys(
    memory: &Memory,
    program: &'static Program,
    tables: &[&mut CheckTables],
) -> Result<(), Suspect> {
    if tables.iter().all(|tables| tables.keys.is_empty() && tables.hashed.is_empty()) {
        return Ok(());
    }
    let runs: Vec<_> = tables.iter().flat_map(|tables| &tables.keys).collect();
    let hashed: Vec<_> = tables.iter().flat_map(|tables| &tables.hashed).collect();
    let fault = key_out_of_order(memory, program, &runs).or_else(|| misplaced_key(memory, program, &hashed));
    fault.map_or(Ok(()), |entry| Err(Suspect::Key(entry)))
}

/// The lowest entry whose key does not sort after that of the entry before it.
fn key_out_of_order(memory: &Memory, program: &'static Program, runs: &[&KeyRun]) -> Option<DevicePtr> {
    let keys: usize = runs.iter().map(|run| run.len).sum();
    let lowest = AtomicUsize::new(usize::MAX);
    memory.pool.each_range(runs.len(), runs.len().div_ceil(keys / 4096 + 1).max(1), |range| {
        let (mut reader, mut buffers) = (Reader::new(memory, program), <[SortingBytes; 2]>::default());
        for &&KeyRun { map, first: (address, bytes), len } in &runs[range] {
            let stride = program.plans[map.plan].stride;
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

/// The addresses that links hold, each with the value [`FOUND`].
///
/// # Safety
///
/// The old value that was checked must be as it was.
pub(super) unsafe fn find_targets(
    memory: &Memory,
    program: &'static Program,
    tables: &[&mut CheckTables],
) -> Result<LinkMaps, Suspect> {
    let pool = memory.pool;
    let mut links =
        LinkMaps::new(program, |target_type| tables.iter().map(move |tables| &tables.links[target_type][0]), pool);
    let stray = links.resolve(pool, |links, _| {
        pool.for_each(tables.iter(), |tables| {
            for (map, [_, targets]) in links.iter().zip(&tables.links).filter(|(map, _)| !map.is_empty()) {
                map.for_each_of(targets, |value| value.store(FOUND, Relaxed));
            }
            let runs = tables.target_runs.iter();
            runs.for_each(|run| store_targets(&links[run.target_type], run.start, run.stride, run.count, None));
        });
        let unchanged = tables.iter().flat_map(|tables| &tables.unchanged);
        if unchanged.clone().next().is_some() && links.target_with(pool, |value| value == 0).is_some() {
            // SAFETY: the parts are of the old value, which is as it was.
            unsafe { search(memory, program, links, unchanged, false) };
        }
    });
    if stray.is_some() || tables.iter().any(|tables| tables.has_bad_link) {
        Err(Suspect::Links(links))
    } else {
        Ok(links)
    }
}
