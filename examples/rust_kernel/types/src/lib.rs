//! The types that the host and the kernels share.

#![no_std]

extern crate alloc;

use alloc::{boxed::Box, string::String, vec::Vec};
use gpucopy::{DeviceCopy, Mirrored};

/// The work of one thread.
#[derive(DeviceCopy, Mirrored, Clone, Debug, PartialEq)]
pub struct Job {
    pub name: String,
    pub keys: Box<[i32]>,
    pub tree: Option<Box<Node>>,
    pub sorted: Vec<i32>,
    pub summary: Summary,
}

/// A binary search tree that counts repeated keys.
#[derive(DeviceCopy, Mirrored, Clone, Debug, PartialEq)]
pub struct Node {
    pub key: i32,
    pub count: u32,
    pub left: Option<Box<Node>>,
    pub right: Option<Box<Node>>,
}

#[derive(DeviceCopy, Mirrored, Clone, Debug, PartialEq)]
pub enum Summary {
    Empty,
    Keys { range: (i32, i32), mean: f64 },
}

/// Which keys to keep.
#[derive(DeviceCopy, Mirrored, Clone, Copy)]
pub struct Filter {
    pub odd_only: bool,
    pub at_least: Option<i32>,
}
