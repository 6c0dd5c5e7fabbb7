fn launch(mut on_device: gpucopy::OnDevice<u32>, stream: &cudarc::driver::CudaStream) -> gpucopy::Result<u64> {
    let loan = on_device.lend_mut(stream)?;
    let pointer = loan.pointer();
    drop(loan);
    Ok(pointer.address())
}

fn main() {}
