//! Graphs of `Rc` and `Arc` that are large enough for threads to share.

use crate::lab::{Lab, on_eight_threads};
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
