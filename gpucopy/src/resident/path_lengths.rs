//! How long an array on a path is, where the kernel sees a bare pointer. It reads only the bytes that tell.

use super::path::{Location, Lost, refuse};
use super::segment::at;
use super::value::Resident;
use crate::engine::plan::{LengthOperand, Side, read_integer};
use crate::error::{Problem, Result};
use crate::types::layout::Layout;
use crate::types::shape::{Field, Length, Rule, Scalar};
use smallvec::SmallVec;
use std::ops::Range;

/// One copy of this many bytes costs no more than one of a single number.
const ONE_COPY: usize = 256;

/// A struct on the device.
#[derive(Clone, Copy)]
pub(super) struct Holder {
    pub fields: &'static [Field],
    pub address: usize,
}

impl Holder {
    /// The address and the type of each integer that a length of one of its fields reads.
    pub fn operands(self, length: &Length) -> impl Iterator<Item = (usize, Scalar)> {
        let found =
            length.operands().iter().filter_map(move |operand| LengthOperand::find(self.fields, operand, Side::Device));
        found.map(move |integer| (self.address + integer.offsets[Side::Device as usize], integer.scalar))
    }
}

/// The lengths of the next levels of pointer, outermost first, and the struct whose field gives them.
#[derive(Clone, Copy)]
pub(super) struct Lengths {
    levels: &'static [Length],
    holder: Holder,
}

impl Lengths {
    pub const NONE: Lengths = Lengths { levels: &[], holder: Holder { fields: &[], address: 0 } };

    /// Those that a field of `holder` gives itself, if the struct has these.
    pub fn of_field(self, field: &Field, holder: Holder) -> Option<Self> {
        let is_outer = matches!(field.lengths.first()?.rule, Rule::Outer);
        Some(if is_outer { self } else { Lengths { levels: field.lengths, holder } })
    }

    pub fn is_empty(&self) -> bool {
        self.levels.is_empty()
    }

    /// Those of what a pointer with these leads to.
    pub fn below(self) -> Self {
        Lengths { levels: self.levels.get(1..).unwrap_or_default(), ..self }
    }

    /// The value of each that is an expression, and `None` for the others.
    pub fn values(mut self, resident: &Resident) -> Result<Vec<Option<usize>>, Lost> {
        let mut values = Vec::new();
        while let Some(length) = self.levels.first() {
            let is_expression = matches!(length.rule, Rule::Expression(..));
            values.push(is_expression.then(|| self.evaluate(resident, length, None)).transpose()?.map(|(len, _)| len));
            self = self.below();
        }
        Ok(values)
    }

    /// The value of an expression, and that of the pointer at `slot`. What lies close together comes in one copy.
    fn evaluate(&self, resident: &Resident, length: &Length, slot: Option<usize>) -> Result<(usize, usize), Lost> {
        let mut wanted: SmallVec<[_; 4]> = self.holder.operands(length).collect();
        let count = wanted.len();
        wanted.extend(slot.map(|slot| (slot, Scalar::Usize)));
        resident.settle()?;
        let numbers = read_integers(resident, &wanted)?;
        let value = match length.rule {
            Rule::Expression(operands, evaluate) if operands.len() == count => evaluate(&numbers[..count]),
            _ => None,
        };
        match value.and_then(|value| usize::try_from(value).ok()) {
            Some(len) => Ok((len, numbers.get(count).map_or(0, |address| *address as usize))),
            None => refuse(Problem::Length, format!("has `len = {}`, which now overflows or is negative", length.text)),
        }
    }
}

fn read_integers(resident: &Resident, wanted: &[(usize, Scalar)]) -> Result<SmallVec<[i128; 4]>> {
    let mut numbers: SmallVec<[Option<i128>; 4]> = wanted.iter().map(|_| None).collect();
    let missing =
        |numbers: &[Option<i128>]| wanted.iter().zip(numbers).filter(|(_, n)| n.is_none()).map(|(at, _)| at.0).min();
    while let Some(start) = missing(&numbers) {
        let is_near =
            |&(address, scalar): &(usize, Scalar)| address >= start && address + scalar.size() <= start + ONE_COPY;
        let end = wanted.iter().filter(|one| is_near(one)).map(|(address, scalar)| address + scalar.size()).max();
        let mut bytes = [0; ONE_COPY];
        resident.stream().read(at(start), &mut bytes[..end.unwrap_or(start) - start])?;
        for (&(address, scalar), number) in wanted.iter().zip(&mut numbers).filter(|(one, _)| is_near(one)) {
            // SAFETY: the slice has the scalar's size.
            *number = Some(unsafe { read_integer(scalar, bytes[address - start..][..scalar.size()].as_ptr()) });
        }
    }
    Ok(numbers.into_iter().flatten().collect())
}

impl Location {
    /// Whether it points to an array that ends with a zero or a null.
    pub fn is_terminated(&self) -> bool {
        self.is_c_string() || matches!(self.lengths.levels, [Length { rule: Rule::Terminated, .. }, ..])
    }

    /// The address and the length of the array behind this bare pointer. Its elements are `stride` apart.
    pub fn bare_array(&self, resident: &Resident, stride: usize) -> Result<(usize, usize), Lost> {
        let null = || refuse(Problem::Null, "is behind a pointer that is null on the device");
        if let [length @ Length { rule: Rule::Expression(..), .. }, ..] = self.lengths.levels {
            let (len, address) = self.lengths.evaluate(resident, length, Some(self.address))?;
            return if address == 0 && len > 0 { null() } else { Ok((address, len)) };
        }
        let [address, ..] = resident.pointers().get(self.address, 1)?;
        let recorded = resident.lengths.cursor().get(address);
        let len = match (self.is_terminated(), address) {
            (true, 0) => return null(),
            (true, _) => terminated_len(resident, address, stride, recorded)?,
            (false, 0) => Some(0),
            (false, _) if resident.lengths.was_empty(self.address, address) => Some(0),
            (false, _) => recorded,
        };
        let unknown = || {
            let message = format!(
                "is behind a pointer to {address:#x}, where no array of a known length starts; a kernel may move or \
                 swap such a pointer, but not point it elsewhere"
            );
            Lost::Refused(Problem::Outside, message)
        };
        Ok((address, len.ok_or_else(unknown)?))
    }

    /// The last of this pointer's `elements`, if nothing but that zero says where their memory ends.
    pub fn lone_terminator(&self, resident: &Resident, elements: &Location) -> Option<Range<usize>> {
        let is_lone =
            self.is_bare_array && self.is_terminated() && resident.lengths.cursor().get(elements.address).is_none();
        is_lone.then(|| elements.addresses().end - Layout::of(elements.shape).stride()..elements.addresses().end)
    }
}

/// How many elements there are up to the first that is zero, with that one. It must lie in the `room` that the array
/// went up with, or else in the heap. There is no answer for an address that is neither.
fn terminated_len(
    resident: &Resident,
    address: usize,
    stride: usize,
    room: Option<usize>,
) -> Result<Option<usize>, Lost> {
    let end = match room {
        Some(room) => Some(address + room * stride),
        None => resident.heap_ranges()?.into_iter().find(|used| used.contains(&address)).map(|used| used.end),
    };
    let Some(end) = end else { return Ok(None) };
    resident.settle()?;
    let mut bytes = Vec::new();
    // Each copy is as long as all before it, so a long string takes few.
    while address + bytes.len() + stride <= end {
        let searched = bytes.len();
        bytes.resize((2 * searched).max(ONE_COPY).min((end - address) / stride * stride), 0);
        resident.stream().read(at(address + searched), &mut bytes[searched..])?;
        if let Some(index) = bytes[searched..].chunks(stride).position(|element| element.iter().all(|byte| *byte == 0))
        {
            return Ok(Some(searched / stride + index + 1));
        }
    }
    refuse(
        Problem::Length,
        format!("is in an array that has no NUL or null in its {} elements; keep one at its end", bytes.len() / stride),
    )
}
