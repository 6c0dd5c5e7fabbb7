//! How the check follows a map.
//!
//! Each unsafe function takes what it names as those of `pointer.rs` do.

use super::pointer::find_and_claim;
use super::state::{Checker, KeyRun, Mode, Suspect};
use super::table::tables;
use crate::engine::download::frontier::{DeviceBlock, Pair, PairContext};
use crate::engine::download::pairing::{Entries, pair_entries};
use crate::engine::plan::MapStep;
use crate::engine::schedule::Walked;
use crate::engine::upload::{list_entries, sort_entries};
use crate::engine::walk::{At, DevicePtr};
use crate::error::Problem;

/// How many entries of a map one thread checks the order of at a time.
const KEYS: usize = 2048;

pub(super) unsafe fn map(checker: &mut Checker, map: &'static MapStep, value: Pair, context: PairContext) -> Walked {
    let (program, pool) = (checker.job.program, checker.job.memory.pool);
    checker.tables.defaults[map.empty] += usize::from(checker.is_new(context.is_old));
    // SAFETY: the map has that form on the device.
    let mut entries = unsafe {
        match &map.table {
            Some(table) => tables(checker, (map, table), value)?,
            None => sorted(checker, map, value)?,
        }
    };
    entries.iter_mut().for_each(|array| array.object = context.holder(value));
    if let Mode::Paths(&Suspect::Key(suspect)) = checker.job.mode
        && let Some(entry) = entries.iter().flat_map(|array| array.elements()).find(|entry| entry.address == suspect)
    {
        checker.frontier.position.at = At { place: entry.place, index: entry.first, label: ".0" };
        let message = match map.table {
            Some(_) => {
                "repeats another key, or is not where a search would find it; change keys only with the map's methods"
            }
            None => "repeats an earlier key, or sorts before one; leave keys alone in the kernel",
        };
        return checker.fail(Problem::Invalid, message);
    }
    if entries.is_empty() || !(context.is_old && program.plans[map.plan].reach.paired) {
        // SAFETY: the reader has found the bytes of these entries.
        return entries.into_iter().try_for_each(|array| unsafe { checker.frontier.push(array) });
    }

    // SAFETY: the old map is valid, and these are its entries and the device's.
    let (old, pairs) = unsafe {
        let mut old = list_entries(map, value.host, pool);
        if sort_entries(program, map, &mut old, pool).is_err() {
            let message =
                "has two keys on the host that differ only in fields that do not travel; make those fields travel";
            return checker.fail(Problem::Invalid, message);
        }
        let pairs = pair_entries(&mut checker.frontier.reader, program, map, &entries, &old);
        (old, pairs)
    };
    checker.frontier.effort += pairs.len();
    entries.iter().flat_map(|array| array.elements()).zip(pairs).try_for_each(|(entry, pair)| {
        // SAFETY: an entry's plan takes it whole, and that of each part takes the part from its own old address.
        unsafe {
            let Some(index) = pair else { return checker.frontier.push(entry) };
            map.parts.iter().zip(old[index].parts).try_for_each(|(&(part, _), host)| {
                checker.frontier.push(DeviceBlock {
                    plan: &program.plans[part],
                    host,
                    context: PairContext::new(true),
                    ..entry
                })
            })
        }
    })
}

/// Claims the entries of a sorted map, and lists their keys for the end of the check.
unsafe fn sorted(checker: &mut Checker, map: &'static MapStep, value: Pair) -> Walked<Entries> {
    let plan = &checker.job.program.plans[map.plan];
    // SAFETY: such a map is a slice of entries on the device.
    let (address, len): (DevicePtr, usize) = unsafe { (value.bytes.read(), value.bytes.add(8).read()) };
    checker.note_pointer(value, address);
    let Some(entries) = find_and_claim(checker, plan, address, len)? else { return Ok(Entries::new()) };
    let bytes = checker.frontier.reader.wait(entries.bytes, len * plan.stride)?;
    // Strings are compared only once they are known not to overlap, so that the time follows their size.
    checker.tables.keys.extend((0..len - 1).step_by(KEYS).map(|first| {
        let offset = first * plan.stride;
        KeyRun { map, first: (address.add(offset), bytes.add(offset)), len: (len - first).min(KEYS + 1) }
    }));
    Ok([entries].into())
}
