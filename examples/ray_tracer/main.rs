//! A path tracer. Its scene is ordinary Rust: enums for materials and textures, meshes shared through
//! `Arc`, and boxed trees. The scene goes up once, and between frames only the camera is written.

mod bvh;
mod command;
mod mesh;
mod obj;
mod reference;
mod renderer;
mod scene;
mod still_life;
mod vec3;

use clap::Parser;

fn main() -> anyhow::Result<()> {
    command::run(&command::Options::parse())
}
