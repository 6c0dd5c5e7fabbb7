//! The host memory that links and shared objects cost a transfer, over a twin value that has none.

use crate::meter::Meter;
use gpucopy::{DeviceCopy, Gpu, Link};
use std::cell::RefCell;
use std::sync::Arc;

const MOST_BYTES: usize = 64;

/// The most host memory that `update` and `download_into` each have at one time.
fn peaks<T: DeviceCopy>(meter: &Meter, mut value: T, is_right: impl Fn(&T) -> bool) -> [usize; 2] {
    let gpu = Gpu::auto().unwrap();
    // The emulator's pinned and device memory are host memory. So `update` is measured, which needs no more on the
    // device, and the lesser of two rounds counts, since the first fills the staging pool. An upload gets a small
    // pool, as the number of chunks that it would take depends on timing.
    gpu.set_staging_limit(1 << 20);
    let mut device = gpu.upload(&value).unwrap();
    let [first, second] = [(); 2].map(|()| meter.peak(|| device.update(&value).unwrap()).1);
    let up = first.min(second);
    gpu.set_staging_limit(256 << 20);
    let [first, second] = [(); 2].map(|()| meter.peak(|| device.download_into(&mut value).unwrap()).1);
    let down = first.min(second);
    assert!(is_right(&value));
    [up, down]
}

/// `measure` gives the peaks with `count` links or objects, and then those of the twin.
#[track_caller]
fn assert_cheap(counts: &[usize], measure: impl Fn(&Meter, usize) -> [[usize; 2]; 2] + Sync) {
    crate::suite::keep_the_context();
    let mut costs = Vec::new();
    for threads in [1, 8] {
        for &count in counts {
            let [with, without] = Meter::run(threads, |meter| measure(meter, count));
            let [up, down] = [0, 1].map(|way| with[way].saturating_sub(without[way]).div_ceil(count));
            println!("{count} on {threads} threads: {up} bytes each on the way up, and {down} on the way down");
            costs.extend([up, down]);
        }
    }
    assert!(costs.iter().all(|cost| *cost <= MOST_BYTES), "{costs:?}");
}

#[derive(DeviceCopy)]
struct Element {
    value: usize,
    parent: Link<Element>,
    next: Option<Box<Element>>,
}

fn list(has_parents: bool) -> Option<Box<Element>> {
    (0..16).fold(None, |next, value| {
        let mut element = Box::new(Element { value, parent: Link::null(), next });
        let parent = if has_parents { Link::to(&*element) } else { Link::null() };
        element.next.iter_mut().for_each(|child| child.parent = parent);
        Some(element)
    })
}

#[test]
fn a_link_to_a_parent_costs_at_most_64_bytes() {
    assert_cheap(&[15 * 2200], |meter, count| {
        [true, false].map(|has_parents| {
            peaks(meter, Vec::from_iter((0..count / 15).map(|_| list(has_parents))), |lists| {
                let mut elements =
                    lists.iter().flat_map(|head| std::iter::successors(head.as_ref(), |it| it.next.as_ref()));
                elements.all(|it| it.next.iter().all(|child| child.parent.points_to(it) == has_parents))
            })
        })
    });
}

#[derive(DeviceCopy)]
struct Vertex<const WORDS: usize> {
    data: [u64; WORDS],
    peer: Link<Vertex<WORDS>>,
}

/// Each vertex is the target of one link, from anywhere.
fn graphs<const WORDS: usize>(meter: &Meter, count: usize) -> [[usize; 2]; 2] {
    let mut peers = Vec::from_iter(0..count);
    fastrand::Rng::with_seed(1).shuffle(&mut peers);
    [true, false].map(|has_links| {
        let mut graph = Vec::from_iter((0..count).map(|_| Vertex { data: [1; WORDS], peer: Link::null() }));
        for (index, &peer) in peers.iter().enumerate().filter(|_| has_links) {
            graph[index].peer = Link::to(&graph[peer]);
        }
        peaks(meter, graph, |graph| {
            graph.iter().zip(&peers).all(|(vertex, &peer)| vertex.peer.index_in(graph) == has_links.then_some(peer))
        })
    })
}

#[test]
fn a_link_to_anywhere_in_a_graph_costs_at_most_64_bytes() {
    assert_cheap(&[33_000, 66_000], graphs::<3>);
}

#[test]
fn a_link_to_a_large_vertex_costs_at_most_64_bytes() {
    assert_cheap(&[33_500], graphs::<63>);
}

#[test]
fn a_shared_object_costs_at_most_64_bytes() {
    // The tables grow at about 13,100, 52,400 and 78,600 objects.
    assert_cheap(&[13_500, 53_500, 80_000], |meter, count| {
        let boxes = Vec::from_iter((0..count as u64).map(Box::new));
        let shared = Vec::from_iter((0..count as u64).map(Arc::new));
        // An upload needs no table for an object that has only one handle.
        let _other_handles = shared.clone();
        let [up, down] = peaks(meter, shared, |shared| shared.iter().map(|it| **it).eq(0..count as u64));
        // A download makes fresh objects, each with two counts, which are the result and not a table.
        let fresh = count * size_of::<[u64; 3]>();
        [[up, down - fresh], peaks(meter, boxes, |boxes| boxes.iter().map(|it| **it).eq(0..count as u64))]
    });
}

/// A list with one object of each of five types in every node.
macro_rules! five_kinds {
    ($pointer:ident, $meter:expr, $len:expr) => {{
        #[derive(DeviceCopy)]
        struct Node($pointer<u64>, $pointer<i64>, $pointer<f64>, $pointer<[u32; 2]>, $pointer<[u8; 8]>, Vec<Node>);
        let node = |next| Node(1.into(), 2.into(), 3.0.into(), [4; 2].into(), [5; 8].into(), next);
        let list = (0..$len).fold(Vec::new(), |next, _| vec![node(next)]);
        peaks($meter, list, |list| {
            std::iter::successors(list.first(), |node| node.5.first()).filter(|node| *node.1 == 2).count() == $len
        })
    }};
}

#[test]
fn shared_objects_of_many_types_cost_at_most_64_bytes() {
    assert_cheap(&[5 * 700], |meter, count| {
        let [up, down] = five_kinds!(Arc, meter, count / 5);
        [[up, down - count * size_of::<[u64; 3]>()], five_kinds!(Box, meter, count / 5)]
    });
}

#[test]
fn an_upload_that_runs_none_of_the_users_code_keeps_nothing_for_a_ref_cell() {
    const COUNT: usize = 50_000;
    crate::suite::keep_the_context();
    let [[with, _], [without, _]] = Meter::run(8, |meter| {
        let cells = Vec::from_iter((0..COUNT as u64).map(RefCell::new));
        let numbers = Vec::from_iter(0..COUNT as u64);
        [
            peaks(meter, cells, |cells| cells.iter().map(|cell| *cell.borrow()).eq(0..COUNT as u64)),
            peaks(meter, numbers, |numbers| numbers.iter().copied().eq(0..COUNT as u64)),
        ]
    });
    // A guard would take over 50 bytes.
    assert!(with.saturating_sub(without) < 8 * COUNT, "{with} against {without}");
}
