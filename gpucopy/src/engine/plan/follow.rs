//! The step for a pointer, and how each side tells its length.

use super::length::{Formula, Side, join_row_lens, split_row_lens, terminated_len};
use super::recorded::LengthCursor;
use crate::types::shape::{Form, Kind, LengthFn, Owner, Pointer, Raw, Shape};

/// A pointer, and the plan of what it points at.
pub(crate) struct Follow {
    pub shape: &'static Shape,
    pub owner: Owner,
    pub form: Form,
    pub plan: usize,
    pub count: Count,
    pub row_lens_rule: RowLensRule,
    /// Null is a value of the host's type.
    pub optional: bool,
    /// It leads to an array, so paths give its elements an index.
    pub is_indexed: bool,
    /// It is one of the pointers in the table of a `T**`.
    pub is_row: bool,
    pub keep_capacity: bool,
    /// It has a length, and its own field is `read_only`.
    pub is_read_only: bool,
    /// It is one of its plan's `children`.
    pub is_child: bool,
    /// Its index in `Program::object_kinds`, if other pointers may lead to the same elements.
    pub object_kind: usize,
}

/// Where a pointer's length comes from.
pub(crate) enum Count {
    One,
    /// The word after the pointer.
    Stored,
    Formula(Formula),
    /// The first of the row lengths of the block that holds it.
    Row,
    // The device has no number for the rest, so an upload records their lengths on the host.
    /// A container with `bare`.
    Bare,
    /// A `len_with` function, and the offset of the pointer in its struct.
    Function(LengthFn, usize),
    /// A `row_len_with` function, and the offset of the table's pointer in its struct.
    RowFunction(LengthFn, usize),
    /// The array ends at its first zero element. Its recorded length, if it has one, limits the search.
    Terminated,
}

/// How to find the row lengths of the block behind a pointer. They are one word, from which the pointers in that block
/// take their own lengths.
pub(crate) enum RowLensRule {
    None,
    /// These, as [`join_row_lens`] gives them.
    Formulas(Vec<Formula>),
    /// Those of the block that holds this pointer, without the first.
    Rest,
    /// On the host, the address of the pointer, from which a row finds its index and its struct.
    ByFunction,
}

impl Count {
    pub fn formula(&self) -> Option<&Formula> {
        if let Count::Formula(formula) = self { Some(formula) } else { None }
    }

    #[inline(always)]
    pub fn is_recorded(&self) -> bool {
        matches!(self, Count::Bare | Count::Function(..) | Count::RowFunction(..) | Count::Terminated)
    }

    /// Whether finding it on the host runs the user's code.
    #[inline(always)]
    pub fn is_function(&self) -> bool {
        matches!(self, Count::Function(..) | Count::RowFunction(..))
    }
}

impl Follow {
    /// Whether `download_into` leaves it, and all that it points at, alone.
    pub fn stays(&self) -> bool {
        matches!(self.owner, Owner::Borrowed { mutable: false, .. } | Owner::Raw(Raw::Const) | Owner::Foreign(_))
    }

    /// Whether it does not own what it points at, so that a download can neither make that nor change its length.
    #[inline(always)]
    pub fn is_borrowed(&self) -> bool {
        matches!(self.owner, Owner::Borrowed { .. } | Owner::Raw(Raw::Const | Raw::Mut) | Owner::Foreign(_))
    }

    #[inline(always)]
    pub fn has_rows(&self) -> bool {
        !matches!(self.row_lens_rule, RowLensRule::None)
    }

    /// Whether a function of the host value gives its length or those of its rows. A download cannot call that on a
    /// value that is half built, so the old value must have the device's length.
    #[inline(always)]
    pub fn has_function(&self) -> bool {
        self.count.is_function() || matches!(self.row_lens_rule, RowLensRule::ByFunction)
    }

    /// Whether it is a raw pointer with `scratch`, which the host never follows.
    pub fn is_raw_scratch(&self) -> bool {
        matches!(self.shape.kind, Kind::Pointer(Pointer { owner: Owner::Scratch, form: Form::Bare, .. }))
    }

    /// Its `len`, for messages.
    pub fn length_text(&self) -> String {
        let rows = if let RowLensRule::Formulas(formulas) = &self.row_lens_rule { &formulas[..] } else { &[] };
        let texts: Vec<_> = self.count.formula().into_iter().chain(rows).map(|formula| formula.length.text).collect();
        texts.join(", ")
    }

    /// The length that its attributes give it on the host, unless a formula fails. It is 0 for a pointer that knows
    /// its own. `row_lens` are those of the block that holds it, and `size` is that of an element.
    ///
    /// # Safety
    ///
    /// `pointer` must be such a pointer on the host, in the valid struct that its lengths read.
    #[inline(always)]
    pub unsafe fn host_len(&self, pointer: *const u8, row_lens: usize, size: usize) -> Option<usize> {
        let read = |pointer: *const u8| {
            // SAFETY: it is only given the addresses of raw pointers.
            unsafe { pointer.cast::<*const u8>().read_unaligned() }
        };
        // SAFETY: each function gets the struct that has the pointer, or the table that it is in. A raw pointer that
        // ends with zero is promised to, by its attribute.
        unsafe {
            match self.count {
                Count::Formula(ref formula) => formula.at(pointer, Side::Host),
                Count::Row => Some(split_row_lens(row_lens).0),
                Count::Function(function, offset) => Some(function(pointer.sub(offset), 0)),
                Count::RowFunction(function, offset) => {
                    let table: *const u8 = std::ptr::with_exposed_provenance(row_lens);
                    Some(function(table.sub(offset), (pointer.addr() - read(table).addr()) / size_of::<usize>()))
                }
                Count::Terminated if matches!(self.owner, Owner::Raw(_)) => Some(terminated_len(read(pointer), size)),
                Count::One | Count::Stored | Count::Bare | Count::Terminated => Some(0),
            }
        }
    }

    /// The row lengths of the block behind it, unless a formula fails. `row_lens` are those of the block that holds it.
    ///
    /// # Safety
    ///
    /// `pointer` must be such a pointer on that side, in the struct that its formulas read.
    #[inline(always)]
    pub unsafe fn row_lens_at(&self, pointer: *const u8, row_lens: usize, side: Side) -> Option<usize> {
        match (&self.row_lens_rule, side) {
            (RowLensRule::None, _) | (RowLensRule::ByFunction, Side::Device) => Some(0),
            (RowLensRule::Formulas(formulas), _) => {
                // SAFETY: the pointer is in its struct.
                join_row_lens(formulas.iter().map(|one| unsafe { one.at(pointer, side) }))
            }
            (RowLensRule::Rest, _) => Some(split_row_lens(row_lens).1),
            (RowLensRule::ByFunction, Side::Host) => Some(pointer.expose_provenance()),
        }
    }

    /// Whether the device's numbers give it a length of 0, whatever it holds. `row_lens` are those of the block that holds it.
    ///
    /// # Safety
    ///
    /// `pointer` must be the device bytes of such a pointer, in the struct that its formulas read.
    pub unsafe fn is_empty_by_formula(&self, pointer: *const u8, row_lens: usize) -> bool {
        match &self.count {
            // SAFETY: the pointer is in its struct.
            Count::Formula(formula) => (unsafe { formula.at(pointer, Side::Device) }) == Some(0),
            Count::Row => split_row_lens(row_lens).0 == 0,
            _ => false,
        }
    }

    /// The length that the device gives it, and the row lengths of its block. There is none if a formula fails,
    /// or if no length is recorded for its address. For one that ends with zero, it is the room that the array went up
    /// with, or 1 if it did not go up.
    ///
    /// # Safety
    ///
    /// `pointer` must be the device bytes of such a pointer, in the struct that its formulas read.
    #[inline(always)]
    pub unsafe fn device_lengths(
        &self,
        pointer: *const u8,
        row_lens: usize,
        recorded: &LengthCursor,
    ) -> Option<(usize, usize)> {
        // SAFETY: every form starts with an address, and one whose length is stored goes on with that.
        let word = |index| unsafe { pointer.cast::<usize>().add(index).read_unaligned() };
        let len = match &self.count {
            _ if (self.optional || matches!(self.owner, Owner::Weak(_))) && word(0) == 0 => 0,
            Count::One => 1,
            Count::Stored => word(1),
            // SAFETY: the pointer is in its struct.
            Count::Formula(formula) => unsafe { formula.at(pointer, Side::Device)? },
            Count::Row => split_row_lens(row_lens).0,
            Count::Terminated => recorded.get(word(0)).unwrap_or(1),
            Count::Bare | Count::Function(..) | Count::RowFunction(..) if word(0) == 0 => 0,
            Count::Bare | Count::Function(..) | Count::RowFunction(..) => recorded.get(word(0))?,
        };
        // SAFETY: the pointer is in its struct.
        Some((len, unsafe { self.row_lens_at(pointer, row_lens, Side::Device)? }))
    }
}
