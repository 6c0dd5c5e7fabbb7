//! A tree of `Rc<RefCell>` with `Weak` parents, and its twin that owns its children.

use super::Sample;
use gpucopy::DeviceCopy;
use std::cell::RefCell;
use std::rc::{Rc, Weak};

/// The numbers of a node's children, in a tree of `len` nodes that are numbered a level at a time.
fn children_of(id: usize, len: usize) -> std::ops::Range<usize> {
    4 * id + 1..len.min(4 * id + 5)
}

#[derive(DeviceCopy)]
pub struct Widget {
    id: usize,
    parent: Weak<RefCell<Widget>>,
    children: Vec<Rc<RefCell<Widget>>>,
}

pub fn widgets(len: usize) -> Rc<RefCell<Widget>> {
    fn grow(id: usize, len: usize, parent: Weak<RefCell<Widget>>) -> Rc<RefCell<Widget>> {
        Rc::new_cyclic(|own| {
            let children = children_of(id, len).map(|child| grow(child, len, own.clone())).collect();
            RefCell::new(Widget { id, parent, children })
        })
    }
    grow(0, len, Weak::new())
}

impl Sample for Rc<RefCell<Widget>> {
    fn spoil(&mut self) {
        let mut widget = self.borrow_mut();
        widget.id = usize::MAX;
        widget.children.iter_mut().for_each(Self::spoil);
    }

    fn matches(&self, original: &Self) -> bool {
        let (own, other) = (self.borrow(), original.borrow());
        let is_same = |(a, b): (&Self, &Self)| a.borrow().parent.as_ptr() == Rc::as_ptr(self) && a.matches(b);
        (own.id, own.children.len()) == (other.id, other.children.len())
            && own.children.iter().zip(&other.children).all(is_same)
    }
}

#[derive(DeviceCopy, PartialEq)]
pub struct OwnedWidget {
    id: usize,
    children: Vec<OwnedWidget>,
}

pub fn owned_widgets(len: usize) -> OwnedWidget {
    fn grow(id: usize, len: usize) -> OwnedWidget {
        OwnedWidget { id, children: children_of(id, len).map(|child| grow(child, len)).collect() }
    }
    grow(0, len)
}

impl Sample for OwnedWidget {
    fn spoil(&mut self) {
        self.id = usize::MAX;
        self.children.iter_mut().for_each(Self::spoil);
    }

    fn matches(&self, original: &Self) -> bool {
        self == original
    }
}
