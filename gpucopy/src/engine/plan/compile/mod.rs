//! Compiles shapes into plans. Recursion follows only what lies inside a type, so it is bounded by
//! the type's text; what lies behind a pointer goes on a work list.

mod containers;
mod fields;
mod pointers;

use super::follow::Follow;
use super::graph::{DropFacts, owns_its_data, reachable, signature};
use super::program::{AdaptedType, Class, FixedArray, Number, Op, Plan, Program, Site, Step, TargetType};
use super::steps::{
    all, bytes_written, find_children, has_end_at, has_same_bytes, has_targets, is_array_by_the_strip, is_leaf,
    is_plain, push,
};
use crate::DeviceCopy;
use crate::types::layout::{Layout, Member, Record, Tagged, is_nullable};
use crate::types::shape::{DefaultFn, Kind, Owner, Pointer, Scalar, Shape};
use fields::arm;
use foldhash::HashMap;
use pointers::RowLengths;
use typeid::ConstTypeId;

/// `for_host`: it is only for walking host values, so `write_only` and a container's `len` hide nothing.
pub(super) fn program(root: &'static Shape, for_host: bool) -> Program {
    let mut compiler = Compiler { for_host, ..Compiler::default() };
    for shape in reachable(root) {
        if let Kind::Link(target) = shape.kind
            && compiler.target_type_of(target()).is_none()
        {
            let (shape, device) = (target(), Layout::of(target()));
            // A member of no size is not aligned on the device.
            let device_shift = if device.size == 0 { 0 } else { device.align.ilog2() };
            let target = |is_end| TargetType { shape, is_end, host_shift: shape.align.ilog2(), device_shift };
            compiler.program.target_types.extend([false, true].map(target));
        }
    }
    compiler.request(root, Use::of(Class::Root), String::new());
    compiler.request(u8::SHAPE, Use { temporary: true, ..Use::of(Class::Copied) }, String::new());
    while let Some((shape, usage, path)) = compiler.requests.get(compiler.program.plans.len()).cloned() {
        compiler.path = path;
        let plan = compiler.plan(shape, usage);
        compiler.program.plans.push(plan);
    }
    // The calling thread converts too, and the user's code there could set a `Cell` that another thread is reading.
    if compiler.has_unguarded_cell {
        compiler.program.adapters.iter_mut().for_each(|adapter| adapter.on_any_thread = false);
    }
    compiler.program.walks_run_users_code |= for_host || !compiler.program.adapters.is_empty();
    super::reach::settle(&mut compiler.program);
    compiler.program.trusts_counts = super::reach::trusts_counts(&compiler.program);
    let runs_users_code = !compiler.program.adapters.is_empty() || compiler.program.validates;
    // Nothing stops such code from replacing the contents of a `Cell` while they are being walked.
    if let Some(path) = compiler.open_cell.filter(|_| runs_users_code) {
        compiler.program.refusal.get_or_insert(format!(
            "`{path}` is a `Cell` that holds more than numbers, in a value that also runs an adapter or `validate`; \
             use `RefCell`"
        ));
    }
    if let Some(path) = compiler.lending_cell.filter(|_| compiler.program.validates) {
        compiler.program.refusal.get_or_insert(format!(
            "`{path}` is a cell or a lock around a `&mut`, a raw pointer or another library's buffer, which \
             `validate` could keep or change; move that out of the cell"
        ));
    }
    compiler.program
}

/// All that makes two plans of one type differ.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Use {
    class: Class,
    /// It is part of an adapter's device form, so no link can point at it.
    temporary: bool,
    /// It is a table of bare pointers, which go up, to rows that are `write_only`.
    has_write_only_rows: bool,
    /// Its elements are single objects of an `Rc` or an `Arc`.
    holds_objects: bool,
    within: Within,
    rows: RowLengths,
}

impl Use {
    fn of(class: Class) -> Self {
        Use {
            class,
            temporary: false,
            has_write_only_rows: false,
            holds_objects: false,
            within: Within::Array,
            rows: RowLengths::NONE,
        }
    }
}

/// What a plan's elements lie in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Within {
    Array,
    Map,
    /// The slots of a hash table, or its words. Only some of them may be written.
    Table,
    /// A column, in which the members of an element do not lie as they do on the host.
    Column,
    /// They are only this member of a map's entries, which need not lie beside the other on the host.
    Entry(usize),
}

/// Where a part lies in its element, and what holds for it there.
#[derive(Clone)]
struct FieldContext {
    host: usize,
    device: usize,
    label: String,
    /// The class of what it points at.
    class: Class,
    temporary: bool,
    /// Its host address is not its final one, so no link can point at it.
    moves: bool,
    /// An `inner_len` above its block gives the length for fields with `len = super`.
    has_outer_len: bool,
}

impl FieldContext {
    fn step(&self, op: Op) -> Step {
        Step { host: self.host, device: self.device, label: self.label.clone(), op }
    }

    /// The start of a nested list of steps.
    fn inside(&self) -> FieldContext {
        FieldContext { host: 0, device: 0, label: String::new(), ..*self }
    }
}

#[derive(Default)]
struct Compiler {
    program: Program,
    requests: Vec<(&'static Shape, Use, String)>,
    /// By the id of the shape, and its address if it is a projection.
    known: HashMap<(ConstTypeId, usize, Use), usize>,
    /// One way from the root to the steps being compiled, for messages.
    path: String,
    has_unguarded_cell: bool,
    open_cell: Option<String>,
    /// The path of the first cell around something that a trial value only borrows, which `validate` could then reach.
    lending_cell: Option<String>,
    for_host: bool,
}

impl Compiler {
    fn request(&mut self, shape: &'static Shape, usage: Use, path: String) -> usize {
        let address = if shape.is_projected() { std::ptr::from_ref(shape).addr() } else { 0 };
        *self.known.entry((shape.id(), address, usage)).or_insert_with(|| {
            self.requests.push((shape, usage, path));
            self.requests.len() - 1
        })
    }

    fn target_type_of(&self, shape: &Shape) -> Option<usize> {
        // A byte of a C string is a `c_char` too.
        let is_scalar = |shape: &Shape| matches!(shape.kind, Kind::Scalar(_));
        let is_same = |other: &Shape| {
            other.id() == shape.id() || (is_scalar(other) && is_scalar(shape) && other.host_id() == shape.host_id())
        };
        self.program.target_types.iter().position(|target| is_same(target.shape))
    }

    /// The target that a value of this shape is here, if links can point at it.
    fn target_type_at(&self, shape: &Shape, at: &FieldContext) -> Option<usize> {
        self.target_type_of(shape).filter(|_| !at.temporary && !at.moves)
    }

    /// The target that the end of an array of this shape is here.
    fn end_at(&self, element: &Shape, at: &FieldContext) -> Option<usize> {
        self.target_type_at(element, at)
            .filter(|_| element.size > 0 && Layout::of(element).size > 0)
            .map(|target| target + 1)
    }

    fn add_site(&mut self, target_type: usize, at: &FieldContext, out: &mut Vec<Step>) {
        push(out, at.step(Op::Site(Site { id: self.program.sites, target_type, count: 1, stride: 0 })));
        self.program.sites += 1;
    }

    fn path_to(&self, at: &FieldContext) -> String {
        format!("{}{}", self.path, at.label).trim_start_matches('.').to_owned()
    }

    fn note_unchecked(&mut self, at: &FieldContext, reason: &'static str) {
        if self.program.unchecked.is_none() {
            self.program.unchecked = Some((self.path_to(at), reason));
        }
    }

    fn refuse(&mut self, at: &FieldContext, reason: &str) {
        let path = self.path_to(at);
        self.program.refusal.get_or_insert(if path.is_empty() {
            format!("it {reason}")
        } else {
            format!("`{path}` {reason}")
        });
    }

    fn plan(&mut self, shape: &'static Shape, usage: Use) -> Plan {
        let class = match usage.class {
            _ if usage.has_write_only_rows => Class::WriteOnly,
            Class::ReadOnly => Class::ReadOnly,
            _ => Class::Copied,
        };
        let moves = usage.within != Within::Array;
        let (temporary, has_outer_len) = (usage.temporary, usage.rows != RowLengths::NONE);
        let at = FieldContext { host: 0, device: 0, label: String::new(), class, temporary, moves, has_outer_len };
        let end = self.end_at(shape, &at).filter(|_| usage.class.goes_up());
        let mut steps = match (usage.within, shape.kind) {
            _ if usage.class == Class::Scratch => Vec::new(),
            (Within::Entry(index), Kind::Struct(entry)) => {
                let Member { field, offset, .. } = Record::of(entry.fields, 1).members[index];
                self.steps((field.shape)(), &FieldContext { device: offset, label: format!(".{}", field.name), ..at })
            }
            (_, Kind::Pointer(pointer)) if has_outer_len => vec![self.row(shape, &pointer, usage.rows, &at)],
            _ => self.steps(shape, &at),
        };
        let (id, layout) = (self.program.plans.len(), Layout::of(shape));
        let children = find_children(&mut steps, id);
        let plain = is_plain(&steps, shape.size, layout.stride()) && !moves;
        let same_bytes = plain || (!moves && shape.size == layout.stride() && has_same_bytes(&steps, shape.size));
        let member = match steps[..] {
            [Step { host, device: 0, op: Op::Copy(len), .. }] if len == layout.stride() => Some(host),
            _ => None,
        };
        Plan {
            id,
            shape,
            class: usage.class,
            holds_objects: usage.holds_objects,
            stride: layout.stride(),
            align: layout.align,
            signature: signature(shape),
            leaf: is_leaf(&steps),
            same_bytes,
            plain,
            member: member.filter(|_| shape.is_projected() && !plain),
            padded: !(same_bytes || bytes_written(&steps) == layout.stride()) || usage.within == Within::Table,
            text: matches!(shape.kind, Kind::Scalar(Scalar::Utf8 | Scalar::CChar)),
            array_align: if let Kind::Scalar(Scalar::Void) = shape.kind { 8 } else { layout.align },
            end,
            ends_in_array: has_end_at(&steps, layout.stride(), &self.program.target_types),
            has_targets: has_targets(&steps),
            is_plain_node: all(&steps, &|op| {
                matches!(op, Op::Copy(_) | Op::Array(_)) || matches!(op, Op::Follow(follow) if follow.is_child)
            }),
            children: children.into_iter().rev().collect(),
            is_prefetched_by_step: shape.size.max(layout.stride()) <= 64 && steps.iter().any(is_array_by_the_strip),
            reach: Default::default(),
            is_deep: true,
            host_program: Default::default(),
            steps,
        }
    }

    fn steps(&mut self, shape: &'static Shape, at: &FieldContext) -> Vec<Step> {
        let mut steps = Vec::new();
        self.value(shape, at, &mut steps);
        steps
    }

    /// The steps of something that is walked from its own address.
    fn nested(&mut self, shape: &'static Shape, outer: &FieldContext, inner: &FieldContext) -> Vec<Step> {
        let len = self.path.len();
        self.path += &outer.label;
        let steps = self.steps(shape, inner);
        self.path.truncate(len);
        steps
    }

    fn value(&mut self, shape: &'static Shape, at: &FieldContext, out: &mut Vec<Step>) {
        // A download makes every shared object anew, so a handle of an `upload_only` object is `upload_only` too.
        let object = match shape.kind {
            Kind::Pointer(Pointer { owner: Owner::Shared(_) | Owner::Weak(_), element, .. }) => element(),
            _ => shape,
        };
        if !object.is_upload_only() || self.for_host {
            return self.contents(shape, at, out);
        }
        if at.class == Class::WriteOnly {
            return self.refuse(at, "is `upload_only` inside a field that is `write_only`; remove one of the two");
        }
        let inner = FieldContext { class: Class::ReadOnly, host: 0, device: 0, ..at.clone() };
        let (mut steps, validates) = (Vec::new(), self.program.validates);
        self.contents(shape, &inner, &mut steps);
        steps.insert(0, inner.step(Op::UploadOnly(object)));
        (self.program.validates, self.program.upload_only) = (validates, Some(object.name()));
        out.push(Step { label: String::new(), ..at.step(Op::ReadOnly(steps)) });
    }

    fn contents(&mut self, shape: &'static Shape, at: &FieldContext, out: &mut Vec<Step>) {
        if at.class == Class::WriteOnly {
            let steps = self.nested(shape, at, &FieldContext { class: Class::Copied, ..at.inside() });
            if is_leaf(&steps) {
                return out.push(at.step(Op::WriteOnly(steps)));
            }
            let may_hold = |kind: &Kind| matches!(kind, Kind::Pointer(Pointer { owner: Owner::Box, .. }));
            match shape.kind {
                Kind::Struct(_) | Kind::Array { .. } | Kind::Transparent(_) | Kind::Pointer(_) | Kind::Columns(_) => {}
                Kind::Option { some, .. } if may_hold(&some().kind) || !is_nullable(some()) => {}
                _ => return self.refuse(at, "is `write_only`, but has no length to send alone; remove the attribute"),
            }
        }
        if let Some(target) = self.target_type_at(shape, at) {
            self.add_site(target, at, out);
        }
        let number = |scalar, non_zero, atomic| at.step(Op::Number(Number { scalar, non_zero, atomic }));
        match &shape.kind {
            Kind::Scalar(scalar @ (Scalar::Bool | Scalar::Char)) => out.push(number(*scalar, false, false)),
            Kind::Scalar(scalar) => push(out, at.step(Op::Copy(scalar.size()))),
            Kind::NonZero(scalar) => out.push(number(*scalar, true, false)),
            Kind::Atomic(scalar) => out.push(number(*scalar, false, true)),
            Kind::Transparent(inner) => self.value(inner(), at, out),
            Kind::Array { element, len } => self.array(element(), *len, at, out),
            Kind::Struct(record) => self.record(shape, record, at, out),
            Kind::Enum(choice) => self.choice(shape, choice, at, out),
            Kind::Option { some, access } => {
                let some = some();
                if let Kind::Pointer(pointer @ Pointer { owner: Owner::Box, .. }) = &some.kind {
                    let follow = Follow { optional: true, ..self.follow(shape, pointer, at) };
                    return out.push(at.step(Op::Follow(Box::new(follow))));
                }
                let tagged = (!is_nullable(some)).then(|| Tagged::of_option(some));
                let device = tagged.as_ref().map_or(0, |tagged| tagged.payload);
                let fields = vec![(some, self.nested(some, at, &FieldContext { device, ..at.inside() }))];
                let tag = tagged.map(|tagged| tagged.tag);
                out.push(at.step(self.choice_of(shape, *access, tag, vec![arm(0, Vec::new()), arm(1, fields)])));
            }
            Kind::Cell(cell) => {
                let steps = self.nested((cell.inner)(), at, &at.inside());
                self.has_unguarded_cell |= cell.lock.is_none();
                let is_number = |step: &Step| matches!(step.op, Op::Copy(_) | Op::Number(_));
                if cell.lock.is_none() && steps.iter().all(is_number) {
                    return self.value((cell.inner)(), at, out);
                }
                let is_inert = |op: &Op| {
                    !matches!(
                        op,
                        Op::Follow(_) | Op::Map(_) | Op::Columns(_) | Op::Cell(..) | Op::Convert(..) | Op::Validate(_)
                    )
                };
                if cell.lock.is_none() && !all(&steps, &is_inert) && self.open_cell.is_none() {
                    self.open_cell = Some(self.path_to(at));
                }
                let facts = DropFacts::of((cell.inner)());
                if (facts.borrows || facts.exposes_raw) && self.lending_cell.is_none() {
                    self.lending_cell = Some(self.path_to(at));
                }
                out.push(at.step(Op::Cell(cell, steps)));
            }
            Kind::Pointer(pointer) => {
                let follow = self.follow(shape, pointer, at);
                out.push(at.step(Op::Follow(Box::new(follow))));
            }
            Kind::Map(access) => self.map(shape, access, at, out),
            Kind::Columns(rows) if self.for_host => self.value(rows(), at, out),
            Kind::Columns(rows) => self.columns(rows(), at, out),
            Kind::Link(target) => out.extend(self.target_type_of(target()).map(|target| at.step(Op::Link(target)))),
            Kind::Converted(conversion) => {
                let device = (conversion.device)();
                if !reachable(device).into_iter().all(owns_its_data) {
                    return self.refuse(
                        at,
                        "converts to a type with a reference, `Rc`, `Arc` or `Link`; use one that owns its data",
                    );
                }
                let form_plan = self.request(device, Use { temporary: true, ..Use::of(at.class) }, self.path_to(at));
                let adapter =
                    AdaptedType { shape, conversion, form_plan, on_any_thread: conversion.runs_on_any_thread() };
                let adapter = index_in(&mut self.program.adapters, adapter, |other| other.shape.id() == shape.id());
                out.push(at.step(Op::Convert(adapter, form_plan)));
            }
            Kind::Address { .. } | Kind::HostOnly => {}
        }
    }

    fn array(&mut self, element: &'static Shape, len: usize, at: &FieldContext, out: &mut Vec<Step>) {
        let (host_size, stride) = (element.size, Layout::of(element).size);
        let steps = self.nested(element, at, &at.inside());
        // The sites of plain elements become sites of the array, if their targets are evenly spaced in it.
        let repeated = |step: &Step| match step.op {
            Op::Site(site) if site.count == 1 => Some(Op::Site(Site { count: len, stride, ..site })),
            Op::Site(site) if site.count * site.stride == stride => {
                Some(Op::Site(Site { count: site.count * len, ..site }))
            }
            Op::Copy(_) => Some(Op::Copy(len * stride)),
            _ => None,
        };
        let moved = |step: &Step| {
            Some(Step { host: at.host + step.host, device: at.device + step.device, ..at.step(repeated(step)?) })
        };
        match steps.iter().map(moved).collect::<Option<Vec<_>>>() {
            _ if len == 0 || steps.is_empty() => {}
            Some(plain) if is_plain(&steps, host_size, stride) => plain.into_iter().for_each(|step| push(out, step)),
            _ => out.push(at.step(Op::Array(FixedArray { steps, len, host_size, stride }))),
        }
        if let Some(end) = self.end_at(element, at).filter(|_| len > 0) {
            self.add_site(
                end,
                &FieldContext { host: at.host + len * host_size, device: at.device + len * stride, ..at.clone() },
                out,
            );
        }
    }

    /// Equal defaults share an index. A map's entry is compiled both whole and in parts, and the check must
    /// count the very defaults that the build takes, whichever of the two each walks.
    fn default_of(&mut self, make: DefaultFn, shape: &'static Shape) -> usize {
        let is_same = |(other, its): &(DefaultFn, &Shape)| std::ptr::fn_addr_eq(*other, make) && its.id() == shape.id();
        index_in(&mut self.program.defaults, (make, shape), is_same)
    }
}

/// The index of the item that `is_same` finds, or else that of `item`, which is added.
fn index_in<T>(items: &mut Vec<T>, item: T, is_same: impl Fn(&T) -> bool) -> usize {
    items.iter().position(is_same).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
