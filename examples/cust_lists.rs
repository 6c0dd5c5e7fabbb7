//! A `cust` program that keeps its own context, module, stream and launches. Its kernels build linked
//! lists, from a `DeviceBuffer` that stays where it is. It needs a GPU, and `nvcc` on `PATH`.
//!
//! `cargo run --features cust --example cust_lists`

use anyhow::{Context as _, Result, ensure};
use cust::prelude::*;
use gpucopy::{DeviceCopy, Gpu, Header};
use std::fs;
use std::process::Command;

const LISTS: u32 = 4;

#[derive(DeviceCopy)]
struct Node {
    value: f32,
    next: Option<Box<Node>>,
}

#[derive(DeviceCopy)]
struct Forest<'a> {
    weights: &'a DeviceBuffer<f32>,
    lists: Vec<Option<Box<Node>>>,
}

fn main() -> Result<()> {
    let context = cust::quick_init()?;
    let module = Module::from_ptx(build_ptx()?, &[])?;
    let stream = Stream::new(StreamFlags::DEFAULT, None)?;
    let weights = DeviceBuffer::from_slice(&[1.0, 0.5, 0.25])?;

    let gpu = Gpu::from_cust(&context)?;
    let mut kernels = gpu.cust_module(&module)?;
    kernels.check_layout::<Forest>()?;

    let mut forest = Forest { weights: &weights, lists: (0..LISTS).map(|_| None).collect() };
    let mut on_device = gpu.upload(&forest)?;
    let loan = on_device.lend_mut(&stream)?;
    // SAFETY: each kernel takes a `Forest*`, and each of its threads changes one list.
    unsafe {
        kernels.with_heap("grow", &loan, || launch!(module.grow<<<1, LISTS, 0, stream>>>(loan.pointer())))??;
        launch!(module.negate<<<1, LISTS, 0, stream>>>(loan.pointer()))?;
    }
    drop(loan);
    on_device.download_into(&mut forest)?;

    for (i, head) in forest.lists.iter().enumerate() {
        let nodes = std::iter::successors(head.as_deref(), |node| node.next.as_deref());
        let values: Vec<f32> = nodes.map(|node| node.value).collect();
        println!("list {i}: {values:?}");
        ensure!(values == [-0.25, -0.5, -1.0].map(|weight| weight * i as f32), "list {i} is wrong");
    }
    Ok(())
}

/// A larger program does this in its build script.
fn build_ptx() -> Result<String> {
    let folder = tempfile::tempdir()?;
    Header::new().with::<Forest>()?.write(folder.path().join("lists.cuh"))?;
    fs::write(folder.path().join("lists.cu"), include_str!("../kernels/interop/lists.cu"))?;
    let nvcc =
        Command::new("nvcc").args(["-std=c++17", "-arch=sm_75", "-ptx", "lists.cu"]).current_dir(&folder).status();
    ensure!(nvcc.context("cannot run nvcc; put it on PATH")?.success(), "nvcc failed");
    Ok(fs::read_to_string(folder.path().join("lists.ptx"))?)
}
