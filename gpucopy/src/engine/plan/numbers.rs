//! Tables by which a small enum of plain numbers is copied with no branch on its variant.

use super::graph::reachable;
use super::program::{Arm, Op, Step};
use super::steps::push;
use crate::types::shape::{Kind, Shape, VariantAccess};
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

/// The greatest size and alignment of such an enum.
const MOST_BYTES: usize = 256;

#[repr(align(256))]
struct Buffer([MaybeUninit<u8>; MOST_BYTES]);

/// An enum that needs no drop, and whose fields are all plain bytes.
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
    /// By variant.
    copies: Vec<VariantCopy>,
}

#[derive(Clone, Copy, Default)]
struct VariantCopy {
    is_there: bool,
    /// On the host and on the device.
    offsets: [u32; 2],
}

impl NumberEnum {
    /// The arms must be all those of this shape, with no step left out.
    pub(super) fn of(shape: &'static Shape, access: &VariantAccess, arms: &[Arm]) -> Option<Self> {
        let mut steps = arms.iter().flat_map(|arm| &arm.fields).flat_map(|(_, steps)| steps);
        let is_plain = shape.drop.is_none() && steps.all(|step| matches!(step.op, Op::Copy(_)));
        if !is_plain || shape.size.max(shape.align) > MOST_BYTES || reachable(shape).into_iter().any(is_unchecked) {
            return None;
        }
        let mut table = NumberEnum { size: shape.size, blanks: Vec::new(), runs: Vec::new() };
        for (variant, arm) in arms.iter().enumerate() {
            let [mut zeros, mut blank] = [(); 2].map(|()| Buffer([MaybeUninit::new(0); MOST_BYTES]));
            let (value, mut fields) =
                (blank.0.as_mut_ptr().cast(), vec![zeros.0.as_mut_ptr().cast(); arm.fields.len()]);
            // SAFETY: each field has only copies as steps, and no bytes that are unchecked, so zeros are a valid one. A
            // buffer has the size and the alignment for the enum, and so for each field. There is a slot for each field.
            unsafe {
                (access.make)(variant, fields.as_ptr(), value);
                (access.inspect)(value, fields.as_mut_ptr().cast());
            }
            table.blanks.extend(&blank.0[..shape.size]);
            let mut copies = Vec::new();
            for ((_, steps), field) in arm.fields.iter().zip(fields) {
                for step in steps {
                    let (Op::Copy(len), host) = (&step.op, field.addr() - value.addr() + step.host) else { continue };
                    push(&mut copies, Step { host, device: step.device, label: String::new(), op: Op::Copy(*len) });
                }
            }
            copies.iter().for_each(|copy| table.add_run(variant, arms.len(), copy));
        }
        Some(table)
    }

    fn add_run(&mut self, variant: usize, variants: usize, copy: &Step) {
        let Op::Copy(len) = copy.op else { return };
        let index = self.runs.iter().position(|run| run.len == len && !run.copies[variant].is_there);
        let index = index.unwrap_or_else(|| {
            self.runs.push(FieldRun { len, copies: vec![VariantCopy::default(); variants] });
            self.runs.len() - 1
        });
        self.runs[index].copies[variant] =
            VariantCopy { is_there: true, offsets: [copy.host as u32, copy.device as u32] };
    }

    /// A valid host value of a variant.
    #[inline(always)]
    pub fn blank(&self, variant: usize) -> *const u8 {
        self.blanks.as_ptr().wrapping_add(variant * self.size).cast()
    }
}

impl FieldRun {
    /// Where it lies on the host and on the device in each of some enums, each given by its variant and its own two
    /// addresses. A variant that does not have it gives the two halves of `spare`, so a copy needs no branch.
    #[inline(always)]
    pub fn in_each(&self, enums: &[(usize, [*mut u8; 2])], spare: &mut Spare) -> impl Iterator<Item = [*mut u8; 2]> {
        let (copies, spare) = (&self.copies[..], spare.0.each_mut().map(|half| half.as_mut_ptr().cast()));
        enums.iter().map(move |&(variant, [host, device])| {
            let VariantCopy { is_there, offsets } = copies[variant];
            let choose = |side: usize, start: *mut u8| {
                select_unpredictable(is_there, start.wrapping_add(offsets[side] as usize), spare[side])
            };
            [choose(0, host), choose(1, device)]
        })
    }
}

/// Room for any run, twice.
pub(crate) struct Spare([[MaybeUninit<u8>; MOST_BYTES]; 2]);

impl Spare {
    pub const NEW: Spare = Spare([[MaybeUninit::uninit(); MOST_BYTES]; 2]);
}

/// Whether it has bytes that travel as they are, so that zeros may not be a valid value of it.
fn is_unchecked(shape: &Shape) -> bool {
    matches!(shape.kind, Kind::Struct(record) if record.fields.iter().any(|field| field.is_unchecked))
}
