//! What `download_into` does with an old value that differs from the one that went up.

use crate::lab::{Framed, Lab, assert_refused, rows};
use gpucopy::Problem::*;
use gpucopy::{DeviceCopy, Link};
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, VecDeque};

#[derive(DeviceCopy, Clone, Debug, PartialEq)]
struct Tagged {
    number: u32,
    #[device_copy(skip)]
    note: String,
}

fn tagged(number: u32, note: &str) -> Tagged {
    Tagged { number, note: note.to_owned() }
}

fn download_over<T: DeviceCopy>(new: &T, mut old: T) -> T {
    Lab::new().gpu.upload(new).unwrap().download_into(&mut old).unwrap();
    old
}

#[test]
fn allocations_are_reused() {
    let old = rows(3, 8);
    let addresses = |rows: &Vec<Vec<f32>>| (rows.as_ptr(), rows[0].as_ptr(), rows[1].as_ptr());
    let before = addresses(&old);
    let new = download_over(&rows(2, 5), old);
    assert_eq!((addresses(&new), &new), (before, &rows(2, 5)));
}

#[test]
fn skipped_fields_stay_by_position_and_new_positions_get_defaults() {
    let new = [tagged(1, "x"), tagged(2, "x"), tagged(3, "x")];
    let expected = [tagged(1, "a"), tagged(2, "b"), tagged(3, "")];
    assert_eq!(download_over(&new.to_vec(), vec![tagged(0, "a"), tagged(0, "b")]), expected);

    let mut wrapped = VecDeque::with_capacity(8);
    wrapped.push_back(tagged(0, "b"));
    wrapped.push_front(tagged(0, "a"));
    assert!(!wrapped.as_slices().1.is_empty());
    assert_eq!(download_over(&VecDeque::from(new.clone()), wrapped), expected);

    let lent = [tagged(0, "a")];
    assert_eq!(*download_over(&Cow::Borrowed(&new[..1]), Cow::Borrowed(&lent[..])), [tagged(1, "")]);
}

#[test]
fn map_values_pair_by_key_and_new_ones_get_defaults() {
    let new = HashMap::from([("kept".to_owned(), tagged(1, "x")), ("new".to_owned(), tagged(2, "x"))]);
    let old = HashMap::from([("kept".to_owned(), tagged(0, "a")), ("gone".to_owned(), tagged(0, "b"))]);
    let expected = HashMap::from([("kept".to_owned(), tagged(1, "a")), ("new".to_owned(), tagged(2, ""))]);
    assert_eq!(download_over(&new, old), expected);
}

#[test]
fn maps_inside_maps_come_back() {
    let new = BTreeMap::from([(1u8, BTreeMap::from([(2u8, 3u8)])), (4, BTreeMap::new())]);
    assert_eq!(download_over(&new, BTreeMap::from([(1, BTreeMap::from([(9, 9)]))])), new);
    assert_eq!(Lab::new().gpu.upload(&new).unwrap().download().unwrap(), new);
}

#[test]
fn a_variant_keeps_its_skipped_fields_only_while_it_stays() {
    #[derive(DeviceCopy, Debug, PartialEq)]
    enum Slot {
        Left(Tagged),
        Right(Tagged),
    }

    let new = [Slot::Left(tagged(1, "x")), Slot::Right(tagged(2, "x"))];
    let old = [Slot::Left(tagged(0, "a")), Slot::Left(tagged(0, "b"))];
    assert_eq!(download_over(&new, old), [Slot::Left(tagged(1, "a")), Slot::Right(tagged(2, ""))]);
}

#[test]
fn a_link_into_read_only_data_points_at_the_old_data() {
    #[derive(DeviceCopy)]
    struct Search {
        #[device_copy(read_only)]
        items: Vec<u32>,
        best: Link<u32>,
    }

    let items = vec![1, 2, 3];
    let value = Lab::new().gpu.upload(&Search { best: Link::to(&items[2]), items }).unwrap();
    let mut old = Search { items: vec![7, 8, 9], best: Link::null() };
    value.download_into(&mut old).unwrap();
    assert_eq!((old.best.index_in(&old.items), old.items), (Some(2), vec![7, 8, 9]));
    assert_refused(value.download_into(&mut Search { items: vec![7], best: Link::null() }), "best", WrongType);
}

#[derive(DeviceCopy)]
struct Strings {
    len: usize,
    #[device_copy(unsafe(len = len))]
    start: *mut String,
}

#[test]
fn old_raw_pointers_that_overlap_are_refused() {
    let (mut sent, mut old) = (vec!["long enough to grow".to_owned(); 4], vec!["old".to_owned(); 3]);
    let views = |start: *mut String, second| [0, second].map(|at| Strings { len: 2, start: start.wrapping_add(at) });
    let value = Lab::new().gpu.upload(&views(sent.as_mut_ptr(), 2)).unwrap();
    assert_refused(value.download_into(&mut views(old.as_mut_ptr(), 1)), "[1].start", Overlap);
    assert_eq!(old, ["old"; 3]);
}

#[test]
fn an_old_raw_pointer_into_an_array_that_may_be_freed_is_refused() {
    let (mut sent, mut old) = (["a".to_owned()], vec!["old".to_owned()]);
    let new = (Strings { len: 1, start: sent.as_mut_ptr() }, vec![String::new(); 100]);
    let mut old = (Strings { len: 1, start: old.as_mut_ptr() }, old);
    assert_refused(Lab::new().gpu.upload(&new).unwrap().download_into(&mut old), "0.start", Overlap);
}

#[test]
fn two_pointers_to_one_table_must_agree_on_its_rows() {
    #[derive(DeviceCopy)]
    struct Table {
        columns: usize,
        #[device_copy(unsafe(len = [1, columns]))]
        cells: *mut *mut u8,
    }

    let (lab, mut row) = (Lab::new(), [0u8; 2]);
    let mut table = [row.as_mut_ptr()];
    let cells = table.as_mut_ptr();
    let make = || [Table { columns: 2, cells }, Table { columns: 2, cells }];
    let (value, at) = lab.upload(make());
    lab.set_word(at + 16, 200);
    let mut old = Framed::new(2, make());
    assert_refused(value.download_into(&mut old), "it[1].cells", Overlap);
    assert_eq!(old.it[1].columns, 2);
}

#[test]
fn the_length_of_a_raw_pointer_that_stays_cannot_change() {
    #[derive(DeviceCopy)]
    struct Input {
        len: usize,
        #[device_copy(unsafe(len = len))]
        start: *const u8,
    }

    let (lab, bytes) = (Lab::new(), [0u8; 2]);
    let (value, at) = lab.upload(Input { len: 2, start: bytes.as_ptr() });
    lab.set_word(at, 200);
    assert_refused(value.download_into(&mut Framed::new(2, Input { len: 2, start: bytes.as_ptr() })), "it.len", Length);
}
