use gpucopy::testing::Probe;
use gpucopy::{Event, Gpu, Pinned, Stream};
use std::time::Duration;

#[test]
fn handles_can_be_shared_between_threads() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Gpu, Stream, Event, Pinned<f32>)>();
    let stream = Gpu::auto().unwrap().stream().unwrap();
    let event = std::thread::spawn(move || stream.record().unwrap()).join().unwrap();
    event.wait().unwrap();
    assert!(event.is_done().unwrap());
}

#[test]
fn making_a_gpu_allocates_and_pins_nothing() {
    let (_gpu, probe) = Probe::auto().unwrap();
    assert_eq!(probe.counts().total(), 0);
}

#[test]
fn a_stream_equals_only_its_clones() {
    let gpu = Gpu::auto().unwrap();
    let stream = gpu.stream().unwrap();
    assert_eq!(stream, stream.clone());
    assert_ne!(stream, gpu.stream().unwrap());
}

#[test]
fn time_runs_only_forward_between_ordered_events() {
    let gpu = Gpu::auto().unwrap();
    let (first, second) = (gpu.stream().unwrap(), gpu.stream().unwrap());
    let start = first.record().unwrap();
    second.wait_for(&start).unwrap();
    start.wait().unwrap();
    std::thread::sleep(Duration::from_millis(2));
    let end = second.record().unwrap();
    assert!(end.elapsed_since(&start).unwrap() > Duration::ZERO);
    assert_eq!(start.elapsed_since(&end).unwrap(), Duration::ZERO);
}

#[test]
fn an_event_of_another_device_is_refused() {
    let stream = Gpu::auto().unwrap().stream().unwrap();
    let foreign = Gpu::emulated().unwrap().stream().unwrap().record().unwrap();
    assert!(stream.wait_for(&foreign).unwrap_err().to_string().contains("another device"));
    assert!(stream.record().unwrap().elapsed_since(&foreign).is_err());
}

#[test]
fn a_pinned_array_is_a_slice_of_any_element_and_outlives_its_gpu() {
    #[derive(Clone, Copy)]
    #[repr(align(8192))]
    struct Page(u8);

    let gpu = Gpu::auto().unwrap();
    let (mut numbers, pages) = (gpu.pinned(&[1, 2, 3]).unwrap(), gpu.pinned_filled(Page(7), 2).unwrap());
    assert_eq!((gpu.pinned::<u64>(&[]).unwrap().len(), gpu.pinned_filled((), 5).unwrap().len()), (0, 5));
    assert!(gpu.pinned_filled(0u64, usize::MAX / 4).is_err());
    drop(gpu);
    numbers.reverse();
    assert_eq!(*numbers, [3, 2, 1]);
    assert!(pages.as_ptr().is_aligned() && pages[1].0 == 7);
}

#[test]
fn an_error_in_a_drop_surfaces_once_at_the_next_call() {
    let (gpu, probe) = Probe::auto().unwrap();
    let pinned = gpu.pinned(&[0]).unwrap();
    probe.fail_call(0);
    drop(pinned);
    assert!(gpu.stream().unwrap_err().to_string().contains("Unpin"));
    assert!(gpu.stream().is_ok());
}

#[test]
fn a_probe_can_change_the_bytes_of_a_value() {
    let (gpu, probe) = Probe::auto().unwrap();
    let value = gpu.upload(&0x0102_0304_u32).unwrap();
    let (address, len) = probe.allocations()[0];
    assert_eq!(probe.read(address, 4).unwrap(), [4, 3, 2, 1]);
    probe.write(address, &[9]).unwrap();
    assert_eq!(value.download().unwrap(), 0x0102_0309);
    assert!(probe.write(address + len as u64, &[0]).is_err());
}
