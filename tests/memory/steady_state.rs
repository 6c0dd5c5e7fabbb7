//! Memory in loops, and on which threads the work is done.

use crate::meter::Meter;
use gpucopy::testing::{Call, Probe};
use gpucopy::{DeviceCopy, Grid};
use std::sync::Barrier;

#[derive(DeviceCopy, Clone, Debug, PartialEq)]
struct Small {
    y: Vec<f32>,
    v: f32,
}

gpucopy::kernels! {
    struct Counter {
        fn count(small: &mut Small);
    }
}

#[test]
fn a_loop_of_update_launch_and_download_into_allocates_nothing_after_its_first_round() {
    Meter::run(2, |meter| {
        let (gpu, probe) = Probe::auto().unwrap();
        let counter =
            Counter::compile(&gpu, "__global__ void count(Small* small) { small->y[9] = ++small->v; }").unwrap();
        let mut host = Small { y: vec![0.0; 10], v: 0.0 };
        let mut value = gpu.upload(&host).unwrap();
        let mut round = || {
            value.update(&host).unwrap();
            // SAFETY: one thread, and there are ten elements.
            unsafe { counter.count(Grid::new(1, 1), &mut value) }.unwrap();
            value.download_into(&mut host).unwrap();
        };
        round();
        probe.take_counts();
        let before = meter.made();
        (0..100).for_each(|_| round());
        let (made, counts) = (meter.made() - before, probe.counts());
        assert_eq!((made, counts.of(Call::Allocate), counts.of(Call::Pin)), (0, 0, 0));
        assert_eq!((counts.of(Call::Upload), counts.of(Call::Download), host.y[9]), (100, 100, 101.0));
    });
}

#[test]
fn sixteen_threads_share_one_device_in_flat_memory() {
    let _turn = crate::meter::take_a_turn();
    let ((gpu, probe), meter, barrier) = (Probe::auto().unwrap(), Meter::new(), Barrier::new(16));
    let is_slow = (gpu.is_emulated() && cfg!(debug_assertions)) || crate::suite::wants_small();
    let trips = if is_slow { 8_000 } else { 100_000 };
    let run = |trips: usize| {
        let work = |thread: usize| {
            meter.watch_this_thread();
            barrier.wait();
            for trip in 0..trips / 16 {
                let host = vec![Small { y: vec![trip as f32; [3, 700][trip % 2]], v: thread as f32 }; 1 + trip % 3];
                assert_eq!(gpu.upload(&host).unwrap().download().unwrap(), host);
            }
        };
        std::thread::scope(|scope| (0..16).for_each(|thread| drop(scope.spawn(move || work(thread)))));
    };
    run(trips);
    // What is kept for reuse follows the number of threads, never that of the trips.
    let kept = probe.live();
    assert!(kept.allocations <= 16 * 6 && kept.handles <= 16 * 16 && kept.pinned_bytes <= 32 << 20, "{kept:?}");
    gpu.trim().unwrap();
    assert_eq!((probe.live().device_bytes, probe.live().pinned_bytes), (0, 0));
    assert!(meter.live() < 64 << 10, "{} bytes on the host", meter.live());
}

#[test]
fn the_users_own_pool_does_the_work() {
    let (gpu, _) = Probe::auto().unwrap();
    let host: Vec<_> = (0..200_000u32).map(|row| vec![row; 4]).collect();
    let value = gpu.upload(&host).unwrap();
    Meter::run(4, |others| {
        let own = Meter::new();
        own.watch_this_thread();
        let before = others.made();
        assert!(value.download().unwrap() == host);
        let others = others.made() - before;
        // Each row is allocated by the thread that builds it.
        assert!(others > 0 && others + own.made() >= host.len(), "{others} and {}", own.made());
    });
}

#[test]
fn an_upload_holds_no_second_copy_of_the_value() {
    Meter::run(4, |meter| {
        let (gpu, _) = Probe::auto().unwrap();
        gpu.set_staging_limit(4 << 20);
        let host = (vec![1u8; 32 << 20], vec![vec![2u32; 16]; 300_000]);
        let mut value = gpu.upload(&host).unwrap();
        let ((), peak) = meter.peak(|| value.update(&host).unwrap());
        assert!(peak < 6 << 20, "{peak} bytes");
    });
}

#[test]
fn threads_that_drop_a_long_trial_free_all_of_it() {
    #[derive(DeviceCopy, PartialEq)]
    #[device_copy(validate = Self::check)]
    struct Table(Vec<(u8, Vec<u32>)>);

    impl Table {
        fn check(&self) -> Result<(), &'static str> {
            if self.0.is_empty() { Err("there are no rows") } else { Ok(()) }
        }
    }

    let table = |number| Table((0..50_000).map(|row| (1, vec![number; row % 3])).collect());
    for threads in [1, 4] {
        Meter::run(threads, |meter| {
            let (gpu, _) = Probe::auto().unwrap();
            let value = gpu.upload(&table(7)).unwrap();
            let round = || {
                let mut host = table(0);
                value.download_into(&mut host).unwrap();
                assert!(host == table(7));
                gpu.trim().unwrap();
            };
            round();
            let before = meter.live();
            round();
            // A thread keeps a few facts about each type. One piece of the trial would be over 4 kB.
            assert!(meter.live() < before + 4000, "{} bytes more", meter.live() - before);
        });
    }
}
