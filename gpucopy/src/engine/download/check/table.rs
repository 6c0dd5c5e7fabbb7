//! How the check follows a `hashed` map.

use super::hashed::HashedMap;
use super::pointer::find_and_claim;
use super::state::Checker;
use crate::engine::download::frontier::{DeviceBlock, Pair};
use crate::engine::download::pairing::Entries;
use crate::engine::download::table::DeviceTable;
use crate::engine::plan::{HashLayout, MapStep, TableHeader};
use crate::engine::schedule::Walked;
use crate::engine::walk::{DevicePtr, Element};
use crate::error::Problem;
use smallvec::SmallVec;
use std::mem::offset_of;

/// Each table of a map has at least four times the capacity of the one before, so no map has this many.
const MOST_TABLES: usize = 32;

/// Claims the tables of a map, and lists them for the end of the check.
///
/// # Safety
///
/// `header` must have the device bytes of such a map.
pub(super) unsafe fn tables(
    checker: &mut Checker,
    (map, table): (&'static MapStep, &'static HashLayout),
    mut header: Pair,
) -> Walked<Entries> {
    let (program, mut entries, mut count) = (checker.job.program, Entries::new(), 0);
    // SAFETY: the map is a header on the device.
    let mut found = HashedMap { tables: SmallVec::new(), seed: unsafe { header.bytes.read::<TableHeader>() }.seed };
    if checker.job.goal.is_saved() {
        let number_at = header.address.add(offset_of!(TableHeader, field));
        checker.tables.listing.field_numbers.push((number_at.addr(), table.field));
    }
    for _ in 0..MOST_TABLES {
        // SAFETY: so is each table that follows.
        let read @ TableHeader { slots, capacity, .. } = unsafe { header.bytes.read() };
        let [first, words, next] = [
            (offset_of!(TableHeader, entries), read.entries),
            (offset_of!(TableHeader, words), read.words),
            (offset_of!(TableHeader, next), read.next),
        ]
        .map(|(offset, address)| {
            checker.note_pointer(header.part(0, offset), DevicePtr::new(address));
            DevicePtr::new(address)
        });
        if capacity > HashLayout::MOST_KEYS || slots != table.slots_for(capacity) {
            return damaged(checker, &format!("a capacity of {capacity} and {slots} slots"));
        }
        if let Some(DeviceBlock { place, .. }) = find_and_claim(checker, &program.plans[map.plan], first, slots)? {
            find_and_claim(checker, &program.plans[table.words], words, table.words_for(capacity))?;
            let one = DeviceTable::read(&mut checker.frontier.reader, program, (map, table), &read)?;
            let (size, taken) = (one.counted(), one.taken().len());
            if size != taken as i64 || taken > capacity {
                return damaged(
                    checker,
                    &format!("a size of {size}, a capacity of {capacity} and {taken} slots in use"),
                );
            }
            if one.is_closed() && next.is_null() {
                return damaged(checker, "lost the keys that were added when it grew");
            }
            if one.is_erasing() {
                return damaged(checker, "an erase that has not ended");
            }
            if checker.job.goal.is_saved() && !one.are_free_slots_zero(checker.job.memory) {
                return damaged(checker, "a value in a slot with no key");
            }
            checker.frontier.effort += slots / 8;
            entries.extend((!one.taken().is_empty()).then(|| DeviceBlock { place, first: count, ..one.entries() }));
            found.tables.push(one);
            count += one.taken().len();
        }
        let plan = &program.plans[table.next];
        let Some(following) = find_and_claim(checker, plan, next, usize::from(!next.is_null()))? else {
            checker.tables.hashed.extend((count > 0).then_some(found));
            return Ok(entries);
        };
        header = Pair { bytes: checker.frontier.reader.wait(following.bytes, plan.stride)?, address: next, ..header };
    }
    damaged(checker, "no last table")
}

#[cold]
fn damaged<T>(checker: &mut Checker, finding: &str) -> Walked<T> {
    let remedy = "change it only with its own methods, and never through a copy of it";
    checker.fail(Problem::Invalid, format!("is a hash table that is damaged: it has {finding}; {remedy}"))
}
