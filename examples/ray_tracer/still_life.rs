//! The scene that is rendered: a centrepiece on a tiled floor, among marbles that share one mesh.

use super::mesh::Mesh;
use super::scene::{Camera, Image, Material, Object, Scene, Sky, Texture};
use super::vec3::{Vec3, vec3};
use fastrand::Rng;
use std::f32::consts::TAU;
use std::sync::Arc;

const CORAL: Vec3 = vec3(0.75, 0.09, 0.05);
const TEAL: Vec3 = vec3(0.02, 0.30, 0.34);
const NAVY: Vec3 = vec3(0.02, 0.06, 0.22);
const IVORY: Vec3 = vec3(0.80, 0.76, 0.68);

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Finish {
    Gold,
    Glass,
    Clay,
    /// Follows the mesh's texture coordinates
    Agate,
}

impl Finish {
    fn material(self) -> Material {
        match self {
            Finish::Gold => Material::Metal { colour: vec3(1.0, 0.68, 0.28), roughness: 0.07 },
            Finish::Glass => Material::Glass { tint: vec3(0.96, 0.99, 0.99), index: 1.5 },
            Finish::Clay => Material::Paint { texture: Texture::Plain(vec3(0.62, 0.28, 0.16)), gloss: 0.0 },
            Finish::Agate => varnished(Texture::Image(Arc::new(agate()))),
        }
    }
}

fn varnished(texture: Texture) -> Material {
    Material::Paint { texture, gloss: 1.0 }
}

/// Wavy bands, which join up at the image's edges.
fn agate() -> Image {
    let (width, height) = (512, 256);
    let texel = |index: u32| {
        let (u, v) = (TAU * (index % width) as f32 / width as f32, TAU * (index / width) as f32 / height as f32);
        let band = 5.0 * v + (3.0 * u + v).sin() * 2.2 + (7.0 * u - 2.0 * v).sin() * 0.6 + 2.0 * u;
        let pale = (0.5 + 0.5 * band.sin()).powi(4);
        TEAL * (1.0 - pale) + IVORY * pale
    };
    Image { width, height, texels: (0..width * height).map(texel).collect() }
}

/// The camera after this share of a lap around the centrepiece.
pub fn camera(lap: f32) -> Camera {
    let (sin, cos) = (TAU * lap + 0.3).sin_cos();
    Camera::looking(vec3(9.6 * sin, 4.3, 9.6 * cos), vec3(0.0, 1.3, 0.0), 0.48, 0.07)
}

pub fn around(centrepiece: Mesh, finish: Finish, marble_rings: u32) -> Scene {
    let bounds = centrepiece.bounds;
    let scale = 3.4 / (bounds.high - bounds.low).to_array().into_iter().fold(0.0, f32::max);
    let position = vec3(bounds.middle().x, bounds.low.y, bounds.middle().z) * -scale;
    let tiles = Texture::Checks([vec3(0.11, 0.13, 0.17), vec3(0.045, 0.055, 0.08)]);
    let floor = Material::Paint { texture: tiles, gloss: 1.0 };
    let mut objects = vec![
        Object { mesh: Arc::new(centrepiece), material: finish.material(), position, scale },
        Object { mesh: Arc::new(Mesh::floor(100.0)), material: floor, position: Vec3::default(), scale: 1.0 },
    ];
    objects.extend(marbles(marble_rings));

    let sky = Sky {
        horizon: vec3(0.16, 0.19, 0.28),
        zenith: vec3(0.62, 0.60, 0.60),
        sun: vec3(-0.62, 0.66, 0.42).unit(),
        sun_size: 0.09,
        sunlight: vec3(1.25, 1.08, 0.86),
    };
    Scene::new(camera(0.0), sky, objects)
}

/// A few large ones, and then small ones wherever they fit.
fn marbles(rings: u32) -> Vec<Object> {
    let mesh = Arc::new(Mesh::sphere(rings));
    let materials = [
        Finish::Glass.material(),
        Finish::Agate.material(),
        varnished(Texture::Plain(CORAL)),
        Material::Metal { colour: vec3(0.85, 0.87, 0.90), roughness: 0.0 },
        varnished(Texture::Plain(NAVY)),
        varnished(Texture::Plain(IVORY)),
    ];
    let mut rng = Rng::with_seed(3);
    let large = [(-2.5, 1.7, 0.72), (2.85, 0.1, 0.8), (-3.7, -1.2, 0.62), (2.2, -3.4, 0.85)];
    let small = std::iter::repeat_with(|| (24.0 * rng.f32() - 12.0, 24.0 * rng.f32() - 12.0, 0.12 + 0.2 * rng.f32()));

    let mut marbles: Vec<Object> = Vec::new();
    for (x, z, radius) in large.into_iter().chain(small.take(300)) {
        let gap_to = |other: &Object| (x - other.position.x).hypot(z - other.position.z) - other.scale - radius;
        if x.hypot(z) > 2.2 && marbles.iter().all(|other| gap_to(other) > 0.25) {
            let material = materials[marbles.len() % materials.len()].clone();
            marbles.push(Object { mesh: mesh.clone(), material, position: vec3(x, radius, z), scale: radius });
        }
    }
    marbles
}
