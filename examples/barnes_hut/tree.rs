//! The octree that the kernels build, and the check of one that has come back.

use super::bodies::Body;
use anyhow::{Context, Result, ensure};
use gpucopy::{DeviceCopy, Link};

/// As in the kernels: below this depth, octants no longer divide space.
const SPATIAL_LEVELS: usize = 21;

#[derive(DeviceCopy)]
pub struct Tree {
    pub root: Box<Cell>,
    /// The root is the cube within this distance of the origin on each axis.
    pub reach: f32,
    pub energy: f64,
}

#[derive(Default, DeviceCopy)]
pub struct Cell {
    pub octants: [Octant; 8],
    pub parent: Link<Cell>,
    /// How many of the octants have their totals.
    weighed: u32,
}

/// An eighth of a cell. Its totals are kept here, so a kernel follows the pointer only to open it.
#[derive(Default, DeviceCopy)]
pub struct Octant {
    pub total: PointMass,
    /// Present if there are several bodies.
    pub cell: Option<Box<Cell>>,
    /// One more than the index of the first body to arrive, or 0.
    pub first: u32,
    pub count: u32,
}

/// Aligned so that a kernel reads it with one load.
#[derive(Default, DeviceCopy)]
#[repr(align(16))]
pub struct PointMass {
    pub centre: [f32; 3],
    pub mass: f32,
}

#[derive(Debug, PartialEq)]
pub struct Census {
    pub cells: usize,
    pub depth: usize,
}

impl Tree {
    pub fn empty() -> Self {
        Tree { root: Box::default(), reach: 1.0, energy: 0.0 }
    }

    /// Checks that each body is in the tree once, in the octant of its position, and that every total
    /// and parent is right.
    pub fn check(&self, bodies: &[Body]) -> Result<Census> {
        let census = Census { cells: 0, depth: 0 };
        let mut walk = Walk { bodies, reach: self.reach.into(), seen: vec![false; bodies.len()], census };
        ensure!(self.root.parent.is_null(), "the root has a parent");
        let count = walk.cell(&self.root, [0.0; 3], 0)?.count;
        ensure!(count as usize == bodies.len(), "the tree has {count} of the {} bodies", bodies.len());
        Ok(walk.census)
    }
}

#[derive(Default)]
struct Sums {
    count: u32,
    mass: f64,
    moment: [f64; 3],
}

struct Walk<'a> {
    bodies: &'a [Body],
    reach: f64,
    seen: Vec<bool>,
    census: Census,
}

impl Walk<'_> {
    /// From the middle of a cube at this depth to its faces.
    fn half_side(&self, depth: usize) -> f64 {
        self.reach / f64::from(1 << depth.min(SPATIAL_LEVELS))
    }

    fn cell(&mut self, cell: &Cell, middle: [f64; 3], depth: usize) -> Result<Sums> {
        self.census = Census { cells: self.census.cells + 1, depth: self.census.depth.max(depth + 1) };
        let shift = if depth < SPATIAL_LEVELS { self.half_side(depth + 1) } else { 0.0 };
        let mut all = Sums::default();
        for (index, octant) in cell.octants.iter().enumerate() {
            let middle = [0, 1, 2].map(|axis| middle[axis] + if index >> axis & 1 == 1 { shift } else { -shift });
            let sums = self.octant(cell, octant, middle, depth + 1).with_context(|| format!("in octant {index}"))?;
            all.count += sums.count;
            all.mass += sums.mass;
            all.moment = [0, 1, 2].map(|axis| all.moment[axis] + sums.moment[axis]);
        }
        Ok(all)
    }

    fn octant(&mut self, owner: &Cell, octant: &Octant, middle: [f64; 3], depth: usize) -> Result<Sums> {
        let sums = match (&octant.cell, octant.first.checked_sub(1)) {
            (Some(cell), _) => {
                ensure!(cell.parent.points_to(owner), "the cell has the wrong parent");
                self.cell(cell, middle, depth)?
            }
            (None, Some(index)) => self.body(index as usize, middle, depth)?,
            (None, None) => Sums::default(),
        };
        let (mass, centre) = (f64::from(octant.total.mass), octant.total.centre.map(f64::from));
        ensure!(octant.count == sums.count, "the count is {}, not {}", octant.count, sums.count);
        ensure!((mass - sums.mass).abs() <= 1e-5 * mass, "the mass is {mass}, not {}", sums.mass);
        let is_right = |axis: usize| (centre[axis] * mass - sums.moment[axis]).abs() <= 1e-5 * mass * self.reach;
        ensure!((0..3).all(is_right), "the centre of mass is not at {centre:?}");
        Ok(sums)
    }

    fn body(&mut self, index: usize, middle: [f64; 3], depth: usize) -> Result<Sums> {
        let body = self.bodies.get(index).with_context(|| format!("there is no body {index}"))?;
        ensure!(!std::mem::replace(&mut self.seen[index], true), "body {index} appears twice");
        let (mass, position) = (f64::from(body.mass), body.position.map(f64::from));
        let limit = self.half_side(depth) + self.reach * f64::from(f32::EPSILON);
        ensure!((0..3).all(|axis| (position[axis] - middle[axis]).abs() <= limit), "body {index} lies outside");
        Ok(Sums { count: 1, mass, moment: position.map(|coordinate| coordinate * mass) })
    }
}
