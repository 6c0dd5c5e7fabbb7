//! Maps and sets. A kernel finds every key only if its order is the one that upload sorted by.

use gpucopy::DeviceCopy;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

gpucopy::kernels! {
    struct Maps {
        #[allocates]
        fn look_up(tables: &mut Tables);
        fn rank(keyed: &mut Keyed);
    }
}
compiled!(Maps, "maps.cu");

#[derive(Debug, DeviceCopy, PartialEq)]
struct Tables {
    stock: HashMap<String, u32>,
    history: BTreeMap<i64, Vec<u8>>,
    banned: HashSet<String>,
    primes: BTreeSet<u16>,
    empty: HashMap<u8, u8>,
    marks: HashMap<u8, ()>,
    wanted: String,
    answers: [bool; 4],
}

#[test]
fn a_kernel_looks_keys_up_iterates_and_changes_values() {
    let tables = |apples, pears, past: &[u8], future: &[u8], answers| Tables {
        stock: [("apple".into(), apples), ("pear".into(), pears), ("".into(), 0)].into(),
        history: [(-1, past.into()), (1 << 40, future.into())].into(),
        banned: ["durian".into()].into(),
        primes: [2, 3, 5, 7].into(),
        empty: HashMap::new(),
        marks: [(4, ())].into(),
        wanted: "pear".into(),
        answers,
    };
    assert_becomes!(look_up(tables(1, 2, &[9], &[], [false; 4])), tables(11, 22, &[9, 2, 3, 5, 7], &[1], [true; 4]));
}

#[derive(Clone, Copy, Debug, DeviceCopy, Eq, Hash, Ord, PartialEq, PartialOrd)]
struct Cell {
    layer: i8,
    at: [u32; 2],
}

#[derive(Clone, Copy, Debug, DeviceCopy, Eq, Hash, Ord, PartialEq, PartialOrd)]
enum Suit {
    Clubs = 7,
    Hearts = -1,
    Spades = 300,
}

#[derive(Clone, Copy, Debug, DeviceCopy, Eq, Hash, Ord, PartialEq, PartialOrd)]
enum Token {
    End,
    Card(Suit, u16),
    Place { cell: Cell },
}

/// Its `Ord` is the reverse of the device's order, which must not matter.
#[derive(Clone, Copy, Debug, DeviceCopy, Eq, PartialEq)]
struct Backwards(u32);

impl Ord for Backwards {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        other.0.cmp(&self.0)
    }
}

impl PartialOrd for Backwards {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone, Copy, Debug, DeviceCopy)]
struct Float(f64);

impl PartialEq for Float {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Float {}

impl std::hash::Hash for Float {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

#[derive(Debug, DeviceCopy, PartialEq)]
struct Keyed {
    signed: HashMap<i32, u32>,
    wide: HashMap<u128, u32>,
    letters: HashMap<char, u32>,
    strings: HashMap<String, u32>,
    boxed: HashMap<Box<str>, u32>,
    tuples: HashMap<(bool, Option<i16>), u32>,
    cells: HashMap<Cell, u32>,
    suits: HashMap<Suit, u32>,
    tokens: HashMap<Token, u32>,
    floats: HashMap<Float, u32>,
    backwards: BTreeMap<Backwards, u32>,
}

/// Each list of keys is in the documented order; a key's value is `step` times its place, from 1.
fn keyed(step: u32) -> Keyed {
    fn ranked<K, M: FromIterator<(K, u32)>>(keys: impl IntoIterator<Item = K>, step: u32) -> M {
        keys.into_iter().zip((1..).map(|place| place * step)).collect()
    }
    let cell = |layer, x, y| Cell { layer, at: [x, y] };
    let cells = [cell(-1, 9, 9), cell(0, 1, 256), cell(0, 2, 1), cell(0, 256, 0), cell(1, 0, 0)];
    let cards = [(Suit::Hearts, 2), (Suit::Hearts, 256), (Suit::Clubs, 0)].map(|(suit, n)| Token::Card(suit, n));
    let strings = ["", "a", "a\0", "ab", "b", "z", "é", "世"];
    Keyed {
        signed: ranked([i32::MIN].into_iter().chain(-300..300).chain([i32::MAX]), step),
        wide: ranked([0, 255, 256, 1 << 64, u128::MAX], step),
        letters: ranked(['a', 'ÿ', 'Ā', '🦀'], step),
        strings: ranked(strings.map(String::from), step),
        boxed: ranked(strings.map(Box::from), step),
        tuples: ranked([(false, None), (false, Some(-1)), (false, Some(0)), (true, None)], step),
        cells: ranked(cells, step),
        suits: ranked([Suit::Hearts, Suit::Clubs, Suit::Spades], step),
        tokens: ranked([Token::End].into_iter().chain(cards).chain(cells.map(|cell| Token::Place { cell })), step),
        floats: ranked([f64::NEG_INFINITY, -2.0, -1.0, -0.0, 0.0, 1.0, f64::NAN.abs()].map(Float), step),
        backwards: ranked([1, 2, 3].map(Backwards), step),
    }
}

#[test]
fn keys_of_every_kind_are_in_the_documented_order_and_are_found() {
    assert_becomes!(rank(keyed(0)), keyed(1));
}
