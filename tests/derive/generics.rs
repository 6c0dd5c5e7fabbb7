//! Which generic parameters are bounded, and become template arguments.

use crate::reading::{arguments, default_of, field};
use gpucopy::DeviceCopy;
use std::marker::PhantomData;

/// Implements neither `DeviceCopy` nor `Default`.
struct HostOnly;

#[test]
fn type_and_const_parameters_are_arguments_in_order_and_lifetimes_are_not() {
    #[derive(DeviceCopy)]
    struct Tile<'a, const N: usize, A, B = u8, const FLIP: bool = true, const SHIFT: i8 = -3>
    where
        A: Copy,
    {
        second: Option<Box<B>>,
        first: &'a [[A; N]],
    }
    assert_eq!(arguments(Tile::<4, f32>::SHAPE), ["Usize 4", "f32", "u8", "Bool 1", "I8 -3"]);
}

#[test]
fn parameters_that_do_not_travel_need_no_bound() {
    #[derive(DeviceCopy)]
    struct Tagged<Unit: ?Sized, Cache, Handle, T> {
        value: T,
        unit: PhantomData<Unit>,
        #[device_copy(skip)]
        cache: Vec<Cache>,
        #[device_copy(opaque)]
        handle: *mut Handle,
    }
    assert_eq!(arguments(Tagged::<str, HostOnly, HostOnly, i32>::SHAPE), ["i32"]);
}

#[test]
fn skipped_and_opaque_parameters_take_their_defaults() {
    #[derive(DeviceCopy)]
    struct Padded<S, O, const N: usize>(#[device_copy(skip)] S, #[device_copy(opaque)] [O; N]);
    type Used = Padded<std::time::Duration, u16, 3>;
    assert_eq!(arguments(Used::SHAPE), ["u16", "Usize 3"]);
    assert!(default_of::<std::time::Duration>(field::<Used>("0")).is_zero());
    assert_eq!(default_of::<[u16; 3]>(field::<Used>("1")), [0; 3]);
}

#[test]
fn an_associated_type_is_bounded_in_place_of_its_parameter() {
    trait Precision {
        type Real;
        type Index;
    }
    impl Precision for HostOnly {
        type Real = f64;
        type Index = u16;
    }
    #[derive(DeviceCopy)]
    struct Sparse<P: Precision> {
        values: Vec<P::Real>,
        columns: Vec<<P as Precision>::Index>,
        scale: P::Real,
    }
    assert_eq!(arguments(Sparse::<HostOnly>::SHAPE), ["f64", "u16"]);
}

#[test]
fn recursive_generic_types_need_no_annotation() {
    #[derive(DeviceCopy)]
    enum List<T> {
        End,
        Node(T, Box<List<T>>),
    }
    assert_eq!(arguments(List::<u8>::SHAPE), ["u8"]);
}

#[test]
fn bound_replaces_the_inferred_bounds_and_drops_unbounded_arguments() {
    #[derive(DeviceCopy)]
    struct Id<T>(u32, PhantomData<T>);
    #[derive(DeviceCopy)]
    #[device_copy(bound = "W: DeviceCopy")]
    struct Edge<Node, W, const N: usize>([Id<Node>; N], W);
    assert_eq!(arguments(Edge::<HostOnly, f32, 2>::SHAPE), ["f32", "Usize 2"]);
}

#[test]
fn a_parameter_inside_a_type_macro_or_behind_a_raw_pointer_travels() {
    macro_rules! list_of {
        ($element:ty) => { Vec<$element> };
    }
    #[derive(DeviceCopy)]
    struct Both<A, B>(list_of!(A), #[device_copy(unsafe(len = 1))] *mut B);
    assert_eq!(arguments(Both::<u8, i64>::SHAPE), ["u8", "i64"]);
}
