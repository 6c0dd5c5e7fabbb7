//! Enums and options: read, changed in place, and switched to another variant.

use gpucopy::DeviceCopy;
use std::num::NonZeroU8;

gpucopy::kernels! {
    struct Enums {
        fn next_signal(signals: &mut Signals);
        #[allocates]
        fn convert(values: &mut Vec<Value>);
        #[allocates]
        fn fold(expression: &mut Expression);
        fn flip(sides: &mut [Either<u8, f64>; 2]);
        #[allocates]
        fn toggle(options: &mut Options);
        fn reverse_each(numbers: &mut Numbers);
    }
}
compiled!(Enums, "enums.cu");

#[derive(Debug, DeviceCopy, PartialEq)]
enum Light {
    Red = -5,
    Amber,
    Green = 1000,
}

#[derive(Debug, DeviceCopy, PartialEq)]
#[repr(u8)]
enum Level {
    Low = 3,
    High = 250,
}

#[derive(Debug, DeviceCopy, PartialEq)]
struct Signals {
    lights: [Light; 3],
    level: Level,
    numbers: [i32; 3],
}

#[test]
fn an_enum_without_fields_has_the_same_discriminants() {
    use Light::*;
    assert_becomes!(
        next_signal(Signals { lights: [Red, Amber, Green], level: Level::Low, numbers: [0; 3] }),
        Signals { lights: [Amber, Green, Red], level: Level::High, numbers: [-5, -4, 1000] }
    );
}

#[derive(Debug, DeviceCopy, PartialEq)]
enum Value {
    Nothing,
    Int(i32),
    Point { at: [f32; 2], weight: u8 },
    Text(String),
    List(Vec<Value>),
    Boxed(Box<Value>),
}

#[test]
fn a_kernel_switches_variants_to_and_from_those_that_own_pointers() {
    use Value::*;
    let point = |x, weight| Point { at: [x, 2.0], weight };
    let before = vec![Nothing, Int(2), point(1.0, 3), Text("four".into()), List(vec![Nothing]), Boxed(Int(6).into())];
    let after = vec![
        Text("nothing".into()),
        List(vec![Int(0), Int(1)]),
        point(3.0, 4),
        Int(4),
        Boxed(List(vec![Nothing]).into()),
        Nothing,
    ];
    assert_becomes!(convert(before), after);
}

#[derive(Debug, DeviceCopy, PartialEq)]
enum Expression {
    Number(i64),
    Sum(Box<Sum>),
}

#[derive(Debug, DeviceCopy, PartialEq)]
struct Sum {
    left: Expression,
    right: Expression,
}

#[test]
fn mutually_recursive_types_are_rewritten_by_a_kernel() {
    use Expression::Number;
    let sum = |left, right| Expression::Sum(Box::new(Sum { left, right }));
    assert_becomes!(fold(sum(Number(1), sum(Number(2), Number(3)))), sum(Number(6), Number(0)));
}

#[derive(Debug, DeviceCopy, PartialEq)]
enum Either<L, R> {
    Left(L),
    Right(R),
}

#[test]
fn a_generic_enum_has_makers_too() {
    use Either::*;
    assert_becomes!(flip([Left(3u8), Right(4.0f64)]), [Right(3.0), Left(4)]);
}

#[derive(Debug, Default, DeviceCopy, PartialEq)]
struct Options {
    number: Option<f64>,
    niche: Option<NonZeroU8>,
    nested: Option<Option<bool>>,
    array: Option<[u16; 2]>,
    light: Option<Light>,
    unit: Option<()>,
    text: Option<String>,
    boxed: Option<Box<u32>>,
}

fn full() -> Options {
    Options {
        number: Some(1.5),
        niche: NonZeroU8::new(2),
        nested: Some(None),
        array: Some([3, 4]),
        light: Some(Light::Green),
        unit: Some(()),
        text: Some("five".into()),
        boxed: Some(Box::new(6)),
    }
}

#[test]
fn a_kernel_fills_an_option_of_anything() {
    assert_becomes!(toggle(Options::default()), full());
}

#[test]
fn a_kernel_reads_and_empties_an_option_of_anything() {
    assert_becomes!(toggle(full()), Options::default());
}

#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq)]
#[repr(i16)]
enum Measurement {
    Off = -3,
    Level(u8) = 7,
    Padded { first: u8, second: f64, third: u8 } = 300,
    Reordered((u8, u32, u16)),
    Row([u16; 9]),
}

/// Zeros are not a valid one.
#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq)]
#[device_copy(unsafe(bytes))]
#[repr(C)]
struct Ticket(NonZeroU8);

#[derive(Debug, DeviceCopy, PartialEq)]
struct Numbers {
    small: Vec<Measurement>,
    large: Vec<Either<u8, [u64; 40]>>,
    tickets: Vec<Option<Ticket>>,
}

fn numbers(seeds: impl Iterator<Item = u8> + Clone) -> Numbers {
    use Measurement::*;
    let small = |n: u8| {
        let (padded, wide) = (Padded { first: n, second: n.into(), third: !n }, u16::from(n) << 7);
        [Off, Level(n), padded, Reordered((n, !u32::from(n), wide)), Row([wide; 9])][usize::from(n % 7 % 5)]
    };
    let large = |n: u8| if n.is_multiple_of(3) { Either::Left(n) } else { Either::Right([n.into(); 40]) };
    let ticket = |n: u8| NonZeroU8::new(n % 4).map(Ticket);
    Numbers {
        small: seeds.clone().map(small).collect(),
        large: seeds.clone().map(large).collect(),
        tickets: seeds.map(ticket).collect(),
    }
}

#[test]
fn long_arrays_of_enums_of_numbers_keep_every_field_of_every_variant() {
    assert_becomes!(reverse_each(numbers(0..200)), numbers((0..200).rev()));
}

#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq)]
#[repr(u16)]
enum Opcode {
    Load(u8) = 0x100,
    Store(u32) = 0x200,
}

#[test]
fn variants_whose_tags_start_with_the_same_byte_stay_apart() {
    let codes =
        Vec::from_iter((0..100).map(|n| if n % 3 == 0 { Opcode::Load(n) } else { Opcode::Store(!u32::from(n)) }));
    assert_eq!(gpucopy::Gpu::auto().unwrap().upload(&codes).unwrap().download().unwrap(), codes);
}
