//! Types without pointers, generic types, and the many ways to declare a struct.

use crate::suite::GPU;
use gpucopy::DeviceCopy;
use std::marker::PhantomData;
use std::num::{NonZeroU32, Wrapping};
use std::ops::Range;

gpucopy::kernels! {
    struct Values {
        fn step_numbers(numbers: &mut Numbers);
        fn count(counters: &mut (u64, i64, usize), threads: u32);
        fn rotate(compound: &mut Compound);
        fn step_wrappers(wrappers: &mut Wrappers);
        fn swap_around_nothing(sparse: &mut Sparse);
        fn step_reprs(reprs: &mut Reprs);
        fn step_declared(declared: &mut Declared);
        fn read_padding(padded: &mut Padded);
        #[kernel(name = "double_cells<float, 2>")]
        fn double_floats(matrix: &mut Matrix<f32, 2>);
        fn double_all(matrices: &mut (Matrix<usize, 1>, Matrix<u64, 1>, Matrix<i8, 3>));
    }
}
compiled!(Values, "values.cu");

#[derive(Debug, DeviceCopy, PartialEq)]
struct Numbers {
    unsigned: (u8, u16, u32, u64, u128, usize),
    signed: (i8, i16, i32, i64, i128, isize),
    single: f32,
    double: f64,
    flag: bool,
    letter: char,
}

#[test]
fn numbers_keep_their_whole_range() {
    let numbers = |n: u8, single, double, flag, letter| {
        let i = n as i8;
        Numbers {
            unsigned: (!n, !u16::from(n), !u32::from(n), !u64::from(n), !u128::from(n), !usize::from(n)),
            signed: (
                i8::MIN + i,
                i16::MIN + i16::from(i),
                i32::MIN + i32::from(i),
                i64::MIN + i64::from(i),
                i128::MIN + i128::from(i),
                isize::MIN + isize::from(i),
            ),
            single,
            double,
            flag,
            letter,
        }
    };
    assert_becomes!(step_numbers(numbers(1, 1.5, 1e300, false, '🦀')), numbers(0, 3.0, 2e300, true, '🦁'));
}

#[test]
fn atomic_add_works_on_every_64_bit_integer() {
    let mut counters = GPU.upload(&(u64::from(u32::MAX), 0i64, 0usize)).unwrap();
    launch!(1000, count(&mut counters, 1000)).unwrap();
    assert_eq!(counters.download().unwrap(), (u64::from(u32::MAX) + 1000, -2000, 3000));
}

#[derive(Debug, DeviceCopy, PartialEq)]
struct Pair(u8, f64);

#[derive(Debug, DeviceCopy, PartialEq)]
struct Compound {
    grid: [[i16; 3]; 2],
    tuple: (u8, (f64, u8)),
    pairs: [Pair; 2],
}

#[test]
fn arrays_tuples_and_tuple_structs_are_indexed_as_in_rust() {
    assert_becomes!(
        rotate(Compound { grid: [[1, 2, 3], [4, 5, 6]], tuple: (7, (8.0, 9)), pairs: [Pair(1, 2.0), Pair(3, 4.0)] }),
        Compound { grid: [[1, 2, 4], [3, 5, 6]], tuple: (9, (16.0, 7)), pairs: [Pair(3, 4.0), Pair(1, 2.0)] }
    );
}

#[derive(Debug, DeviceCopy, PartialEq)]
struct Wrappers {
    id: NonZeroU32,
    hash: Wrapping<u8>,
    span: Range<usize>,
}

#[test]
fn non_zero_and_wrapping_are_their_numbers_and_a_range_has_start_and_end() {
    let wrappers = |id, hash, span| Wrappers { id: NonZeroU32::new(id).unwrap(), hash: Wrapping(hash), span };
    assert_becomes!(step_wrappers(wrappers(7, 255, 2..5)), wrappers(8, 0, 5..8));
}

#[derive(Debug, DeviceCopy, PartialEq)]
struct Unit;

#[derive(Debug, DeviceCopy, PartialEq)]
struct Braces {}

#[derive(Debug, DeviceCopy, PartialEq)]
struct Sparse {
    first: u8,
    nothing: (Unit, Braces, (), [u64; 0], PhantomData<String>),
    second: u8,
}

#[test]
fn zero_sized_fields_are_left_out() {
    let sparse = |first, second| Sparse { first, nothing: (Unit, Braces {}, (), [], PhantomData), second };
    assert_becomes!(swap_around_nothing(sparse(1, 2)), sparse(2, 1));
}

#[test]
fn a_value_with_no_bytes_round_trips() {
    assert_eq!(GPU.upload(&Unit).unwrap().download().unwrap(), Unit);
    assert_eq!(GPU.upload(&vec![Unit, Unit, Unit]).unwrap().download().unwrap().len(), 3);
}

#[derive(Debug, DeviceCopy, PartialEq)]
#[repr(align(512))]
struct Aligned(u16);

#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq)]
#[repr(C, packed)]
struct Packed(u8, u64);

#[derive(Debug, DeviceCopy, PartialEq)]
#[repr(transparent)]
struct Metres(f32);

#[derive(Debug, DeviceCopy, PartialEq)]
struct Reprs {
    packed: Vec<Packed>,
    metres: Metres,
    aligned: Vec<Aligned>,
}

#[test]
fn align_carries_over_and_packed_and_transparent_do_not() {
    let reprs = |n, metres, misalignment| Reprs {
        packed: vec![Packed(1, n), Packed(2, n)],
        metres: Metres(metres),
        aligned: vec![Aligned(misalignment), Aligned(misalignment)],
    };
    assert_becomes!(step_reprs(reprs(u64::MAX - 1, 1.0, 9)), reprs(u64::MAX, 2.0, 0));
}

macro_rules! declare {
    ($name:ident { $field:ident: $type:ty }) => {
        #[derive(Debug, DeviceCopy, PartialEq)]
        struct $name {
            $field: $type,
        }
    };
}
declare!(FromMacro { count: u16 });

#[derive(Debug, DeviceCopy, PartialEq)]
struct Declared {
    #[cfg(not(test))]
    absent: u64,
    r#type: u8,
    class: u8,
    #[device_copy(rename = "m_size")]
    size: u8,
    made: FromMacro,
}

#[test]
fn keywords_raw_identifiers_cfg_and_macros_give_the_documented_names() {
    let declared = |n| Declared { r#type: n, class: n + 1, size: n + 2, made: FromMacro { count: n.into() } };
    assert_becomes!(step_declared(declared(1)), declared(11));
}

#[derive(DeviceCopy)]
#[repr(C)]
struct Padded {
    small: u8,
    padding_seen: u64,
    absent: Option<u64>,
}

#[test]
fn padding_arrives_as_zeros() {
    let mut dirty = Box::<Padded>::new_uninit();
    let at = dirty.as_mut_ptr();
    // SAFETY: `at` is good for one `Padded`, and every field is written before it counts as one.
    let padded = unsafe {
        at.write_bytes(0xff, 1);
        ((*at).small, (*at).padding_seen, (*at).absent) = (1, 7, None);
        dirty.assume_init()
    };
    assert_eq!(after!(read_padding(&*padded)).download().unwrap().padding_seen, 0);
}

#[derive(Debug, DeviceCopy, PartialEq)]
struct Matrix<T, const COLUMNS: usize> {
    rows: Vec<[T; COLUMNS]>,
}

#[test]
fn a_template_kernel_takes_a_generic_type() {
    assert_becomes!(
        double_floats(Matrix { rows: vec![[1.0, 2.0], [3.0, 4.0]] }),
        Matrix { rows: vec![[2.0, 4.0], [6.0, 8.0]] }
    );
}

#[test]
fn a_template_deduces_the_arguments_of_each_instance() {
    let matrices = |n: u8| {
        let (size, wide, small) = (usize::from(n), u64::from(n) << 40, -(n as i8));
        (Matrix { rows: vec![[size]] }, Matrix { rows: vec![[wide]] }, Matrix { rows: vec![[small; 3]] })
    };
    assert_becomes!(double_all(matrices(3)), matrices(6));
}
