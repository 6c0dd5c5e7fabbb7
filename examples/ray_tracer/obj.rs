//! Reads the faces of a Wavefront OBJ file as one mesh. Its material files are not read.

use super::bvh::Bounds;
use super::mesh::{Mesh, Vertex};
use super::vec3::vec3;
use anyhow::{Result, anyhow, ensure};
use std::{fs, path::Path};
use tobj::LoadError;

/// The mesh is centred on the origin, and its longest side is 1.
pub fn read(path: &Path) -> Result<Mesh> {
    let bytes = fs::read(path)?;
    // Only names and comments can be other than ASCII, so bytes of another encoding do no harm.
    let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n");

    let (mut vertices, mut triangles) = (Vec::new(), Vec::new());
    for tobj::Model { mesh, .. } in parse(&text)? {
        let (first, count) = (vertices.len() as u32, mesh.positions.len() / 3);
        // If only some faces have normals or texture coordinates, the lists do not line up.
        let normals = if mesh.normals.len() == 3 * count { mesh.normals } else { vec![0.0; 3 * count] };
        let uvs = if mesh.texcoords.len() == 2 * count { mesh.texcoords } else { vec![0.0; 2 * count] };
        let is_finite = mesh.positions.iter().chain(&normals).chain(&uvs).all(|number| number.is_finite());
        ensure!(is_finite, "it has a coordinate that is infinite or not a number");

        let vector = |list: &[f32], index: usize| vec3(list[3 * index], list[3 * index + 1], list[3 * index + 2]);
        vertices.extend((0..count).map(|index| Vertex {
            position: vector(&mesh.positions, index),
            normal: vector(&normals, index).unit(),
            uv: [uvs[2 * index], uvs[2 * index + 1]],
        }));
        triangles.extend(mesh.indices.chunks(3).map(|corners| [0, 1, 2].map(|corner| first + corners[corner])));
    }
    ensure!(!triangles.is_empty(), "it has no faces; export the model as a Wavefront OBJ mesh");

    let bounds = Bounds::around(vertices.iter().map(|vertex| vertex.position));
    let longest = (bounds.high - bounds.low).to_array().into_iter().fold(0.0, f32::max);
    ensure!(longest.is_normal(), "its size is {longest}, so it cannot be scaled to fit");
    for vertex in &mut vertices {
        vertex.position = (vertex.position - bounds.middle()) * (1.0 / longest);
    }
    Ok(Mesh::new(vertices, triangles))
}

fn parse(text: &str) -> Result<Vec<tobj::Model>> {
    let mut unread = text.as_bytes();
    let loaded = tobj::load_obj_buf(&mut unread, &tobj::GPU_LOAD_OPTIONS, |_| Ok(Default::default()));
    loaded.map(|(models, _)| models).map_err(|error| match error {
        // These are found only at the end of an object.
        LoadError::FaceVertexOutOfBounds | LoadError::FaceNormalOutOfBounds | LoadError::FaceTexCoordOutOfBounds => {
            anyhow!("{error}")
        }
        _ => anyhow!("{error} on line {}", text[..text.len() - unread.len()].lines().count()),
    })
}
