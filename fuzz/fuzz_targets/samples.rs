//! The values of the fuzzers for downloads and restores, and how their input chooses and damages one.

#![allow(dead_code, reason = "each fuzzer uses a part")]

// It is first, so that the other samples have its macros.
#[macro_use]
#[path = "../../tests/engine/sample.rs"]
pub mod sample;

#[path = "../../tests/engine/c_sample.rs"]
mod c_sample;
#[path = "../../tests/engine/forgery.rs"]
pub mod forgery;
#[path = "../../tests/engine/tree_sample.rs"]
mod tree_sample;
#[path = "../../tests/engine/world.rs"]
mod world;

pub use c_sample::{Borrowing, Owning, Validated};
use gpucopy::Gpu;
use gpucopy::testing::Probe;
pub use sample::{Arranged, Careful, Everything, Forks, Quick};
use sample::{Damage, Dice, Sample};
use std::cell::RefCell;
use std::sync::LazyLock;
pub use tree_sample::{Confined, Sprawling};
use world::Graph;
pub use world::World;

pub static DEVICE: LazyLock<(Gpu, Probe)> = LazyLock::new(|| Probe::emulated().expect("the emulator needs nothing"));

thread_local! {
    /// The vertices of this run's samples. `download_into` would otherwise leave the old ones in cycles, to leak.
    static GRAPHS: RefCell<Vec<Graph>> = RefCell::default();
}

impl Sample for World {
    fn roll(dice: &mut Dice) -> Self {
        // The size comes from the length of an array, so that it follows the budget.
        let world = World::new(u64::roll(dice), Vec::<u8>::roll(dice).len() / 24);
        GRAPHS.with_borrow_mut(|graphs| graphs.push(world.graph.clone()));
        world
    }

    fn list(&self, words: &mut Vec<u64>) {
        words.extend(self.describe());
    }
}

pub fn end_run() {
    GRAPHS.take();
}

/// An array of a generic function, for each of the 16 kinds of value. Some come twice, to be chosen more often.
macro_rules! for_each_kind {
    ($function:ident) => {
        [
            $function::<Quick>,
            $function::<Vec<Quick>>,
            $function::<Careful>,
            $function::<Everything>,
            $function::<Forks>,
            $function::<(Vec<String>, Vec<Vec<f32>>)>,
            $function::<World>,
            $function::<World>,
            $function::<Arranged>,
            $function::<Arranged>,
            $function::<Sprawling>,
            $function::<Confined>,
            $function::<Owning>,
            $function::<Validated>,
            $function::<Borrowing>,
            $function::<Borrowing>,
        ]
    };
}

pub struct Input {
    /// An index in what `for_each_kind!` gives.
    pub kind: usize,
    pub budget: usize,
    pub seeds: [u64; 2],
    pub damages: Vec<Damage>,
}

impl Input {
    pub fn of(input: &[u8]) -> Option<Self> {
        let (&[kind, size, new, more, old], rest) = input.split_first_chunk()?;
        let damage = |&[kind, a, b, c, d]: &[u8; 5]| (u16::from_le_bytes([a, b]), kind, u16::from_le_bytes([c, d]));
        // Past 256 KiB a download fetches on demand, and threads share its walks. Such values are slow, so they are
        // only of a few types, and take two bytes that mutations do not favour.
        let is_large = matches!((kind, size), (96..=98 | 100 | 103 | 104 | 106, 167));
        Some(Input {
            kind: usize::from(kind) % 16,
            budget: if is_large { 1_000_000 } else { 16 * usize::from(size) },
            seeds: [u16::from_le_bytes([new, more]).into(), old.into()],
            damages: rest.as_chunks().0.iter().map(damage).collect(),
        })
    }
}
