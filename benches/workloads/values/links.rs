//! Values with a `Link` in every node, and their twins with none.

use super::{Order, Sample, boxes};
use fastrand::Rng;
use gpucopy::{DeviceCopy, Link};
use rayon::prelude::*;

/// These three types are those of examples/linked_lists.rs.
#[derive(DeviceCopy)]
pub struct LinkedList {
    head: Option<Box<Element>>,
}

#[derive(DeviceCopy)]
struct Element {
    n1: Node,
    next: Option<Box<Element>>,
}

#[derive(DeviceCopy)]
struct Node {
    x: i32,
    y: i32,
    parent: Link<Node>,
}

impl LinkedList {
    fn nodes(&self) -> impl Iterator<Item = &Node> {
        std::iter::successors(self.head.as_deref(), |element| element.next.as_deref()).map(|element| &element.n1)
    }

    /// Each node's numbers, whether its parent is null, and its parent's position in this list.
    fn contents(&self) -> impl Iterator<Item = (i32, i32, bool, Option<usize>)> {
        let position = |link: Link<Node>| self.nodes().position(|node| link.points_to(node));
        self.nodes().map(move |&Node { x, y, parent }| {
            (x, y, parent.is_null(), if parent.is_null() { None } else { position(parent) })
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Parents {
    Null,
    /// Each node's parent is the node before it, and the first node's parent is the last.
    Set,
}

pub fn element_lists(count: usize, len: usize, parents: Parents) -> Vec<LinkedList> {
    let element = |i| Element { n1: Node { x: i as i32, y: i as i32 / 3, parent: Link::null() }, next: None };
    let mut elements = boxes(count * len, Order::AsWalked, element).into_iter();
    let mut list = Vec::with_capacity(len);
    let mut next_list = || {
        list.extend(elements.by_ref().take(len));
        if parents == Parents::Set {
            (0..len).for_each(|index| list[index].n1.parent = Link::to(&list[(index + len - 1) % len].n1));
        }
        let prepend = |next, mut element: Box<Element>| {
            element.next = next;
            Some(element)
        };
        LinkedList { head: list.drain(..).rev().fold(None, prepend) }
    };
    (0..count).map(|_| next_list()).collect()
}

impl Sample for LinkedList {
    fn spoil(&mut self) {
        let mut next = &mut self.head;
        while let Some(element) = next {
            element.n1 = Node { x: -1, y: -1, parent: Link::null() };
            next = &mut element.next;
        }
    }

    fn matches(&self, original: &Self) -> bool {
        self.contents().eq(original.contents())
    }
}

#[derive(DeviceCopy)]
pub struct Graph {
    vertices: Vec<Vertex>,
}

#[derive(DeviceCopy)]
struct Vertex {
    weight: f32,
    edges: Vec<Link<Vertex>>,
}

/// A `Vertex` that names its neighbours by index.
#[derive(DeviceCopy, PartialEq)]
pub struct IndexedVertex {
    pub weight: f32,
    pub edges: Vec<usize>,
}

/// Each vertex has 1 to 7 edges, to any of the vertices.
pub fn indexed_graph(len: usize) -> Vec<IndexedVertex> {
    let mut rng = Rng::with_seed(8);
    let vertex =
        |_| IndexedVertex { weight: rng.f32(), edges: (0..rng.usize(1..=7)).map(|_| rng.usize(..len)).collect() };
    (0..len).map(vertex).collect()
}

/// Eight levels. Each vertex but those of the first has four edges, to any in the level before it.
pub fn layered_graph(len: usize) -> Vec<IndexedVertex> {
    let (mut rng, width) = (Rng::with_seed(14), len / 8);
    let vertex = |index: usize| {
        let first = (index / width).checked_sub(1).map(|level| level * width);
        let edges = first.iter().flat_map(|first| [(); 4].map(|()| first + rng.usize(..width))).collect();
        IndexedVertex { weight: rng.f32(), edges }
    };
    (0..len).map(vertex).collect()
}

/// The same graph as `indexed_graph(len)`.
pub fn graph(len: usize) -> Graph {
    let indexed = indexed_graph(len);
    let mut vertices: Vec<_> =
        indexed.iter().map(|&IndexedVertex { weight, .. }| Vertex { weight, edges: Vec::new() }).collect();
    for (index, vertex) in indexed.iter().enumerate() {
        vertices[index].edges = vertex.edges.iter().map(|&to| Link::to(&vertices[to])).collect();
    }
    Graph { vertices }
}

impl Graph {
    fn neighbours(&self, vertex: &Vertex) -> impl Iterator<Item = Option<usize>> {
        vertex.edges.iter().map(|edge| edge.index_in(&self.vertices))
    }
}

impl Sample for Graph {
    fn spoil(&mut self) {
        self.vertices.par_iter_mut().for_each(|vertex| {
            vertex.weight = -1.0;
            vertex.edges.fill(Link::null());
        });
    }

    fn matches(&self, original: &Self) -> bool {
        let matches =
            |(a, b): (&Vertex, &Vertex)| a.weight == b.weight && self.neighbours(a).eq(original.neighbours(b));
        self.vertices.len() == original.vertices.len() && self.vertices.par_iter().zip(&original.vertices).all(matches)
    }
}

impl Sample for IndexedVertex {
    fn spoil(&mut self) {
        self.weight = -1.0;
        self.edges.fill(usize::MAX);
    }

    fn matches(&self, original: &Self) -> bool {
        self == original
    }
}
