//! A library as its author would write it: it derives `DeviceCopy`, and needs no `std` and no GPU.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

use alloc::{format, string::String, vec::Vec};
use gpucopy::DeviceCopy;

/// Triangles in the plane that share their vertices.
#[derive(Clone, Debug, DeviceCopy, PartialEq)]
#[device_copy(namespace = "meshes", methods = include_str!("mesh.cuh"), validate = Self::check)]
pub struct Mesh {
    vertices: Vec<[f32; 2]>,
    triangles: Vec<[u32; 3]>,
}

impl Mesh {
    /// A square with a corner at the origin.
    pub fn square(side: f32) -> Self {
        let vertices = [[0.0, 0.0], [side, 0.0], [side, side], [0.0, side]].into();
        Mesh { vertices, triangles: [[0, 1, 2], [0, 2, 3]].into() }
    }

    fn check(&self) -> Result<(), String> {
        match self.triangles.as_flattened().iter().find(|&&index| index as usize >= self.vertices.len()) {
            Some(index) => Err(format!("there is no vertex {index}")),
            None => Ok(()),
        }
    }
}
