//! Drops values of any depth with a work list, where Rust's own drop would recurse.
//!
//! A type with no `Drop` of its own is taken apart. A recursive type that has one first loses the
//! children that can be detached, and is then dropped as usual.

use super::arenas::{arena_of, group_by_arena};
use super::array::{ArrayList, RawArray, Room, free};
use super::bytes::{AHEAD, prefetch_header};
use super::pointer::HostPtr;
use super::raw::{OwnedArray, owned_arrays};
use super::strip::{BATCH, field_offsets};
use crate::engine::plan::{DropFacts, split_rows, terminated_len};
use crate::engine::schedule::{Walked, Worker, WorkerPool, share, spare_items};
use crate::types::shape::{Kind, Owner, Pointer, Raw, RawVec, Scalar, Shape};
use foldhash::HashMap;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// How many values one step drops.
const STEP: usize = 1024;

/// A panic in one `Drop` does not stop the rest; the first is resumed at the end.
///
/// # Safety
///
/// Each array must own valid values, and its allocation unless its capacity is 0. The caller gives them up.
pub(super) unsafe fn dispose(mut values: Vec<RawArray>, pool: Option<&WorkerPool>) {
    let mut disposer = Disposer { pool, ..Disposer::default() };
    while let Some(array) = disposer.work.pop().or_else(|| values.pop()) {
        if pool.is_some() && !DropFacts::of(array.shape).stays_on_caller {
            disposer.set_aside.push(array);
        } else {
            disposer.array(array);
        }
    }
    if let Some(pool) = pool.filter(|_| !disposer.set_aside.is_empty()) {
        let mut shared = std::mem::take(&mut disposer.set_aside);
        for keeps_last_handles in [pool.threads() > 1, false] {
            shared = disposer.drop_together(shared, keeps_last_handles);
        }
        // SAFETY: by the invariant each group owns its values, and any thread may drop them.
        pool.for_each(std::mem::take(&mut disposer.groups).into_iter(), |group| unsafe { dispose(group, None) });
    }
    std::mem::take(&mut disposer.set_aside).into_iter().for_each(|emptied| disposer.array(emptied));
    if let Some(panic) = disposer.panic.filter(|_| !std::thread::panicking()) {
        resume_unwind(panic);
    }
}

/// Invariant: each of its arrays owns its values, and its allocation unless its capacity is 0.
#[derive(Default)]
struct Disposer<'a> {
    work: Vec<RawArray>,
    /// First the arrays that any thread may drop. Then the allocations of those that were cut into pieces.
    set_aside: Vec<RawArray>,
    /// Arrays that one thread should drop together, after the work list.
    groups: Vec<Vec<RawArray>>,
    /// While it is `Some`, the last handles in long arrays are left here for a second round, by the arenas of their objects.
    /// Handles lead anywhere, so the arrays that they come from cannot be grouped.
    last_handles: Option<HashMap<usize, ArrayList>>,
    pool: Option<&'a WorkerPool>,
    /// Whether the current array is a trial's, and whether to look in its values for arrays that threads can share.
    is_trial: bool,
    looks_inside: bool,
    panic: Option<Box<dyn Any + Send>>,
}

// Each unsafe method takes valid values of their shape, which nothing else refers to.
impl Disposer<'_> {
    fn array(&mut self, array: RawArray) {
        (self.is_trial, self.looks_inside) = (array.is_trial, self.pool.is_some() && array.len < BATCH);
        let facts = DropFacts::of(array.shape);
        if let (Some(drop), false) = (array.shape.drop, self.takes_apart(array.shape, facts)) {
            // SAFETY: by the invariant the values are valid and owned.
            unsafe { self.drop_each(array, drop) };
        } else if array.shape.drop.is_some() || facts.owns_raw {
            // SAFETY: by the invariant the values are valid and owned, and each is visited once.
            (0..array.len).for_each(|index| unsafe {
                prefetch_count(&array, index + AHEAD);
                self.value(array.shape, facts, array.at(index), array.row);
            });
        }
        // SAFETY: by the invariant the allocation is owned, or the capacity is 0.
        unsafe { free(array.shape, array.start, array.capacity) };
    }

    /// Drops each value of an array whole, but for the last handles that it may leave for later.
    unsafe fn drop_each(&mut self, array: RawArray, drop: unsafe fn(*mut u8)) {
        let (mut indices, mut last_handles) = (0..array.len, None);
        if let Kind::Pointer(Pointer { owner: Owner::Shared(shared), .. }) = &array.shape.kind {
            last_handles = self.last_handles.as_mut().filter(|_| array.len >= BATCH).zip(Some(shared));
        }
        let mut drop_one = |index| {
            // SAFETY: each value is dropped or taken once, since an index is gone before its value's drop can panic. There
            // are last handles only while all values are such that any thread may drop them.
            unsafe {
                prefetch_count(&array, index + AHEAD);
                let value = array.at(index);
                match last_handles.as_mut().filter(|(_, shared)| (shared.is_sole)(value.raw())) {
                    Some((by_arena, shared)) => {
                        let list = by_arena.entry(arena_of((shared.view)(value.raw()).start)).or_default();
                        list.array_for(array.shape, 1, 0).append(value, 1);
                    }
                    None => drop(value.raw()),
                }
            }
        };
        while let Err(panic) = catch_unwind(AssertUnwindSafe(|| indices.by_ref().for_each(&mut drop_one))) {
            self.panic.get_or_insert(panic);
        }
    }

    /// Drops arrays that any thread may, but for those that it leaves in `groups`. Returns the last handles that it has kept.
    fn drop_together(&mut self, arrays: Vec<RawArray>, keeps_last_handles: bool) -> Vec<RawArray> {
        self.last_handles = keeps_last_handles.then(HashMap::default);
        self.queue(arrays);
        let mut others = Vec::new();
        // Only the user's code can fail, and none is left.
        let _ = share(self, self.pool, &mut others);
        for other in &mut others {
            self.set_aside.append(&mut other.set_aside);
            self.groups.append(&mut other.groups);
        }
        let kept = others.iter_mut().chain([self]).filter_map(|worker| worker.last_handles.take());
        kept.flatten().flat_map(|(_, list)| list.arrays).collect()
    }

    /// Takes arrays that any thread may drop.
    fn queue(&mut self, mut arrays: Vec<RawArray>) {
        // Whoever drops the last handle of a deep object gets all that is below it, so groups of those would not be even.
        let is_uneven =
            |array: &RawArray| matches!(DropFacts::of(array.shape), DropFacts { is_deep: true, shares: true, .. });
        let pool = self.pool.filter(|_| !arrays.first().is_some_and(is_uneven));
        // SAFETY: by the invariant their values are valid.
        match pool.and_then(|pool| unsafe { group_by_arena(&arrays, pool) }) {
            Some(groups) => self.groups.extend(groups),
            None => self.work.append(&mut arrays),
        }
    }

    /// Queues a long array in pieces. No worker knows when all are done, so its allocation is freed at the end.
    fn cut(&mut self, array: RawArray) {
        let piece = |first| RawArray { start: array.at(first), len: STEP.min(array.len - first), capacity: 0, ..array };
        self.queue((0..array.len).step_by(STEP).map(piece).collect());
        self.set_aside.push(RawArray { len: 0, ..array });
    }

    fn later(&mut self, shape: &'static Shape, parts: RawVec, row: usize) {
        self.work.push(RawArray { row, is_trial: self.is_trial, ..RawArray::new(shape, parts) });
    }

    /// Moves `len` values to the work list.
    unsafe fn move_out(&mut self, shape: &'static Shape, values: HostPtr, len: usize, row: usize) {
        let mut array = RawArray { row, is_trial: self.is_trial, ..RawArray::with_capacity(shape, len) };
        // SAFETY: the values are given up, and the array was made for them.
        unsafe { array.append(values, len) };
        self.work.push(array);
    }

    unsafe fn drop_whole(&mut self, shape: &Shape, value: HostPtr) {
        let Some(drop) = shape.drop else { return };
        // SAFETY: the value is valid, aligned and given up.
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| unsafe { drop(value.raw()) })) {
            self.panic.get_or_insert(panic);
        }
    }

    fn takes_apart(&self, shape: &Shape, facts: DropFacts) -> bool {
        let may_be_long = match shape.kind {
            Kind::Struct(_) | Kind::Option { .. } => shape.drop.is_some(),
            Kind::Pointer(Pointer { owner: Owner::Box | Owner::Sequence(_), .. }) => !facts.stays_on_caller,
            _ => false,
        };
        facts.is_deep
            || facts.owns_raw
            || facts.has_map
            || (self.is_trial && facts.borrows)
            || (self.looks_inside && may_be_long)
    }

    /// Ends the life of a value.
    unsafe fn value(&mut self, shape: &'static Shape, facts: DropFacts, value: HostPtr, row: usize) {
        let (is_lent, is_taken_apart) = (self.is_trial && facts.borrows, self.takes_apart(shape, facts));
        // SAFETY: each arm gives the value up once, whole or part by part, and passes each part with its own shape.
        unsafe {
            match shape.kind {
                // A raw pointer that is no field is a row.
                Kind::Pointer(Pointer { owner: Owner::Raw(raw), element, .. }) => {
                    let (start, element) = (value.read::<HostPtr>(), element());
                    let (len, rows) = match element.kind {
                        Kind::Scalar(Scalar::CChar) if raw == Raw::Boxed => (terminated_len(start.raw(), 1), 0),
                        _ => split_rows(row),
                    };
                    self.raw(OwnedArray { raw, element, start, len, rows });
                }
                _ if !value.addr().is_multiple_of(shape.align) => {
                    Room::with_copy(shape, value, |copy| self.value(shape, facts, copy, row));
                }
                _ if !is_taken_apart => self.drop_whole(shape, value),
                _ if shape.declaration().is_some_and(|declaration| declaration.has_drop) && !is_lent => {
                    self.detach(shape, value);
                    self.drop_whole(shape, value);
                }
                Kind::Pointer(pointer) => self.pointer(shape, &pointer, value),
                Kind::Map(map) => {
                    self.later((map.entry)(), (map.drain)(value.raw()), 0);
                    self.drop_whole(shape, value);
                }
                Kind::Struct(record) => {
                    // A length may read any part of the struct, so all are found before anything is dropped.
                    if facts.owns_raw {
                        owned_arrays(record.fields, value, row).into_iter().for_each(|array| self.raw(array));
                    }
                    for field in record.fields {
                        match (field.shape)() {
                            Shape { kind: Kind::Scalar(_) | Kind::Link(_), .. } => {}
                            Shape { kind: Kind::Pointer(Pointer { owner: Owner::Raw(_), .. }), .. } => {}
                            shape => self.value(shape, DropFacts::of(shape), value.add(field.offset), row),
                        }
                    }
                }
                _ => parts(shape, value, &mut |shape, part| self.value(shape, DropFacts::of(shape), part, row)),
            }
        }
    }

    unsafe fn raw(&mut self, OwnedArray { raw, element, start, len, rows: row }: OwnedArray) {
        match raw {
            _ if start.is_null() => {}
            Raw::Boxed => self.later(element, RawVec { start: start.raw(), len, capacity: len }, row),
            // SAFETY: `unsafe(len = ..., owned = malloc)` promises that many values in a block from `malloc`.
            Raw::Malloc => unsafe {
                if element.drop.is_some() || DropFacts::of(element).owns_raw {
                    self.move_out(element, start, len, row);
                }
                libc::free(start.raw().cast());
            },
            Raw::Const | Raw::Mut => {}
        }
    }

    unsafe fn pointer(&mut self, shape: &Shape, pointer: &Pointer, value: HostPtr) {
        // SAFETY: each arm moves the elements out of a valid container of its kind, which is not used again.
        let parts = unsafe {
            match pointer.owner {
                Owner::Box => Some(RawVec { start: value.read(), len: 1, capacity: 1 }),
                Owner::Sequence(sequence) => Some((sequence.take)(value.raw())),
                Owner::Shared(shared) => (shared.release)((shared.view)(value.raw())),
                // A trial has only a copy of the handle's bytes.
                Owner::Foreign(_) if self.is_trial => None,
                _ => return self.drop_whole(shape, value),
            }
        };
        parts.into_iter().for_each(|parts| self.later((pointer.element)(), parts, 0));
    }

    /// Empties what can be emptied, and leaves a valid value.
    unsafe fn detach(&mut self, shape: &'static Shape, value: HostPtr) {
        // A type with an invariant may rely on it when it is dropped.
        let has_invariant = shape.declaration().is_some_and(|declaration| declaration.validate.is_some());
        if has_invariant || !value.addr().is_multiple_of(shape.align) || !DropFacts::of(shape).is_deep {
            return;
        }
        // SAFETY: each arm that moves something out puts an empty value of the same type back.
        unsafe {
            match shape.kind {
                Kind::Option { access, .. } => {
                    self.move_out(shape, value, 1, 0);
                    (access.make)(0, std::ptr::null(), value.raw());
                }
                Kind::Pointer(Pointer { owner: Owner::Sequence(sequence), element, .. }) => {
                    self.later(element(), (sequence.take)(value.raw()), 0);
                    let start = super::array::allocate(element(), 0).raw();
                    (sequence.put)(value.raw(), RawVec { start, len: 0, capacity: 0 });
                }
                Kind::Map(map) => self.later((map.entry)(), (map.drain)(value.raw()), 0),
                Kind::Struct(record) => {
                    for field in record.fields.iter().filter(|field| field.lengths.is_empty()) {
                        self.detach((field.shape)(), value.add(field.offset));
                    }
                }
                _ => parts(shape, value, &mut |shape, part| self.detach(shape, part)),
            }
        }
    }
}

impl Worker for Disposer<'_> {
    type Work = Vec<RawArray>;

    fn next_len(&self) -> Option<usize> {
        self.work.last().map(|array| array.len)
    }

    fn spare(&mut self) -> Option<Self::Work> {
        spare_items(&mut self.work, |_| None)
    }

    fn fork(&self) -> Self {
        let last_handles = self.last_handles.as_ref().map(|_| HashMap::default());
        Disposer { pool: self.pool, last_handles, ..Disposer::default() }
    }

    fn begin(&mut self, work: Self::Work) {
        self.work = work;
    }

    fn step(&mut self) -> Walked {
        let mut done = 0;
        while let Some(array) = self.work.pop_if(|_| done < STEP) {
            done += array.len.clamp(1, STEP);
            if array.len > STEP && array.shape.drop.is_some() {
                self.cut(array);
            } else {
                self.array(array);
            }
        }
        Ok(())
    }
}

/// Hints that a count will change, if the array has a handle at this index.
///
/// # Safety
///
/// The array's values must be valid from that index on.
#[inline(always)]
unsafe fn prefetch_count(array: &RawArray, index: usize) {
    // SAFETY: each arm reads a valid handle as the kind that it has matched.
    unsafe {
        match &array.shape.kind {
            _ if index >= array.len => {}
            Kind::Pointer(Pointer { owner: Owner::Shared(shared), .. }) => {
                prefetch_header((shared.view)(array.at(index).raw()).start)
            }
            Kind::Pointer(Pointer { owner: Owner::Weak(weak), .. }) => {
                prefetch_header((weak.address)(array.at(index).raw()))
            }
            _ => {}
        }
    }
}

/// Visits what lies inside an enum, an array or a wrapper.
///
/// # Safety
///
/// `value` must be a valid, aligned value of the shape, which nothing else refers to.
unsafe fn parts(shape: &Shape, value: HostPtr, visit: &mut dyn FnMut(&'static Shape, HostPtr)) {
    // SAFETY: each arm calls the functions of the value's own shape on it.
    unsafe {
        match shape.kind {
            Kind::Transparent(inner) | Kind::Columns(inner) => visit(inner(), value),
            Kind::Cell(cell) => visit((cell.inner)(), HostPtr::new((cell.inner_mut)(value.raw()))),
            Kind::Array { element, len } => (0..len).for_each(|i| visit(element(), value.add(i * element().size))),
            Kind::Option { some, access } => {
                let count = (access.variant)(value.raw());
                field_offsets(&access, count, value).for_each(|offset| visit(some(), value.add(offset)));
            }
            Kind::Enum(choice) => {
                let fields = choice.variants[(choice.access.variant)(value.raw())].fields;
                let offsets = field_offsets(&choice.access, fields.len(), value);
                fields.iter().zip(offsets).for_each(|(field, offset)| visit((field.shape)(), value.add(offset)));
            }
            _ => {}
        }
    }
}
