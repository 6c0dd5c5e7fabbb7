//! The same renderer on the CPU, written for clarity. It draws the kernel's random numbers in the
//! kernel's order, so the two follow the same paths but for rounding.

use super::bvh::{Bounds, Bvh};
use super::renderer::Film;
use super::scene::{Material, Object, Scene, Sky, Texture};
use super::vec3::{Vec3, vec3};
use rayon::prelude::*;
use std::f32::consts::TAU;

const BOUNCES: usize = 8;
const CLEARANCE: f32 = 3e-4;

/// The share of `count` pixels, from all over the film, that are within 3 levels in 255 of the CPU's.
pub fn agreement(scene: &Scene, film: &Film, samples: u32, count: usize) -> f64 {
    let count = count.min(film.pixels.len());
    // A prime stride visits no pixel twice, and favours no column.
    let pixels = (0..count).into_par_iter().map(|index| index * 2_147_483_647 % film.pixels.len());
    let agrees = |&index: &usize| {
        let expected = pixel(scene, film, index as u32, samples);
        expected.into_iter().zip(film.pixels[index]).all(|(a, b)| a.abs_diff(b) <= 3)
    };
    pixels.filter(agrees).count() as f64 / count as f64
}

fn pixel(scene: &Scene, &Film { width, height, .. }: &Film, index: u32, samples: u32) -> [u8; 3] {
    let (camera, mut sum) = (&scene.camera, Vec3::default());
    for sample in 0..samples {
        let mut random = Random(u64::from(sample) << 32 | u64::from(index));
        let x = (2.0 * ((index % width) as f32 + random.next()) - width as f32) / height as f32;
        let y = 1.0 - 2.0 * ((index / width) as f32 + random.next()) / height as f32;
        let lens = random.direction() * camera.aperture;
        let direction = (camera.forward + camera.right * x + camera.up * y - lens).unit();
        sum = sum + follow(scene, Ray { origin: camera.eye + lens, direction }, &mut random);
    }
    sum.to_array().map(|sum| {
        let light = sum / samples as f32;
        let exposed = light * (light + 0.06) / (light * (light + 0.42) + 0.14);
        (255.0 * exposed.powf(1.0 / 2.2)).round() as u8
    })
}

struct Random(u64);

impl Random {
    fn next(&mut self) -> f32 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((self.0 ^ self.0 >> 29).wrapping_mul(0xbf58476d1ce4e5b9) >> 40) as f32 / 16777216.0
    }

    fn direction(&mut self) -> Vec3 {
        let (z, angle) = (2.0 * self.next() - 1.0, TAU * self.next());
        let ring = (1.0 - z * z).sqrt();
        vec3(ring * angle.cos(), ring * angle.sin(), z)
    }
}

#[derive(Clone, Copy)]
struct Ray {
    origin: Vec3,
    direction: Vec3,
}

/// Both normals face the ray.
struct Hit<'a> {
    distance: f32,
    material: &'a Material,
    flat: Vec3,
    normal: Vec3,
    uv: [f32; 2],
    is_outside: bool,
}

fn follow(scene: &Scene, mut ray: Ray, random: &mut Random) -> Vec3 {
    let sky = &scene.sky;
    let (mut light, mut filter, mut sees_sun) = (Vec3::default(), vec3(1.0, 1.0, 1.0), true);
    for _ in 0..BOUNCES {
        let Some(hit) = cast(scene, ray) else { return light + filter * sky_towards(sky, ray.direction, sees_sun) };
        let point = ray.origin + ray.direction * hit.distance;
        let leave = |direction: Vec3| Ray {
            origin: point + hit.flat * CLEARANCE.copysign(direction.dot(hit.flat)),
            direction: direction.unit(),
        };
        let (cosine, chance, scatter) = (-ray.direction.dot(hit.normal), random.next(), random.direction());
        let mut onward = ray.direction + hit.normal * (2.0 * cosine);
        match *hit.material {
            Material::Metal { colour, roughness } => {
                filter = filter * colour;
                onward = onward + scatter * roughness;
                if onward.dot(hit.flat) <= 0.0 {
                    break;
                }
            }
            Material::Glass { tint, index } => {
                let ratio = if hit.is_outside { 1.0 / index } else { index };
                let bent2 = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
                if bent2 > 0.0 && chance >= reflectance(cosine.min(bent2.sqrt())) {
                    filter = filter * tint;
                    onward = ray.direction * ratio + hit.normal * (ratio * cosine - bent2.sqrt());
                }
            }
            Material::Paint { gloss, .. } if chance < gloss * reflectance(cosine) => {}
            Material::Paint { ref texture, .. } => {
                filter = filter * colour_of(texture, hit.uv);
                let to_sun = leave(sky.sun + random.direction() * sky.sun_size);
                let facing = to_sun.direction.dot(hit.normal);
                if facing > 0.0 && cast(scene, to_sun).is_none() {
                    light = light + filter * sky.sunlight * facing;
                }
                (onward, sees_sun) = (hit.normal + scatter * 0.999, false);
            }
        }
        ray = leave(onward);
    }
    light
}

fn reflectance(cosine: f32) -> f32 {
    0.04 + 0.96 * (1.0 - cosine).powi(5)
}

fn sky_towards(sky: &Sky, direction: Vec3, with_sun: bool) -> Vec3 {
    let height = direction.y.max(0.0).sqrt();
    let glare = if with_sun { 6.0 * (40.0 * (direction.dot(sky.sun) - 1.0)).exp() } else { 0.0 };
    sky.horizon * (1.0 - height) + sky.zenith * height + sky.sunlight * glare
}

fn colour_of(texture: &Texture, [u, v]: [f32; 2]) -> Vec3 {
    let wrap = |at: f32, size: u32| (((at - at.floor()) * size as f32) as u32).min(size - 1);
    match texture {
        Texture::Plain(colour) => *colour,
        Texture::Checks(colours) => colours[((u.floor() as i32 ^ v.floor() as i32) & 1) as usize],
        Texture::Image(image) => image.texels[(wrap(v, image.height) * image.width + wrap(u, image.width)) as usize],
    }
}

fn cast(scene: &Scene, ray: Ray) -> Option<Hit<'_>> {
    nearest(&scene.bvh, ray, &|index| {
        let object = &scene.objects[index];
        let shrink = 1.0 / object.scale;
        let local = Ray { origin: (ray.origin - object.position) * shrink, direction: ray.direction * shrink };
        nearest(&object.mesh.bvh, local, &|triangle| strike(object, triangle, local))
    })
}

fn nearest<'a>(bvh: &Bvh, ray: Ray, hit_of: &impl Fn(usize) -> Option<Hit<'a>>) -> Option<Hit<'a>> {
    let nearer = |a: &Hit, b: &Hit| a.distance.total_cmp(&b.distance);
    match bvh {
        Bvh::Leaf { start, end } => (*start as usize..*end as usize).filter_map(hit_of).min_by(nearer),
        Bvh::Split { bounds, halves } => {
            let crossed = bounds.iter().zip(halves).filter(|(bounds, _)| crosses(ray, bounds));
            crossed.filter_map(|(_, half)| nearest(half, ray, hit_of)).min_by(nearer)
        }
    }
}

fn crosses(ray: Ray, bounds: &Bounds) -> bool {
    let [a, b] = [bounds.low, bounds.high].map(|corner| (corner - ray.origin).zip(ray.direction, |to, by| to / by));
    let (enters, leaves) = (a.zip(b, f32::min), a.zip(b, f32::max));
    enters.x.max(enters.y).max(enters.z).max(0.0) <= leaves.x.min(leaves.y).min(leaves.z) * 1.000001
}

fn strike(object: &Object, triangle: usize, ray: Ray) -> Option<Hit<'_>> {
    let [a, b, c] = object.mesh.triangles[triangle].map(|corner| &object.mesh.vertices[corner as usize]);
    let (ab, ac, from_a) = (b.position - a.position, c.position - a.position, ray.origin - a.position);
    let (across, up) = (ray.direction.cross(ac), from_a.cross(ab));
    let scale = 1.0 / ab.dot(across);
    let (u, v, distance) = (from_a.dot(across) * scale, ray.direction.dot(up) * scale, ac.dot(up) * scale);
    (u >= 0.0 && v >= 0.0 && u + v <= 1.0 && distance > 0.0).then(|| {
        let (w, outward) = (1.0 - u - v, ab.cross(ac).unit());
        let is_outside = outward.dot(ray.direction) < 0.0;
        let side = if is_outside { 1.0 } else { -1.0 };
        let (flat, smooth) = (outward * side, (a.normal * w + b.normal * u + c.normal * v).unit() * side);
        let normal = if smooth.dot(ray.direction) < 0.0 { smooth } else { flat };
        let uv = [0, 1].map(|axis| a.uv[axis] * w + b.uv[axis] * u + c.uv[axis] * v);
        Hit { distance, material: &object.material, flat, normal, uv, is_outside }
    })
}
