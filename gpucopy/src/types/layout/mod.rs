//! The device's side of a shape: sizes, alignments and offsets, by the rules of C.
//!
//! The transfer engine and the header both read it, so they cannot disagree.

mod columns;

pub(crate) use columns::{MOST_COLUMNS, Split, columns_of, count_columns, count_members};
pub(crate) use columns::{count_columns_of_field, element_in_columns, members_of};

use crate::types::shape::{Enum, Field, Form, Kind, Map, Owner, Placement, Pointer, Scalar, Shape, Struct, Variant};
use std::hint::select_unpredictable;

/// The size and alignment of a type on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    /// 0 for a type that is left out where it is a field.
    pub size: usize,
    pub align: usize,
}

impl Layout {
    const NOTHING: Self = Layout { size: 0, align: 1 };
    /// `gpucopy::detail::HashTable`.
    pub const HASH_TABLE: Self = Self::words(8);

    const fn words(count: usize) -> Self {
        Layout { size: 8 * count, align: 8 }
    }

    /// C++'s `sizeof`: an empty struct takes a byte, or its alignment.
    pub fn stride(self) -> usize {
        self.size.max(self.align)
    }

    pub fn of(shape: &Shape) -> Self {
        match &shape.kind {
            Kind::Scalar(scalar) | Kind::NonZero(scalar) | Kind::Atomic(scalar) => Self::of_scalar(*scalar),
            Kind::Transparent(inner) => Self::of(inner()),
            Kind::Cell(cell) => Self::of((cell.inner)()),
            Kind::Converted(conversion) => Self::of((conversion.device)()),
            Kind::Array { element, len } => {
                let element = Self::of(element());
                Layout { size: element.size * len, align: element.align }
            }
            Kind::Struct(record) => Record::of(record.fields, record.declaration.min_align).layout,
            Kind::Enum(choice) => Tagged::of_enum(choice).layout,
            Kind::Option { some, .. } if is_nullable(some()) => Self::words(1),
            Kind::Option { some, .. } => Tagged::of_option(some()).layout,
            Kind::Pointer(pointer) => Self::of_form(pointer.form),
            Kind::Map(Map { capacity: Some(_), .. }) => Self::HASH_TABLE,
            Kind::Map(_) => Self::of_form(Form::Slice),
            // A pointer for each column, and then the length.
            Kind::Columns(_) => Self::words(element_in_columns(shape).map_or(0, count_columns) + 1),
            Kind::Link(_) | Kind::Address { .. } => Self::words(1),
            Kind::HostOnly => Self::NOTHING,
        }
    }

    /// A field's layout, which differs from its type's where it has a `len`.
    pub fn of_field(field: &Field) -> Self {
        if field.lengths.is_empty() { Self::of((field.shape)()) } else { Self::words(1) }
    }

    fn of_scalar(scalar: Scalar) -> Self {
        Layout { size: scalar.size(), align: scalar.size() }
    }

    pub fn of_form(form: Form) -> Self {
        Self::words(match form {
            Form::Bare => 1,
            Form::Slice => 2,
            Form::Vec => 3,
        })
    }
}

/// Whether `Option` of this type is the same `T*`, with null for `None`.
pub(crate) fn is_nullable(shape: &Shape) -> bool {
    let Kind::Pointer(Pointer { form: Form::Bare, owner, element }) = shape.kind else { return false };
    matches!(owner, Owner::Box | Owner::Shared(_) | Owner::Weak(_))
        || matches!(element().kind, Kind::Scalar(Scalar::CChar))
}

/// Where an array of this many bytes starts, so that kernels can use wide loads.
#[inline]
pub(crate) fn array_align(bytes: usize, element_align: usize) -> usize {
    select_unpredictable(bytes >= 1024, element_align.max(256), short_array_align(bytes, element_align))
}

/// The same for fewer than 1,024 bytes.
#[inline]
pub(crate) fn short_array_align(bytes: usize, element_align: usize) -> usize {
    // A branch would often be guessed wrong among short strings.
    select_unpredictable(bytes >= 16, element_align.max(16), element_align)
}

/// The fields of a struct or a variant, placed.
pub(crate) struct Record {
    pub layout: Layout,
    /// One for each field, those that are left out too.
    pub members: Vec<Member>,
}

#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub field: &'static Field,
    pub offset: usize,
    pub layout: Layout,
}

impl Record {
    pub fn of(fields: &'static [Field], min_align: usize) -> Self {
        let members: Vec<_> = Self::members_of(fields).collect();
        let present =
            members.iter().filter(|member| member.layout.size > 0 || member.field.placement == Placement::Aligning);
        let align = present.map(|member| member.layout.align).fold(min_align, usize::max);
        let end = members.iter().map(|member| member.offset + member.layout.size).max().unwrap_or(0);
        Record { layout: Layout { size: end.next_multiple_of(align), align }, members }
    }

    pub fn members_of(fields: &'static [Field]) -> impl Iterator<Item = Member> {
        fields.iter().scan(0usize, |end, field| {
            let mut layout = Layout::of_field(field);
            let offset = match field.placement {
                Placement::Next if layout.size == 0 => *end,
                Placement::Next => end.next_multiple_of(layout.align),
                Placement::Aligning => {
                    layout.align = if layout.size == 0 { (field.shape)().align } else { layout.align };
                    end.next_multiple_of(layout.align)
                }
                Placement::HostOffset => field.offset,
            };
            *end = offset + layout.size;
            Some(Member { field, offset, layout })
        })
    }

    /// Why a struct with `unsafe(rest = bytes)` cannot have its fields where the host has them.
    pub fn misfit(record: &Struct) -> Option<String> {
        let mut placed =
            Self::members_of(record.fields).filter(|member| member.field.placement == Placement::HostOffset);
        placed.find_map(|Member { field, offset, layout }| {
            let is_aligned = offset.is_multiple_of(layout.align) && layout.align <= record.declaration.min_align;
            let fault = match layout.size {
                size if size != (field.shape)().size => "has another size on the device than on the host",
                0 => return None,
                _ if is_aligned => return None,
                _ => "would not be aligned on the device",
            };
            Some(format!(
                "lists `{}` beside `unsafe(rest = bytes)`, but that field {fault}; leave it out of the list, or list \
                 every field and remove `unsafe(rest = bytes)`",
                field.name
            ))
        })
    }

    pub fn of_variant(variant: &Variant) -> Self {
        Self::of(variant.fields, 1)
    }
}

/// A tag at offset 0, and then a union of the variants that have bytes.
pub(crate) struct Tagged {
    pub layout: Layout,
    pub tag: Scalar,
    /// The offset of the union.
    pub payload: usize,
}

impl Tagged {
    pub fn of_enum(choice: &Enum) -> Self {
        let fits_int = choice.variants.iter().all(|variant| i32::try_from(variant.discriminant).is_ok());
        let tag = choice.repr.unwrap_or(if fits_int { Scalar::I32 } else { Scalar::I64 });
        let payloads = choice.variants.iter().map(|variant| Record::of_variant(variant).layout);
        Self::new(tag, payloads, choice.declaration.min_align)
    }

    /// `gpucopy::Option<T>`.
    pub fn of_option(some: &Shape) -> Self {
        Self::new(Scalar::Bool, [Layout::of(some)].into_iter(), 1)
    }

    fn new(tag: Scalar, payloads: impl Iterator<Item = Layout>, min_align: usize) -> Self {
        let union = payloads
            .filter(|payload| payload.size > 0)
            .fold(Layout::NOTHING, |all, one| Layout { size: all.size.max(one.size), align: all.align.max(one.align) });
        let payload = tag.size().next_multiple_of(union.align);
        let align = tag.size().max(union.align).max(min_align);
        Tagged { layout: Layout { size: (payload + union.size).next_multiple_of(align), align }, tag, payload }
    }
}
