//! The steps of pointers: where each one's length comes from, and the plan of what it points at.

use super::{Compiler, FieldContext, Use, index_in};
use crate::engine::plan::follow::{Count, Follow, RowLensRule};
use crate::engine::plan::graph::is_laid_out_alike;
use crate::engine::plan::length::Formula;
use crate::engine::plan::program::{Class, ObjectKind, Op, Sharing, Step};
use crate::types::layout::Member;
use crate::types::shape::{Field, Form, Kind, Length, Owner, Pointer, Raw, Role, Rule, Scalar, Shape};
use std::hash::{Hash, Hasher};

/// The lengths that a field gives to the levels below a pointer.
#[derive(Clone, Copy)]
pub(super) struct RowLengths {
    lengths: &'static [Length],
    /// The host offset of the field in its struct.
    offset: usize,
}

impl RowLengths {
    pub const NONE: RowLengths = RowLengths { lengths: &[], offset: 0 };

    fn identity(&self) -> Option<(*const Length, usize)> {
        self.lengths.first().map(|first| (std::ptr::from_ref(first), self.offset))
    }
}

impl PartialEq for RowLengths {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for RowLengths {}

impl Hash for RowLengths {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity().hash(hasher);
    }
}

/// The kind of each level of raw pointer in a shape, outermost first, and what lies behind the last.
pub(super) fn raw_levels(mut shape: &'static Shape) -> (Vec<Raw>, &'static Shape) {
    let mut levels = Vec::new();
    while let Kind::Pointer(Pointer { owner: Owner::Raw(raw), element, .. }) = shape.kind {
        levels.push(raw);
        shape = element();
    }
    (levels, shape)
}

impl Compiler {
    /// A pointer that no attribute gives a length.
    pub(super) fn follow(&mut self, shape: &'static Shape, pointer: &Pointer, at: &FieldContext) -> Follow {
        let count = match (pointer.form, pointer.owner) {
            _ if matches!((pointer.element)().kind, Kind::Scalar(Scalar::CChar)) => Count::Terminated,
            (Form::Bare, Owner::Sequence(_)) => Count::Bare,
            (Form::Bare, _) => Count::One,
            _ => Count::Stored,
        };
        self.follow_with(shape, pointer, count, RowLengths::NONE, at)
    }

    /// A field with a length or with `keep_capacity`. The error is the rest of a sentence that starts with its path.
    pub(super) fn counted(
        &mut self,
        member: &Member,
        siblings: &'static [Field],
        pointer: &Pointer,
        at: &FieldContext,
    ) -> Result<Follow, String> {
        let (field, shape) = (member.field, (member.field.shape)());
        let Some((length, below)) = field.lengths.split_first() else {
            return Ok(Follow { keep_capacity: field.keep_capacity, ..self.follow(shape, pointer, at) });
        };
        let (levels, innermost) = raw_levels(shape);
        if (1..field.lengths.len()).contains(&levels.len()) && matches!(innermost.kind, Kind::Pointer(_)) {
            return Err("has an `inner_len`, but points at a container or another pointer, which has its own length; \
                        remove `inner_len`, which is for structs with `len = super`"
                .to_owned());
        }
        let formula = |length| Formula::new(length, member, siblings);
        let count = match length.rule {
            Rule::Expression(..) => Count::Formula(formula(length)?),
            Rule::Function(function) => Count::Function(function, field.offset),
            Rule::Outer if at.has_outer_len => Count::Row,
            Rule::Outer => {
                return Err("has `len = super`, but no pointer with an `inner_len` leads to its struct; \
                            transfer the struct that has that pointer, and give it `unsafe(len = ..., inner_len = ...)`"
                    .to_owned());
            }
            Rule::Terminated => Count::Terminated,
        };
        if field.lengths.iter().any(|length| matches!(length.rule, Rule::Function(_))) {
            self.note_unchecked(at, "has a length function, which may not agree with the saved array");
            self.program.walks_run_users_code = true;
        }
        let row_lens_rule = match below.first().map(|length| length.rule) {
            Some(Rule::Function(_)) => RowLensRule::ByFunction,
            Some(Rule::Expression(..)) => {
                let expressions = below.iter().filter(|length| matches!(length.rule, Rule::Expression(..)));
                RowLensRule::Formulas(expressions.map(formula).collect::<Result<_, _>>()?)
            }
            _ => RowLensRule::None,
        };
        let follow = self.follow_with(shape, pointer, count, RowLengths { lengths: below, offset: field.offset }, at);
        // `len = 1` is how C says `Option<Box<T>>`.
        let is_one = matches!((length.rule, pointer.owner), (Rule::Expression([], value), Owner::Raw(_)) if value(&[]) == Some(1));
        let optional = follow.optional || is_one || length.is_nullable;
        let is_read_only = matches!(field.role, Role::ReadOnly);
        Ok(Follow { form: Form::Bare, row_lens_rule, optional, is_indexed: !is_one, is_read_only, ..follow })
    }

    /// One pointer of the table of a `T**`.
    pub(super) fn row(&mut self, shape: &'static Shape, pointer: &Pointer, own: RowLengths, at: &FieldContext) -> Step {
        let (length, below) = (&own.lengths[0], RowLengths { lengths: &own.lengths[1..], ..own });
        let count = match length.rule {
            Rule::Function(function) => Count::RowFunction(function, own.offset),
            Rule::Terminated => Count::Terminated,
            Rule::Expression(..) | Rule::Outer => Count::Row,
        };
        let has_rows = below.lengths.first().is_some_and(|length| matches!(length.rule, Rule::Expression(..)));
        let follow = self.follow_with(shape, pointer, count, below, at);
        let (row_lens_rule, optional) =
            (if has_rows { RowLensRule::Rest } else { RowLensRule::None }, follow.optional || length.is_nullable);
        at.step(Op::Follow(Box::new(Follow { row_lens_rule, optional, is_row: true, ..follow })))
    }

    fn follow_with(
        &mut self,
        shape: &'static Shape,
        pointer: &Pointer,
        count: Count,
        rows: RowLengths,
        at: &FieldContext,
    ) -> Follow {
        let (Pointer { owner, form, .. }, element) = (*pointer, (pointer.element)());
        let is_indexed = !matches!(count, Count::One);
        let mut usage = Use { temporary: at.temporary, rows, ..Use::of(at.class) };
        match owner {
            Owner::Scratch => usage.class = Class::Scratch,
            Owner::Raw(Raw::Malloc) if element.align > 16 => {
                self.refuse(at, "needs more alignment than `malloc` gives; use `owned = boxed`");
            }
            Owner::Box | Owner::Sequence(_) | Owner::Borrowed { mutable: true, .. } => {}
            Owner::Raw(Raw::Mut | Raw::Malloc | Raw::Boxed) => {}
            _ if at.class == Class::WriteOnly => {
                self.refuse(at, "is `write_only`, but does not own what it points at; remove the attribute");
            }
            Owner::Borrowed { .. } | Owner::Raw(Raw::Const) => usage.class = Class::ReadOnly,
            Owner::Foreign(_) if !is_laid_out_alike(element) => self.refuse(
                at,
                "is a buffer whose elements are laid out one way on the host and another in a kernel; \
                 make their type `#[repr(C)]`, with no pointers, skipped fields, `Option`s or enums with fields",
            ),
            Owner::Foreign(_) => usage.class = Class::Scratch,
            Owner::Shared(_) | Owner::Weak(_) => usage.holds_objects = !is_indexed,
        }
        // In a `write_only` `T**`, only the rows stay behind. The table of their addresses still goes up.
        let is_table = matches!(
            element.kind,
            Kind::Pointer(Pointer { form: Form::Bare, owner: Owner::Sequence(_) | Owner::Raw(_), .. })
        );
        if usage.class == Class::WriteOnly && is_indexed && is_table {
            (usage.class, usage.has_write_only_rows) = (Class::Copied, true);
        }
        self.program.has_raw |= matches!(owner, Owner::Raw(_));
        self.program.borrows_raw |= matches!(owner, Owner::Raw(Raw::Const | Raw::Mut));
        let sharing = match owner {
            Owner::Shared(shared) => Some(Sharing::Counted { atomic: shared.atomic, form }),
            Owner::Weak(weak) => Some(Sharing::Counted { atomic: weak.atomic, form }),
            Owner::Borrowed { .. } => Some(Sharing::Reference),
            Owner::Raw(raw) => Some(Sharing::Raw(raw)),
            Owner::Box | Owner::Sequence(_) | Owner::Scratch | Owner::Foreign(_) => None,
        };
        let object_kind = sharing.map_or(0, |sharing| {
            let kind = ObjectKind { element: element.id(), sharing };
            index_in(&mut self.program.object_kinds, kind, |other| *other == kind)
        });
        Follow {
            shape,
            owner,
            form,
            plan: self.request(element, usage, self.path_to(at) + if is_indexed { "[_]" } else { "" }),
            // A C string may be null.
            optional: matches!((&count, owner), (Count::Terminated, Owner::Raw(_))),
            count,
            row_lens_rule: RowLensRule::None,
            is_indexed,
            is_row: false,
            keep_capacity: false,
            is_read_only: false,
            is_child: false,
            object_kind,
        }
    }
}
