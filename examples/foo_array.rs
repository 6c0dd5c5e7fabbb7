//! Passes an array of objects whose class, with its methods, is defined by the kernel's source.

use gpucopy::{DeviceCopy, Gpu, Grid};

#[derive(Clone, DeviceCopy)]
#[device_copy(existing)]
pub struct Foo {
    pub val: i32,
}

gpucopy::kernels! {
    pub struct Kernels {
        fn read_values(foos: &[Foo], count: usize, seen: &mut [i32]);
    }
}

pub const SOURCE: &str = include_str!("../kernels/foo_array.cu");

pub fn main() -> gpucopy::Result<()> {
    let gpu = Gpu::auto()?;
    println!("device: {gpu}");
    let kernels = Kernels::compile(&gpu, SOURCE)?;

    let foos = vec![Foo { val: 0 }; 100];
    let on_device = gpu.upload(&foos)?;
    let mut seen = gpu.upload(&vec![-1; foos.len()])?;
    // SAFETY: both arrays have `count` elements, and the threads past them do nothing.
    unsafe { kernels.read_values(Grid::new(10, 100), &on_device, foos.len(), &mut seen)? };

    let zeros = seen.download()?.iter().filter(|&&val| val == 0).count();
    println!("{zeros} of the {} threads in range saw getVal() == 0", foos.len());
    Ok(())
}
