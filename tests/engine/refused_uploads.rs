//! Host values that cannot go up: each is refused with its path, before any driver call.

use crate::lab::{Lab, assert_refused, on_eight_threads};
use gpucopy::Problem::{self, *};
use gpucopy::testing::Call;
use gpucopy::{DeviceCopy, Link, Scratch, Value};
use std::cell::RefCell;
use std::ptr::null_mut;
use std::sync::Mutex;

#[track_caller]
fn refuses<T: Value + ?Sized>(value: &T, path: &str, problem: Problem) -> String {
    let lab = Lab::new();
    let error = assert_refused(lab.gpu.upload(value), path, problem);
    assert_eq!(lab.probe.counts().of(Call::Allocate), 0);
    error.to_string()
}

#[derive(DeviceCopy, Clone, Debug, PartialEq)]
struct Grid {
    width: i64,
    height: i64,
    #[device_copy(len = width * height)]
    cells: Vec<u8>,
}

#[derive(DeviceCopy)]
struct View {
    len: usize,
    #[device_copy(unsafe(len = len))]
    start: *mut u32,
}

#[test]
fn a_len_that_disagrees_is_refused() {
    let message = refuses(&Grid { width: 2, height: 3, cells: vec![0; 5] }, "cells", Length);
    assert!(message.contains("has 5 elements") && message.contains("is 6"), "{message}");
    let mut many = vec![Grid { width: 1, height: 1, cells: vec![0] }; 30_000];
    many[29_876].height = 0;
    on_eight_threads(|| refuses(&many[..], "[29876].cells", Length));
}

#[test]
fn a_len_that_overflows_or_is_negative_is_refused() {
    refuses(&Grid { width: i64::MAX, height: i64::MAX, cells: vec![] }, "cells", Length);
    refuses(&Grid { width: -1, height: 1, cells: vec![] }, "cells", Length);
}

#[test]
fn a_length_that_no_device_holds_is_refused() {
    refuses(&(Scratch::<u64>::new(usize::MAX),), "0", Length);
    refuses(&(vec![(); usize::MAX],), "0", Length);
}

#[test]
fn a_refused_update_leaves_the_device_value_as_it_was() {
    let good = Grid { width: 1, height: 2, cells: vec![7, 8] };
    let mut value = Lab::new().gpu.upload(&good).unwrap();
    assert_refused(value.update(&Grid { width: 9, ..good.clone() }), "cells", Length);
    assert_eq!(value.download().unwrap(), good);
}

#[test]
fn a_null_pointer_with_a_length_is_refused() {
    refuses(&View { len: 1, start: null_mut() }, "start", Null);
    assert!(Lab::new().gpu.upload(&View { len: 0, start: null_mut() }).unwrap().download().unwrap().start.is_null());
}

#[test]
fn a_link_that_leaves_the_value_is_refused() {
    let (inside, outside) = (vec![1u32, 2], 3u32);
    refuses(&(vec![Link::to(&inside[1]), Link::to(&outside)], inside), "0[1]", Outside);
}

#[test]
fn a_link_is_found_among_references_that_overlap() {
    static ITEMS: [u32; 8] = [0, 1, 2, 3, 4, 5, 6, 7];
    let (lab, views) = (Lab::new(), (Link::to(&ITEMS[7]), &ITEMS[..], &ITEMS[2..4]));
    assert_eq!(gpucopy::links(&views).get(views.0), Some(&7));
    let (_value, at) = lab.upload(views);
    assert_eq!(lab.word(at), lab.word(at + 8) + 28);
}

#[test]
fn raw_pointers_that_overlap_in_part_are_refused() {
    let mut array = vec![0u32; 8];
    let start = array.as_mut_ptr();
    let message =
        refuses(&[View { len: 4, start }, View { len: 4, start: start.wrapping_add(3) }], "[1].start", Overlap);
    assert!(message.contains("`[0].start`"), "{message}");
    refuses(&(View { len: 2, start }, array), "0.start", Overlap);
}

#[test]
fn raw_pointers_to_one_whole_array_stay_one_array() {
    let (lab, mut array) = (Lab::new(), [0u32; 4]);
    let start = array.as_mut_ptr();
    let (_value, at) = lab.upload([View { len: 4, start }, View { len: 4, start }]);
    assert_eq!(lab.word(at + 8), lab.word(at + 24));
}

#[test]
fn a_borrowed_cell_and_a_poisoned_lock_are_refused() {
    let cells = vec![RefCell::new(1u8), RefCell::new(2)];
    let _borrow = cells[1].borrow_mut();
    refuses(&cells, "[1]", Locked);
    assert!(cells[0].try_borrow_mut().is_ok());

    let lock = (Mutex::new(1u8),);
    let poison = || lock.0.lock().map(|_guard| std::panic::resume_unwind(Box::new(())));
    assert!(std::panic::catch_unwind(poison).is_err());
    assert!(refuses(&lock, "0", Locked).contains("poisoned"));
}

#[test]
fn a_raw_pointer_that_outside_code_can_set_needs_the_unsafe_methods() {
    #[derive(DeviceCopy)]
    struct Open {
        pub len: usize,
        #[device_copy(unsafe(len = len))]
        start: *mut u32,
    }

    let mut open = Open { len: 0, start: null_mut() };
    assert!(refuses(&open, "start", Exposed).contains("upload_unchecked"));
    // SAFETY: the pointer is null.
    let mut value = unsafe { Lab::new().gpu.upload_unchecked(&open) }.unwrap();
    assert_refused(value.update(&open), "start", Exposed);
    assert_refused(value.download_into(&mut open), "start", Exposed);
    assert_refused(value.start_download().wait_into(&mut open), "start", Exposed);
}
