//! One type that holds every kind of field, and the awkward names.

#![allow(clippy::type_complexity, clippy::enum_variant_names, reason = "these types are meant to be hard")]

use gpucopy::{DeviceCopy, Header, Link, Scratch};
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::marker::PhantomData;
use std::num::{NonZeroU16, Wrapping};
use std::ops::Range;
use std::rc::{Rc, Weak};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, RwLock};

pub fn header() -> Header {
    Header::new().with::<Zoo>().unwrap()
}

#[derive(DeviceCopy)]
pub struct Zoo<'a> {
    numbers: (u8, i8, u16, i16, u32, i32, u64, i64, usize, isize, f32, f64),
    others: (bool, char, u128, i128, NonZeroU16, Wrapping<i32>, Range<u32>, Range<usize>, Range<u64>),
    arrays: Arrays,
    pointers: Pointers<'a>,
    cells: (Cell<u8>, RefCell<Vec<u8>>, Mutex<f32>, RwLock<Pixel>, AtomicU64),
    options: (Option<u8>, Option<Option<f64>>, Option<[Pixel; 2]>, Option<()>, Option<Empty>, Option<Vec<u8>>),
    generics: (Matrix<f32, 2>, Matrix<usize, 2>, Matrix<u64, 2>, Matrix<Pixel, 1>, Flagged<true, 'x', -1>),
    ids: (Id<Pixel>, Id<Empty>),
    maps: Maps,
    enums: (Color, Extremes, Huge, Wide, Figure, Either<u8, Figure>, Awkward),
    expression: Expression,
    names: Names,
    mesh: Mesh,
    list: List,
    aligned: Vec<Aligned>,
    empties: Vec<Empty>,
}

/// A dot of colour. Its comment ends in \
/// a backslash, holds */ and ends in ??/
#[derive(DeviceCopy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pixel {
    /// How red it is \
    r: u8,
    g: u8,
    b: u8,
}

#[derive(DeviceCopy)]
struct Empty;

#[derive(DeviceCopy)]
#[repr(align(64))]
struct Aligned(u8);

#[derive(DeviceCopy)]
struct Id<T>(u32, PhantomData<T>);

#[derive(DeviceCopy)]
struct Arrays {
    grid: [[f32; 3]; 2],
    nothing: [u64; 0],
    unit: (),
    boxed: Box<[u8; 4]>,
    boxes: [Box<u8>; 4],
    rows: Vec<[i16; 3]>,
    #[device_copy(read_only)]
    fixed: Box<[Box<u8>; 2]>,
}

#[derive(DeviceCopy)]
struct Pointers<'a> {
    count: u32,
    #[device_copy(len = count)]
    counted: Vec<f32>,
    #[device_copy(unsafe(len = [count, 3]))]
    rows: *mut *mut f32,
    #[device_copy(unsafe(len = count))]
    constant: *const Pixel,
    #[device_copy(read_only)]
    table: Vec<u32>,
    #[device_copy(read_only)]
    maybe: Option<Box<Pixel>>,
    #[device_copy(opaque)]
    handle: *mut std::ffi::c_void,
    name: String,
    queue: VecDeque<u8>,
    boxed: Box<[u8]>,
    text: Box<str>,
    shared: Arc<[f64]>,
    borrowed: &'a [u8],
    lent: &'a mut [u8],
    label: &'a str,
    one: &'a Pixel,
    cow: Cow<'a, str>,
    strong: Option<Rc<Pixel>>,
    weak: Weak<Pixel>,
    link: Link<Pixel>,
    scratch: Scratch<f32>,
}

#[derive(DeviceCopy)]
struct Matrix<T, const N: usize> {
    rows: usize,
    cells: [T; N],
}

#[derive(DeviceCopy)]
struct Flagged<const ON: bool, const LETTER: char, const STEP: i8>(u8);

#[derive(DeviceCopy, PartialEq, Eq, Hash)]
enum Key {
    Nothing,
    Dot(Pixel),
    Pair { left: Option<i8>, right: [Color; 2] },
}

#[derive(DeviceCopy)]
struct Maps {
    by_number: HashMap<u64, Vec<u8>>,
    by_name: BTreeMap<String, Maps>,
    by_pixel: BTreeMap<Pixel, f32>,
    by_key: HashMap<Key, u8>,
    pairs: BTreeSet<(usize, i8)>,
    wide_pairs: BTreeSet<(u64, i8)>,
    colors: HashSet<Color>,
    units: BTreeMap<u8, ()>,
    #[device_copy(read_only)]
    fixed: BTreeMap<i32, [u8; 2]>,
}

#[derive(DeviceCopy, PartialEq, Eq, Hash)]
#[repr(u8)]
enum Color {
    /// The first.
    Red = 1,
    Green = 200,
}

#[derive(DeviceCopy)]
#[repr(i64)]
enum Extremes {
    Least = i64::MIN,
    Most = i64::MAX,
}

#[derive(DeviceCopy)]
#[repr(u64)]
enum Huge {
    Most = u64::MAX,
}

#[derive(DeviceCopy)]
#[repr(align(16))]
enum Wide {
    On,
    Off,
}

#[derive(DeviceCopy)]
enum Figure {
    Point,
    Pixel(Pixel),
    Circle { centre: [f32; 2], radius: f64 },
    Group(Vec<Figure>),
}

#[derive(DeviceCopy)]
enum Either<L, R> {
    Left(L),
    Right(R),
}

#[derive(DeviceCopy)]
enum Awkward {
    Awkward(u8),
    Tag { tag: u8 },
    Int(i32),
    IsInt(bool),
    Default,
}

/// Points to `Sum`, which holds it by value.
#[derive(DeviceCopy)]
enum Expression {
    Number(f64),
    Sum(Box<Sum>),
}

#[derive(DeviceCopy)]
struct Sum {
    terms: [Expression; 2],
}

#[derive(DeviceCopy)]
struct Names {
    class: u8,
    new: u8,
    new_: u8,
    r#struct: u8,
    size_t: usize,
    errno: usize,
    #[device_copy(rename = "Pixel")]
    first: Pixel,
    second: Pixel,
}

#[derive(DeviceCopy)]
#[device_copy(namespace = "geo::v1", methods = "GPUCOPY_HOST_DEVICE int red() const { return corners[0].r; }")]
struct Mesh {
    corners: Vec<Pixel>,
}

#[derive(DeviceCopy)]
struct List {
    first: Element,
}

#[derive(DeviceCopy)]
#[device_copy(rename = "List::Element")]
struct Element {
    next: Option<Box<Self>>,
}
