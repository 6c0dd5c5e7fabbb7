//! A `cudarc` program that keeps its own context, module, stream and launches. Its kernels build linked
//! lists, from a `CudaSlice` that stays where it is. It needs a GPU, and `nvcc` on `PATH`.
//!
//! `cargo run --example cudarc_lists`

use anyhow::{Context as _, Result, ensure};
use cudarc::driver::{CudaContext, CudaSlice, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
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
    weights: &'a CudaSlice<f32>,
    lists: Vec<Option<Box<Node>>>,
}

fn main() -> Result<()> {
    // cudarc panics where there is no driver, so gpucopy asks first.
    Gpu::cuda(0).context("this example needs a GPU")?;

    let context = CudaContext::new(0)?;
    let module = context.load_module(Ptx::from_src(build_ptx()?))?;
    let (grow, negate) = (module.load_function("grow")?, module.load_function("negate")?);
    let stream = context.new_stream()?;
    let weights = stream.clone_htod(&[1.0, 0.5, 0.25])?;

    let gpu = Gpu::from_cudarc(&context)?;
    let mut kernels = gpu.cudarc_module(&context, &module)?;
    kernels.check_layout::<Forest>()?;

    let mut forest = Forest { weights: &weights, lists: (0..LISTS).map(|_| None).collect() };
    let mut on_device = gpu.upload(&forest)?;
    let loan = on_device.lend_mut(&stream)?;
    let config = LaunchConfig::for_num_elems(LISTS);
    // SAFETY: each kernel takes a `Forest*`, and each of its threads changes one list.
    unsafe {
        kernels.with_heap("grow", &loan, || stream.launch_builder(&grow).arg(&loan.pointer()).launch(config))??;
        stream.launch_builder(&negate).arg(&loan.pointer()).launch(config)?;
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
