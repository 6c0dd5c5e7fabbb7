//! Lists that kernels build, relink and spoil, with the structs generated from Rust.

#[path = "../../examples/linked_lists.rs"]
mod example;

use crate::suite::lasting::Lasting;
use crate::{GPU, assert_says, child};
use example::{Element, Kernels, LinkedList, Node, SOURCE};
use gpucopy::{Error, Grid, Link, OnDevice, Problem};

pub const WILD: usize = 0xcccc_cccc_cccc_ccc0;

gpucopy::kernels! {
    struct Edits {
        #[allocates]
        fn add_as_many_as_index(lists: &mut [LinkedList]);
        #[allocates]
        fn add_children(lists: &mut [LinkedList], count: i32);
        #[allocates]
        fn add_untouched(lists: &mut [LinkedList]);
        fn reverse(lists: &mut [LinkedList]);
        fn spoil_parent(lists: &mut [LinkedList], address: usize);
        fn spoil_next(lists: &mut [LinkedList], address: usize);
        fn share_tail(lists: &mut [LinkedList]);
    }
}

static EDITS: Lasting<Edits> = Lasting::new(|| {
    Edits::compile(&GPU, &[SOURCE, include_str!("../../kernels/linked_lists_edits.cu")].concat()).unwrap()
});

/// Ten lists, where list `i` has the points `(i, 0)`, `(i, 1)` and so on.
fn lists_with(length: impl Fn(i32) -> i32) -> Vec<LinkedList> {
    let element = |x, y, next| Some(Box::new(Element { n1: Node { x, y, parent: Link::null() }, next }));
    (0..10).map(|x| LinkedList { head: (0..length(x)).rev().fold(None, |next, y| element(x, y, next)) }).collect()
}

fn upload_empty() -> OnDevice<[LinkedList]> {
    GPU.upload(lists_with(|_| 0).as_slice()).unwrap()
}

fn points(lists: &[LinkedList]) -> Vec<Vec<(i32, i32)>> {
    lists.iter().map(|list| list.nodes().map(|node| (node.x, node.y)).collect()).collect()
}

/// Also asserts that the host's lists stay as they were, though the device's have changed throughout.
fn refusal(spoil: impl FnOnce(&mut OnDevice<[LinkedList]>) -> gpucopy::Result<()>) -> Error {
    let mut lists = lists_with(|_| 1);
    let mut on_device = GPU.upload(lists.as_slice()).unwrap();
    unsafe { EDITS.add_children(Grid::new(1, 10), &mut on_device, 3).unwrap() };
    spoil(&mut on_device).unwrap();
    let error = on_device.download_into(&mut lists).unwrap_err();
    assert_eq!(points(&lists), points(&lists_with(|_| 1)));
    error
}

#[test]
fn example_prints_ten_lists_of_four() {
    let expected: Vec<_> = (0..10).map(|i| format!("list {i}: (1, 1) -> (1, 1) -> (1, 1) -> (1, 1)")).collect();
    assert_eq!(child::run(&[], example::main).lines(), expected);
}

#[test]
fn ten_lists_of_four_come_back_as_boxes() {
    let mut on_device = upload_empty();
    unsafe { Kernels::compile(&GPU, SOURCE).unwrap().add_nodes(Grid::new(256, 256), &mut on_device).unwrap() };
    let mut lists = on_device.download().unwrap();
    drop(on_device);
    assert_eq!(points(&lists), [[(1, 1); 4]; 10]);

    let first: Box<Element> = lists[0].head.take().unwrap();
    lists[0].head = first.next;
    assert_eq!(lists[0].nodes().count(), 3);
}

#[test]
fn lists_come_back_with_their_own_lengths() {
    let mut on_device = upload_empty();
    unsafe { EDITS.add_as_many_as_index(Grid::new(1, 10), &mut on_device).unwrap() };
    assert_eq!(points(&on_device.download().unwrap()), points(&lists_with(|i| i)));
}

#[test]
fn uploaded_lists_come_back_reversed() {
    let mut lists = lists_with(|i| i);
    let mut expected = points(&lists);
    expected.iter_mut().for_each(|list| list.reverse());
    let mut on_device = GPU.upload(lists.as_slice()).unwrap();
    unsafe { EDITS.reverse(Grid::new(1, 10), &mut on_device).unwrap() };
    on_device.download_into(&mut lists).unwrap();
    assert_eq!(points(&lists), expected);
}

#[test]
fn parent_points_at_the_previous_node_on_the_host() {
    let mut on_device = upload_empty();
    unsafe { EDITS.add_children(Grid::new(1, 10), &mut on_device, 4).unwrap() };
    let lists = on_device.download().unwrap();
    assert_eq!(points(&lists), points(&lists_with(|_| 4)));
    for list in &lists {
        assert!(list.nodes().next().unwrap().parent.is_null());
        assert!(list.nodes().zip(list.nodes().skip(1)).all(|(previous, node)| node.parent.points_to(previous)));
    }
}

#[test]
fn parent_that_the_kernel_never_set_is_null_even_in_a_used_heap() {
    let mut on_device = upload_empty();
    unsafe { EDITS.add_children(Grid::new(1, 10), &mut on_device, 4).unwrap() };
    on_device.update(&lists_with(|_| 0)).unwrap();
    unsafe { EDITS.add_untouched(Grid::new(1, 10), &mut on_device).unwrap() };
    let lists = on_device.download().unwrap();
    assert_eq!(points(&lists), [[(0, 0)]; 10]);
    assert!(lists.iter().flat_map(LinkedList::nodes).all(|node| node.parent.is_null()));
}

#[test]
fn bad_parent_is_reported_with_its_path_and_the_offer_of_opaque() {
    let error = refusal(|lists| unsafe { EDITS.spoil_parent(Grid::new(1, 1), lists, WILD) });
    assert_eq!(error.path(), Some("[3].head.next.n1.parent"));
    assert_says(error, &["`[3].head.next.n1.parent`", "0xccccccccccccccc0", "opaque"]);
}

#[test]
fn wild_next_is_refused_with_its_path() {
    let error = refusal(|lists| unsafe { EDITS.spoil_next(Grid::new(1, 1), lists, WILD) });
    assert_eq!((error.path(), error.problem()), (Some("[3].head.next"), Some(Problem::Outside)), "{error}");
}

#[test]
fn node_with_two_owners_is_refused_with_its_path() {
    let error = refusal(|lists| unsafe { EDITS.share_tail(Grid::new(1, 1), lists) });
    assert_eq!(error.problem(), Some(Problem::Overlap), "{error}");
    assert!(matches!(error.path(), Some("[2].head.next" | "[3].head.next")), "{error}");
}

#[test]
fn full_heap_is_an_error_and_a_larger_one_succeeds() {
    let mut on_device = upload_empty();
    on_device.reserve_heap(4096).unwrap();
    let error = unsafe { EDITS.add_children(Grid::new(1, 10), &mut on_device, 100).unwrap_err() };
    assert!(matches!(error, Error::HeapFull { reserved, .. } if reserved == on_device.heap_capacity()), "{error}");
    assert_says(error, &["add_children", "reserve_heap"]);

    on_device.update(&lists_with(|_| 0)).unwrap();
    on_device.reserve_heap(1 << 16).unwrap();
    unsafe { EDITS.add_children(Grid::new(1, 10), &mut on_device, 100).unwrap() };
    assert_eq!(points(&on_device.download().unwrap()), points(&lists_with(|_| 100)));
}
