//! The steps of containers whose elements do not lie on the device as they do on the host: maps, and arrays in columns.

use super::{Compiler, FieldContext, Use, Within};
use crate::DeviceCopy;
use crate::engine::plan::containers::{ColumnsStep, MapStep};
use crate::engine::plan::graph::reachable;
use crate::engine::plan::key::Key;
use crate::engine::plan::program::{Class, Op, Step};
use crate::engine::plan::projection::projection;
use crate::engine::plan::table::HashLayout;
use crate::types::layout::members_of;
use crate::types::shape::{self, Kind, Owner, Pointer, Role, Shape, Struct};

impl Compiler {
    pub(super) fn map(
        &mut self,
        shape: &'static Shape,
        access: &'static shape::Map,
        at: &FieldContext,
        out: &mut Vec<Step>,
    ) {
        let entry = (access.entry)();
        let Kind::Struct(Struct { fields: fields @ [key, _], .. }) = entry.kind else {
            unreachable!("an entry is a pair")
        };
        let mark_in_key = HashLayout::mark_in_key((key.shape)());
        let Some(key) = Key::of((key.shape)()) else {
            return self
                .refuse(at, "has keys that a kernel cannot compare; use integers, strings or a pointer-free type");
        };
        let (usage, path) = (Use { temporary: at.temporary, ..Use::of(at.class) }, self.path_to(at));
        let mut request = |shape, within, step| self.request(shape, Use { within, ..usage }, path.clone() + step);
        let plan = request(entry, if access.capacity.is_some() { Within::Table } else { Within::Map }, "[_]");
        let parts = [0, 1].map(|index| (request(entry, Within::Entry(index), "[_]"), fields[index].offset));
        let table = access.capacity.map(|capacity| HashLayout {
            capacity,
            words: request(u64::SHAPE, Within::Table, ""),
            next: request(shape, Within::Map, ""),
            mark_in_key,
            field: HashLayout::number_field(path.clone()),
        });
        let (empty, is_standard) = (self.default_of(access.empty, shape), (access.is_standard)());
        out.push(at.step(Op::Map(Box::new(MapStep { access, plan, parts, key, empty, is_standard, table }))));
    }

    /// `rows` is the array's own shape. `formless` has refused any element that cannot be split.
    pub(super) fn columns(&mut self, rows: &'static Shape, at: &FieldContext, out: &mut Vec<Step>) {
        let Kind::Pointer(Pointer { element, owner: Owner::Sequence(sequence), .. }) = &rows.kind else {
            unreachable!("only a `Vec` or a boxed slice has columns")
        };
        let (element, mut plans, mut labels, mut defaults) = (element(), Vec::new(), Vec::new(), Vec::new());
        for member in members_of(element) {
            let class = match member.role {
                Role::Skipped(make) | Role::Opaque(make) => {
                    defaults.push((member.host, self.default_of(make, (member.shape)())));
                    Class::Scratch
                }
                Role::ReadOnly => Class::ReadOnly,
                Role::WriteOnly if at.class == Class::Copied => Class::WriteOnly,
                _ => at.class,
            };
            if member.has_column() {
                let shape = projection(element, vec![(member.host, member.shape, member.path[1..].to_owned())]);
                let usage = Use { temporary: at.temporary, within: Within::Column, ..Use::of(class) };
                plans.push(self.request(shape, usage, self.path_to(at) + "[_]"));
                labels.push(member.path);
            }
        }
        let mut declarations = reachable(element).into_iter().filter_map(Shape::declaration);
        let validates = declarations.any(|declaration| declaration.validate.is_some());
        self.program.validates |= validates;
        out.push(at.step(Op::Columns(Box::new(ColumnsStep { sequence, element, plans, labels, defaults, validates }))));
    }
}
