//! Graphs of `Rc` and `Arc` that are large enough for threads to share.

use crate::lab::{Lab, assert_refused, on_eight_threads};
use fastrand::Rng;
use gpucopy::{DeviceCopy, Problem};
use std::cell::RefCell;
use std::rc::{self, Rc};
use std::sync::{self, Arc, Mutex};

/// On the device, `children` is at offset 0.
#[derive(DeviceCopy)]
struct Term {
    children: Vec<Arc<Term>>,
    id: usize,
}

/// Every term, a level at a time. Each but those of the first level has three children in the level before it.
fn terms(levels: usize, width: usize) -> Vec<Arc<Term>> {
    let (mut rng, mut all) = (Rng::with_seed(1), Vec::<Arc<Term>>::new());
    for id in 0..levels * width {
        let before = (id / width).checked_sub(1).map(|level| level * width..(level + 1) * width);
        let children = before.iter().flat_map(|before| [(); 3].map(|()| all[rng.usize(before.clone())].clone()));
        all.push(Arc::new(Term { children: children.collect(), id }));
    }
    all
}

/// For each term, its count and the ids of its children, each of which must be the very term of that id.
fn outline(terms: &[Arc<Term>]) -> Vec<(usize, Vec<usize>)> {
    let id_of = |child: &Arc<Term>| Arc::ptr_eq(child, &terms[child.id]).then_some(child.id).unwrap();
    terms.iter().map(|term| (Arc::strong_count(term), term.children.iter().map(id_of).collect())).collect()
}

#[test]
fn a_graph_with_no_cycle_keeps_its_sharing_and_frees_the_old_objects() {
    on_eight_threads(|| {
        for (levels, width) in [(4, 3000), (100, 100)] {
            let (lab, mut host) = (Lab::new(), terms(levels, width));
            let expected = outline(&host);
            let device = lab.gpu.upload(&host).unwrap();
            let old: Vec<_> = host.iter().map(Arc::downgrade).collect();
            device.download_into(&mut host).unwrap();
            assert_eq!(outline(&host), expected);
            assert!(old.iter().all(|term| term.strong_count() == 0));
        }
    });
}

#[test]
fn one_cycle_in_a_large_graph_is_refused_however_long_it_is() {
    on_eight_threads(|| {
        for (levels, width) in [(2, 5000), (4, 3000), (100, 100)] {
            let lab = Lab::new();
            let (value, at) = lab.upload(terms(levels, width));
            let top = lab.word(lab.word(at) + 8 * (levels * width - 1) as u64);
            let first_child_of = |term| lab.word(term);
            let low = (2..levels).fold(top, |term, _| lab.word(first_child_of(term)));
            lab.set_word(first_child_of(low), top);
            let error = value.download().err().unwrap();
            assert_eq!(error.problem(), Some(Problem::Cycle), "{error}");
        }
    });
}

#[test]
fn each_old_object_is_freed_unless_something_else_holds_it() {
    on_eight_threads(|| {
        let objects: Vec<_> = (0..5000).map(|id| Arc::new(vec![id])).collect();
        let (lab, mut rng) = (Lab::new(), Rng::with_seed(2));
        let mut handles: Vec<_> = objects.iter().cycle().take(20_000).cloned().collect();
        rng.shuffle(&mut handles);
        let (ids, device) = (Vec::from_iter(handles.iter().map(|it| it[0])), lab.gpu.upload(&handles).unwrap());
        // A third of them stay held, and another third are only watched.
        let held: Vec<_> = objects.iter().step_by(3).cloned().collect();
        let watched: Vec<_> = objects.into_iter().skip(1).step_by(3).map(|it| Arc::downgrade(&it)).collect();
        device.download_into(&mut handles).unwrap();
        assert!(handles.iter().zip(ids).all(|(it, id)| it[0] == id && Arc::strong_count(it) == 4));
        assert!(held.iter().zip((0..).step_by(3)).all(|(it, id)| it[0] == id && Arc::strong_count(it) == 1));
        assert!(watched.iter().all(|it| it.strong_count() == 0));
    });
}

#[derive(DeviceCopy, Default)]
struct Peer {
    local: Rc<RefCell<Vec<rc::Weak<u32>>>>,
    sent: Arc<Mutex<Vec<Option<sync::Weak<u32>>>>>,
    number: (Rc<u32>, Arc<u32>),
}

#[test]
fn weaks_of_both_kinds_lead_to_their_objects_or_to_nothing() {
    const LEN: u32 = 4000;
    on_eight_threads(|| {
        let mut peers = Vec::from_iter((0..LEN).map(|id| Peer { number: (id.into(), id.into()), ..Peer::default() }));
        let (outside, target) = (Rc::new(0), |id: u32| id * 7 % LEN);
        for (id, peer) in (0..).zip(&peers) {
            let (local, sent) = &peers[target(id) as usize].number;
            *peer.local.borrow_mut() = vec![Rc::downgrade(local), rc::Weak::new(), Rc::downgrade(&outside)];
            *peer.sent.lock().unwrap() = vec![None, Some(Arc::downgrade(sent))];
        }
        Lab::new().gpu.upload(&peers).unwrap().download_into(&mut peers).unwrap();
        for (id, peer) in (0..).zip(&peers) {
            let (local, sent) = &peers[target(id) as usize].number;
            let found: Vec<_> =
                peer.local.borrow().iter().map(|weak| weak.upgrade().map(|it| Rc::as_ptr(&it))).collect();
            assert_eq!(found, [Some(Rc::as_ptr(local)), None, None]);
            let found: Vec<_> =
                peer.sent.lock().unwrap().iter().map(|weak| weak.as_ref().map(sync::Weak::as_ptr)).collect();
            assert_eq!(found, [None, Some(Arc::as_ptr(sent))]);
            assert_eq!((**local, Rc::weak_count(local), Arc::weak_count(sent)), (target(id), 1, 1));
        }
        assert_eq!(Rc::weak_count(&outside), 0);
    });
}

#[derive(DeviceCopy)]
struct Widget {
    children: Vec<Rc<RefCell<Widget>>>,
    parent: rc::Weak<RefCell<Widget>>,
    id: usize,
}

/// The widgets of a tree, a level at a time. Each has four children, for as long as there are any.
fn widgets(len: usize) -> Vec<Rc<RefCell<Widget>>> {
    let mut all = Vec::<Rc<RefCell<Widget>>>::new();
    for id in 0..len {
        let parent = id.checked_sub(1).map(|before| all[before / 4].clone());
        let weak = parent.as_ref().map_or_else(rc::Weak::new, Rc::downgrade);
        all.push(Rc::new(RefCell::new(Widget { children: Vec::new(), parent: weak, id })));
        parent.inspect(|parent| parent.borrow_mut().children.push(all[id].clone()));
    }
    all
}

#[test]
fn a_large_tree_of_cells_keeps_its_parents_and_may_be_borrowed_meanwhile() {
    on_eight_threads(|| {
        let sent = widgets(20_000);
        let borrow = sent[19_000].borrow();
        let mut level = vec![Lab::new().gpu.upload(&sent[0]).unwrap().download().unwrap()];
        drop(borrow);
        assert!(sent.iter().all(|widget| widget.try_borrow_mut().is_ok()));
        let (_root, mut ids) = (level[0].clone(), Vec::new());
        while !level.is_empty() {
            let is_parent = |widget, child: &Rc<RefCell<Widget>>| child.borrow().parent.as_ptr() == Rc::as_ptr(widget);
            assert!(level.iter().all(|widget| widget.borrow().children.iter().all(|child| is_parent(widget, child))));
            ids.extend(level.iter().map(|widget| widget.borrow().id));
            level = level.iter().flat_map(|widget| widget.borrow().children.clone()).collect();
        }
        assert!(ids.into_iter().eq(0..20_000));
    });
}

#[test]
fn a_cell_that_is_mutably_borrowed_is_refused_whichever_thread_meets_it() {
    on_eight_threads(|| {
        let (lab, sent) = (Lab::new(), widgets(20_000));
        for (id, path) in [(5461, [0; 7]), (12_345, [1, 2, 2, 3, 2, 1, 0]), (19_999, [3, 2, 0, 3, 0, 2, 2])] {
            assert_eq!(path.iter().fold(0, |parent, index| 4 * parent + 1 + index), id);
            let _borrow = sent[id].borrow_mut();
            let path = path.map(|index| format!("children[{index}]")).join(".");
            assert_refused(lab.gpu.upload(&sent[0]), &path, Problem::Locked);
        }
    });
}

#[test]
fn one_weak_among_many_that_points_at_no_such_object_is_refused() {
    on_eight_threads(|| {
        let (lab, objects) = (Lab::new(), Vec::from_iter((0..3000u64).map(Rc::new)));
        let (value, at) = lab.upload((Vec::from_iter(objects.iter().map(Rc::downgrade)), objects));
        let weak = lab.word(at) + 8 * 2500;
        for (address, problem) in [(lab.word(weak) + 4, Problem::Misaligned), (lab.word(at), Problem::WrongType)] {
            lab.set_word(weak, address);
            assert_refused(value.download(), "it.0[2500]", problem);
        }
    });
}

#[test]
fn a_cycle_is_found_below_a_part_that_is_too_deep_for_threads_to_clear() {
    on_eight_threads(|| {
        let lab = Lab::new();
        let (value, at) = lab.upload(terms(100, 100));
        // A term of the second level is made its own last child.
        let term = lab.word(lab.word(at) + 8 * 150);
        lab.set_word(lab.word(term) + 16, term);
        let error = value.download().err().unwrap();
        assert_eq!(error.problem(), Some(Problem::Cycle), "{error}");
        assert!(error.path().unwrap().ends_with(".children[2]"), "{error}");
    });
}
