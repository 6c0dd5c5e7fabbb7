//! A program that keeps its own cust context, module, stream and `launch!`.

use crate::hosts::{Buffers, kernels_over};
use crate::suite::lasting::Lasting;
use anyhow::Result;
use cust::context::{ContextHandle, legacy};
use cust::memory::DeviceBox;
use cust::prelude::*;
use gpucopy::{Error, Gpu, Grid, Problem, field};
use std::sync::Arc;

kernels_over!(DeviceBuffer);

/// Kept, so that no test's end destroys it under another's.
static CONTEXT: Lasting<Context> = Lasting::new(|| {
    cust::init(CudaFlags::empty()).unwrap();
    Context::new(Device::get_device(0).unwrap()).unwrap()
});

fn start() -> Result<(Gpu, Module, Stream)> {
    cust::context::CurrentContext::set_current(&*CONTEXT)?;
    Ok((Gpu::from_cust(&CONTEXT)?, Module::from_ptx(&*PTX, &[])?, Stream::new(StreamFlags::DEFAULT, None)?))
}

#[test]
#[ignore = "needs a GPU"]
fn launches_by_both_libraries_run_in_order() -> Result<()> {
    let (gpu, module, stream) = start()?;
    let (ours, our_stream) = (Ours::load(&gpu, PTX.as_bytes())?, gpu.stream()?);
    let mut on_device = our_stream.upload(&Buffers::new())?;
    for _ in 0..2 {
        unsafe { ours.advance(Grid::new(1, 1).on(&our_stream), &mut on_device)? };
        on_device.swap(field!(Buffers, now), field!(Buffers, next))?;
        unsafe { launch!(module.advance<<<1, 1, 0, stream>>>(on_device.lend_mut(&stream)?.pointer()))? };
        on_device.swap(field!(Buffers, now), field!(Buffers, next))?;
    }
    assert_eq!(on_device.download()?, Buffers { now: vec![5, 6, 7], next: vec![4, 5, 6], steps: 4 });
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_value_passes_by_value_and_a_part_as_a_slice() -> Result<()> {
    let (gpu, module, stream) = start()?;
    let mut on_device = gpu.upload(&Buffers::new())?;
    {
        let mut now = on_device.part_mut(field!(Buffers, now[..]))?;
        unsafe { launch!(module.fill<<<1, 1, 0, stream>>>(now.lend_mut(&stream)?.slice(), 7u32))? };
    }
    unsafe { launch!(module.advance_copy<<<1, 1, 0, stream>>>(on_device.lend_mut(&stream)?.by_value()?, 2u32))? };
    assert_eq!(on_device.download()?, Buffers { now: vec![7; 3], next: vec![9; 3], steps: 0 });
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_cust_stream_carries_transfers_and_outlives_its_owner() -> Result<()> {
    let (gpu, module, stream) = start()?;
    let stream = Arc::new(stream);
    let mut on_device = gpu.cust_stream(&stream)?.upload(&Buffers::new())?;
    unsafe { launch!(module.advance<<<1, 1, 0, stream>>>(on_device.lend_mut(&stream)?.pointer()))? };
    drop(stream);
    assert_eq!(on_device.download()?.next, [2, 3, 4]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_scope_gives_a_heap_and_reports_a_full_one() -> Result<()> {
    let (gpu, module, stream) = start()?;
    let mut kernels = gpu.cust_module(&module)?;
    kernels.check_layout::<Buffers>()?;
    assert!(matches!(kernels.check_layout::<(u8, u8)>(), Err(Error::Load { .. })));
    let mut on_device = gpu.upload(&Buffers::new())?;
    on_device.reserve_heap(256)?;
    for (count, fits) in [(1000u32, false), (2, true)] {
        on_device.update(&Buffers::new())?;
        let loan = on_device.lend_mut(&stream)?;
        let launch = || unsafe { launch!(module.extend<<<1, 1, 0, stream>>>(loan.pointer(), count)) };
        match kernels.with_heap("extend", &loan, launch) {
            Ok(launched) if fits => launched?,
            result => assert!(!fits && matches!(result, Err(Error::HeapFull { .. })), "{result:?}"),
        }
    }
    assert_eq!(on_device.download()?.now, [1, 2, 3, 0, 1]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn buffers_stay_in_place_and_in_order_with_custs_own_work() -> Result<()> {
    let (gpu, module, stream) = start()?;
    let (ours, our_stream) = (Ours::load(&gpu, PTX.as_bytes())?, gpu.stream()?);
    let (input, mut output) = (DeviceBuffer::from_slice(&[0; 3])?, DeviceBuffer::from_slice(&[0; 3])?);
    let shared = Arc::new(DeviceBuffer::from_slice(&[10, 20, 30])?);
    let mut on_device = our_stream.upload(&Mixed { input: &input, output: &mut output, shared, total: 0 })?;
    unsafe {
        launch!(module.fill_raw<<<1, 1, 0, stream>>>(input.as_device_ptr(), 3u32, 1u32))?;
        ours.combine(Grid::new(1, 1).on(&our_stream), &mut on_device)?;
    }
    assert_eq!(output.as_host_vec()?, [11, 21, 31]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_device_box_is_a_pointer() -> Result<()> {
    gpucopy::kernels! {
        struct Doubler {
            fn twice(boxes: &mut [Arc<DeviceBox<f32>>]);
        }
    }
    let (gpu, ..) = start()?;
    let boxes = [Arc::new(DeviceBox::new(&1.5f32)?)];
    let doubler = Doubler::compile(&gpu, "__global__ void twice(float** boxes) { *boxes[0] *= 2; }")?;
    unsafe { doubler.twice(Grid::new(1, 1), &mut gpu.upload(&boxes[..])?)? };
    assert_eq!(boxes[0].as_host_value()?, 3.0);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_legacy_context_has_a_gpu_of_its_own() -> Result<()> {
    let (primary, _module, stream) = start()?;
    let context = legacy::Context::create_and_push(legacy::ContextFlags::SCHED_AUTO, Device::get_device(0)?)?;
    {
        let gpu = unsafe { Gpu::from_raw_context(context.get_inner().cast())? };
        let buffer = DeviceBuffer::from_slice(&[1u32])?;
        let on_device = gpu.upload(&(7u32, &buffer))?;
        assert_eq!(on_device.read(field!((u32, &DeviceBuffer<u32>), 0))?, 7);
        assert!(on_device.lend(&stream).unwrap_err().to_string().contains("another context"));
        let error = primary.upload(&(7u32, &buffer)).unwrap_err();
        assert_eq!((error.path(), error.problem()), (Some("1"), Some(Problem::Outside)));
    }
    legacy::ContextStack::pop()?;
    Ok(())
}
