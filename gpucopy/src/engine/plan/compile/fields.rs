//! The steps of structs and enums, and what each field's attributes do to its own.

use super::pointers::raw_levels;
use super::{Compiler, FieldContext};
use crate::engine::plan::length::{LengthOperand, Side};
use crate::engine::plan::numbers::NumberEnum;
use crate::engine::plan::program::{Arm, Choice, Class, Number, Op, Step};
use crate::engine::plan::steps::{all, has_targets, is_leaf, push};
use crate::types::field::Steps;
use crate::types::layout::{Member, Record, Tagged};
use crate::types::shape::{Enum, Field, Kind, Length, Operand, Owner, Raw, Role, Scalar, Shape, Struct};
use crate::types::shape::{Rule, ValidateFn, VariantAccess};

impl Compiler {
    pub(super) fn record(&mut self, shape: &'static Shape, record: &Struct, at: &FieldContext, out: &mut Vec<Step>) {
        Record::misfit(record).into_iter().for_each(|reason| self.refuse(at, &reason));
        self.validation(record.declaration.validate, at, out);
        let members = Record::of(record.fields, 1).members;
        if members.iter().any(|member| member.field.is_unchecked && member.layout.size > 0) {
            self.note_unchecked(at, "has bytes that travel as they are, which may not be valid for it");
        }
        // Fields with a `len` go first: the build reads their old lengths before it overwrites the fields that give
        // them.
        let (counted, others): (Vec<&Member>, _) = members.iter().partition(|member| !member.field.lengths.is_empty());
        let place = |member: &Member| FieldContext {
            host: at.host + member.field.offset,
            device: at.device + member.offset,
            label: format!("{}.{}", at.label, member.field.name),
            ..*at
        };
        for member in counted.into_iter().chain(others) {
            for (operand, LengthOperand { offsets: [host, device], scalar, .. }) in
                fixed_operands(member.field, record.fields)
            {
                let label = format!("{}.{}", at.label, Steps(operand));
                out.push(Step {
                    host: at.host + host,
                    device: at.device + device,
                    label,
                    op: Op::Unchanged(scalar.size()),
                });
            }
            let at = place(member);
            if member.field.is_aligned_in(shape) {
                self.member(member, record.fields, &at, out);
            } else {
                self.packed_member(member, record.fields, &at, out);
            }
        }
    }

    fn validation(&mut self, validate: Option<ValidateFn>, at: &FieldContext, out: &mut Vec<Step>) {
        self.program.validates |= validate.is_some();
        out.extend(validate.map(|validate| at.step(Op::Validate(validate))));
    }

    fn packed_member(&mut self, member: &Member, siblings: &'static [Field], at: &FieldContext, out: &mut Vec<Step>) {
        let mut steps = Vec::new();
        let at = FieldContext { moves: true, ..at.clone() };
        self.member(member, siblings, &at, &mut steps);
        let needs_alignment = |op: &Op| match op {
            Op::Follow(follow) => !matches!(follow.owner, Owner::Box | Owner::Raw(_) | Owner::Scratch),
            op => matches!(op, Op::Choice(_)),
        };
        let needs_its_place = |op: &Op| {
            matches!(
                op,
                Op::Cell(..)
                    | Op::Map(_)
                    | Op::Columns(_)
                    | Op::Convert(..)
                    | Op::Validate(_)
                    | Op::Number(Number { atomic: true, .. })
            )
        };
        let is_bytewise = all(&steps, &|op| !needs_alignment(op));
        // A length function takes a reference to the struct that has the pointer, which here is the field.
        let needs_a_reference =
            |op: &Op| member.field.lengths.is_empty() && matches!(op, Op::Follow(follow) if follow.has_function());
        if !all(&steps, &|op| !needs_its_place(op) && !needs_a_reference(op))
            || !(is_bytewise || member.field.lengths.is_empty())
        {
            self.refuse(
                &at,
                "is not aligned in its packed struct, and cannot be walked there; box it, or drop `packed`",
            );
        } else if is_bytewise {
            steps.into_iter().for_each(|step| push(out, step));
        } else {
            steps.clear();
            self.member(member, siblings, &at.inside(), &mut steps);
            out.push(at.step(Op::Unaligned((member.field.shape)(), steps)));
        }
    }

    fn member(&mut self, member: &Member, siblings: &'static [Field], at: &FieldContext, out: &mut Vec<Step>) {
        match member.field.role {
            Role::Skipped(make) | Role::Opaque(make) => {
                let index = self.default_of(make, (member.field.shape)());
                out.push(at.step(Op::Host(index)));
            }
            Role::ReadOnly if at.class == Class::Copied => {
                let mut steps = Vec::new();
                let inner = FieldContext { class: Class::ReadOnly, host: 0, device: 0, ..at.clone() };
                self.travelling(member, siblings, &inner, &mut steps);
                out.push(Step { label: String::new(), ..at.step(Op::ReadOnly(steps)) });
            }
            Role::WriteOnly if at.class == Class::Copied && !self.for_host => {
                self.travelling(member, siblings, &FieldContext { class: Class::WriteOnly, ..at.clone() }, out);
            }
            Role::ReadOnly if at.class == Class::WriteOnly => {
                self.refuse(at, "is `read_only` inside a field that is `write_only`; remove one of the two");
            }
            _ => self.travelling(member, siblings, at, out),
        }
    }

    fn travelling(&mut self, member: &Member, siblings: &'static [Field], at: &FieldContext, out: &mut Vec<Step>) {
        let (field, shape) = (member.field, (member.field.shape)());
        match &shape.kind {
            Kind::Pointer(pointer)
                if (field.keep_capacity || !field.lengths.is_empty())
                    && (!self.for_host || matches!(pointer.owner, Owner::Raw(_))) =>
            {
                if field.exposed && self.program.exposed.is_none() {
                    self.program.exposed = Some(self.path_to(at));
                }
                match self.counted(member, siblings, pointer, at) {
                    Ok(follow) => out.push(at.step(Op::Follow(Box::new(follow)))),
                    Err(reason) => self.refuse(at, &reason),
                }
            }
            _ => self.value(shape, at, out),
        }
    }

    pub(super) fn choice(&mut self, shape: &'static Shape, choice: &Enum, at: &FieldContext, out: &mut Vec<Step>) {
        self.validation(choice.declaration.validate, at, out);
        let tagged = Tagged::of_enum(choice);
        let len = self.path.len();
        self.path += &at.label;
        let mut arms = Vec::new();
        for variant in choice.variants {
            let members = Record::of_variant(variant).members;
            let mut fields = Vec::new();
            for member in &members {
                let label = format!(".{}.{}", variant.name, member.field.name);
                let mut steps = Vec::new();
                self.member(
                    member,
                    variant.fields,
                    &FieldContext { device: tagged.payload + member.offset, label, ..at.inside() },
                    &mut steps,
                );
                fields.push(((member.field.shape)(), steps));
            }
            arms.push(arm(variant.discriminant, fields));
        }
        self.path.truncate(len);
        out.push(at.step(self.choice_of(shape, choice.access, Some(tagged.tag), arms)));
    }

    pub(super) fn choice_of(
        &self,
        shape: &'static Shape,
        access: VariantAccess,
        tag: Option<Scalar>,
        arms: Vec<Arm>,
    ) -> Op {
        let counts_up = arms.iter().zip(0..).all(|(arm, index)| arm.discriminant == index);
        let index_size = tag.filter(|_| counts_up).map_or(0, Scalar::size);
        // A part that has been refused has no steps, and so would look plain.
        let numbers =
            tag.filter(|_| self.program.refusal.is_none()).and_then(|_| NumberEnum::of(shape, &access, &arms));
        Op::Choice(Box::new(Choice { shape, access, tag, arms, index_size, numbers }))
    }
}

pub(super) fn arm(discriminant: i128, fields: Vec<(&'static Shape, Vec<Step>)>) -> Arm {
    Arm { discriminant, has_addresses: fields.iter().any(|(_, steps)| !is_leaf(steps) || has_targets(steps)), fields }
}

/// The integers that give a raw pointer's length, if a download keeps the pointer or one of them. If
/// the others could change, the pointer would no longer be good for its length.
fn fixed_operands(field: &Field, siblings: &'static [Field]) -> Vec<(Operand, LengthOperand)> {
    let (levels, innermost) = raw_levels((field.shape)());
    let operands = field.lengths.iter().flat_map(Length::operands).filter(|_| !levels.is_empty());
    let operands: Vec<_> = operands
        .filter_map(|operand| Some((*operand, LengthOperand::find(siblings, operand, Side::Device)?)))
        .collect();
    let is_fixed = levels.contains(&Raw::Const)
        || (field.lengths.len() > levels.len() && may_keep_an_outer_length(innermost))
        || matches!(field.role, Role::ReadOnly)
        || operands.iter().any(|(_, integer)| integer.is_read_only);
    if is_fixed { operands } else { Vec::new() }
}

/// Whether a download may leave alone a pointer with `len = super` in this type. It errs towards yes.
fn may_keep_an_outer_length(shape: &'static Shape) -> bool {
    let may_keep = |field: &Field| match (field.lengths.first(), (field.shape)()) {
        (Some(Length { rule: Rule::Outer, .. }), shape) => {
            matches!(field.role, Role::ReadOnly) || raw_levels(shape).0.contains(&Raw::Const)
        }
        (_, shape) => may_keep_an_outer_length(shape),
    };
    match shape.kind {
        Kind::Struct(record) => shape.is_upload_only() || record.fields.iter().any(may_keep),
        Kind::Array { element, .. } => may_keep_an_outer_length(element()),
        Kind::Scalar(_) | Kind::Pointer(_) | Kind::Link(_) | Kind::HostOnly | Kind::Address { .. } => false,
        _ => true,
    }
}
