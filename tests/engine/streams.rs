//! Transfers that are queued.

use crate::lab::{Lab, assert_refused, rows};
use gpucopy::testing::Call;
use gpucopy::{Grid, Problem};

gpucopy::kernels! {
    struct Batches {
        fn negate(rows: &mut Vec<Vec<f32>>);
    }
}

#[test]
fn upload_launch_and_download_are_queued_without_a_wait() {
    let lab = Lab::new();
    let source = "__global__ void negate(gpucopy::Vec<gpucopy::Vec<float>>* rows) { (*rows)[threadIdx.x][0] *= -1; }";
    let batches = Batches::compile(&lab.gpu, source).unwrap();
    let streams = [lab.gpu.stream().unwrap(), lab.gpu.stream().unwrap()];
    lab.probe.seem_busy(true);
    let (pending, counts) = lab.count(|| {
        let queue = |batch: usize| {
            let stream = &streams[batch];
            let mut value = stream.upload(&rows(8, 10_000 + batch))?;
            // SAFETY: there is a row for each thread.
            unsafe { batches.negate(Grid::new(1, 8).on(stream), &mut value)? };
            Ok(value.start_download())
        };
        (0..2).map(queue).collect::<gpucopy::Result<Vec<_>>>()
    });
    assert!(counts.of(Call::Wait) == 0 && counts.bytes_down >= 2 * 320_000, "{counts:?}");
    for (batch, mut pending) in pending.into_iter().enumerate() {
        let (back, counts) = lab.count(|| pending.wait());
        let mut expected = rows(8, 10_000 + batch);
        expected.iter_mut().for_each(|row| row[0] *= -1.0);
        assert!(back == expected && counts.bytes_down == 0, "{counts:?}");
    }
}

#[test]
fn the_host_value_is_free_as_soon_as_an_upload_returns() {
    let lab = Lab::new();
    let (stream, mut host) = (lab.gpu.stream().unwrap(), vec![1u8; 8 << 20]);
    let value = stream.upload(&host).unwrap();
    host.fill(2);
    value.use_stream(&lab.gpu.stream().unwrap()).unwrap();
    value.start_download().wait_into(&mut host).unwrap();
    assert!(host == vec![1; 8 << 20]);
}

#[test]
fn a_forgotten_download_keeps_its_pinned_memory_and_blocks_no_other() {
    let lab = Lab::new();
    lab.gpu.set_staging_limit(8 << 20);
    let host = vec![5u8; 2 << 20];
    // Until they are dropped, the device cannot tell these from ones that `mem::forget` took.
    let forgotten: Vec<_> = (0..6).map(|_| lab.gpu.upload(&host).unwrap().start_download()).collect();
    assert!(lab.gpu.upload(&host).unwrap().start_download().wait().unwrap() == host);
    drop(lab.gpu);
    assert!((2 << 20..=8 << 20).contains(&lab.probe.live().pinned_bytes));
    drop(forgotten);
    assert!(lab.probe.live().is_nothing());
}

#[test]
fn a_dropped_download_gives_everything_back() {
    let lab = Lab::new();
    lab.probe.seem_busy(true);
    drop(lab.gpu.upload(&rows(100, 1_000)).unwrap().start_download());
    drop(lab.gpu);
    assert!(lab.probe.live().is_nothing());
}

#[test]
fn a_queued_download_is_checked_at_the_wait_and_its_value_lives_on() {
    let lab = Lab::new();
    let (value, at) = lab.upload(true);
    lab.set_bytes(at, &[2]);
    let mut pending = value.start_download();
    assert_refused(pending.wait(), "it", Problem::Invalid);
    lab.set_bytes(at, &[0]);
    assert!(!pending.into_inner().download().unwrap().it);
}
