//! Depth costs no stack: every test here runs on 256 KiB.

use crate::lab::{Framed, Lab, chain, unchain};
use crate::suite::sized;
use gpucopy::{DeviceCopy, Problem};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// The pool's threads are as small, since the walk may move to them.
fn on_a_small_stack(work: impl FnOnce() + Send) {
    rayon::ThreadPoolBuilder::new().num_threads(2).stack_size(256 << 10).build().unwrap().install(work);
}

#[test]
fn a_very_long_chain_goes_up_and_comes_down() {
    let len = sized(300_000, 10_000_000u64);
    on_a_small_stack(|| {
        let lab = Lab::new();
        let mut host = Framed::new(1, chain(0, len));
        let value = lab.gpu.upload(&host).unwrap();
        assert_eq!(unchain(value.download().unwrap().it, 0), len);

        let (address, _) = lab.probe.allocations()[0];
        let bytes = lab.bytes(address, value.device_bytes());
        let last = bytes.as_chunks::<16>().0.iter().rposition(|node| *node == u128::from(len - 1).to_le_bytes());
        lab.set_word(address + 16 * last.unwrap() as u64 + 8, 0xbad0);
        host.before = 2;
        let error = value.download_into(&mut host).unwrap_err();
        assert_eq!((error.path(), error.problem()), (Some(&*format!("it(.next × {len})")), Some(Problem::Outside)));
        assert_eq!(host.before, 2);

        lab.upload(chain(7, 3)).0.download_into(&mut host).unwrap();
        assert_eq!(unchain(host.it, 7), 3);
    });
}

#[derive(DeviceCopy)]
#[device_copy(validate = Self::check)]
struct Tree {
    depth: u32,
    children: Vec<Tree>,
}

impl Tree {
    const BAD: u32 = u32::MAX;

    /// Each level has a leaf on both sides of the way down.
    fn new(depth: u32, bottom: u32) -> Self {
        let leaf = |depth| Tree { depth, children: Vec::new() };
        (1..=depth).fold(leaf(bottom), |below, depth| Tree { depth, children: vec![leaf(0), below, leaf(0)] })
    }

    fn check(&self) -> Result<(), &'static str> {
        if self.depth == Self::BAD { Err("it is the bad one") } else { Ok(()) }
    }

    /// Takes it apart, and returns its depth.
    fn fell(mut self) -> u32 {
        let depth = self.depth;
        for expected in (1..=depth).rev() {
            assert_eq!((self.depth, self.children.len()), (expected, 3));
            self = self.children.swap_remove(1);
        }
        assert!(self.children.is_empty());
        depth
    }
}

#[test]
fn a_very_deep_tree_goes_up_and_comes_down() {
    let depth = sized(100_000, 1_000_000);
    on_a_small_stack(|| {
        let (gpu, mut host) = (Lab::new().gpu, Tree::new(depth, 0));
        assert_eq!(gpu.upload(&host).unwrap().download().unwrap().fell(), depth);
        gpu.upload(&Tree::new(2, 0)).unwrap().download_into(&mut host).unwrap();
        assert_eq!(host.fell(), 2);
    });
}

#[test]
fn a_deep_value_that_validate_refuses_is_dropped_without_recursion() {
    on_a_small_stack(|| {
        let host = Tree::new(100_000, Tree::BAD);
        let error = Lab::new().gpu.upload(&host).unwrap().download().map(Tree::fell).unwrap_err();
        assert_eq!(error.problem(), Some(Problem::Rejected));
        assert!(error.to_string().len() < 1000, "{error}");
        host.fell();
    });
}

#[derive(DeviceCopy)]
enum Nest {
    End,
    Boxed(Box<Nest>),
    Shared(Rc<RefCell<Nest>>),
    Sliced(Rc<[Nest]>),
    Mapped(BTreeMap<u8, Nest>),
    Guarded(Box<Guard>),
}

#[derive(DeviceCopy)]
struct Guard(Option<Nest>);

impl Drop for Guard {
    fn drop(&mut self) {}
}

#[test]
fn an_old_value_is_dropped_without_recursion_through_every_kind_of_pointer() {
    let kinds: [fn(Nest) -> Nest; 5] = [
        |nest| Nest::Boxed(Box::new(nest)),
        |nest| Nest::Shared(Rc::new(RefCell::new(nest))),
        |nest| Nest::Sliced(Rc::new([nest])),
        |nest| Nest::Mapped(BTreeMap::from([(0, nest)])),
        |nest| Nest::Guarded(Box::new(Guard(Some(nest)))),
    ];
    on_a_small_stack(|| {
        let gpu = Lab::new().gpu;
        let end = gpu.upload(&Nest::End).unwrap();
        for wrap in kinds {
            let mut host = (0..20_000).fold(Nest::End, |nest, _| wrap(nest));
            let value = gpu.upload(&host).unwrap();
            value.download_into(&mut host).unwrap();
            assert_eq!(gpu.upload(&host).unwrap().device_bytes(), value.device_bytes());
            end.download_into(&mut host).unwrap();
            assert!(matches!(host, Nest::End));
        }
    });
}

#[test]
fn a_packed_list_with_a_drop_of_its_own_is_dropped_without_recursion() {
    /// With no bytes before it, the pointer happens to be aligned.
    #[derive(DeviceCopy)]
    #[repr(C, packed)]
    struct Packed<const BEFORE: usize>([u8; BEFORE], Option<Box<Self>>);

    impl<const BEFORE: usize> Drop for Packed<BEFORE> {
        fn drop(&mut self) {}
    }

    fn is_emptied<const BEFORE: usize>() -> bool {
        let mut old = (0..20_000).fold(None, |next, _| Some(Box::new(Packed([0; BEFORE], next))));
        Lab::new().gpu.upload(&None).unwrap().download_into(&mut old).unwrap();
        old.is_none()
    }

    on_a_small_stack(|| assert!(is_emptied::<0>() && is_emptied::<1>()));
}
