//! The values that the benchmarks copy.

use gpucopy::DeviceCopy;
use rayon::prelude::*;

/// A value whose numbers can be spoilt, so that a download that does nothing is caught.
pub trait Sample: DeviceCopy + PartialEq + Send + Sync {
    fn spoil(&mut self);
}

impl<T: Sample> Sample for Vec<T> {
    fn spoil(&mut self) {
        self.par_iter_mut().with_min_len(4096 / size_of::<T>()).for_each(T::spoil);
    }
}

impl Sample for f32 {
    fn spoil(&mut self) {
        *self = -1.0;
    }
}

impl Sample for String {
    fn spoil(&mut self) {
        self.make_ascii_uppercase();
    }
}

pub fn floats(rng: &mut fastrand::Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| rng.f32()).collect()
}

pub fn rows(count: usize, mut len: impl FnMut(&mut fastrand::Rng) -> usize) -> Vec<Vec<f32>> {
    let mut rng = fastrand::Rng::with_seed(1);
    let row = |_| {
        let len = len(&mut rng);
        floats(&mut rng, len)
    };
    (0..count).map(row).collect()
}

pub fn strings(count: usize) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(2);
    (0..count).map(|_| (0..rng.usize(4..=24)).map(|_| rng.lowercase()).collect()).collect()
}

/// In which order the nodes of a linked value were allocated.
#[derive(Clone, Copy)]
pub enum Order {
    AsWalked,
    Shuffled,
}

fn boxes<T>(count: usize, order: Order, make: impl Fn(u64) -> T) -> Vec<Box<T>> {
    let mut boxes: Vec<_> = (0..count as u64).map(|i| Box::new(make(i))).collect();
    // The allocator hands freed memory out in any order.
    boxes.sort_unstable_by_key(|node| (&raw const **node).addr());
    if let Order::Shuffled = order {
        fastrand::Rng::with_seed(3).shuffle(&mut boxes);
    }
    boxes
}

/// 24 bytes.
#[derive(DeviceCopy)]
pub struct Node {
    pub key: u64,
    pub value: f64,
    pub next: Option<Box<Node>>,
}

#[derive(DeviceCopy, Default)]
pub struct List {
    pub head: Option<Box<Node>>,
}

impl List {
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        std::iter::successors(self.head.as_deref(), |node| node.next.as_deref())
    }

    fn of(nodes: impl DoubleEndedIterator<Item = Box<Node>>) -> Self {
        let link = |next, mut node: Box<Node>| {
            node.next = next;
            Some(node)
        };
        List { head: nodes.rev().fold(None, link) }
    }
}

fn node(key: u64) -> Node {
    Node { key, value: key as f64 / 3.0, next: None }
}

pub fn chain(len: usize, order: Order) -> List {
    List::of(boxes(len, order, node).into_iter())
}

pub fn lists(count: usize, len: usize) -> Vec<List> {
    let mut nodes = boxes(count * len, Order::AsWalked, node).into_iter();
    (0..count).map(|_| List::of(nodes.by_ref().take(len).collect::<Vec<_>>().into_iter())).collect()
}

impl Drop for List {
    fn drop(&mut self) {
        while let Some(node) = self.head.take() {
            self.head = node.next;
        }
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.nodes().map(|node| (node.key, node.value)).eq(other.nodes().map(|node| (node.key, node.value)))
    }
}

impl Sample for List {
    fn spoil(&mut self) {
        let mut next = &mut self.head;
        while let Some(node) = next {
            (node.key, next) = (u64::MAX, &mut node.next);
        }
    }
}

/// 24 bytes.
#[derive(DeviceCopy, PartialEq)]
pub struct Tree {
    pub key: u64,
    pub left: Option<Box<Tree>>,
    pub right: Option<Box<Tree>>,
}

/// A balanced tree.
pub fn tree(len: usize, order: Order) -> Tree {
    fn grow(nodes: &mut impl Iterator<Item = Box<Tree>>, len: usize) -> Option<Box<Tree>> {
        let below = len.checked_sub(1)?;
        let mut node = nodes.next()?;
        (node.left, node.right) = (grow(nodes, below / 2), grow(nodes, below - below / 2));
        Some(node)
    }
    *grow(&mut boxes(len, order, |key| Tree { key, left: None, right: None }).into_iter(), len)
        .expect("at least one node")
}

impl Sample for Tree {
    fn spoil(&mut self) {
        self.key = u64::MAX;
        self.left.iter_mut().chain(&mut self.right).for_each(|child| child.spoil());
    }
}

#[derive(DeviceCopy, PartialEq)]
pub struct Branch {
    pub samples: Vec<f32>,
    pub children: Vec<Branch>,
}

/// Four levels: 64 at the top, and 10 under each. Each owns 128 numbers.
pub fn branches() -> Vec<Branch> {
    fn level(rng: &mut fastrand::Rng, count: usize, below: usize) -> Vec<Branch> {
        let branch = |_| Branch {
            samples: floats(rng, 128),
            children: if below == 0 { Vec::new() } else { level(rng, 10, below - 1) },
        };
        (0..count).map(branch).collect()
    }
    level(&mut fastrand::Rng::with_seed(4), 64, 3)
}

impl Sample for Branch {
    fn spoil(&mut self) {
        self.samples.fill(-1.0);
        self.children.iter_mut().for_each(Branch::spoil);
    }
}
