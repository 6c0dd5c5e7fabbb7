//! One of each kind of type that has a mirror, with fields in an order that Rust would change.

use gpucopy::{Adapter, DeviceCopy, Link, Mirrored, Scratch};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::convert::Infallible;
use std::marker::PhantomData;
use std::num::{NonZero, Wrapping};
use std::ops::Range;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

#[derive(DeviceCopy, Mirrored)]
pub struct Zoo<'a> {
    pub numbers: Numbers,
    pub aligned: [Aligned; 2],
    pub shapes: Vec<Shape>,
    pub levels: [Level; 2],
    pub wide: Wide,
    pub huge: Huge,
    pub tree: Tree<u16>,
    pub grid: Grid<(u8, f64), 2>,
    pub options: Options,
    pub sequences: Sequences<'a>,
    pub pointers: Pointers,
    pub attributes: Attributes<f32>,
    pub pair: Pair,
}

#[derive(DeviceCopy, Mirrored)]
pub struct Numbers {
    pub byte: u8,
    pub huge: i128,
    pub flag: bool,
    pub letter: char,
    pub nothing: (),
    pub short: Wrapping<i16>,
    pub double: Cell<f64>,
    pub counter: AtomicU32,
    pub positive: NonZero<u64>,
    pub range: Range<u16>,
    pub r#type: (u8, u32, u8),
}

#[derive(DeviceCopy, Mirrored)]
#[device_copy(namespace = "zoo", rename = "Line")]
#[repr(align(64))]
pub struct Aligned(pub u8);

#[derive(DeviceCopy, Mirrored, Debug, PartialEq)]
pub enum Shape {
    Empty,
    Circle(u8, f64),
    Path { closed: bool, points: Vec<(i16, i64)>, next: Option<Box<Self>> },
}

#[derive(DeviceCopy, Mirrored)]
#[repr(u8)]
pub enum Level {
    Low = Level::BASE,
    High,
}

impl Level {
    const BASE: u8 = 200;
}

#[derive(DeviceCopy, Mirrored)]
#[repr(i64)]
pub enum Wide {
    Near = -1,
    Far(u8) = 7,
}

#[derive(DeviceCopy, Mirrored)]
#[repr(u64)]
pub enum Huge {
    Top = u64::MAX,
}

#[derive(DeviceCopy, Mirrored)]
pub struct Tree<T> {
    pub value: T,
    pub children: Vec<Tree<T>>,
}

#[derive(DeviceCopy, Mirrored)]
pub struct Grid<T, const N: usize = 1>
where
    T: Copy,
{
    pub tag: u8,
    pub cells: [[T; N]; N],
}

#[derive(DeviceCopy, Mirrored)]
pub struct Options {
    pub small: Option<u8>,
    pub nested: Option<Option<u64>>,
    pub boxed: Option<Box<u32>>,
    pub absent: Option<Box<u32>>,
    pub twice: Option<Option<Box<u32>>>,
    pub text: Option<String>,
    pub unit: Option<Box<()>>,
}

#[derive(DeviceCopy, Mirrored)]
pub struct Sequences<'a> {
    pub empty: Vec<u64>,
    pub ring: VecDeque<u8>,
    pub boxed: Box<[u16]>,
    pub shared: Arc<[u32]>,
    pub borrowed: &'a [f32],
    pub text: &'a str,
    pub one: Option<&'a u64>,
    pub scratch: Scratch<u64>,
    pub map: BTreeMap<u8, u64>,
    pub set: BTreeSet<i16>,
}

#[derive(DeviceCopy, Mirrored)]
pub struct Pointers {
    pub pool: Vec<u32>,
    pub link: Link<u32>,
    pub optional_link: Option<Link<u32>>,
    pub first: Rc<RefCell<u8>>,
    pub second: Option<Rc<RefCell<u8>>>,
    pub weak: Option<Weak<RefCell<u8>>>,
}

#[derive(DeviceCopy, Mirrored)]
pub struct Attributes<Unit> {
    count: u8,
    #[device_copy(skip)]
    pub cache: HashMap<u8, u8>,
    #[device_copy(skip)]
    pub unit: Vec<Unit>,
    #[device_copy(len = count)]
    pub counted: Vec<u16>,
    #[device_copy(unsafe(len = count))]
    raw: *const u32,
    #[device_copy(opaque)]
    pub callback: Option<extern "C" fn()>,
    #[device_copy(opaque)]
    pub unused: Vec<u8>,
    #[device_copy(with = Milliseconds)]
    pub delay: Duration,
    pub marker: PhantomData<Unit>,
    #[device_copy(keep_capacity)]
    pub roomy: Vec<u8>,
}

#[derive(DeviceCopy, Mirrored)]
pub struct Pair(pub u8, #[device_copy(skip)] pub String, pub u32);

pub struct Milliseconds;

impl Adapter<Duration> for Milliseconds {
    type Device = u16;
    type Error = Infallible;

    fn to_device(value: &Duration) -> u16 {
        value.as_millis() as u16
    }

    fn from_device(value: u16) -> Result<Duration, Infallible> {
        Ok(Duration::from_millis(value.into()))
    }
}

/// The private fields, which are as private in the mirror.
pub fn count_and_raw(attributes: &gpucopy::Mirror<Attributes<f32>>) -> (u8, *mut u32) {
    (attributes.count, attributes.raw)
}

pub fn zoo() -> Zoo<'static> {
    let (pool, shared) = (vec![30, 31], Rc::new(RefCell::new(32)));
    let leaf = |value| Tree { value, children: Vec::new() };
    Zoo {
        numbers: Numbers {
            byte: 1,
            huge: -2 << 100,
            flag: true,
            letter: 'é',
            nothing: (),
            short: Wrapping(-3),
            double: Cell::new(4.5),
            counter: 5.into(),
            positive: NonZero::<u64>::MAX,
            range: 6..7,
            r#type: (8, 9, 10),
        },
        aligned: [Aligned(11), Aligned(12)],
        shapes: vec![
            Shape::Empty,
            Shape::Path { closed: true, points: vec![(13, 14)], next: Some(Box::new(Shape::Circle(15, 16.5))) },
        ],
        levels: [Level::High, Level::Low],
        wide: Wide::Far(17),
        huge: Huge::Top,
        tree: Tree { value: 18, children: vec![leaf(19), Tree { value: 20, children: vec![leaf(21)] }] },
        grid: Grid { tag: 22, cells: [[(0, 0.0), (0, 0.0)], [(23, 24.5), (0, 0.0)]] },
        options: Options {
            small: Some(25),
            nested: Some(Some(26)),
            boxed: Some(Box::new(27)),
            absent: None,
            twice: Some(None),
            text: Some("text".into()),
            unit: Some(Box::new(())),
        },
        sequences: Sequences {
            empty: Vec::new(),
            ring: [1, 2].into(),
            boxed: [3, 4].into(),
            shared: [5, 6].into(),
            borrowed: &[7.5],
            text: "borrowed",
            one: Some(&8),
            scratch: Scratch::new(3),
            map: [(9, 10), (1, 2)].into(),
            set: [11, -12].into(),
        },
        pointers: Pointers {
            link: Link::to(&pool[1]),
            optional_link: Some(Link::to(&pool[0])),
            pool,
            weak: Some(Rc::downgrade(&shared)),
            second: Some(shared.clone()),
            first: shared,
        },
        attributes: Attributes {
            count: 2,
            cache: HashMap::new(),
            unit: Vec::new(),
            counted: vec![33, 34],
            raw: const { &[35, 36] }.as_ptr(),
            callback: None,
            unused: vec![1],
            delay: Duration::from_millis(37),
            marker: PhantomData,
            roomy: Vec::with_capacity(38),
        },
        pair: Pair(39, "host".into(), 40),
    }
}
