//! Input that is no saved value of the type.

use crate::c_sample::{Borrowing, Owning};
use crate::forgery::{BASE, Forgery, restored, saved, survives_forgery};
use crate::lab::{Lab, Node, assert_refused, chain, rows};
use crate::properties::for_all;
use crate::sample::{Arranged, Damage, Everything, Sample};
use crate::suite::GPU;
use gpucopy::{DeviceCopy, Problem, Scratch, Value, field};
use proptest::prelude::*;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

type Small = (Vec<f32>, Option<Box<Node>>);

fn small() -> Vec<u8> {
    saved(&GPU.upload::<Small>(&(vec![1.0; 3], chain(0, 2))).unwrap())
}

#[test]
fn each_cut_and_each_changed_byte_is_named_as_such_and_leaks_nothing() {
    let (Lab { gpu, probe }, bytes) = (Lab::new(), small());
    for len in 1..bytes.len() {
        assert_refused(restored::<Small>(&gpu, &bytes[..len]), "", Problem::Truncated);
    }
    for (index, change) in (0..bytes.len()).flat_map(|index| [(index, 1), (index, 0x80)]) {
        let mut changed = bytes.clone();
        changed[index] ^= change;
        assert_refused(restored::<Small>(&gpu, &changed), "", Problem::Damaged);
    }
    drop(gpu);
    assert!(probe.live().is_nothing());
}

#[test]
fn other_files_and_later_formats_are_named_as_such() {
    for bytes in [&b"x"[..], b"a line of text, and then some more", &[0; 100], b"\x1f\x8b\x08 as gzip starts"] {
        assert_refused(restored::<Small>(&GPU, bytes), "", Problem::NotSaved);
    }
    let later = Forgery { version: 2, ..Forgery::of(&small()) };
    let error = assert_refused(restored::<Small>(&GPU, &later.bytes()), "", Problem::NewerFormat);
    assert!(error.to_string().contains("format 2") && error.to_string().contains("upgrade"), "{error}");
    assert_eq!(Forgery::of(&small()).bytes(), small());
}

#[test]
fn a_size_past_the_limit_is_refused_before_anything_is_allocated() {
    let (lab, forgery) = (Lab::new(), Forgery::of(&saved(&GPU.upload(&vec![1u32; 10]).unwrap())));
    // The heap's capacity, and the size of the second zone.
    for (number, size) in [2, 12].into_iter().flat_map(|number| [(number, 1 << 45), (number, u64::MAX)]) {
        let (mut huge, at) = (forgery.clone(), forgery.after_types() + 8 * number);
        huge.header[at..at + 8].copy_from_slice(&size.to_le_bytes());
        assert_refused(restored::<Vec<u32>>(&lab.gpu, &huge.bytes()), "", Problem::TooLarge);
    }
    let mut value = GPU.upload(&1u8).unwrap();
    value.reserve_heap(1 << 20).unwrap();
    let restore = |limit| lab.gpu.restorer().limit(limit).restore::<u8>(&mut &saved(&value)[..]);
    assert!(assert_refused(restore(1 << 19), "", Problem::TooLarge).to_string().contains("limit is 524288"));
    assert!(lab.probe.allocations().is_empty() && restore(2 << 20).is_ok());
}

#[test]
fn wrong_pointers_are_refused_with_their_paths() {
    let forgery = Forgery::of(&saved(&GPU.upload(&rows(2, 2)[..]).unwrap()));
    let first = u64::from_le_bytes(*forgery.body.first_chunk().unwrap());
    let cases = [
        (3, 0, "[1]", Problem::Null),
        (3, 1 << 40, "[1]", Problem::Outside),
        (3, first, "[1]", Problem::Overlap),
        (3, first + 1, "[1]", Problem::Misaligned),
        (3, BASE, "[1]", Problem::WrongType),
        (4, 3, "[1]", Problem::Length),
        // No download reads the capacity, but a kernel would write there.
        (5, 1000, "[1]", Problem::Length),
        (2, 3, "[1]", Problem::Overlap),
    ];
    for (word, value, path, problem) in cases {
        let mut forgery = forgery.clone();
        forgery.body[8 * word..][..8].copy_from_slice(&value.to_le_bytes());
        assert_refused(restored::<[Vec<f32>]>(&GPU, &forgery.bytes()), path, problem);
    }
}

#[test]
fn scratch_memory_that_is_another_array_too_is_refused() {
    type Both = (Box<[u64]>, Scratch<u64>);
    let mut forgery = Forgery::of(&saved(&GPU.upload::<Both>(&([1; 4].into(), Scratch::new(4))).unwrap()));
    forgery.body.copy_within(0..8, 16);
    assert_refused(restored::<Both>(&GPU, &forgery.bytes()), "1", Problem::Overlap);
}

#[test]
fn validate_runs_before_a_download_gives_the_value() {
    #[derive(DeviceCopy)]
    #[device_copy(validate = is_even)]
    struct Even(u32);
    fn is_even(even: &Even) -> Result<(), &'static str> {
        if even.0.is_multiple_of(2) { Ok(()) } else { Err("it is odd") }
    }
    let mut value = GPU.upload(&vec![Even(2)]).unwrap();
    value.write(field!(Vec<Even>, [0].0), &3).unwrap();
    assert_refused(restored::<Vec<Even>>(&GPU, &saved(&value)).unwrap().download(), "[0]", Problem::Rejected);
}

#[test]
fn what_nothing_can_check_needs_trust() {
    #[track_caller]
    fn needs_trust<T: DeviceCopy>(value: T, path: &str, phrase: &str) {
        let bytes = saved(&GPU.upload(&value).unwrap());
        let error = assert_refused(GPU.restore::<T>(&mut &bytes[..]), path, Problem::Untrusted).to_string();
        assert!(error.contains("trust_input") && error.contains(phrase), "{error}");
        assert!(restored::<T>(&GPU, &bytes).is_ok());
    }
    #[derive(DeviceCopy)]
    struct Counted(#[device_copy(unsafe(len_with = Self::len))] *const u8);
    impl Counted {
        fn len(&self) -> usize {
            0
        }
    }
    #[derive(DeviceCopy)]
    #[device_copy(unsafe(bytes))]
    struct Flag(#[allow(dead_code)] bool);
    #[derive(DeviceCopy)]
    struct Member(u8, #[device_copy(unsafe(bytes))] bool);
    #[derive(DeviceCopy)]
    struct Wrapped(#[device_copy(with = AsItIs)] bool);
    struct AsItIs;
    // SAFETY: no kernel runs.
    unsafe impl gpucopy::Verbatim<bool> for AsItIs {
        const CPP_NAME: &str = "bool";
    }
    #[repr(C)]
    struct Partly(u8, bool);
    #[derive(DeviceCopy)]
    #[device_copy(remote = "Partly", unsafe(rest = bytes))]
    struct PartlyDef {}

    needs_trust(Counted(std::ptr::null()), "0", "length function");
    needs_trust((1u8, vec![Flag(true)]), "1[_]", "bytes");
    needs_trust(Member(1, true), "1", "bytes");
    needs_trust(Wrapped(true), "0", "bytes");
    needs_trust(gpucopy::Via::<PartlyDef, _>::new(Partly(1, true)), "", "bytes");
}

macro_rules! records {
    ($($name:ident { $($(#[$attribute:meta])* $field:ident: $ty:ty),* })*) => {$(
        #[derive(DeviceCopy, Default)]
        struct $name { $($(#[$attribute])* $field: $ty),* }
    )*};
}

records! {
    Old { id: u32, parts: Vec<Option<Box<Part>>>, last: u8 }
    Part { mass: f32, tags: Vec<u8> }
    Moved { id: std::cell::Cell<u32>, parts: Vec<Option<Box<Piece>>>, #[device_copy(read_only)] last: u8 }
    Piece { mass: f32, #[device_copy(skip)] note: String, tags: Vec<u8> }
    Deep { id: u32, parts: Vec<Option<Box<Heavy>>>, last: u16 }
    Heavy { mass: f64, tags: Vec<u8> }
    Renamed { number: u32, parts: Vec<Option<Box<Part>>>, last: u8 }
    Longer { id: u32, parts: Vec<Option<Box<Part>>>, last: u8, more: u8 }
    Shorter { id: u32, parts: Vec<Option<Box<Part>>> }
    Fixed { id: u32, #[device_copy(len = id)] parts: Vec<Option<Box<Part>>>, last: u8 }
}

#[test]
fn another_type_is_refused_with_the_first_field_that_differs() {
    #[track_caller]
    fn differs<T: Value + ?Sized>(bytes: &[u8], path: &str, phrase: &str) {
        let error = assert_refused(restored::<T>(&GPU, bytes), path, Problem::WrongType).to_string();
        assert!(error.contains(phrase), "{error}");
    }
    let parts = vec![Some(Box::new(Part { mass: 1.5, tags: vec![7] }))];
    let bytes = &saved(&GPU.upload(&Old { parts, ..Old::default() }).unwrap());
    differs::<Deep>(bytes, "parts[_].mass", "is a `f64`, but was saved as a `f32`");
    differs::<Renamed>(bytes, "number", "where the saved value has `id`");
    differs::<Longer>(bytes, "more", "not in the saved value");
    differs::<Shorter>(bytes, "last", "not in this type");
    differs::<Fixed>(bytes, "parts", "(owned counted), but was saved as another (owned vector)");
    differs::<[Old]>(bytes, "", "was saved as a `Old`");
    differs::<u32>(bytes, "", "was saved as a `Old`");
    differs::<[(u8, i8)]>(&saved(&GPU.upload(&[(1u8, 2u8)][..]).unwrap()), "[_].1", "`i8`");
    differs::<Result<u8, u16>>(&saved(&GPU.upload(&Ok::<u8, u8>(1)).unwrap()), "Err.0", "`u16`");
    #[derive(DeviceCopy)]
    #[repr(align(16))]
    struct Aligned(u64, u64);
    differs::<Box<Aligned>>(&saved(&GPU.upload(&Box::new((1u64, 2u64))).unwrap()), "", "is aligned to 16");
    let twice = saved(&GPU.upload(&(vec![Part::default()], vec![Part::default()])).unwrap());
    differs::<(Vec<Part>, Vec<Piece>)>(&twice, "1[_]", "earlier field");

    let moved = restored::<Moved>(&GPU, bytes).unwrap().download().unwrap();
    assert!(
        matches!(&moved.parts[..], [Some(piece)] if piece.mass == 1.5 && piece.tags == [7] && piece.note.is_empty())
    );
}

fn survives<T: Sample>(budget: usize) {
    let (cases, accepted) = (150, AtomicU32::new(0));
    for_all(
        cases,
        || (any::<u64>(), prop::collection::vec(any::<Damage>(), 1..3)),
        |lab, (seed, damages)| {
            _ = accepted.fetch_add(survives_forgery::<T>(&lab.gpu, seed, budget, &damages).into(), Relaxed)
        },
    );
    assert!((1..cases).contains(&accepted.into_inner()), "the damage must reach both outcomes");
}

#[test]
fn an_array_that_a_file_calls_empty_is_not_later_taken_for_one_that_a_kernel_lost() {
    // The fuzzer found these. The file restores with a row of `square` that is set, but has no elements.
    let damages = [(0xe9e9, 0xe9, 0xe9e9), (0xe9e9, 0xe9, 0xe924), (0x80e9, 0xe9, 0x0), (0xb6b6, 0x0, 0xb6b6)];
    assert!(survives_forgery::<Owning>(&GPU, 0xe9e9, 16 * 0xe9, &damages));
}

#[test]
fn damage_behind_right_checksums_gives_an_error_or_a_valid_value() {
    survives::<Everything>(4000);
    survives::<Arranged>(2000);
    survives::<Owning>(2000);
    survives::<Borrowing>(2000);
}
