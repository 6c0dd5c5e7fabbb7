//! Parts of an array in columns. A member with a column of its own is an ordinary part. Any other is spread over several
//! columns, and is put together or taken apart on the host.

use super::fetch::receive_bytes;
use super::path::{Location, Lost, SKIPPED, out_of_range, refuse, require_elements};
use super::send::send_bytes;
use super::value::Resident;
use crate::DeviceCopy;
use crate::engine::schedule::WorkerPool;
use crate::engine::walk::copy_spaced;
use crate::error::{Problem, Result};
use crate::types::field::Step;
use crate::types::layout::{Layout, Split, columns_of, count_columns, count_columns_of_field, element_in_columns};
use crate::types::shape::{Role, Shape};
use std::ops::Range;

/// Where the columns of a part are.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    /// The address of the pointer to its first column. Those to its others follow.
    pointers: usize,
    /// The length of each column.
    len: usize,
    /// The elements of the array that it is in.
    first_row: usize,
    pub rows: usize,
    /// If it is a slice, then that has one element in each row. Otherwise it is a range of a fixed array.
    pub is_whole_rows: bool,
}

/// The bytes that a spread part has in one column.
pub(super) struct ColumnSpan {
    address: usize,
    width: usize,
    /// Where the first lies in the part's device form, and the step from each row to the next.
    offset: usize,
    step: usize,
    rows: usize,
}

impl Location {
    /// The elements of an array in columns.
    pub fn rows(self, resident: &Resident) -> Result<Self, Lost> {
        let Some(element) = element_in_columns(self.shape) else { return self.unreachable() };
        let [len, ..] = resident.pointers().get(self.address + 8 * count_columns(element), 1)?;
        let spread = Spread { pointers: self.address, len, first_row: 0, rows: len, is_whole_rows: true };
        // A member with no bytes has no column that could show the length to be wrong.
        spread.address(resident, 0, Layout::of(u8::SHAPE))?;
        Ok(Location { len: Some(len), columns: Some(spread), is_scratch: self.is_scratch, ..Location::one(element, 0) })
    }

    /// Takes a step in a part that is spread, and is no slice. If that reaches a column, it returns the address of its
    /// pointer too.
    pub fn part_in_columns(self, resident: &Resident, step: &Step) -> Result<(Self, Option<usize>), Lost> {
        let (shape, before, len, is_opaque) = match (Split::of(self.shape), step) {
            (Split::Struct(record), Step::Name(name)) => {
                let Some(index) = record.fields.iter().position(|field| field.name == *name) else {
                    return self.unreachable();
                };
                let (field, before) =
                    (&record.fields[index], record.fields[..index].iter().map(count_columns_of_field));
                if let Role::Skipped(_) = field.role {
                    return refuse(Problem::WrongType, SKIPPED);
                }
                ((field.shape)(), before.sum(), None, matches!(field.role, Role::Opaque(_)))
            }
            (Split::Array(element, len), Step::Index(_) | Step::Range(..)) => {
                let range = step.elements(len).filter(|range| range.start <= range.end && range.end <= len);
                let range = range.ok_or_else(|| out_of_range(len))?;
                (
                    element(),
                    range.start * count_columns(element()),
                    matches!(step, Step::Range(..)).then(|| range.len()),
                    false,
                )
            }
            _ => return self.unreachable(),
        };
        let Some(whole) = self.columns else { return self.unreachable() };
        let spread = Spread { pointers: whole.pointers + 8 * before, is_whole_rows: len.is_none(), ..whole };
        let (part, layout) =
            (Location { len, is_scratch: self.is_scratch, ..Location::one(shape, 0) }, Layout::of(shape));
        if len.is_some() || layout.size == 0 || !(is_opaque || matches!(Split::of(shape), Split::Whole)) {
            return Ok((Location { columns: Some(spread), ..part }, None));
        }
        Ok((Location { address: spread.address(resident, 0, layout)?, ..part }, Some(spread.pointers)))
    }

    /// The spans of a part that is spread. Any other has none.
    pub fn spans(&self, resident: &Resident) -> Result<Vec<ColumnSpan>, Lost> {
        let Some(spread) = self.columns else { return Ok(Vec::new()) };
        let (step, in_each_row) =
            (Layout::of(self.shape).size, self.len.filter(|_| !spread.is_whole_rows).unwrap_or(1));
        let members = members(self.shape);
        let all = (0..if step == 0 { 0 } else { in_each_row })
            .flat_map(|index| members.iter().map(move |member| (index, member)));
        let span = |(column, (index, &(offset, layout))): (usize, (usize, &(usize, Layout)))| {
            let address = spread.address(resident, column, layout)?;
            Ok(ColumnSpan { address, width: layout.size, offset: index * step + offset, step, rows: spread.rows })
        };
        all.enumerate().map(span).collect()
    }
}

/// The device offset and the layout of each member of a part that has a column.
fn members(part: &'static Shape) -> Vec<(usize, Layout)> {
    match Split::of(part) {
        Split::Whole => vec![(0, Layout::of(part))],
        _ => columns_of(part).iter().map(|member| (member.device, Layout::of((member.shape)()))).collect(),
    }
}

impl Spread {
    /// Only these rows of the array.
    pub fn narrowed(self, rows: Range<usize>) -> Self {
        Spread { first_row: rows.start, rows: rows.len(), ..self }
    }

    /// The address of its first row in one of its columns, whose members have this layout.
    fn address(&self, resident: &Resident, column: usize, layout: Layout) -> Result<usize, Lost> {
        let [start, ..] = resident.pointers().get(self.pointers + 8 * column, 1)?;
        require_elements(resident, start, self.len, layout).map(|()| start + self.first_row * layout.size)
    }
}

impl ColumnSpan {
    /// Whether it lies in a part's device form of this size. It must have rows.
    fn fits(&self, size: usize) -> bool {
        self.offset + (self.rows - 1) * self.step + self.width <= size
    }
}

impl Resident {
    /// The device form of a part, as it would be in an ordinary array.
    pub(super) fn gather(&self, spans: &[ColumnSpan], size: usize) -> Result<Vec<u8>> {
        let (stream, pool, mut part) = (self.stream(), WorkerPool::default(), vec![0; size]);
        for span @ &ColumnSpan { address, width, offset, step, rows } in spans.iter().filter(|span| span.rows > 0) {
            let column = receive_bytes(std::slice::from_ref(&(address..address + rows * width)), &stream, &pool)?;
            assert!(span.fits(size));
            // SAFETY: the column has `rows` members, and the part has room for each.
            unsafe { copy_spaced((column.as_ptr(), width), (part.as_mut_ptr().add(offset), step), rows, width) };
        }
        Ok(part)
    }

    /// The reverse. The value is torn if the driver fails after the first column.
    pub(super) fn spread(&mut self, spans: &[ColumnSpan], part: &[u8]) -> Result<()> {
        let (stream, pool) = (self.stream(), WorkerPool::default());
        for (index, span) in spans.iter().filter(|span| span.rows > 0).enumerate() {
            let (&ColumnSpan { address, width, offset, step, rows }, mut column) =
                (span, vec![0; span.rows * span.width]);
            assert!(span.fits(part.len()));
            // SAFETY: the part has a member for each row, and the column has room for them.
            unsafe { copy_spaced((part.as_ptr().add(offset), step), (column.as_mut_ptr(), width), rows, width) };
            // A long column goes up in several copies.
            send_bytes(&column, address, &stream, &pool).inspect_err(|_| self.is_torn = index > 0 || rows > 1)?;
        }
        Ok(())
    }
}
