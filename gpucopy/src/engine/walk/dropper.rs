//! Drops values of any depth with a work list, where Rust's own drop would recurse.
//!
//! A type with no `Drop` of its own is taken apart. A recursive type that has one first loses the children that can be
//! detached, and is then dropped as usual. Like the other walks, it takes the same part of a batch of values at a time.

use super::arenas::arena_of;
use super::array::{ArrayList, ErasedVec, allocate, free};
use super::batch::{BATCH, Batch};
use super::buffers::TempBuffer;
use super::pointer::HostPtr;
use super::prefetch::{prefetch, prefetch_header};
use super::raw::{OwnedArray, owned_arrays};
use super::strip::{self, Element};
use crate::engine::plan::{DropFacts, split_row_lens, terminated_len};
use crate::types::shape::{Enum, Field, Kind, Owner, Pointer, Raw, RawVec, Scalar, Shape};
use foldhash::HashMap;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The address of a value that is to be dropped.
#[derive(Clone, Copy)]
struct Dropped(HostPtr);

#[derive(Clone, Copy)]
struct DropContext {
    /// These two are those of the arrays that hold the values.
    row_lens: usize,
    is_trial: bool,
    /// Those arrays are short, so the work that threads could share lies inside the values.
    looks_inside: bool,
}

impl Element for Dropped {
    type Context = DropContext;

    #[inline(always)]
    fn host(self) -> HostPtr {
        self.0
    }

    #[inline(always)]
    fn part(self, host: usize, _: usize) -> Self {
        Dropped(self.0.add(host))
    }
}

type Strip<'a> = strip::Strip<'a, Dropped>;

/// Invariant: each of its arrays owns valid, aligned values, and its allocation unless its capacity is 0.
#[derive(Default)]
pub(super) struct Dropper {
    pub work: Vec<ErasedVec>,
    /// Other threads may take over some of the work.
    pub has_helpers: bool,
    /// While it is `Some`, the last handles in long arrays are left here, by the arenas of their objects. Any thread must
    /// then be allowed to drop all the work.
    pub last_handles: Option<HashMap<usize, ArrayList>>,
    /// The first panic of a `Drop`. It does not stop the rest.
    pub panic: Option<Box<dyn Any + Send>>,
}

// Each unsafe method takes valid, aligned values of their shape, which nothing else refers to.
impl Dropper {
    /// Drops the newest array, and those before it that are alike and fit in a batch with it. What they own may become more
    /// work. Returns about how many values it has taken.
    pub fn drop_newest(&mut self) -> usize {
        let Some(&ErasedVec { shape, row_lens, is_trial, len: newest_len, .. }) = self.work.last() else { return 0 };
        let is_alike = |array: &ErasedVec| {
            std::ptr::eq(array.shape, shape) && (array.row_lens, array.is_trial) == (row_lens, is_trial)
        };
        let (mut arrays, mut len) = (Batch::new(), 0);
        while let Some(array) =
            self.work.pop_if(|array| len == 0 || (array.len.max(1) <= BATCH - len && is_alike(array)))
        {
            len += array.len.clamp(1, BATCH);
            arrays.push(array);
        }
        if shape.drop.is_some() || DropFacts::of(shape).owns_raw {
            let context = DropContext { row_lens, is_trial, looks_inside: self.has_helpers && newest_len < BATCH };
            // Only an array that is alone has more than one batch.
            for first in (0..newest_len.max(1)).step_by(BATCH) {
                let mut values = Batch::new();
                for array in arrays.as_slice() {
                    (first..array.len).take(BATCH).for_each(|index| values.push(Dropped(array.at(index))));
                }
                // SAFETY: by the invariant the values are valid, aligned and owned. Each is in one batch.
                unsafe { self.values(shape, Strip::new(values.as_slice(), context)) };
            }
        }
        // SAFETY: by the invariant each allocation is owned, or its capacity is 0.
        arrays.as_slice().iter().for_each(|array| unsafe { free(shape, array.start, array.capacity) });
        len.max(newest_len)
    }

    /// Ends the lives of some values.
    unsafe fn values(&mut self, shape: &'static Shape, values: Strip) {
        let (facts, context) = (DropFacts::of(shape), values.context);
        let is_lent = context.is_trial && facts.borrows;
        let may_be_long = match shape.kind {
            Kind::Struct(_) | Kind::Option { .. } => shape.drop.is_some(),
            Kind::Pointer(Pointer { owner: Owner::Box | Owner::Sequence(_), .. }) => !facts.stays_on_caller,
            _ => false,
        };
        let is_taken_apart =
            facts.is_deep || facts.owns_raw || facts.has_map || is_lent || (context.looks_inside && may_be_long);
        // SAFETY: each arm gives the values up once, whole or part by part, and passes each part with its own shape.
        unsafe {
            prefetch_counts(shape, values);
            match &shape.kind {
                _ if !is_taken_apart => self.drop_whole(shape, values),
                _ if shape.declaration().is_some_and(|declaration| declaration.has_drop) && !is_lent => {
                    self.detach(shape, values);
                    self.drop_whole(shape, values);
                }
                Kind::Pointer(pointer) => self.pointers(shape, pointer, values),
                Kind::Map(map) => {
                    values.for_each(|Dropped(map_at)| self.later((map.entry)(), (map.drain)(map_at.raw()), 0, context));
                    self.drop_whole(shape, values);
                }
                Kind::Struct(record) => {
                    // A length may read any part of the struct, so all are found before anything is dropped.
                    for Dropped(value) in values.filter(|_| facts.owns_raw) {
                        let arrays = owned_arrays(record.fields, value, context.row_lens);
                        arrays.into_iter().for_each(|array| self.raw_array(array, context));
                    }
                    for field in record.fields {
                        match (field.shape)().kind {
                            Kind::Scalar(_) | Kind::Link(_) | Kind::Pointer(Pointer { owner: Owner::Raw(_), .. }) => {}
                            _ => with_aligned(shape, field, values, |shape, fields| self.values(shape, fields)),
                        }
                    }
                }
                _ => parts(shape, values, &mut |shape, parts| self.values(shape, parts)),
            }
        }
    }

    unsafe fn pointers(&mut self, shape: &'static Shape, pointer: &Pointer, pointers: Strip) {
        let (element, context) = ((pointer.element)(), pointers.context);
        // SAFETY: each arm moves the elements out of valid pointers of its kind, which are not used again.
        unsafe {
            let mut later = |parts| self.later(element, parts, 0, context);
            match pointer.owner {
                Owner::Box => {
                    pointers.for_each(|Dropped(one)| later(RawVec { start: one.read(), len: 1, capacity: 1 }))
                }
                Owner::Sequence(sequence) => pointers.for_each(|Dropped(one)| later((sequence.take)(one.raw()))),
                Owner::Shared(shared) => {
                    pointers.filter_map(|Dropped(one)| (shared.release)((shared.view)(one.raw()))).for_each(later)
                }
                // A raw pointer that is no field is a row.
                Owner::Raw(raw) => pointers.for_each(|Dropped(one)| {
                    let start: HostPtr = one.read();
                    let (len, row_lens) = match element.kind {
                        Kind::Scalar(Scalar::CChar) if raw == Raw::Boxed => (terminated_len(start.raw(), 1), 0),
                        _ => split_row_lens(context.row_lens),
                    };
                    self.raw_array(OwnedArray { raw, element, start, len, row_lens }, context);
                }),
                // A trial has only a copy of each handle's bytes.
                Owner::Foreign(_) if context.is_trial => {}
                _ => self.drop_whole(shape, pointers),
            }
        }
    }

    unsafe fn raw_array(
        &mut self,
        OwnedArray { raw, element, start, len, row_lens }: OwnedArray,
        context: DropContext,
    ) {
        match raw {
            _ if start.is_null() => {}
            // SAFETY: `unsafe(len = ..., owned = boxed)` promises a boxed slice of that many values.
            Raw::Boxed => unsafe {
                self.later(element, RawVec { start: start.raw(), len, capacity: len }, row_lens, context)
            },
            // SAFETY: `unsafe(len = ..., owned = malloc)` promises that many values in a block from `malloc`.
            Raw::Malloc => unsafe {
                if element.drop.is_some() || DropFacts::of(element).owns_raw {
                    self.later(element, moved(element, start, len), row_lens, context);
                }
                libc::free(start.raw().cast());
            },
            Raw::Const | Raw::Mut => {}
        }
    }

    /// Empties what can be emptied, and leaves valid values.
    unsafe fn detach(&mut self, shape: &'static Shape, values: Strip) {
        // A type with an invariant may rely on it when it is dropped.
        let has_invariant = shape.declaration().is_some_and(|declaration| declaration.validate.is_some());
        if has_invariant || !DropFacts::of(shape).is_deep {
            return;
        }
        let context = values.context;
        // SAFETY: each arm that moves something out puts an empty value of the same type back.
        unsafe {
            match &shape.kind {
                Kind::Option { access, .. } => values.for_each(|Dropped(value)| {
                    self.later(shape, moved(shape, value, 1), 0, context);
                    (access.make)(0, std::ptr::null(), value.raw());
                }),
                Kind::Pointer(Pointer { owner: Owner::Sequence(sequence), element, .. }) => {
                    values.for_each(|Dropped(value)| {
                        self.later(element(), (sequence.take)(value.raw()), 0, context);
                        let start = allocate(element(), 0).raw();
                        (sequence.put)(value.raw(), RawVec { start, len: 0, capacity: 0 });
                    })
                }
                Kind::Map(map) => {
                    values.for_each(|Dropped(value)| self.later((map.entry)(), (map.drain)(value.raw()), 0, context))
                }
                Kind::Struct(record) => {
                    for field in record.fields.iter().filter(|field| field.lengths.is_empty()) {
                        with_aligned(shape, field, values, |shape, fields| self.detach(shape, fields));
                    }
                }
                _ => parts(shape, values, &mut |shape, parts| self.detach(shape, parts)),
            }
        }
    }

    /// Runs Rust's own drop on each value, but for the last handles that it may leave for later.
    unsafe fn drop_whole(&mut self, shape: &'static Shape, mut values: Strip) {
        let Some(drop) = shape.drop else { return };
        let mut last_handles = match &shape.kind {
            Kind::Pointer(Pointer { owner: Owner::Shared(shared), .. }) if !values.context.looks_inside => {
                self.last_handles.as_mut().zip(Some(shared))
            }
            _ => None,
        };
        // SAFETY: each value is dropped or moved once, since it has left the strip before its drop can panic. There are last
        // handles only while any thread may drop all the work, so those are of an `Arc`.
        let mut drop_one = |Dropped(value)| unsafe {
            match last_handles.as_mut().filter(|(_, shared)| (shared.is_sole)(value.raw())) {
                Some((by_arena, shared)) => {
                    let list = by_arena.entry(arena_of((shared.view)(value.raw()).start)).or_default();
                    list.array_for(shape, 1, 0).append(value, 1);
                }
                None => drop(value.raw()),
            }
        };
        while let Err(panic) = catch_unwind(AssertUnwindSafe(|| values.by_ref().for_each(&mut drop_one))) {
            self.panic.get_or_insert(panic);
        }
    }

    /// Takes over a `Vec`, given its parts. Its values are fetched while others have their turn.
    #[inline(always)]
    unsafe fn later(&mut self, shape: &'static Shape, parts: RawVec, row_lens: usize, context: DropContext) {
        if parts.capacity > 0 {
            prefetch(parts.start, 1);
            self.work.push(ErasedVec { row_lens, is_trial: context.is_trial, ..ErasedVec::new(shape, parts) });
        }
    }
}

/// Moves `len` values to a new `Vec`.
///
/// # Safety
///
/// They must be valid values of this shape, which the caller gives up.
unsafe fn moved(shape: &'static Shape, values: HostPtr, len: usize) -> RawVec {
    let mut array = ErasedVec::with_capacity(shape, len);
    // SAFETY: the values are given up, and the array was made for them.
    unsafe { array.append(values, len) };
    RawVec { start: array.start.raw(), len, capacity: len }
}

/// Hints that the counts of their objects will change, if the values are handles.
///
/// # Safety
///
/// They must be valid, aligned values of the shape.
unsafe fn prefetch_counts(shape: &Shape, values: Strip) {
    // SAFETY: each arm reads valid handles as the kind that it has matched.
    unsafe {
        match &shape.kind {
            Kind::Pointer(Pointer { owner: Owner::Shared(shared), .. }) => {
                values.for_each(|Dropped(handle)| prefetch_header((shared.view)(handle.raw()).start))
            }
            Kind::Pointer(Pointer { owner: Owner::Weak(weak), .. }) => {
                values.for_each(|Dropped(handle)| prefetch_header((weak.address)(handle.raw())))
            }
            _ => {}
        }
    }
}

/// Visits one field of some structs. If the struct is packed, each may be moved to an aligned copy for that, and back.
///
/// # Safety
///
/// The structs must be aligned values of `outer`, which nothing else refers to.
unsafe fn with_aligned(outer: &Shape, field: &Field, structs: Strip, mut visit: impl FnMut(&'static Shape, Strip)) {
    let (shape, fields) = ((field.shape)(), structs.part(field.offset, 0));
    if field.is_aligned_in(outer) {
        return visit(shape, fields);
    }
    // SAFETY: each field has the bytes of its shape, which are the caller's to read and to write.
    fields.for_each(|Dropped(value)| unsafe {
        TempBuffer::with_copy(shape, value, |copy| {
            visit(shape, Strip::new(&[Dropped(copy)], fields.context));
            copy.raw().copy_to_nonoverlapping(value.raw(), shape.size);
        })
    });
}

/// Visits what lies inside enums, arrays or wrappers.
///
/// # Safety
///
/// They must be valid, aligned values of the shape, which nothing else refers to.
unsafe fn parts(shape: &Shape, values: Strip, visit: &mut dyn FnMut(&'static Shape, Strip)) {
    // SAFETY: each arm calls the functions of the values' own shape on them, and reads a value only before it is
    // visited. A wrapper has at least the alignment of what it wraps.
    unsafe {
        match &shape.kind {
            Kind::Transparent(inner) | Kind::Columns(inner) => visit(inner(), values),
            Kind::Cell(cell) => visit((cell.inner)(), values.insides(cell)),
            Kind::Array { element, len } => {
                (0..*len).for_each(|index| visit(element(), values.part(index * element().size, 0)))
            }
            Kind::Option { some, access } => {
                let (options, _) = values.split(|Dropped(value)| (access.variant)(value.raw()) == 1);
                options.fields(access, 1).for_each(|fields| visit(some(), fields));
            }
            Kind::Enum(Enum { access, variants, .. }) => {
                for (variant, group) in values.by_variant(variants.len(), |Dropped(one)| (access.variant)(one.raw())) {
                    let fields = variants[variant].fields;
                    let strips = group.fields(access, fields.len());
                    fields.iter().zip(strips).for_each(|(field, parts)| visit((field.shape)(), parts));
                }
            }
            _ => {}
        }
    }
}
