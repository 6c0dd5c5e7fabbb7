//! Where the pointers are in each type that a root can reach, as walker.cu reads it.

use crate::engine::plan::{Formula, Side, TableHeader, join_row_lens};
use crate::types::layout::{Layout, Member, Record, Tagged, is_nullable};
use crate::types::shape::{Field, Form, Kind, Length, Owner, Pointer, Role, Rule, Shape};
use std::collections::HashMap;
use typeid::ConstTypeId;

/// `Operation` in walker.cu.
#[derive(Clone, Copy)]
enum Operation {
    Unless,
    Inline,
    One,
    Counted,
    Row,
    Ask,
}

type Step = [u64; 5];

#[derive(Default)]
pub(super) struct Table {
    /// The first step, the number of steps, the size and the alignment.
    pub types: Vec<[u64; 4]>,
    pub steps: Vec<Step>,
    pub questions: Vec<Question>,
    indices: HashMap<ConstTypeId, u64>,
    unlisted: Vec<(u64, &'static Shape)>,
}

/// A pointer whose length is a `len` expression, which only the host can evaluate.
pub(super) struct Question {
    /// The struct that has it.
    pub record: Record,
    fields: &'static [Field],
    pointer: Member,
    target: u64,
}

/// Elements for the walker to look through.
#[derive(Clone, Copy)]
pub(super) struct Seed {
    pub address: u64,
    pub type_index: u64,
    pub count: u64,
    pub row_len: u64,
}

impl Table {
    /// The root's type has index 0.
    pub fn of(root: &'static Shape) -> Self {
        let mut table = Table::default();
        table.index_of(root);
        while let Some((index, shape)) = table.unlisted.pop() {
            let mut steps = Vec::new();
            table.list(shape, 0, &mut steps);
            table.types[index as usize] = table.add_steps(&steps, Layout::of(shape));
        }
        table
    }

    fn index_of(&mut self, shape: &'static Shape) -> u64 {
        *self.indices.entry(shape.id()).or_insert_with(|| {
            let index = self.types.len() as u64;
            self.types.push([0; 4]);
            self.unlisted.push((index, shape));
            index
        })
    }

    fn add_steps(&mut self, steps: &[Step], layout: Layout) -> [u64; 4] {
        let first = self.steps.len();
        self.steps.extend(steps);
        [first, steps.len(), layout.stride(), layout.align].map(|number| number as u64)
    }

    fn list(&mut self, shape: &'static Shape, offset: usize, steps: &mut Vec<Step>) {
        match &shape.kind {
            Kind::Transparent(inner) => self.list(inner(), offset, steps),
            Kind::Cell(cell) => self.list((cell.inner)(), offset, steps),
            Kind::Converted(conversion) => self.list((conversion.device)(), offset, steps),
            Kind::Array { element, len } => {
                let mut inside = Vec::new();
                self.list(element(), 0, &mut inside);
                if !inside.is_empty() && *len > 0 {
                    steps.push(step(Operation::Inline, offset, [self.index_of(element()), *len as u64, 0]));
                }
            }
            Kind::Struct(record) => {
                self.list_record(
                    record.fields,
                    &Record::of(record.fields, record.declaration.min_align),
                    offset,
                    steps,
                );
            }
            Kind::Enum(choice) => {
                let tagged = Tagged::of_enum(choice);
                for variant in choice.variants {
                    let mut inside = Vec::new();
                    self.list_record(
                        variant.fields,
                        &Record::of_variant(variant),
                        offset + tagged.payload,
                        &mut inside,
                    );
                    guard(&tagged, variant.discriminant, offset, inside, steps);
                }
            }
            Kind::Option { some, .. } if is_nullable(some()) => self.list(some(), offset, steps),
            Kind::Option { some, .. } => {
                let (tagged, mut inside) = (Tagged::of_option(some()), Vec::new());
                self.list(some(), offset + tagged.payload, &mut inside);
                guard(&tagged, 1, offset, inside, steps);
            }
            Kind::Pointer(pointer) if is_followed(pointer) => {
                let operation = match (pointer.form, pointer.owner) {
                    (Form::Bare, Owner::Raw(_) | Owner::Sequence(_)) => Operation::Row,
                    (Form::Bare, _) => Operation::One,
                    _ => Operation::Counted,
                };
                steps.push(step(operation, offset, [self.index_of((pointer.element)()), 0, 0]));
            }
            Kind::Map(map) => {
                // A hash table starts as a slice of all its slots does, and those that hold no key hold no pointer.
                steps.push(step(Operation::Counted, offset, [self.index_of((map.entry)()), 0, 0]));
                let next = offset + std::mem::offset_of!(TableHeader, next);
                steps.extend(map.capacity.map(|_| step(Operation::One, next, [self.index_of(shape), 0, 0])));
            }
            _ => {}
        }
    }

    fn list_record(&mut self, fields: &'static [Field], record: &Record, offset: usize, steps: &mut Vec<Step>) {
        for &member in &record.members {
            let shape = (member.field.shape)();
            let rule = member.field.lengths.first().map(|length| length.rule);
            match (member.field.role, rule, pointer_in(shape)) {
                (Role::Opaque(_) | Role::Skipped(_), ..) => {}
                (_, None | Some(Rule::Outer), _) => self.list(shape, offset + member.offset, steps),
                (_, Some(Rule::Expression(..)), Some(pointer)) if is_followed(pointer) => {
                    let target = self.index_of((pointer.element)());
                    steps.push(step(Operation::Ask, offset, [self.questions.len() as u64, member.offset as u64, 0]));
                    let record = Record { layout: record.layout, members: record.members.clone() };
                    self.questions.push(Question { record, fields, pointer: member, target });
                }
                // The device does not know the length of any other.
                _ => {}
            }
        }
    }
}

fn step(operation: Operation, offset: usize, [a, b, c]: [u64; 3]) -> Step {
    [operation as u64, offset as u64, a, b, c]
}

/// Appends `inside`, to be skipped unless the tag at `offset` is `tag`.
fn guard(tagged: &Tagged, tag: i128, offset: usize, inside: Vec<Step>, steps: &mut Vec<Step>) {
    if !inside.is_empty() {
        let bytes = tagged.tag.size().min(8) as u64;
        let bits = tag as u64 & (u64::MAX >> (64 - 8 * bytes));
        steps.push(step(Operation::Unless, offset, [bytes, bits, inside.len() as u64]));
        steps.extend(inside);
    }
}

fn pointer_in(shape: &Shape) -> Option<&Pointer> {
    if let Kind::Pointer(pointer) = &shape.kind { Some(pointer) } else { None }
}

/// A `Weak` may dangle, and what it may name is reached through its owner.
fn is_followed(pointer: &Pointer) -> bool {
    !matches!(pointer.owner, Owner::Weak(_) | Owner::Scratch | Owner::Foreign(_))
        && Layout::of((pointer.element)()).size > 0
}

impl Question {
    /// What the pointer leads to, given its struct's bytes. `None` for a length that is no length.
    pub fn answer(&self, bytes: &[u8]) -> Option<Seed> {
        let bytes = bytes.get(..self.record.layout.size)?;
        // SAFETY: these are all the device bytes of the struct.
        let evaluate =
            |length: &Length| unsafe { Formula::in_record(length, self.fields, bytes.as_ptr(), Side::Device) };
        let (length, below) = self.pointer.field.lengths.split_first()?;
        let below = below.iter().filter(|length| matches!(length.rule, Rule::Expression(..)));
        Some(Seed {
            address: u64::from_le_bytes(*bytes[self.pointer.offset..].first_chunk()?),
            type_index: self.target,
            count: evaluate(length)? as u64,
            row_len: join_row_lens(below.map(evaluate))? as u64,
        })
    }
}
