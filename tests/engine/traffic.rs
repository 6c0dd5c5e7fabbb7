//! What whole transfers cost, in driver calls and bytes.

use crate::lab::{Lab, chain, on_eight_threads, rows, unchain};
use gpucopy::testing::Call;
use gpucopy::{DeviceCopy, Error, Scratch};

const MIB: usize = 1 << 20;

#[test]
fn driver_calls_do_not_grow_with_the_number_of_pointers() {
    // 2 MiB each, with their headers.
    let calls = [(16, 32_762), (256, 2_042), (52_428, 4)].map(|(count, len)| {
        let (lab, host) = (Lab::new(), rows(count, len));
        let (value, up) = lab.count(|| lab.gpu.upload(&host));
        let (back, down) = lab.count(|| value.download());
        assert!(back == host);
        assert_eq!((up.of(Call::Allocate), down.of(Call::Allocate)), (1, 0));
        // How often the pool asks whether a chunk is free depends on the device's pace.
        let others = up.total() + down.total() - up.of(Call::Query) - down.of(Call::Query);
        [up.of(Call::Upload), down.of(Call::Download), others]
    });
    assert!(calls.iter().all(|calls| calls[0] <= 40 && calls[1] <= 16 && calls[2] <= 200), "{calls:?}");
}

#[test]
fn a_chain_is_one_allocation_and_a_few_copies() {
    let (lab, host) = (Lab::new(), chain(0, 100_000));
    let (value, up) = lab.count(|| lab.gpu.upload(&host));
    let (back, down) = lab.count(|| value.download());
    assert_eq!((unchain(host, 0), unchain(back, 0)), (100_000, 100_000));
    assert_eq!(lab.probe.live().allocations, 1);
    assert!(up.of(Call::Upload) <= 8 && down.of(Call::Download) <= 2, "{up:?} {down:?}");
}

#[test]
fn update_reuses_memory_that_fits_and_grows_memory_that_does_not() {
    let lab = Lab::new();
    let mut value = lab.gpu.upload(&rows(100, 100)).unwrap();
    for (host, allocations) in
        [(rows(100, 100), 0), (rows(3, 1), 0), (rows(100, 100), 0), (rows(1000, 1000), 1), (rows(1010, 1000), 0)]
    {
        assert_eq!(lab.count(|| value.update(&host)).1.of(Call::Allocate), allocations, "{} rows", host.len());
        assert!(value.download().unwrap() == host);
    }
    lab.gpu.trim().unwrap();
    assert_eq!(lab.probe.live().allocations, 1);
}

#[test]
fn an_update_that_runs_out_of_memory_leaves_the_old_value() {
    let lab = Lab::new();
    let mut value = lab.gpu.upload(&vec![7u8; 100]).unwrap();
    lab.probe.limit_memory(4 * MIB);
    assert!(matches!(value.update(&vec![0; 8 * MIB]), Err(Error::OutOfMemory { .. })));
    assert_eq!(value.download().unwrap(), [7; 100]);
}

#[derive(DeviceCopy)]
struct Job {
    #[device_copy(read_only)]
    input: Vec<Vec<f32>>,
    #[device_copy(write_only)]
    output: Vec<u8>,
    work: Scratch<u8>,
}

#[test]
fn read_only_data_never_comes_back_and_write_only_data_never_goes_up() {
    for bytes in [4096, 4 * MIB] {
        let lab = Lab::new();
        let mut job = Job { input: rows(bytes / 1024, 256), output: vec![9; 2 * bytes], work: Scratch::new(4 * bytes) };
        let (value, up) = lab.count(|| lab.gpu.upload(&job));
        assert!((bytes..bytes + bytes / 4).contains(&up.bytes_up), "{up:?}");
        job.input[0][0] = -1.0;
        let ((), down) = lab.count(|| value.download_into(&mut job));
        assert!((2 * bytes..2 * bytes + 1024).contains(&down.bytes_down), "{down:?}");
        assert!(job.input[0][0] == -1.0 && job.output == vec![0; 2 * bytes]);
    }
}

#[test]
fn a_zeroed_array_never_was_on_the_host() {
    let lab = Lab::new();
    drop(lab.gpu.upload(&vec![1u32; MIB][..]).unwrap());
    let (zeros, counts) = lab.count(|| lab.gpu.zeroed::<u32>(MIB));
    assert_eq!((counts.bytes_up, zeros.len()), (0, MIB));
    assert!(zeros.download().unwrap() == vec![0; MIB]);
    assert!(lab.gpu.zeroed::<u32>(0).unwrap().download().unwrap().is_empty());
    assert!(matches!(lab.gpu.zeroed::<u64>(usize::MAX), Err(Error::OutOfMemory { .. })));
}

#[test]
fn a_pinned_array_skips_staging() {
    let lab = Lab::new();
    let mut pinned = lab.gpu.pinned(&Vec::from_iter(0..MIB as u32)).unwrap();
    let (value, up) = lab.count(|| lab.gpu.upload(&pinned[..]));
    pinned.fill(0);
    let ((), down) = lab.count(|| value.download_into(&mut pinned[..]));
    assert!(pinned.iter().copied().eq(0..MIB as u32));
    assert_eq!((up.of(Call::Pin), up.of(Call::Upload), down.of(Call::Pin), down.of(Call::Download)), (0, 1, 0, 1));

    let (_, up) = lab.count(|| lab.gpu.upload(&(1u8, &pinned[..])));
    assert_eq!((up.of(Call::Pin), up.of(Call::Upload)), (0, 2));
}

#[test]
fn staging_stays_within_its_limit_however_large_the_value() {
    let (lab, mut host) = (Lab::new(), (vec![3u8; 48 * MIB], rows(200_000, 4)));
    lab.gpu.set_staging_limit(4 * MIB);
    on_eight_threads(|| {
        let value = lab.gpu.upload(&host).unwrap();
        assert!((1..=4 * MIB).contains(&lab.probe.live().pinned_bytes));
        host.0.fill(0);
        value.download_into(&mut host).unwrap();
    });
    assert!(lab.probe.live().pinned_bytes <= 4 * MIB);
    assert!(host == (vec![3; 48 * MIB], rows(200_000, 4)));
}

#[test]
fn an_element_larger_than_a_staging_chunk_round_trips() {
    const LEN: usize = 5 * MIB;
    let (gpu, mut flags) = (Lab::new().gpu, Vec::from_iter((0..LEN).map(|index| index % 3 == 0)));
    let value = gpu.upload(flags.as_chunks::<LEN>().0).unwrap();
    flags.fill(false);
    value.download_into(flags.as_chunks_mut::<LEN>().0).unwrap();
    assert!(flags.iter().enumerate().all(|(index, flag)| *flag == (index % 3 == 0)));
}
