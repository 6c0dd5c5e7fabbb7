//! `len = ...` expressions, evaluated on the host's bytes or on the device's, and the lengths of rows.

use crate::types::field::{Step, Steps};
use crate::types::layout::{Layout, Member, Record};
use crate::types::shape::{Field, Kind, Length, Operand, Role, Rule, Scalar};

/// A `len` expression, with its operands found from the pointer's own address.
pub(crate) struct Formula {
    pub length: &'static Length,
    /// The operand that is the whole expression, as one usually is.
    whole: Option<LengthOperand>,
    operands: Vec<LengthOperand>,
}

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Host,
    Device,
}

/// An integer that an expression reads.
#[derive(Clone, Copy)]
pub(crate) struct LengthOperand {
    /// By side: from the start of the struct, or in a formula from its pointer.
    pub offsets: [usize; 2],
    pub scalar: Scalar,
    pub is_read_only: bool,
}

impl LengthOperand {
    /// Finds an operand among the fields of a struct, unless it is not the same number in the struct's own bytes on
    /// both sides. Device offsets are left at 0 unless `side` asks for them.
    pub fn find(fields: &'static [Field], operand: Operand, side: Side) -> Option<LengthOperand> {
        let (mut offsets, mut is_read_only, mut kind) = ([0; 2], false, None);
        for step in operand {
            let (shape, host, device) = match (*step, kind) {
                (Step::Index(index), Some(Kind::Array { element, len })) if index < len => {
                    (element(), index * element().size, index * Layout::of(element()).size)
                }
                (Step::Name("0"), Some(Kind::Transparent(inner))) => (inner(), 0, 0),
                (Step::Name(name), None | Some(Kind::Struct(_))) => {
                    let fields = if let Some(Kind::Struct(record)) = kind { record.fields } else { fields };
                    let index = fields.iter().position(|field| field.name == name)?;
                    is_read_only |= match fields[index].role {
                        Role::Copied => false,
                        Role::ReadOnly => true,
                        Role::WriteOnly | Role::Opaque(_) | Role::Skipped(_) => return None,
                    };
                    let device =
                        if let Side::Device = side { Record::members_of(fields).nth(index)?.offset } else { 0 };
                    ((fields[index].shape)(), fields[index].offset, device)
                }
                _ => return None,
            };
            is_read_only |= shape.is_upload_only();
            (offsets, kind) = ([offsets[0] + host, offsets[1] + device], Some(shape.kind));
        }
        let Some(Kind::Scalar(scalar)) = kind else { return None };
        Some(LengthOperand { offsets, scalar, is_read_only })
    }
}

impl Formula {
    /// The error is the rest of a sentence that starts with the pointer's path.
    pub fn new(length: &'static Length, pointer: &Member, fields: &'static [Field]) -> Result<Self, String> {
        let find = |operand: &Operand| {
            let Some(integer @ LengthOperand { offsets: [host, device], .. }) =
                LengthOperand::find(fields, operand, Side::Device)
            else {
                return Err(format!(
                    "has a length that reads `{}`, which is not an integer that goes up in the struct's own bytes; \
                     on a `Vec`, write `bare` instead, and on a raw pointer, `unsafe(len_with = path)`",
                    Steps(operand)
                ));
            };
            let offsets = [host.wrapping_sub(pointer.field.offset), device.wrapping_sub(pointer.offset)];
            Ok(LengthOperand { offsets, ..integer })
        };
        let operands: Vec<_> = length.operands().iter().map(find).collect::<Result<_, _>>()?;
        let is_whole = matches!(length.operands(), [only] if Steps(only).to_string() == length.text);
        Ok(Formula { length, whole: is_whole.then(|| operands[0]), operands })
    }

    /// The length, unless it overflows or is negative.
    ///
    /// # Safety
    ///
    /// `pointer` must be the address of the pointer, in a struct that is all readable, on that side.
    #[inline(always)]
    pub unsafe fn at(&self, pointer: *const u8, side: Side) -> Option<usize> {
        // SAFETY: the offset leads to an integer in the same struct.
        let read = |operand: &LengthOperand| unsafe {
            read_integer(operand.scalar, pointer.wrapping_add(operand.offsets[side as usize]))
        };
        match &self.whole {
            Some(operand) => usize::try_from(read(operand)).ok(),
            None => evaluate(self.length, |index| Some(read(&self.operands[index]))),
        }
    }

    /// The type of the integer that is the whole expression, if one is, and its offset from the pointer.
    pub fn whole_operand(&self, side: Side) -> Option<(Scalar, usize)> {
        self.whole.map(|operand| (operand.scalar, operand.offsets[side as usize]))
    }

    /// A length with no plan at hand, unless it overflows or is negative.
    ///
    /// # Safety
    ///
    /// `record` must be the address of a struct with these fields on that side, whose operands are readable.
    pub unsafe fn in_record(length: &Length, fields: &'static [Field], record: *const u8, side: Side) -> Option<usize> {
        evaluate(length, |index| {
            let LengthOperand { offsets, scalar, .. } = LengthOperand::find(fields, length.operands()[index], side)?;
            // SAFETY: the struct has that integer there.
            Some(unsafe { read_integer(scalar, record.wrapping_add(offsets[side as usize])) })
        })
    }
}

#[inline(never)]
fn evaluate(length: &Length, operand: impl Fn(usize) -> Option<i128>) -> Option<usize> {
    let Rule::Expression(operands, evaluate) = length.rule else { return None };
    let mut values = [0; Length::MAX_OPERANDS];
    for (index, value) in values[..operands.len()].iter_mut().enumerate() {
        *value = operand(index)?;
    }
    usize::try_from(evaluate(&values[..operands.len()])?).ok()
}

/// The lengths of the rows below a pointer, outermost first, as one word. Each takes its own bits and six more that
/// count those. Their product is bounded by memory, so one word has room for any array of up to six dimensions.
pub(crate) fn join_row_lens(mut lengths: impl DoubleEndedIterator<Item = Option<usize>>) -> Option<usize> {
    lengths.try_rfold(0usize, |rest, len| {
        let bits = usize::BITS - len?.leading_zeros();
        (bits + 6 <= rest.leading_zeros()).then_some((rest.unbounded_shl(bits) | len?) << 6 | bits as usize)
    })
}

/// The first length in such a word, and the word of the others.
#[inline(always)]
pub(crate) fn split_row_lens(row_lens: usize) -> (usize, usize) {
    let (bits, rest) = (row_lens % 64, row_lens >> 6);
    (rest & ((1 << bits) - 1), rest >> bits)
}

/// How many elements a C string or a list of pointers has on the host, with the zero or the null at its end.
///
/// # Safety
///
/// `start` must be null, or such an array of elements of `size` bytes.
#[inline]
pub(crate) unsafe fn terminated_len(start: *const u8, size: usize) -> usize {
    // SAFETY: every element up to the first zero is readable.
    unsafe {
        match size {
            _ if start.is_null() => 0,
            1 => std::ffi::CStr::from_ptr(start.cast()).count_bytes() + 1,
            _ => (0..).take_while(|index| start.cast::<usize>().add(*index).read_unaligned() != 0).count() + 1,
        }
    }
}

/// Reads a number's bits, extending its sign. A `u128` above `i128::MAX` wraps.
///
/// # Safety
///
/// `at` must be readable for the scalar's size. It need not be aligned.
#[inline(always)]
pub(crate) unsafe fn read_integer(scalar: Scalar, at: *const u8) -> i128 {
    // SAFETY: each arm reads as many bytes as the scalar has.
    unsafe {
        match (scalar.size(), scalar.is_signed()) {
            (1, false) => at.read().into(),
            (1, true) => at.cast::<i8>().read().into(),
            (2, false) => at.cast::<u16>().read_unaligned().into(),
            (2, true) => at.cast::<i16>().read_unaligned().into(),
            (4, false) => at.cast::<u32>().read_unaligned().into(),
            (4, true) => at.cast::<i32>().read_unaligned().into(),
            (8, false) => at.cast::<u64>().read_unaligned().into(),
            (8, true) => at.cast::<i64>().read_unaligned().into(),
            _ => at.cast::<i128>().read_unaligned(),
        }
    }
}
