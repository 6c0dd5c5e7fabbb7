//! Values with objects behind `Arc`.

use super::Sample;
use super::links::IndexedVertex;
use fastrand::Rng;
use gpucopy::DeviceCopy;
use rayon::prelude::*;
use std::sync::{Arc, OnceLock};

#[derive(DeviceCopy, PartialEq)]
pub struct Mesh {
    /// The meshes of a scene are numbered from 0.
    pub id: u32,
    pub vertices: Vec<[f32; 3]>,
    pub indices: Vec<u32>,
}

#[derive(DeviceCopy)]
pub struct Instance {
    pub mesh: Arc<Mesh>,
    pub position: [f32; 3],
    pub scale: f32,
}

#[derive(DeviceCopy)]
pub struct Scene {
    pub instances: Vec<Instance>,
}

/// Each instance has a random one of the meshes. A mesh has 8 to 40 vertices, and 12 to 60 indices.
pub fn scene(instances: usize, meshes: u32) -> Scene {
    let mut rng = Rng::with_seed(9);
    let mesh = |id| {
        let vertices: Vec<_> = (0..rng.usize(8..=40)).map(|_| [rng.f32(), rng.f32(), rng.f32()]).collect();
        let indices = (0..3 * rng.usize(4..=20)).map(|_| rng.u32(..vertices.len() as u32)).collect();
        Arc::new(Mesh { id, vertices, indices })
    };
    let meshes: Vec<_> = (0..meshes).map(mesh).collect();
    let instance = |_| Instance {
        mesh: meshes[rng.usize(..meshes.len())].clone(),
        position: [rng.f32(), rng.f32(), rng.f32()],
        scale: rng.f32(),
    };
    Scene { instances: (0..instances).map(instance).collect() }
}

impl Sample for Scene {
    /// A shared mesh cannot be changed, so neighbours swap their meshes.
    fn spoil(&mut self) {
        self.instances.par_chunks_mut(2).for_each(|pair| {
            pair.reverse();
            pair.iter_mut().for_each(|instance| instance.scale = -1.0);
        });
    }

    /// Instances that shared a mesh must share one again. The others cannot, since their meshes' ids differ.
    fn matches(&self, original: &Self) -> bool {
        let last_id = original.instances.par_iter().map(|instance| instance.mesh.id).max().unwrap_or(0);
        let copies = vec![OnceLock::new(); last_id as usize + 1];
        let matches = |(a, b): (_, &Instance)| {
            let &Instance { ref mesh, position, scale } = a;
            let copy = copies[b.mesh.id as usize].get_or_init(|| (**mesh == *b.mesh).then_some(mesh));
            (position, scale) == (b.position, b.scale) && copy.is_some_and(|copy| Arc::ptr_eq(copy, mesh))
        };
        self.instances.len() == original.instances.len()
            && self.instances.par_iter().zip(&original.instances).all(matches)
    }
}

type Point = [f64; 3];

/// Each point is in a `Box` or an `Arc` of its own.
pub fn points<P: From<Point>>(count: usize) -> Vec<P> {
    let mut rng = Rng::with_seed(10);
    (0..count).map(|_| P::from([rng.f64(), rng.f64(), rng.f64()])).collect()
}

pub type ArcPoint = Arc<Point>;
pub type BoxPoint = Box<Point>;

impl Sample for ArcPoint {
    fn spoil(&mut self) {
        Arc::get_mut(self).expect("each point has one handle").fill(-1.0);
    }

    fn matches(&self, original: &Self) -> bool {
        **self == **original && Arc::strong_count(self) == 1
    }
}

/// Two handles of one point, so that an upload must find out that they are.
#[derive(DeviceCopy)]
pub struct TwoHandles([ArcPoint; 2]);

impl From<Point> for TwoHandles {
    fn from(point: Point) -> Self {
        let point = Arc::new(point);
        TwoHandles([point.clone(), point])
    }
}

impl Sample for TwoHandles {
    fn spoil(&mut self) {
        *self = [-1.0; 3].into();
    }

    fn matches(&self, original: &Self) -> bool {
        self.0 == original.0 && Arc::ptr_eq(&self.0[0], &self.0[1])
    }
}

#[derive(DeviceCopy)]
pub struct Term {
    weight: f32,
    children: Vec<Arc<Term>>,
}

/// All the terms of a graph with no cycle. Children come before their parents.
#[derive(DeviceCopy)]
pub struct Terms(Vec<Arc<Term>>);

/// The vertices of `graph`, which must have edges only to earlier ones.
pub fn terms(graph: &[IndexedVertex]) -> Terms {
    let mut terms = Vec::<Arc<Term>>::with_capacity(graph.len());
    for IndexedVertex { weight, edges } in graph {
        terms.push(Arc::new(Term { weight: *weight, children: edges.iter().map(|&to| terms[to].clone()).collect() }));
    }
    Terms(terms)
}

impl Sample for Terms {
    /// A shared term cannot be changed, so they change places.
    fn spoil(&mut self) {
        self.0.reverse();
    }

    fn matches(&self, original: &Self) -> bool {
        let weights = |term: &Term| Vec::from_iter(term.children.iter().map(|child| child.weight));
        let contents = |term: &Arc<Term>| (term.weight, Arc::strong_count(term), weights(term));
        self.0.len() == original.0.len() && self.0.par_iter().zip(&original.0).all(|(a, b)| contents(a) == contents(b))
    }
}

impl Sample for BoxPoint {
    fn spoil(&mut self) {
        self.fill(-1.0);
    }

    fn matches(&self, original: &Self) -> bool {
        self == original
    }
}
