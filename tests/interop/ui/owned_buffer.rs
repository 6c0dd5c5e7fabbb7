use cudarc::driver::CudaSlice;

#[derive(gpucopy::DeviceCopy)]
struct Model {
    weights: CudaSlice<f32>,
}

fn main() {}
