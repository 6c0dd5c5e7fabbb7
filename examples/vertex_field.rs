//! Sends one member of each struct to the device, as a dense array, and scatters the result back.

use gpucopy::{DeviceCopy, Gpu, Grid, field};

#[derive(Clone, DeviceCopy)]
struct Vertex {
    x: i32,
    y: i32,
    z: i32,
}

gpucopy::kernels! {
    struct Kernels {
        fn print_and_double(ys: &mut [i32], count: usize);
    }
}

pub fn main() -> gpucopy::Result<()> {
    let gpu = Gpu::auto()?;
    println!("device: {gpu}");
    let kernels = Kernels::compile(&gpu, include_str!("../kernels/vertex_field.cu"))?;

    let mut points = vec![Vertex { x: 1, y: 2, z: 3 }; 4];
    let mut ys = gpu.upload_field(&points, field!(Vertex, y))?;
    // SAFETY: there is one `y` for each point, and each has its own thread.
    unsafe { kernels.print_and_double(Grid::threads(points.len()), &mut ys, points.len())? };
    ys.download_field(&mut points, field!(Vertex, y))?;

    for Vertex { x, y, z } in &points {
        println!("vertex ({x}, {y}, {z})");
    }
    Ok(())
}
