//! The smallest deep copy: a struct with a pointer in it goes to the device, and comes back changed.

use gpucopy::{DeviceCopy, Gpu, Grid};

#[derive(DeviceCopy)]
#[device_copy(rename = "x_t")]
pub struct X {
    pub y: Vec<f32>,
    pub v: f32,
}

gpucopy::kernels! {
    pub struct Kernels {
        fn set_to_ten(x: &mut X);
    }
}

pub const SOURCE: &str = include_str!("../kernels/x_t.cu");

pub fn main() -> gpucopy::Result<()> {
    let gpu = Gpu::auto()?;
    println!("device: {gpu}");
    let kernels = Kernels::compile(&gpu, SOURCE)?;

    let mut x = X { y: vec![0.0; 10], v: 0.0 };
    println!("before: v = {}, y = {:?}", x.v, x.y);

    let mut on_device = gpu.upload(&x)?;
    // SAFETY: one thread writes the first two of the ten elements.
    unsafe { kernels.set_to_ten(Grid::new(1, 1), &mut on_device)? };
    on_device.download_into(&mut x)?;

    println!("after:  v = {}, y = {:?}", x.v, x.y);
    Ok(())
}
