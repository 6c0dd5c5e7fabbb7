//! Gravity on the CPU, summed over every pair in double precision, with no tree.

use super::bodies::Body;
use rayon::prelude::*;

pub fn acceleration(of: &Body, bodies: &[Body], softening: f32) -> [f64; 3] {
    let mut pull = [0.0; 3];
    for other in bodies {
        let [x, y, z] = [0, 1, 2].map(|axis| f64::from(other.position[axis]) - f64::from(of.position[axis]));
        let distance2 = x * x + y * y + z * z + f64::from(softening * softening);
        let strength = f64::from(other.mass) / (distance2 * distance2.sqrt());
        pull = [pull[0] + x * strength, pull[1] + y * strength, pull[2] + z * strength];
    }
    pull
}

/// The error of the stored accelerations of `samples` evenly spaced bodies, relative to their size.
/// Both are root mean squares.
pub fn force_error(bodies: &[Body], softening: f32, samples: usize) -> f64 {
    let samples = samples.min(bodies.len());
    let squares = (0..samples).into_par_iter().map(|sample| {
        let body = &bodies[sample * bodies.len() / samples];
        let exact = acceleration(body, bodies, softening);
        let error: f64 = (0..3).map(|axis| (f64::from(body.acceleration[axis]) - exact[axis]).powi(2)).sum();
        (error, exact.iter().map(|part| part * part).sum::<f64>())
    });
    let (error, size) = squares.reduce(|| (0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
    (error / size.max(f64::MIN_POSITIVE)).sqrt()
}
