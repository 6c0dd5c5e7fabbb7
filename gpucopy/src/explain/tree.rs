//! Sums the blocks of a value by field. All elements of an array share one node, and a type that leads
//! to itself is counted where it first appears.
//!
//! The ways through types that hold each other multiply. Where they would make the tree much larger than the types,
//! the fields of each type are listed only once.

use crate::engine::plan::Class;
use crate::engine::upload::{Survey, Surveyed};
use crate::engine::walk::Place;
use crate::error::short_name;
use crate::types::layout::{Layout, Record, Tagged, is_nullable};
use crate::types::shape::{Field, Kind, Role, Shape, Struct};
use foldhash::HashMap;
use typeid::ConstTypeId;

pub(super) const ROOT: usize = 0;

/// A tree of up to this many nodes is easy to read, however often it repeats a type.
const FEW_NODES: usize = 40;

pub(super) struct Tree {
    /// A parent comes before its children.
    pub nodes: Vec<Node>,
    pub device_bytes: usize,
    /// The node that has the fields of each type, if they are listed only once.
    listed: Option<HashMap<ConstTypeId, usize>>,
    most_nodes: usize,
}

/// A field, or a variant, in all the places where it occurs.
#[derive(Default)]
pub(super) struct Node {
    pub name: String,
    pub type_name: String,
    /// The attribute that says which ways it travels.
    pub role: Option<&'static str>,
    pub children: Vec<usize>,
    /// Its own, and those of its children.
    pub sums: Sums,
    /// What its pointers lead to.
    pub targets: Vec<Target>,
    /// For a node that holds a type but has no children for its fields, the node that does.
    pub listed_under: Option<usize>,
    parent: Option<usize>,
    /// The types that lie in it or behind it, short of its children.
    holds: Vec<&'static Shape>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    pub bytes: usize,
    pub pointers: usize,
    pub padding: usize,
}

/// The elements of one type behind a field.
pub(super) struct Target {
    pub shape: &'static Shape,
    pub len: usize,
    pub room: usize,
    /// The node that has their bytes: the field's own, or one that lists their fields.
    pub home: usize,
    stride: usize,
}

impl Tree {
    pub fn new(name: String, survey: &Survey, device_bytes: usize) -> Self {
        let root = || vec![Node { name: name.clone(), ..Node::default() }];
        let short = Tree { nodes: root(), device_bytes, listed: Some(HashMap::default()), most_nodes: usize::MAX };
        let short = short.filled(survey);
        let most_nodes = FEW_NODES.max(2 * short.nodes.len());
        let full = Tree { nodes: root(), device_bytes, listed: None, most_nodes }.filled(survey);
        if full.is_too_large() { short } else { full }
    }

    fn is_too_large(&self) -> bool {
        self.nodes.len() > self.most_nodes
    }

    /// Adds every block, and stops early if the tree gets too large.
    fn filled(self, survey: &Survey) -> Self {
        let mut tree = self;
        let mut homes = HashMap::default();
        // A block comes after the one that points to it, and the root is first.
        for (index, block) in survey.blocks.iter().enumerate() {
            let (mut node, mut shape) = (tree.node_at(block.place, survey, &homes), block.plan.shape);
            if let (Kind::Struct(Struct { fields: [member], .. }), true) = (shape.kind, shape.is_projected()) {
                (node, shape) = (tree.column(node, member, block.plan.class), (member.shape)());
            }
            tree.nodes[node].sums.pointers += usize::from(index > 0);
            let home = tree.count(node, shape, block);
            if tree.is_too_large() {
                return tree;
            }
            if !block.plan.leaf {
                homes.insert(block.place, home);
            }
        }

        for node in 0..tree.nodes.len() {
            for target in 0..tree.nodes[node].targets.len() {
                let Target { shape, room, home, stride, .. } = tree.nodes[node].targets[target];
                tree.spread(home, shape, room, false);
                tree.add_padding(home, room * (stride - Layout::of(shape).size));
            }
        }
        if let Some(Surveyed { is_indexed: false, .. }) = survey.blocks.first() {
            tree.nodes[ROOT].targets.remove(0);
        }
        for node in (0..tree.nodes.len()).rev() {
            let Node { parent: Some(parent), sums, .. } = tree.nodes[node] else { continue };
            let all = &mut tree.nodes[parent].sums;
            all.bytes += sums.bytes;
            all.pointers += sums.pointers;
            all.padding += sums.padding;
        }
        tree
    }

    /// Follows a place's fields from the nearest block that holds it.
    fn node_at(&mut self, place: Place, survey: &Survey, homes: &HashMap<Place, usize>) -> usize {
        let (mut labels, mut outer) = (Vec::new(), place);
        for at in survey.paths.back_from(place) {
            if homes.contains_key(&outer) {
                break;
            }
            labels.push(at.label);
            outer = at.place;
        }
        let names = labels.iter().rev().flat_map(|label| label.split('.').skip(1));
        let mut node = homes.get(&outer).copied().unwrap_or(ROOT);
        for name in names {
            node = match self.nodes[node].listed_under {
                Some(_) => self.known_child(node, name).unwrap_or(node),
                None => self.child(node, name),
            };
        }
        node
    }

    /// The node of one column, below that of its array.
    fn column(&mut self, array: usize, member: &Field, class: Class) -> usize {
        let node = self.field(array, member);
        self.nodes[node].role = match class {
            Class::ReadOnly => Some("read_only"),
            Class::WriteOnly => Some("write_only"),
            Class::Scratch => Some("opaque"),
            Class::Root | Class::Copied => None,
        };
        node
    }

    /// Adds a block to a node's targets, and returns their home.
    fn count(&mut self, node: usize, shape: &'static Shape, block: &Surveyed) -> usize {
        let known = self.nodes[node].targets.iter().position(|target| target.shape.id() == shape.id());
        let index = known.unwrap_or_else(|| {
            let mut ancestors = std::iter::successors(self.nodes[node].parent, |&node| self.nodes[node].parent);
            let holds = |&node: &usize| self.nodes[node].holds.iter().any(|held| held.id() == shape.id());
            // Data with no pointers stays with its own field, whose size is what a reader wants to know.
            let listed = || self.listed.as_ref().filter(|_| !block.plan.leaf)?.get(&shape.id()).copied();
            let home = listed().or_else(|| ancestors.find(holds)).unwrap_or(node);
            self.spread(home, shape, 0, false);
            self.nodes[node].targets.push(Target { shape, len: 0, room: 0, home, stride: block.plan.stride });
            self.nodes[node].targets.len() - 1
        });
        let target = &mut self.nodes[node].targets[index];
        target.len += block.len;
        target.room += block.capacity;
        target.home
    }

    fn known_child(&self, parent: usize, name: &str) -> Option<usize> {
        self.nodes[parent].children.iter().copied().find(|&child| self.nodes[child].name == name)
    }

    fn child(&mut self, parent: usize, name: &str) -> usize {
        self.known_child(parent, name).unwrap_or_else(|| {
            let child = self.nodes.len();
            self.nodes.push(Node { name: name.to_owned(), parent: Some(parent), ..Node::default() });
            self.nodes[parent].children.push(child);
            child
        })
    }

    /// Whether another node lists the fields of this type. If none does yet, this one will.
    fn is_listed_elsewhere(&mut self, node: usize, shape: &'static Shape) -> bool {
        let Some(listed) = self.listed.as_mut().filter(|_| shape.declaration().is_some()) else { return false };
        let first = *listed.entry(shape.id()).or_insert(node);
        if first != node {
            self.nodes[node].listed_under = Some(first);
        }
        first != node
    }

    /// Shares out the bytes of `count` values between a node and its fields, which it makes if need be. With
    /// `folded`, the node takes them all.
    fn spread(&mut self, node: usize, shape: &'static Shape, count: usize, folded: bool) {
        if self.is_too_large() {
            return;
        }
        if !folded {
            self.nodes[node].holds.push(shape);
        }
        let folded = folded || self.is_listed_elsewhere(node, shape);
        let size = Layout::of(shape).size;
        let filled = match &shape.kind {
            Kind::Transparent(inner) => return self.spread(node, inner(), count, folded),
            Kind::Cell(cell) => return self.spread(node, (cell.inner)(), count, folded),
            Kind::Converted(conversion) => return self.spread(node, (conversion.device)(), count, folded),
            // Elements of no size can be more than a `usize` counts.
            Kind::Array { element, len } => return self.spread(node, element(), count.saturating_mul(*len), folded),
            Kind::Struct(record) => self.spread_fields(node, record.fields, count, folded),
            Kind::Option { some, .. } if !is_nullable(some()) => {
                self.spread(node, some(), count, folded);
                self.nodes[node].sums.bytes += count;
                1 + Layout::of(some()).size
            }
            // The variants share their bytes, so those count for the enum.
            Kind::Enum(choice) => {
                let variants = choice.variants.iter().map(|variant| {
                    let child = if folded { node } else { self.child(node, variant.name) };
                    self.spread_fields(child, variant.fields, 0, folded)
                });
                let filled = Tagged::of_enum(choice).tag.size() + variants.max().unwrap_or(0);
                self.nodes[node].sums.bytes += count * filled;
                filled
            }
            _ => {
                self.nodes[node].sums.bytes += count * size;
                size
            }
        };
        self.add_padding(node, count * (size - filled));
    }

    /// Returns the bytes that the fields fill in one value.
    fn spread_fields(&mut self, node: usize, fields: &'static [Field], count: usize, folded: bool) -> usize {
        let sizes = Record::members_of(fields).map(|member| {
            let child = if folded { node } else { self.field(node, member.field) };
            if member.field.lengths.is_empty() {
                self.spread(child, (member.field.shape)(), count, folded);
            } else {
                self.nodes[child].sums.bytes += count * member.layout.size;
            }
            member.layout.size
        });
        sizes.sum()
    }

    fn field(&mut self, parent: usize, field: &Field) -> usize {
        let child = self.child(parent, field.name);
        self.nodes[child].type_name = short_name((field.shape)().name());
        self.nodes[child].role = match field.role {
            Role::Copied => None,
            Role::ReadOnly => Some("read_only"),
            Role::WriteOnly => Some("write_only"),
            Role::Opaque(_) => Some("opaque"),
            Role::Skipped(_) => Some("skip"),
        };
        child
    }

    fn add_padding(&mut self, node: usize, bytes: usize) {
        self.nodes[node].sums.bytes += bytes;
        self.nodes[node].sums.padding += bytes;
    }
}
