//! Runs a kernel called `run` on an array of zeros.

use gpucopy::{Gpu, Grid, Result};

gpucopy::kernels! {
    pub struct Program {
        fn run(out: &mut [i32]);
    }
}

/// The `len` numbers as the kernel of `source` leaves them.
pub fn run_on(gpu: &Gpu, source: &str, grid: Grid, len: usize) -> Result<Vec<i32>> {
    let program = Program::compile(gpu, source)?;
    let mut out = gpu.upload(&vec![0; len])?;
    // SAFETY: each test's kernel keeps within its array, or else runs in a process of its own.
    unsafe { program.run(grid, &mut out)? };
    out.download()
}

/// The same on the device of `Gpu::auto`, for a kernel with this body.
pub fn run(body: &str, grid: Grid, len: usize) -> Vec<i32> {
    run_on(&Gpu::auto().unwrap(), &kernel(body), grid, len).unwrap()
}

/// The error that the emulator gives for a kernel with this body.
pub fn emulated_error(body: &str, grid: Grid) -> String {
    run_on(&Gpu::emulated().unwrap(), &kernel(body), grid, 1).unwrap_err().to_string()
}

/// A kernel with this body, in which `t` is the thread's number in its block. Its lines are the body's.
pub fn kernel(body: &str) -> String {
    let t = "(threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x";
    format!("__global__ void run(int* out) {{ const int t = {t}; {body} }}")
}
