//! Arrays of numbers, of rows, of strings and of small structs.

use super::Sample;
use gpucopy::DeviceCopy;
use rayon::prelude::*;

impl Sample for f32 {
    fn spoil(&mut self) {
        *self = -1.0;
    }

    fn matches(&self, original: &Self) -> bool {
        self == original
    }
}

impl Sample for u8 {
    fn spoil(&mut self) {
        *self = 0;
    }

    fn matches(&self, original: &Self) -> bool {
        self == original
    }
}

impl Sample for bool {
    fn spoil(&mut self) {
        *self = false;
    }

    fn matches(&self, original: &Self) -> bool {
        self == original
    }
}

/// A mask, as `bool`s or as bytes.
pub fn mask<T: From<bool> + Send>(len: usize) -> Vec<T> {
    (0..len).into_par_iter().map(|index| (index % 7 < 3).into()).collect()
}

impl Sample for String {
    fn spoil(&mut self) {
        self.make_ascii_uppercase();
    }

    fn matches(&self, original: &Self) -> bool {
        self == original
    }
}

pub fn floats(rng: &mut fastrand::Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| rng.f32()).collect()
}

pub fn rows(count: usize, mut len: impl FnMut(&mut fastrand::Rng) -> usize) -> Vec<Vec<f32>> {
    let mut rng = fastrand::Rng::with_seed(1);
    let row = |_| {
        let len = len(&mut rng);
        floats(&mut rng, len)
    };
    (0..count).map(row).collect()
}

pub fn strings(count: usize) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(2);
    (0..count).map(|_| (0..rng.usize(4..=24)).map(|_| rng.lowercase()).collect()).collect()
}

/// 2^20 rows of 16 numbers.
pub fn short_rows() -> Vec<Vec<f32>> {
    rows(1 << 20, |_| 16)
}

#[derive(Clone, Copy, DeviceCopy, PartialEq)]
enum Phase {
    Solid,
    Liquid,
    Gas,
}

/// A struct with padding, and with fields that a download must check.
#[derive(DeviceCopy, PartialEq)]
pub struct Particle {
    is_alive: bool,
    phase: Phase,
    partner: Option<u32>,
    mass: f64,
}

const PARTICLE_DEVICE_BYTES: usize = 24;

pub fn particles(count: usize) -> Vec<Particle> {
    let particle = |index: usize| {
        let mut rng = fastrand::Rng::with_seed(index as u64);
        let phase = [Phase::Solid, Phase::Liquid, Phase::Gas][rng.usize(..3)];
        Particle { is_alive: rng.bool(), phase, partner: rng.bool().then(|| rng.u32(..)), mass: rng.f64() }
    };
    (0..count).into_par_iter().map(particle).collect()
}

/// A plain array that takes as many device bytes as `particles(count)`.
pub fn floats_as_large_as_particles(count: usize) -> Vec<f32> {
    (0..count * PARTICLE_DEVICE_BYTES / size_of::<f32>()).into_par_iter().map(|i| (i % 99_991) as f32).collect()
}

impl Sample for Particle {
    fn spoil(&mut self) {
        *self = Particle { is_alive: false, phase: Phase::Solid, partner: None, mass: -1.0 };
    }

    fn matches(&self, original: &Self) -> bool {
        self == original
    }
}
