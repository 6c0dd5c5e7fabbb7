//! The options, the run, and what it prints.

use super::bodies::{Physics, two_clusters};
use super::reference::force_error;
use super::simulation::Simulation;
use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use gpucopy::Gpu;
use indicatif::{ProgressBar, ProgressStyle};
use std::time::Instant;

/// Simulates two colliding star clusters with the Barnes-Hut method.
#[derive(Parser)]
pub struct Options {
    /// How many bodies there are
    #[arg(long, default_value_t = 2000, value_parser = value_parser!(u32).range(2..1 << 31))]
    bodies: u32,
    /// How many steps to take
    #[arg(long, default_value_t = 10)]
    steps: u32,
    /// The length of a step; the clusters meet at about 4
    #[arg(long, default_value_t = 0.005)]
    dt: f32,
    /// The opening angle, from 0 (exact and slow) to 1
    #[arg(long, default_value_t = 0.5)]
    angle: f32,
    /// The distance at which forces stop growing
    #[arg(long, default_value_t = 0.02)]
    softening: f32,
    /// Chooses the starting positions
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Compare the final forces on this many bodies with exact sums on the CPU
    #[arg(long, default_value_t = 200, value_name = "BODIES")]
    check: usize,
}

pub fn run(options: &Options) -> Result<()> {
    #[cfg(unix)]
    // SAFETY: it installs no handler. The default action ends the program quietly after `| head`.
    let _ = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };

    let &Options { bodies, steps, dt, angle, softening, seed, check } = options;
    ensure!((0.0..=1.0).contains(&angle), "--angle must be from 0 to 1, not {angle}");
    ensure!((1e-6..=1.0).contains(&softening), "--softening must be from 0.000001 to 1, not {softening}");
    ensure!((0.0..=1.0).contains(&dt), "--dt must be from 0 to 1, not {dt}");
    let gpu = Gpu::auto()?;
    println!("device: {gpu}");

    let start = Instant::now();
    let mut simulation = Simulation::new(&gpu, &two_clusters(bodies as usize, seed), Physics { angle, softening })?;
    let first_energy = simulation.step(0.0)?;
    println!("set up {bodies} bodies in {:.2?}", start.elapsed());
    print_heap("at the start", &simulation)?;

    let style = ProgressStyle::with_template("{wide_bar} step {pos}/{len}, {msg}, {eta} left")?;
    let (bar, start) = (ProgressBar::new(steps.into()).with_style(style), Instant::now());
    let mut energy = first_energy;
    for _ in 0..steps {
        energy = simulation.step(dt)?;
        bar.set_message(format!("energy {energy:.6}"));
        bar.inc(1);
    }
    bar.finish_and_clear();
    println!("{steps} steps in {:.2?}, {:.2?} each", start.elapsed(), start.elapsed() / steps.max(1));
    let change = 100.0 * (energy - first_energy) / first_energy.abs();
    println!("energy went from {first_energy:.6} to {energy:.6} ({change:+.3}%)");
    print_heap("at the end", &simulation)?;

    let start = Instant::now();
    let (tree, bodies) = (simulation.tree.download()?, simulation.bodies.download()?);
    println!("downloaded the tree and the bodies in {:.2?}", start.elapsed());
    let census = tree.check(&bodies).context("the tree is wrong")?;
    println!("the tree is right: {} bodies in {} cells, {} deep", bodies.len(), census.cells, census.depth);

    if check > 0 {
        let error = force_error(&bodies, softening, check);
        println!("forces on {} bodies are within {:.3}% of the CPU's", check.min(bodies.len()), 100.0 * error);
        // Taking an octant as one mass is wrong by about the square of the angle.
        ensure!(error < 1e-3 + 0.05 * f64::from(angle * angle), "that is more than the opening angle explains");
    }
    Ok(())
}

fn print_heap(when: &str, simulation: &Simulation) -> Result<()> {
    let [used, reserved] = [simulation.tree.heap_used()?, simulation.tree.heap_capacity()].map(|n| n as f64 / 1e6);
    println!("heap {when}: {used:.1} MB used of {reserved:.1} MB");
    Ok(())
}
