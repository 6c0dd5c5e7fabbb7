//! The lists that the tests of the heap build, and their kernels.

use crate::GPU;
use crate::suite::lasting::Lasting;
use gpucopy::{DeviceCopy, OnDevice};

/// The heap's block for a `Node`.
pub const NODE_BYTES: usize = 16;
pub const SOURCE: &str = include_str!("../../kernels/heap/lists.cu");
pub static LISTS: Lasting<Lists> = Lasting::new(|| Lists::compile(&GPU, SOURCE).unwrap());

#[derive(DeviceCopy)]
pub struct Node {
    pub value: u64,
    pub next: Option<Box<Node>>,
}

#[derive(DeviceCopy, Default)]
pub struct List {
    pub head: Option<Box<Node>>,
}

impl List {
    pub fn of(values: &[u64]) -> Self {
        List { head: values.iter().rev().fold(None, |next, &value| Some(Box::new(Node { value, next }))) }
    }

    pub fn values(&self) -> Vec<u64> {
        std::iter::successors(self.head.as_deref(), |node| node.next.as_deref()).map(|node| node.value).collect()
    }
}

impl Drop for List {
    fn drop(&mut self) {
        while let Some(node) = self.head.take() {
            self.head = node.next;
        }
    }
}

pub fn lists_of(count: usize, values: &[u64]) -> Vec<List> {
    (0..count).map(|_| List::of(values)).collect()
}

pub fn upload(count: usize, values: &[u64]) -> OnDevice<[List]> {
    GPU.upload(lists_of(count, values).as_slice()).unwrap()
}

/// What `push` leaves in an empty list.
pub fn pushed(first: u64, count: u32) -> Vec<u64> {
    (first..first + u64::from(count)).rev().collect()
}

#[track_caller]
pub fn assert_all(lists: &OnDevice<[List]>, values: &[u64]) {
    let wrong = lists.download().unwrap().iter().position(|list| list.values() != values);
    assert_eq!(wrong, None, "that list is wrong");
}

gpucopy::kernels! {
    pub struct Lists {
        #[allocates]
        fn push(lists: Slice<&mut [List]>, first: u64, count: u32);
        #[kernel(name = "push")]
        fn push_unmarked(lists: Slice<&mut [List]>, first: u64, count: u32);
        #[kernel(name = "push")]
        #[allocates(grow)]
        fn push_growing(lists: Slice<&mut [List]>, first: u64, count: u32);
        #[kernel(name = "push")]
        #[allocates(grow, max = 64 << 10)]
        fn push_capped(lists: Slice<&mut [List]>, first: u64, count: u32);
        fn pop(lists: Slice<&mut [List]>);
        #[allocates]
        fn push_and_pop(lists: Slice<&mut [List]>, value: u64);
        #[allocates]
        fn clear(lists: Slice<&mut [List]>);
        #[allocates(grow, in = odd)]
        fn push_to_both(odd: &mut List, even: &mut List, count: u32);
        #[allocates(grow, in = list)]
        fn count_and_push(runs: &mut u32, list: &mut List, count: u32);
        #[allocates]
        fn push_past_barrier(lists: Slice<&mut [List]>, count: u32);
        fn borrow_head(to: &mut List, from: &List);
        #[allocates]
        fn delete_twice(list: &mut List);
        #[allocates]
        fn write_after_delete(list: &mut List, offset: usize);
        #[allocates(grow)]
        fn resize_one(bytes: &mut Vec<u8>, size: usize);
    }
}
