//! What `download_into` takes out of an old value is dropped exactly once, however many values there are of each kind.

use crate::lab::{Lab, on_eight_threads};
use gpucopy::DeviceCopy;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;

thread_local!(static DROPPED: RefCell<Vec<u32>> = RefCell::default());

/// Its drop notes its number on the thread that runs it, and then may panic.
#[derive(DeviceCopy)]
struct Witness {
    number: u32,
    panics: bool,
}

impl Drop for Witness {
    fn drop(&mut self) {
        DROPPED.with_borrow_mut(|dropped| dropped.push(self.number));
        if self.panics {
            std::panic::resume_unwind(Box::new("a drop"));
        }
    }
}

#[derive(DeviceCopy)]
#[repr(C, packed)]
struct Packed(u8, Box<Node>);

/// Its own `Drop` keeps gpucopy from taking it apart.
#[derive(DeviceCopy)]
struct Whole(Witness, Option<Box<Node>>, Vec<Node>);

impl Drop for Whole {
    fn drop(&mut self) {}
}

#[derive(DeviceCopy)]
enum Node {
    Leaf(Witness),
    Pair(u8, Box<Node>, Witness, Option<Box<Node>>),
    Many(Vec<Node>),
    Fixed(Box<[Option<Node>; 3]>),
    Shared(Rc<RefCell<Node>>, Rc<RefCell<Node>>),
    Mapped(BTreeMap<u8, Node>),
    Packed(Packed),
    Whole(Whole),
}

struct Grower {
    rng: fastrand::Rng,
    witnesses: u32,
    /// One witness in this many panics.
    panics_every: u32,
}

impl Grower {
    fn witness(&mut self) -> Witness {
        self.witnesses += 1;
        Witness { number: self.witnesses - 1, panics: self.witnesses.is_multiple_of(self.panics_every) }
    }

    fn maybe(&mut self, depth: usize) -> Option<Node> {
        self.rng.bool().then(|| self.node(depth))
    }

    fn nodes(&mut self, len: usize, depth: usize) -> Vec<Node> {
        (0..len).map(|_| self.node(depth)).collect()
    }

    fn node(&mut self, depth: usize) -> Node {
        let (Some(below), len) = (depth.checked_sub(1), self.rng.usize(..4)) else { return Node::Leaf(self.witness()) };
        match self.rng.u8(..8) {
            0 => Node::Pair(0, Box::new(self.node(below)), self.witness(), self.maybe(below).map(Box::new)),
            1 => Node::Many(self.nodes(len, below)),
            2 => Node::Many(self.nodes(63 + len, 0)),
            3 => Node::Fixed(Box::new([(); 3].map(|()| self.maybe(below)))),
            4 => {
                let object = Rc::new(RefCell::new(self.node(below)));
                Node::Shared(object.clone(), object)
            }
            5 => Node::Mapped((0..).zip(self.nodes(len, below)).collect()),
            6 => Node::Packed(Packed(0, Box::new(self.node(below)))),
            _ => Node::Whole(Whole(self.witness(), self.maybe(below).map(Box::new), self.nodes(len, below))),
        }
    }
}

#[test]
fn each_old_value_is_dropped_once_on_the_calling_thread_even_if_some_drops_panic() {
    on_eight_threads(|| {
        let empty = Lab::new().gpu.upload(&Vec::<Node>::new()).unwrap();
        for (len, panics_every) in [(1, u32::MAX), (64, u32::MAX), (65, 7), (300, u32::MAX), (300, 100)] {
            let mut grower = Grower { rng: fastrand::Rng::with_seed(len as u64), witnesses: 0, panics_every };
            let mut old = grower.nodes(len, 3);
            let ended = catch_unwind(AssertUnwindSafe(|| empty.download_into(&mut old).unwrap()));
            assert_eq!((ended.is_err(), old.len()), (panics_every < u32::MAX, 0));
            let mut dropped = DROPPED.take();
            dropped.sort_unstable();
            assert!(dropped.into_iter().eq(0..grower.witnesses), "among {len} nodes");
        }
    });
}

#[test]
fn threads_give_up_each_handle_of_an_old_value_once() {
    #[derive(DeviceCopy)]
    struct Branch {
        tag: Arc<u8>,
        own: Arc<[Arc<u8>; 1]>,
        below: Vec<Branch>,
    }

    fn branches(tag: &Arc<u8>, lens: &[usize]) -> Vec<Branch> {
        let Some((&len, below)) = lens.split_first() else { return Vec::new() };
        (0..len)
            .map(|_| Branch { tag: tag.clone(), own: Arc::new([tag.clone()]), below: branches(tag, below) })
            .collect()
    }

    let (empty, tag) = (Lab::new().gpu.upload(&Vec::<Branch>::new()).unwrap(), Arc::new(0));
    for lens in [&[9000, 1][..], &[2, 3000, 2], &[5; 6]] {
        let mut old = branches(&tag, lens);
        on_eight_threads(|| empty.download_into(&mut old)).unwrap();
        assert_eq!((old.len(), Arc::strong_count(&tag)), (0, 1), "with the lengths {lens:?}");
    }
}
