use cudarc::driver::{CudaSlice, CudaStream};

fn launch(gpu: &gpucopy::Gpu, stream: &CudaStream, weights: CudaSlice<f32>) -> gpucopy::Result<()> {
    let on_device = gpu.upload(&(1u8, &weights))?;
    drop(weights);
    let _loan = on_device.lend(stream)?;
    Ok(())
}

fn main() {}
