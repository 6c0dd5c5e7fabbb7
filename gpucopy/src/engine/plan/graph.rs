//! Questions about everything that a shape can reach.

use crate::types::layout::{Layout, Record, is_nullable};
use crate::types::shape::{Field, Kind, Owner, Pointer, Raw, Scalar, Shape, Shared, Struct, Weak};
use foldhash::{HashMap, HashSet};
use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use typeid::ConstTypeId;

/// The shapes directly inside this one, or behind it. A link's target is not among them.
fn children(shape: &Shape) -> Vec<&'static Shape> {
    let of_fields = |fields: &'static [Field]| fields.iter().map(|field| (field.shape)());
    match shape.kind {
        Kind::Struct(record) => of_fields(record.fields).collect(),
        Kind::Enum(choice) => choice.variants.iter().flat_map(|variant| of_fields(variant.fields)).collect(),
        Kind::Transparent(inner) | Kind::Array { element: inner, .. } | Kind::Option { some: inner, .. } => {
            vec![inner()]
        }
        Kind::Cell(cell) => vec![(cell.inner)()],
        Kind::Pointer(pointer) => vec![(pointer.element)()],
        Kind::Map(map) => vec![(map.entry)()],
        Kind::Columns(rows) => vec![rows()],
        Kind::Converted(conversion) => vec![(conversion.device)()],
        Kind::Scalar(_)
        | Kind::NonZero(_)
        | Kind::Atomic(_)
        | Kind::Link(_)
        | Kind::Address { .. }
        | Kind::HostOnly => Vec::new(),
    }
}

/// Every shape that `root` can reach, itself included.
pub(crate) fn reachable(root: &'static Shape) -> Vec<&'static Shape> {
    let mut seen = HashSet::from_iter([root.id()]);
    let mut found = vec![root];
    let mut next = 0;
    while let Some(shape) = found.get(next) {
        found.extend(children(shape).into_iter().filter(|child| seen.insert(child.id())));
        next += 1;
    }
    found
}

/// Whether a value's host bytes, copied as they are, are its device form.
pub(crate) fn is_laid_out_alike(shape: &Shape) -> bool {
    shape.size == Layout::of(shape).size
        && match shape.kind {
            _ if shape.size == 0 => true,
            Kind::Scalar(_) | Kind::NonZero(_) | Kind::Atomic(_) | Kind::Address { .. } => true,
            Kind::Transparent(inner) | Kind::Array { element: inner, .. } => is_laid_out_alike(inner()),
            Kind::Struct(record) => Record::members_of(record.fields).all(|member| {
                let inner = (member.field.shape)();
                (inner.size == 0 || member.offset == member.field.offset) && is_laid_out_alike(inner)
            }),
            Kind::Enum(choice) => {
                choice.declaration.min_align == 1 && choice.variants.iter().all(|variant| variant.fields.is_empty())
            }
            _ => false,
        }
}

/// Whether it may be part of an adapter's device form, which is dropped and moved apart from the value.
pub(super) fn owns_its_data(shape: &Shape) -> bool {
    match shape.kind {
        Kind::Pointer(pointer) => {
            matches!(
                pointer.owner,
                Owner::Box | Owner::Sequence(_) | Owner::Scratch | Owner::Raw(Raw::Malloc | Raw::Boxed)
            )
        }
        kind => !matches!(kind, Kind::Link(_)),
    }
}

/// What matters when a host value is dropped.
#[derive(Clone, Copy, Default)]
pub(crate) struct DropFacts {
    /// Its values can be of any depth.
    pub is_deep: bool,
    pub owns_raw: bool,
    /// It holds an `Rc` or an `Arc`.
    pub shares: bool,
    /// It holds a map, whose own drop would leak the rest if one entry's panicked.
    pub has_map: bool,
    /// It holds a `&mut`, a borrowed raw pointer or another library's buffer.
    pub borrows: bool,
    /// Code outside its module can set one of its raw pointers.
    pub exposes_raw: bool,
    /// Dropping it may run the user's code or change the count of an `Rc`, so only the calling thread may.
    pub stays_on_caller: bool,
}

impl DropFacts {
    pub fn of(shape: &'static Shape) -> DropFacts {
        thread_local!(static KNOWN: RefCell<HashMap<ConstTypeId, DropFacts>> = RefCell::default());
        let find = || {
            let mut facts = DropFacts::default();
            facts.visit(shape, &mut HashMap::default());
            facts
        };
        KNOWN.try_with(|known| *known.borrow_mut().entry(shape.id()).or_insert_with(find)).unwrap_or_else(|_| find())
    }

    fn visit(&mut self, shape: &'static Shape, finished: &mut HashMap<ConstTypeId, bool>) {
        if let Some(finished) = finished.get(&shape.id()) {
            self.is_deep |= !finished;
            return;
        }
        self.stays_on_caller |= match shape.kind {
            Kind::Pointer(Pointer {
                owner: Owner::Shared(Shared { atomic, .. }) | Owner::Weak(Weak { atomic, .. }),
                ..
            }) => !atomic,
            Kind::Pointer(Pointer { owner: Owner::Foreign(_), .. })
            | Kind::Map(_)
            | Kind::Converted(_)
            | Kind::HostOnly => shape.drop.is_some(),
            _ => shape.declaration().is_some_and(|declaration| declaration.has_drop),
        };
        match shape.kind {
            Kind::Pointer(Pointer {
                owner: Owner::Raw(Raw::Const | Raw::Mut) | Owner::Borrowed { mutable: true, .. } | Owner::Foreign(_),
                ..
            }) => return self.borrows = true,
            Kind::Pointer(Pointer { owner: Owner::Shared(_), .. }) => self.shares = true,
            Kind::Map(map) => self.has_map |= (map.entry)().drop.is_some(),
            Kind::Struct(record) => self.exposes_raw |= record.fields.iter().any(|field| field.exposed),
            Kind::Pointer(Pointer { owner: Owner::Raw(_), .. }) => self.owns_raw = true,
            Kind::Pointer(Pointer { owner: Owner::Weak(_) | Owner::Borrowed { .. } | Owner::Scratch, .. })
            | Kind::Converted(_) => return,
            _ => {}
        }
        finished.insert(shape.id(), false);
        children(shape).into_iter().for_each(|child| self.visit(child, finished));
        finished.insert(shape.id(), true);
    }
}

/// Equal for two types that a kernel cannot tell apart, such as `Cell<usize>` and `u64`.
pub(crate) fn signature(shape: &'static Shape) -> u64 {
    fn describe(shape: &'static Shape, hasher: &mut DefaultHasher) {
        match shape.kind {
            Kind::Scalar(scalar) | Kind::NonZero(scalar) | Kind::Atomic(scalar) => {
                let same = match scalar {
                    Scalar::Usize => Scalar::U64,
                    Scalar::Isize => Scalar::I64,
                    other => other,
                };
                return same.hash(hasher);
            }
            Kind::Struct(Struct { fields: [_], .. }) if shape.is_projected() => {}
            Kind::Struct(record) if record.declaration.namespace != "gpucopy" => return shape.id().hash(hasher),
            Kind::Struct(record) => (record.declaration.name, record.fields.len()).hash(hasher),
            Kind::Enum(_) | Kind::Address { .. } | Kind::HostOnly => return shape.id().hash(hasher),
            Kind::Array { len, .. } => ("array", len).hash(hasher),
            Kind::Option { some, .. } if !is_nullable(some()) => "option".hash(hasher),
            Kind::Pointer(pointer) => ("pointer", pointer.form).hash(hasher),
            Kind::Link(target) => {
                ("pointer", crate::types::shape::Form::Bare).hash(hasher);
                describe(target(), hasher);
            }
            Kind::Map(map) => ("map", map.capacity.is_some()).hash(hasher),
            Kind::Columns(_) => "columns".hash(hasher),
            Kind::Option { .. } | Kind::Transparent(_) | Kind::Cell(_) | Kind::Converted(_) => {}
        }
        children(shape).into_iter().for_each(|child| describe(child, hasher));
    }
    let mut hasher = DefaultHasher::new();
    describe(shape, &mut hasher);
    hasher.finish()
}
