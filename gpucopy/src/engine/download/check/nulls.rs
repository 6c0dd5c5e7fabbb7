//! Counts the null pointers whose lengths are recorded. If there are more than went up, a kernel has lost an array.

use super::state::{Checker, Mode, Suspect};
use crate::engine::download::frontier::Pair;
use crate::engine::plan::{Count, Follow};
use crate::engine::schedule::Walked;
use crate::error::Problem;

/// The remedy for a changed pointer whose length is recorded.
pub(super) const FIXED: &str =
    "no field on the device has its length, so leave the pointer alone in the kernel, or give it a `len`";

/// Counts a null pointer whose length is recorded. A C string may become null, but no other array can be lost so.
pub(super) fn count_null(checker: &mut Checker, follow: &Follow, pointer: Pair) -> Walked {
    let memory = checker.job.memory;
    let zone = memory.region(pointer.address.addr()).and_then(|region| region.plan);
    if matches!(follow.count, Count::Terminated) || !zone.is_some_and(|plan| plan.class.goes_up()) {
        return Ok(());
    }
    checker.tables.nulls += 1;
    if matches!(checker.job.mode, Mode::Paths(Suspect::Null)) && !memory.lengths.was_empty(pointer.address.addr(), 0) {
        return checker.fail(Problem::Null, format!("is null, but did not go up so; {FIXED}"));
    }
    Ok(())
}
