//! Uploads a random value, damages its pointers, lengths and tags on the emulator, and downloads it.
//! The result must be a valid value, or a refusal that changes nothing.

#![no_main]

#[path = "../../tests/engine/sample.rs"]
mod sample;

use gpucopy::Gpu;
use gpucopy::testing::Probe;
use sample::{Careful, Damage, Everything, Forks, Quick, survives};
use std::sync::LazyLock;

static DEVICE: LazyLock<(Gpu, Probe)> = LazyLock::new(|| Probe::emulated().expect("the emulator needs nothing"));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[kind, size, new, more, old], rest)) = input.split_first_chunk() else { return };
    let damage = |&[kind, a, b, c, d]: &[u8; 5]| (u16::from_le_bytes([a, b]), kind, u16::from_le_bytes([c, d]));
    let damages: Vec<Damage> = rest.as_chunks().0.iter().map(damage).collect();
    // Past 256 KiB a download fetches on demand, but such values are slow, so they are only of the
    // simplest types, and take two bytes that mutations do not favour.
    let budget = if matches!((kind, size), (100 | 101, 167)) { 1_000_000 } else { 16 * usize::from(size) };
    let survives = [
        survives::<Quick>,
        survives::<Vec<Quick>>,
        survives::<Careful>,
        survives::<Everything>,
        survives::<Forks>,
        survives::<(Vec<String>, Vec<Vec<f32>>)>,
    ];
    let seeds = [u16::from_le_bytes([new, more]).into(), old.into()];
    survives[usize::from(kind) % survives.len()](&DEVICE.0, &DEVICE.1, seeds, budget, &damages);
});
