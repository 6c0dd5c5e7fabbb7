//! The bodies, and where they start. Units make the gravitational constant and the total mass 1.

use fastrand::Rng;
use gpucopy::DeviceCopy;
use std::f32::consts::TAU;

#[derive(Clone, Copy, Default, DeviceCopy)]
pub struct Body {
    pub position: [f32; 3],
    pub mass: f32,
    pub velocity: [f32; 3],
    pub acceleration: [f32; 3],
}

#[derive(Clone, Copy, DeviceCopy)]
pub struct Physics {
    /// An octant counts as one mass if its side, divided by its distance, is at most this.
    pub angle: f32,
    /// Forces stop growing at about this distance.
    pub softening: f32,
}

/// Two Plummer spheres, on their way to a glancing collision.
pub fn two_clusters(count: usize, seed: u64) -> Vec<Body> {
    const CLUSTER_MASS: f32 = 0.5;
    const CORE_RADIUS: f32 = 0.5;
    let mut rng = Rng::with_seed(seed);
    let body = |index: usize| {
        // The outermost hundredth of the mass would reach to infinity.
        let mass_inside = 0.99 * rng.f32();
        let radius = CORE_RADIUS / (mass_inside.powf(-2.0 / 3.0) - 1.0).sqrt();
        let escape_speed = (2.0 * CLUSTER_MASS / radius.hypot(CORE_RADIUS)).sqrt();
        let speed = escape_speed * share_of_escape_speed(&mut rng);
        let ([x, y, z], [u, v, w]) = (any_direction(&mut rng, radius), any_direction(&mut rng, speed));
        let side = [1.0, -1.0][index % 2];
        Body {
            position: [x + 1.5 * side, y + 0.4 * side, z],
            mass: 1.0 / count as f32,
            velocity: [u - 0.25 * side, v, w],
            acceleration: [0.0; 3],
        }
    };
    (0..count).map(body).collect()
}

/// Draws from the density q²(1 - q²)^3.5, which stays under 0.1.
fn share_of_escape_speed(rng: &mut Rng) -> f32 {
    loop {
        let q = rng.f32();
        if 0.1 * rng.f32() < q * q * (1.0 - q * q).powf(3.5) {
            return q;
        }
    }
}

fn any_direction(rng: &mut Rng, length: f32) -> [f32; 3] {
    let z = 2.0 * rng.f32() - 1.0;
    let (sin, cos) = (TAU * rng.f32()).sin_cos();
    let ring = (1.0 - z * z).sqrt();
    [ring * cos * length, ring * sin * length, z * length]
}
