//! Tables by which a small enum of plain numbers is copied with no branch on its variant.

use super::graph::reachable;
use super::program::{Arm, Op, Step};
use super::steps::push;
use crate::types::shape::{Kind, Shape, VariantAccess};
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

/// The greatest size and alignment of such an enum.
const LARGEST_ENUM: usize = 256;

#[repr(align(256))]
struct EnumBuffer([MaybeUninit<u8>; LARGEST_ENUM]);

/// An enum that needs no drop, and whose fields are all plain bytes. Its tables are indexed by the first byte of the tag,
/// which is the first byte on the device.
pub(crate) struct NumberEnum {
    size: usize,
    /// A host value of each variant, side by side, with zeros in its fields.
    blanks: Vec<MaybeUninit<u8>>,
    /// Each byte of each variant's fields is in one of these.
    pub runs: Vec<FieldRun>,
}

/// A copy of `len` bytes of fields. Variants that need a copy of that length share it, each with its own offsets.
pub(crate) struct FieldRun {
    pub len: usize,
    copies: Box<[VariantCopy; 256]>,
}

#[derive(Clone, Copy, Default)]
struct VariantCopy {
    is_there: bool,
    /// On the host and on the device.
    offsets: [u16; 2],
}

impl NumberEnum {
    /// The arms must be all those of this shape, with no step left out, and it must have a tag on the device.
    pub(super) fn of(shape: &'static Shape, access: &VariantAccess, arms: &[Arm]) -> Option<Self> {
        let mut steps = arms.iter().flat_map(|arm| &arm.fields).flat_map(|(_, steps)| steps);
        let is_plain = shape.drop.is_none() && steps.all(|step| matches!(step.op, Op::Copy(_)));
        if !is_plain || shape.size.max(shape.align) > LARGEST_ENUM || reachable(shape).into_iter().any(is_unchecked) {
            return None;
        }
        let mut table = NumberEnum { size: shape.size, blanks: Vec::new(), runs: Vec::new() };
        let mut is_taken = [false; 256];
        for (variant, arm) in arms.iter().enumerate() {
            let tag = usize::from(arm.discriminant as u8);
            if std::mem::replace(&mut is_taken[tag], true) {
                return None;
            }
            let [mut zeros, mut blank] = [(); 2].map(|()| EnumBuffer([MaybeUninit::new(0); LARGEST_ENUM]));
            let (value, mut fields) =
                (blank.0.as_mut_ptr().cast(), vec![zeros.0.as_mut_ptr().cast(); arm.fields.len()]);
            // SAFETY: each field has only copies as steps, and no bytes that are unchecked, so zeros are a valid one. A
            // buffer has the size and the alignment for the enum, and so for each field. There is a slot for each field.
            unsafe {
                (access.make)(variant, fields.as_ptr(), value);
                (access.inspect)(value, fields.as_mut_ptr().cast());
            }
            table.blanks.resize(table.blanks.len().max((tag + 1) * shape.size), MaybeUninit::uninit());
            table.blanks[tag * shape.size..][..shape.size].copy_from_slice(&blank.0[..shape.size]);
            let mut copies = Vec::new();
            for ((_, steps), field) in arm.fields.iter().zip(fields) {
                for step in steps {
                    let (Op::Copy(len), host) = (&step.op, field.addr() - value.addr() + step.host) else { continue };
                    push(&mut copies, Step { host, device: step.device, label: String::new(), op: Op::Copy(*len) });
                }
            }
            copies.iter().for_each(|copy| table.add_run(tag, copy));
        }
        Some(table)
    }

    fn add_run(&mut self, tag: usize, copy: &Step) {
        let Op::Copy(len) = copy.op else { return };
        let index = self.runs.iter().position(|run| run.len == len && !run.copies[tag].is_there);
        let index = index.unwrap_or_else(|| {
            self.runs.push(FieldRun { len, copies: Box::new([VariantCopy::default(); 256]) });
            self.runs.len() - 1
        });
        self.runs[index].copies[tag] = VariantCopy { is_there: true, offsets: [copy.host as u16, copy.device as u16] };
    }

    /// Finds a valid host value of the variant whose tag starts with a byte.
    #[inline(always)]
    pub fn blanks(&self) -> impl Fn(u8) -> *const u8 {
        let (start, size) = (self.blanks.as_ptr(), self.size);
        move |tag| start.wrapping_add(usize::from(tag) * size).cast()
    }
}

impl FieldRun {
    /// Finds where it lies on the host and on the device, given the first byte of an enum's tag and the enum's own two
    /// addresses. A variant that does not have it gets the two halves of `spare`, so a copy needs no branch.
    #[inline(always)]
    pub fn places(&self, spare: &mut Spare) -> impl Fn(u8, [*mut u8; 2]) -> [*mut u8; 2] {
        let (copies, spare) = (&*self.copies, spare.0.each_mut().map(|half| half.as_mut_ptr().cast()));
        move |tag, starts| {
            let VariantCopy { is_there, offsets } = copies[usize::from(tag)];
            let choose = |side: usize| {
                select_unpredictable(is_there, starts[side].wrapping_add(offsets[side].into()), spare[side])
            };
            [choose(0), choose(1)]
        }
    }
}

/// Room for any run, twice.
pub(crate) struct Spare([[MaybeUninit<u8>; LARGEST_ENUM]; 2]);

impl Spare {
    pub const NEW: Spare = Spare([[MaybeUninit::uninit(); LARGEST_ENUM]; 2]);
}

/// Whether it has bytes that travel as they are, so that zeros may not be a valid value of it.
fn is_unchecked(shape: &Shape) -> bool {
    matches!(shape.kind, Kind::Struct(record) if record.fields.iter().any(|field| field.is_unchecked))
}
