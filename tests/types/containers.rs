//! Boxes, vectors, strings, slices and borrowed data, and how kernels grow them.

use crate::suite::GPU;
use gpucopy::{DeviceCopy, Error, Scratch};
use std::borrow::Cow;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

gpucopy::kernels! {
    struct Containers {
        #[allocates]
        fn mirror(tree: &mut Tree);
        #[allocates]
        fn reshape(vectors: &mut Vectors);
        #[allocates]
        fn edit(strings: &mut Strings);
        fn reverse_slices(slices: &mut Slices);
        fn apply(view: &mut View<'_>);
        fn use_scratch(work: &mut Work);
        fn measure(arrays: &mut Arrays);
        fn collect(hits: &mut Hits, count: u32);
        fn try_collect(hits: &mut Hits, count: u32);
    }
}
compiled!(Containers, "containers.cu");

#[derive(Debug, DeviceCopy, PartialEq)]
struct Tree {
    value: Box<i32>,
    left: Option<Box<Self>>,
    right: Option<Box<Self>>,
}

#[test]
fn boxes_are_pointers_that_a_kernel_can_move_and_add_to() {
    let tree = |value: i32, left: Option<Tree>, right: Option<Tree>| Tree {
        value: value.into(),
        left: left.map(Box::new),
        right: right.map(Box::new),
    };
    let leaf = |value| Some(tree(value, None, None));
    assert_becomes!(mirror(tree(1, leaf(2), None)), tree(-1, leaf(3), leaf(2)));
}

#[derive(Debug, DeviceCopy, PartialEq)]
struct Vectors {
    pushed: Vec<u32>,
    doubled: Vec<u8>,
    resized: Vec<f64>,
    released: Vec<u16>,
    rows: Vec<Vec<i16>>,
    queue: VecDeque<i32>,
}

#[test]
fn vectors_come_back_grown_shrunk_and_replaced() {
    let mut queue = VecDeque::with_capacity(4);
    queue.extend([2, 3]);
    queue.push_front(1);
    assert!(!queue.as_slices().1.is_empty(), "the queue must wrap around");
    let before = Vectors {
        pushed: vec![7],
        doubled: vec![1, 2, 3],
        resized: vec![1.0, 2.0, 3.0],
        released: vec![1],
        rows: vec![vec![1, 2], vec![]],
        queue,
    };
    let after = Vectors {
        pushed: vec![7; 1000],
        doubled: vec![1, 2, 3, 1, 2, 3],
        resized: vec![1.0, 0.0, 0.0, 9.0],
        released: vec![],
        rows: vec![vec![], vec![1, 2], vec![5]],
        queue: [1, 2, 3, 123].into(),
    };
    assert_becomes!(reshape(before), after);
}

#[derive(Debug, DeviceCopy, PartialEq)]
struct Strings {
    greeting: String,
    names: Vec<String>,
    fixed: Box<str>,
    shared: Arc<str>,
    cow: Cow<'static, str>,
}

#[test]
fn strings_are_built_joined_cut_and_compared() {
    let strings = |greeting: &str, names: &[&str], fixed: &str, shared: &str, cow| Strings {
        greeting: greeting.into(),
        names: names.iter().map(|name| name.to_string()).collect(),
        fixed: fixed.into(),
        shared: shared.into(),
        cow: Cow::Borrowed(cow),
    };
    assert_becomes!(
        edit(strings("", &["Zoë", "", "世界"], "box", "arc", "cow")),
        strings("hello, 世界!", &["Zo", "box arc cow", "世界"], "Box", "Arc", "Cow")
    );
}

#[derive(Debug, DeviceCopy, PartialEq)]
struct Slices {
    boxed: Box<[u8]>,
    arc: Arc<[f32]>,
    rc: Rc<[(u8, u32)]>,
    cow: Cow<'static, [i64]>,
    one: Cow<'static, u32>,
}

#[test]
fn every_owned_slice_is_a_slice() {
    assert_becomes!(
        reverse_slices(Slices {
            boxed: [1, 2, 3].into(),
            arc: [1.0, 2.0].into(),
            rc: [(1, 2), (3, 4)].into(),
            cow: Cow::Borrowed(&[5, 6]),
            one: Cow::Borrowed(&7),
        }),
        Slices {
            boxed: [3, 2, 1].into(),
            arc: [2.0, 1.0].into(),
            rc: [(3, 4), (1, 2)].into(),
            cow: vec![6, 5].into(),
            one: Cow::Owned(8),
        }
    );
}

#[derive(Debug, DeviceCopy)]
struct View<'a> {
    input: &'a [f32],
    scale: &'a f32,
    mode: &'a str,
    output: &'a mut [f32],
    calls: &'a mut u32,
}

#[test]
fn a_view_uploads_borrowed_data_and_writes_back_through_its_mutable_references() {
    let (input, mut output, mut calls) = (vec![1.0, 2.0], [0.0; 2], 4);
    let mut view = View { input: &input, scale: &3.0, mode: "scale", output: &mut output, calls: &mut calls };
    let on_device = after!(apply(&view));

    assert_eq!(on_device.download().unwrap_err().path(), Some("input"));
    on_device.download_into(&mut view).unwrap();
    assert!(std::ptr::eq(view.input, input.as_slice()));
    drop(on_device);
    assert_eq!((output, calls), ([3.0, 6.0], 5));
}

#[derive(DeviceCopy)]
struct Work {
    scratch: Scratch<u64>,
    total: u64,
}

#[test]
fn scratch_starts_zeroed_lasts_between_launches_and_comes_back_as_its_length() {
    let work = Work { scratch: Scratch::new(5000), total: 1 };
    let mut on_device = after!(use_scratch(&work));
    assert_eq!(on_device.download().unwrap().total, 0);

    launch!(use_scratch(&mut on_device)).unwrap();
    let back = on_device.download().unwrap();
    assert_eq!((back.total, back.scratch.len()), (5000, 5000));

    on_device.update(&work).unwrap();
    launch!(use_scratch(&mut on_device)).unwrap();
    assert_eq!(on_device.download().unwrap().total, 0);
}

#[derive(DeviceCopy)]
struct Arrays {
    arrays: Vec<Vec<u8>>,
    addresses: Vec<usize>,
}

#[test]
fn arrays_are_aligned_by_their_size_and_an_empty_one_is_null() {
    let sizes = [1, 16, 3, 17, 1024, 5, 1025, 1023, 0];
    let arrays = Arrays { arrays: sizes.map(|size| vec![1; size]).into(), addresses: vec![1; sizes.len()] };
    for (size, address) in sizes.into_iter().zip(after!(measure(&arrays)).download().unwrap().addresses) {
        match size {
            0 => assert_eq!(address, 0),
            1..16 => assert_ne!(address, 0),
            16..1024 => assert_eq!(address % 16, 0, "{size} bytes"),
            _ => assert_eq!(address % 256, 0, "{size} bytes"),
        }
    }
}

#[derive(DeviceCopy)]
struct Hits {
    #[device_copy(keep_capacity)]
    found: Vec<u32>,
    refused: u32,
}

fn hits(capacity: usize) -> gpucopy::OnDevice<Hits> {
    GPU.upload(&Hits { found: Vec::with_capacity(capacity), refused: 0 }).unwrap()
}

#[test]
fn many_threads_push_to_one_vector() {
    let mut hits = hits(3000);
    launch!(3000, collect(&mut hits, 3000)).unwrap();
    let mut found = hits.download().unwrap().found;
    found.sort_unstable();
    assert_eq!(found, Vec::from_iter(0..3000));
}

#[test]
fn pushing_past_the_capacity_fails_the_launch_and_leaves_the_vector_full() {
    let mut hits = hits(100);
    let error = launch!(3000, collect(&mut hits, 3000)).unwrap_err();
    assert!(
        matches!(&error, Error::Kernel { kernel, message, .. } if kernel == "collect" && message.contains("100")),
        "{error}"
    );
    assert_eq!(hits.download().unwrap().found.len(), 100);
}

#[test]
fn trying_to_push_past_the_capacity_returns_false() {
    let mut hits = hits(100);
    launch!(3000, try_collect(&mut hits, 3000)).unwrap();
    let Hits { found, refused } = hits.download().unwrap();
    assert_eq!((std::collections::BTreeSet::from_iter(found).len(), refused), (100, 2900));
}
