//! The types and kernels of the tests of `GPUCOPY_CHECK`, and the child process that has it set.

use crate::child;
use gpucopy::{DeviceCopy, Gpu, Grid, Link, Result, Scratch};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(DeviceCopy, Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub key: u32,
    #[device_copy(read_only)]
    pub id: u32,
    pub next: Option<Box<Node>>,
    pub weights: [f32; 4],
}

#[derive(DeviceCopy, Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub cells: Vec<i32>,
    pub head: Option<Box<Node>>,
}

#[derive(DeviceCopy, Clone, Debug, Default, PartialEq)]
pub enum Tool {
    #[default]
    Nothing,
    Drill {
        #[device_copy(read_only)]
        bit: u32,
    },
    Saw {
        teeth: u32,
    },
}

#[derive(DeviceCopy, Default)]
pub struct World {
    pub rows: Vec<Row>,
    #[device_copy(len = 6)]
    pub bare: Vec<f32>,
    #[device_copy(read_only)]
    pub table: Vec<u16>,
    #[device_copy(read_only)]
    pub gravity: f32,
    pub scratch: Scratch<u64>,
    pub by_name: BTreeMap<u32, Vec<u8>>,
    pub tool: Tool,
    pub favourite: Link<Node>,
}

/// Three rows of two, one and no cells, each with a list of three nodes.
pub fn world() -> World {
    let list = || (0..3).rev().fold(None, |next, key| Some(Box::new(Node { key, id: key, next, weights: [0.0; 4] })));
    World {
        rows: (0..3).map(|row| Row { cells: vec![7; 2 - row], head: list() }).collect(),
        bare: vec![1.0; 6],
        table: vec![1, 2, 3],
        gravity: 9.8,
        scratch: Scratch::new(5),
        by_name: [(4, vec![1]), (9, vec![1, 2, 3])].into(),
        tool: Tool::Drill { bit: 5 },
        favourite: Link::null(),
    }
}

#[derive(DeviceCopy)]
pub struct Holder {
    pub own: Vec<i32>,
    pub shared: Arc<i32>,
}

gpucopy::kernels! {
    pub struct Bugs {
        fn index_cells(world: &mut World, row: u32, cell: u32);
        fn index_slice(values: Slice<&mut [f32]>, at: u32);
        fn index_map(world: &mut World);
        fn poke(values: &mut [f32], at: i32);
        fn poke_cells(world: &mut World, row: u32, at: i32);
        fn poke_bare(world: &mut World, at: i32);
        fn poke_scratch(world: &mut World, at: i32);
        fn write_read_only(world: &mut World, which: u32);
        fn write_shared(world: &World, out: &mut [f32]);
        fn write_holders(a: &mut Holder, b: &Holder, also_b: bool);
        fn use_saw(world: &mut World);
        fn take_saw(world: &mut World);
        #[allocates(grow)]
        fn grow(world: &mut World, cells: u32, nodes: u32);
        #[allocates]
        fn recycle(world: &mut World);
        #[allocates]
        fn overrun_new(world: &mut World, cells: u32);
        fn delete_second(world: &mut World, times: u32, write: bool);
        fn write_favourite(world: &mut World);
        fn delete_favourite(world: &mut World);
    }
}

pub fn one() -> Grid {
    Grid::new(1, 1)
}

/// Runs `test` in a process that has the checks on: this one if it has, so that a sanitizer sees it.
pub fn with_checks(test: impl FnOnce(&Gpu, &Bugs) -> Result<()>) {
    if std::env::var_os("GPUCOPY_CHECK").is_some_and(|setting| setting == "1") {
        crate::suite::keep_the_context();
        let gpu = Gpu::auto().unwrap();
        test(&gpu, &Bugs::compile(&gpu, SOURCE).unwrap()).unwrap();
    } else {
        child::passes(child::command().env("GPUCOPY_CHECK", "1"));
    }
}

pub const SOURCE: &str = include_str!("bugs.cu");
