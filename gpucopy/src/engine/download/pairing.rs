//! Which old elements the device's pair with. The check and the build both ask here, so they cannot disagree.
//! Arrays pair by position, maps by key, and shared objects never. `steps` pairs enums by variant.

use super::frontier::{DeviceBlock, Strip};
use super::reader::{DeviceBytes, Reader};
use crate::engine::plan::{Count, Follow, Key, MapStep, Op, Plan, Program, Side, SortingBytes};
use crate::engine::upload::{Entry, sorting_bytes};
use crate::engine::walk::{Batch, DevicePtr, HostPtr, UNUSUAL, raw_arrays};
use crate::types::shape::{Elements, Owner, Raw, Sequence};
use smallvec::SmallVec;

/// The elements behind an old pointer.
#[derive(Clone, Copy)]
pub(super) struct OldElements {
    /// In one run, or two in a ring buffer. They come with the right to write them if the pointer has it.
    pub runs: [Elements; 2],
    /// Their row lengths.
    pub row_lens: usize,
}

impl OldElements {
    pub const NONE: OldElements = OldElements { runs: [Elements::NONE; 2], row_lens: 0 };

    #[inline(always)]
    pub fn start(&self) -> HostPtr {
        HostPtr::new(self.runs[0].start)
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.runs[0].len + self.runs[1].len
    }
}

/// `row_lens` are those of the block that the pointer is in, and `size` is that of an element.
///
/// The build gives `checked`, the length on the device. It may not call a function of a value that is half built, nor
/// search a borrowed string that another thread may be writing, and the check has found the old array to be as long.
///
/// # Safety
///
/// `pointer` must be a valid one of this kind that the caller has to itself, in the struct that its formulas read.
#[inline(always)]
pub(super) unsafe fn old_elements(
    follow: &Follow,
    pointer: HostPtr,
    row_lens: usize,
    size: usize,
    checked: Option<usize>,
) -> OldElements {
    let one = |run| OldElements { runs: [run, Elements::NONE], row_lens: 0 };
    // SAFETY: each arm reads the pointer as the kind that it has matched.
    unsafe {
        match &follow.owner {
            Owner::Box => {
                one(Elements { start: pointer.read(), len: usize::from(!pointer.read::<HostPtr>().is_null()) })
            }
            Owner::Sequence(sequence) => {
                let back = sequence.wrapped.map_or(Elements::NONE, |view| view(pointer.raw()));
                OldElements { runs: [(sequence.owned)(pointer.raw()), back], row_lens: 0 }
            }
            Owner::Borrowed { view, .. } => one(view(pointer.raw())),
            Owner::Raw(_) => {
                let start = pointer.read::<*const u8>();
                let len = match checked {
                    _ if start.is_null() => None,
                    Some(len) if has_checked_len(follow) => Some(len),
                    _ => follow.host_len(pointer.raw(), row_lens, size),
                };
                let row_lens = follow.row_lens_at(pointer.raw(), row_lens, Side::Host).unwrap_or(0);
                OldElements { row_lens, ..one(Elements { start, len: len.unwrap_or(0) }) }
            }
            Owner::Shared(_) | Owner::Weak(_) | Owner::Scratch | Owner::Foreign(_) => OldElements::NONE,
        }
    }
}

/// The start and the length of the array behind each old pointer of a strip. The length is [`UNUSUAL`] for a ring buffer
/// in two runs. The build gives `checked`, the arrays on the device.
///
/// # Safety
///
/// That of [`old_elements`], for each.
#[inline(never)]
pub(super) unsafe fn old_arrays<'b>(
    follow: &Follow,
    plan: &Plan,
    pointers: Strip,
    checked: Option<&[(DevicePtr, usize)]>,
    batch: &'b mut Batch<(HostPtr, usize)>,
) -> &'b mut [(HostPtr, usize)] {
    let (row_lens, size) = (pointers.context.row_lens[1], plan.shape.size);
    let pointers = pointers.prefetching(|pointer| pointer.host.raw());
    // SAFETY: each is a valid pointer of the kind that has been matched, in its struct.
    let arrays = unsafe {
        match (follow.owner, checked.filter(|_| has_checked_len(follow))) {
            (Owner::Sequence(Sequence { owned, wrapped: None, .. }), _) => {
                return batch.fill(pointers.map(|pointer| owned(pointer.host.raw())).map(HostPtr::with_len));
            }
            (Owner::Raw(_), Some(checked)) => {
                let arrays = batch.fill(pointers.map(|pointer| (pointer.host.read(), 0)));
                arrays.iter_mut().zip(checked).for_each(|(array, (_, len))| array.1 = *len);
                arrays
            }
            (Owner::Raw(_), None) => raw_arrays(follow, pointers.map(|pointer| pointer.host), row_lens, size, batch),
            _ => batch.fill(pointers.map(
                |pointer| match old_elements(follow, pointer.host, row_lens, size, None).runs {
                    [front, Elements { len: 0, .. }] => HostPtr::with_len(front),
                    [front, _] => (HostPtr::new(front.start), UNUSUAL),
                },
            )),
        }
    };
    arrays.iter_mut().for_each(|(start, len)| *len = if start.is_null() { 0 } else { *len });
    arrays
}

/// Whether each old array is as long as its array on the device. It takes no branch on any one of them.
#[inline(always)]
pub(super) fn have_same_lengths(old: &[(HostPtr, usize)], arrays: &[(DevicePtr, usize)]) -> bool {
    old.iter().zip(arrays).fold(true, |all, ((_, old_len), (_, len))| all & (old_len == len))
}

/// Whether the build takes the device's length for that of the old array.
#[inline(always)]
fn has_checked_len(follow: &Follow) -> bool {
    follow.count.is_function() || matches!((&follow.count, follow.owner), (Count::Terminated, Owner::Raw(Raw::Mut)))
}

/// The bytes of a device entry's key, or those of the string that it is, unless they cannot be read.
///
/// # Safety
///
/// `entry` must be the bytes of an entry of this map, and `'a` must end with the download.
#[inline(always)]
pub(super) unsafe fn device_key<'a>(
    reader: &mut Reader,
    program: &'static Program,
    map: &MapStep,
    entry: DeviceBytes,
) -> Option<&'a [u8]> {
    if let Key::Value(size, _) = &map.key {
        // SAFETY: the key starts the entry, and has that size.
        return Some(unsafe { entry.slice(*size) });
    }
    let Op::Follow(text) = &program.plans[map.parts[0].0].steps.last()?.op else { return None };
    // SAFETY: the key starts the entry, and a string starts with its address and its length.
    let [address, len] = unsafe { entry.read::<[usize; 2]>() };
    let bytes = if len == 0 { entry } else { reader.bytes(&program.plans[text.plan], DevicePtr::new(address), len)? };
    // SAFETY: the reader has found that many bytes there.
    Some(unsafe { bytes.slice(len) })
}

/// The entries of a map on the device: its array, or those in each of its tables.
pub(super) type Entries = SmallVec<[DeviceBlock; 1]>;

/// For each device entry in turn, the index of the old entry with the same key. No old entry is given twice, whatever
/// the device's keys are.
///
/// # Safety
///
/// `entries` must be those of such a map, and `old` valid host entries of it, sorted.
pub(super) unsafe fn pair_entries(
    reader: &mut Reader,
    program: &'static Program,
    map: &MapStep,
    entries: &Entries,
    old: &[Entry],
) -> Vec<Option<usize>> {
    let (mut is_paired, mut next, mut buffers) = (vec![false; old.len()], 0, <[SortingBytes; 2]>::default());
    let pair = |entry: DeviceBlock| {
        let ([own, other], bytes) = (&mut buffers, reader.wait(entry.bytes, entry.plan.stride).ok()?);
        // SAFETY: that is one of the device's entries.
        let key = map.key.sorting_bytes(unsafe { device_key(reader, program, map, bytes)? }, own);
        // SAFETY: each old entry has a valid key.
        let mut order = |old: &Entry| unsafe { sorting_bytes(program, map, old.parts[0], other) }.cmp(key);
        // In a sorted map it is usually the next.
        let index = if old.get(next).is_some_and(|old| order(old).is_eq()) {
            next
        } else {
            old.binary_search_by(order).ok()?
        };
        next = index + 1;
        (!std::mem::replace(&mut is_paired[index], true)).then_some(index)
    };
    entries.iter().flat_map(|array| array.elements()).map(pair).collect()
}
