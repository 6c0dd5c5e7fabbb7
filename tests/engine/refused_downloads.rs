//! Device bytes that are no value: each is refused with its path, and the host value stays as it was.

use crate::lab::{Framed, Lab, Node, assert_refused, chain, on_eight_threads, rows};
use gpucopy::Problem::{self, *};
use gpucopy::{DeviceCopy, Link, Scratch};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::num::NonZero;
use std::rc::Rc;

const WILD: u64 = 0xcccc_cccc_cccc_cccc;

/// `corrupt` gets the device address of the value. Returns the message.
#[track_caller]
fn refuses<T: DeviceCopy + Debug>(
    make: impl Fn() -> T,
    corrupt: impl FnOnce(&Lab, u64),
    path: &str,
    problem: Problem,
) -> String {
    let lab = Lab::new();
    let (value, address) = lab.upload(make());
    corrupt(&lab, address);
    let mut old = Framed::new(2, make());
    let before = format!("{old:?}");
    assert_refused(value.download_into(&mut old), path, problem);
    assert!(format!("{old:?}") == before, "the host value changed");
    assert_refused(value.try_clone().and_then(|copy| copy.download()), path, problem);
    assert_refused(value.download(), path, problem).to_string()
}

#[test]
fn a_pointer_outside_the_value_is_refused_with_a_remedy() {
    let third = |lab: &Lab, at| lab.word(lab.word(lab.word(at) + 8) + 8);
    let message =
        refuses(|| chain(0, 4), |lab, at| lab.set_word(third(lab, at) + 8, WILD), "it.next.next.next", Outside);
    assert!(message.contains("0xcccccccccccccccc") && message.contains("opaque"), "{message}");
    refuses(|| vec![1u8], |lab, at| lab.set_word(at, WILD), "it", Outside);
    refuses(|| Rc::new(1u8), |lab, at| lab.set_word(at, WILD), "it", Outside);
    refuses(|| Scratch::<u8>::new(4), |lab, at| lab.set_word(at, WILD), "it", Outside);
    refuses(|| BTreeMap::from([(1u8, 2u8)]), |lab, at| lab.set_word(at, u64::MAX), "it", Outside);
}

#[test]
fn a_pointer_into_another_value_is_named_as_that() {
    let lab = Lab::new();
    let ((value, here), (_other, there)) = (lab.upload(Box::new(1u32)), lab.upload(Box::new(2u32)));
    lab.set_word(here, lab.word(there));
    assert!(assert_refused(value.download(), "it", Outside).to_string().contains("another uploaded value"));
}

#[test]
fn a_null_pointer_that_must_lead_somewhere_is_refused() {
    refuses(|| Box::new(1u32), |lab, at| lab.set_word(at, 0), "it", Null);
    refuses(|| vec![1u32], |lab, at| lab.set_word(at, 0), "it", Null);
    refuses(|| Rc::new(1u32), |lab, at| lab.set_word(at, 0), "it", Null);
}

#[test]
fn a_misaligned_pointer_is_refused() {
    refuses(|| Box::new(1u64), |lab, at| lab.set_word(at, lab.word(at) + 4), "it", Misaligned);
    refuses(|| vec![1u16; 4], |lab, at| lab.set_word(at, lab.word(at) + 1), "it", Misaligned);
}

#[test]
fn a_pointer_to_another_type_is_refused() {
    let make = || (Box::new(1u32), Box::new(2f32));
    let message = refuses(make, |lab, at| lab.set_word(at, lab.word(at + 8)), "it.0", WrongType);
    assert!(message.contains("`f32`, not `u32`"), "{message}");
}

#[test]
fn two_owners_of_one_byte_are_refused() {
    let message =
        refuses(|| [Box::new(1u8), Box::new(2)], |lab, at| lab.set_word(at + 8, lab.word(at)), "it[1]", Overlap);
    assert!(message.contains("`it[0]`"), "{message}");
    refuses(|| (vec![1u8; 4], vec![2u8; 4]), |lab, at| lab.set_word(at + 24, lab.word(at) + 3), "it.1", Overlap);
    refuses(|| (vec![1u8; 4], Box::new(2u8)), |lab, at| lab.set_word(at + 24, lab.word(at) + 2), "it.1", Overlap);
    refuses(|| (Box::new(1u8), Rc::new(2u8)), |lab, at| lab.set_word(at + 8, lab.word(at)), "it.1", Overlap);
}

#[test]
fn two_owners_are_found_when_different_threads_meet_them() {
    let share_first_row = |lab: &Lab, at| lab.set_word(lab.word(at) + 24 * 19_999, lab.word(lab.word(at)));
    on_eight_threads(|| refuses(|| rows(20_000, 2), share_first_row, "it[19999]", Overlap));
}

#[test]
fn a_cycle_of_boxes_or_vectors_is_refused() {
    #[derive(DeviceCopy, Debug)]
    struct Tree(Vec<Tree>);

    let close = |lab: &Lab, at| lab.set_word(lab.word(lab.word(at) + 8) + 8, lab.word(at));
    refuses(|| chain(0, 2), close, "it.next.next", Cycle);
    let repeat = |lab: &Lab, at| lab.set_bytes(lab.word(at), &lab.bytes(at, 24));
    refuses(|| Tree(vec![Tree(vec![])]), repeat, "it.0[0].0", Cycle);
}

#[test]
fn a_cycle_of_shared_objects_through_no_cell_is_refused() {
    #[derive(DeviceCopy, Debug)]
    struct Shared(Option<Rc<Shared>>);

    let lab = Lab::new();
    let (value, at) = lab.upload(Rc::new(Shared(None)));
    lab.set_word(lab.word(at), lab.word(at));
    assert_refused(value.download(), "it.0", Cycle);
}

#[test]
fn a_length_past_the_end_is_refused() {
    for len in [1 << 20, 1 << 40, 1 << 62, u64::MAX] {
        refuses(|| Box::<[u32]>::from([1, 2]), |lab, at| lab.set_word(at + 8, len), "it", Length);
        refuses(|| Box::<[()]>::from([()]), |lab, at| lab.set_word(at + 8, len), "it", Length);
        refuses(|| Rc::<str>::from("text"), |lab, at| lab.set_word(at + 8, len), "it", Length);
        refuses(|| Scratch::<u32>::new(2), |lab, at| lab.set_word(at + 8, len), "it", Length);
        refuses(|| BTreeMap::from([(1u8, 2u8)]), |lab, at| lab.set_word(at + 8, len), "it", Length);
    }
}

#[test]
fn a_size_over_the_capacity_is_refused() {
    assert!(refuses(|| vec![1u32; 2], |lab, at| lab.set_word(at + 8, 3), "it", Length).contains("capacity"));
}

#[test]
fn a_len_that_comes_back_negative_or_too_long_is_refused() {
    #[derive(DeviceCopy, Debug)]
    struct Counted {
        count: i64,
        #[device_copy(len = count * count * count)]
        items: Vec<u8>,
    }

    for count in [-1, 1000, i64::MAX] {
        refuses(
            || Counted { count: 2, items: vec![0; 8] },
            |lab, at| lab.set_word(at, count as u64),
            "it.items",
            Length,
        );
    }
}

#[test]
fn a_bad_tag_is_refused() {
    #[derive(DeviceCopy, Debug)]
    enum Gapped {
        Low = 1,
        High = 7,
    }
    #[derive(DeviceCopy, Debug)]
    enum Reply {
        Nothing,
        Text(String),
    }

    refuses(|| [Gapped::Low, Gapped::High], |lab, at| lab.set_bytes(at + 4, &[0]), "it[1]", Invalid);
    let make = || [Reply::Text("a".into()), Reply::Nothing];
    assert!(refuses(make, |lab, at| lab.set_bytes(at, &[2]), "it[0]", Invalid).contains("`Reply`"));
    refuses(|| Some(1u32), |lab, at| lab.set_bytes(at, &[2]), "it", Invalid);
}

#[test]
fn a_bad_bool_char_or_non_zero_is_refused() {
    refuses(|| vec![true; 100], |lab, at| lab.set_bytes(lab.word(at) + 99, &[2]), "it[99]", Invalid);
    for code in [0xd800u32, 0x11_0000, u32::MAX] {
        refuses(|| 'a', |lab, at| lab.set_bytes(at, &code.to_le_bytes()), "it", Invalid);
    }
    refuses(|| NonZero::<u64>::MIN, |lab, at| lab.set_word(at, 0), "it", Invalid);
    refuses(|| std::sync::atomic::AtomicBool::new(true), |lab, at| lab.set_bytes(at, &[255]), "it", Invalid);
}

#[test]
fn a_non_zero_that_points_among_plain_numbers_is_checked() {
    let make = || (Box::new(NonZero::<u32>::MIN), vec![0u32], vec![vec![7u32; 100]; 2_000]);
    let adopt_the_zero = |lab: &Lab, at| {
        lab.set_word(at, lab.word(at + 8));
        lab.set_word(at + 16, 0);
    };
    refuses(make, adopt_the_zero, "it.0", Invalid);
}

#[test]
fn a_string_that_is_not_utf8_is_refused() {
    refuses(|| "añb".to_owned(), |lab, at| lab.set_word(at + 8, 2), "it", Invalid);
    refuses(|| Rc::<str>::from("ab"), |lab, at| lab.set_bytes(lab.word(at), &[0xff]), "it", Invalid);
    refuses(|| "a".repeat(1 << 20), |lab, at| lab.set_bytes(lab.word(at) + 999_999, &[0x80]), "it", Invalid);
}

#[test]
fn a_key_that_a_kernel_made_equal_to_another_or_put_out_of_order_is_refused() {
    refuses(|| BTreeSet::from([1u8, 2]), |lab, at| lab.set_bytes(lab.word(at), &[3]), "it[1].0", Invalid);
    refuses(
        || BTreeMap::from([(1u8, 0u8), (2, 0)]),
        |lab, at| lab.set_bytes(lab.word(at) + 2, &[1]),
        "it[1].0",
        Invalid,
    );
}

#[test]
fn a_link_to_nothing_of_its_type_is_refused() {
    let lab = Lab::new();
    let (value, at) = lab.upload((Link::<Node>::null(), chain(0, 2)));
    let head = lab.word(at + 8);
    for (address, problem) in [(WILD, Outside), (head + 1, Misaligned), (head + 8, WrongType), (head + 64, WrongType)] {
        lab.set_word(at, address);
        let mut old = Framed::new(2, (Link::null(), None));
        assert_refused(value.download_into(&mut old), "it.0", problem);
        assert_eq!(old, Framed::new(2, (Link::null(), None)));
    }
    lab.set_word(at, head);
    let (link, head) = value.download().unwrap().it;
    assert!(link.points_to(&head.unwrap()));
}

#[test]
fn a_link_into_the_root_needs_download_into() {
    let lab = Lab::new();
    let (value, at) = lab.upload((Link::<u64>::null(), 5u64));
    lab.set_word(at, at + 8);
    assert!(assert_refused(value.download(), "it.0", Borrowed).to_string().contains("download_into"));
    let mut old = Framed::new(2, (Link::null(), 0));
    value.download_into(&mut old).unwrap();
    assert!(old.it.0.points_to(&old.it.1));
}

#[test]
fn a_borrowed_field_needs_an_old_value_of_its_length() {
    let (lab, mut sent, mut short) = (Lab::new(), [1u8; 3], [2u8; 2]);
    let (value, _) = lab.upload(&mut sent[..]);
    assert_refused(value.download(), "it", Borrowed);
    assert_refused(value.download_into(&mut Framed::new(2, &mut short[..])), "it", Length);
    assert_eq!(short, [2, 2]);
}

#[test]
fn a_slice_of_another_length_is_refused() {
    let mut short = [9u8; 2];
    assert_refused(Lab::new().gpu.upload(&[1u8; 3][..]).unwrap().download_into(&mut short[..]), "", Length);
    assert_eq!(short, [9, 9]);
}

#[test]
fn a_list_node_that_is_passed_over_still_has_one_owner_and_a_sound_next() {
    on_eight_threads(|| {
        let lists = || Vec::from_iter((0..1000).map(|list| chain(40 * list, 40)));
        assert!(Lab::new().gpu.upload(&lists()).unwrap().download().unwrap() == lists());
        // Nodes that each point at their neighbour are checked in runs. These lie in the middle of some.
        for depth in [2, 5, 7] {
            let node_of = |lab: &Lab, at, list: u64| {
                (0..depth).fold(lab.word(lab.word(at) + 8 * list), |node, _| lab.word(node + 8))
            };
            let path = format!("it[700]{}", ".next".repeat(depth + 1));
            refuses(lists, |lab, at| lab.set_word(node_of(lab, at, 700) + 8, WILD), &path, Outside);
            refuses(lists, |lab, at| lab.set_word(node_of(lab, at, 700) + 8, node_of(lab, at, 10)), &path, Overlap);
        }
    });
}
