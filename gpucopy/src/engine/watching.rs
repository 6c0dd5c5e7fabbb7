//! The switch `GPUCOPY_CHECK`, and the room that it makes values and heaps leave for guards. It uses
//! nothing; the watching itself is in `kernel::watch`.

use std::sync::LazyLock;

/// The unused bytes after each block of a watched value.
const GUARD: usize = 128;
/// Those before its first block. It keeps the allocation's alignment.
const LEAD: usize = 256;

/// It is read once, since values and modules must agree on it.
#[inline]
pub(crate) fn is_on() -> bool {
    static IS_ON: LazyLock<bool> = LazyLock::new(|| {
        std::env::var_os("GPUCOPY_CHECK").is_some_and(|setting| !setting.is_empty() && setting != "0")
    });
    *IS_ON
}

#[inline]
pub(crate) fn guard_bytes() -> usize {
    if is_on() { GUARD } else { 0 }
}

#[inline]
pub(crate) fn lead() -> usize {
    if is_on() { LEAD } else { 0 }
}

/// The heap that holds what `bytes` would hold with no guards, which at most double a block.
pub(crate) fn heap_for(bytes: usize) -> usize {
    if is_on() { bytes.saturating_mul(2) } else { bytes }
}
