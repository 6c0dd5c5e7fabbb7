//! What holds for random values of every kind and size.

use crate::c_sample::{Borrowing, Owning, Validated};
use crate::lab::{Lab, on_eight_threads};
use crate::sample::{Arranged, Careful, Damage, Dice, Everything, Forks, Quick, Sample, survives};
use crate::tree_sample::{Confined, Sprawling};
use gpucopy::Grid;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// A seed, and a budget of bytes: from one small block to many tasks and large arrays.
pub fn recipe() -> impl Strategy<Value = (u64, usize)> {
    (any::<u64>(), prop_oneof![3 => 0..4_000usize, 2 => 4_000..200_000usize, 1 => 200_000..3_000_000usize])
}

pub fn for_all<S: Strategy>(
    cases: u32,
    strategy: impl Fn() -> S + Send + Sync,
    test: impl Fn(&Lab, S::Value) + Send + Sync,
) {
    on_eight_threads(|| {
        let config = Config {
            cases,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            max_shrink_iters: 64,
            ..Config::default()
        };
        let lab = Lab::new();
        let outcome = TestRunner::new(config).run(&strategy(), |input| {
            test(&lab, input);
            Ok(())
        });
        outcome.unwrap_or_else(|error| panic!("{error}"));
    });
}

fn round_trips<T: Sample>() {
    for_all(
        40,
        || (recipe(), recipe()),
        |lab, (new, old)| {
            let (new, mut old) = (Dice::sample::<T>(new.0, new.1), Dice::sample::<T>(old.0, old.1));
            let words = new.words();
            let mut value = lab.gpu.upload(&old).unwrap();
            value.update(&new).unwrap();
            assert!(value.try_clone().unwrap().download().unwrap().words() == words, "a new value differs");
            value.download_into(&mut old).unwrap();
            assert!(old.words() == words, "an old value differs");
        },
    );
}

#[test]
fn values_that_every_thread_can_walk_come_back_equal() {
    round_trips::<Vec<Quick>>();
}

#[test]
fn values_with_locks_links_and_maps_come_back_equal() {
    round_trips::<Careful>();
}

#[test]
fn values_that_are_not_sync_come_back_equal() {
    round_trips::<Everything>();
}

#[test]
fn trees_come_back_equal_after_a_quick_walk_or_a_careful_one() {
    round_trips::<Forks>();
    round_trips::<std::sync::Mutex<Forks>>();
}

#[test]
fn c_structs_and_library_types_come_back_equal() {
    round_trips::<Owning>();
    round_trips::<Validated>();
}

#[test]
fn columns_and_hashed_maps_come_back_equal() {
    round_trips::<Arranged>();
}

#[test]
fn enum_trees_graphs_and_many_small_arrays_come_back_equal() {
    round_trips::<Sprawling>();
    round_trips::<Confined>();
}

#[test]
fn borrowed_arrays_come_back_into_a_value_of_the_same_lengths() {
    for_all(40, recipe, |lab, (seed, budget)| {
        let [new, mut old] = [(); 2].map(|()| Dice::sample::<Borrowing>(seed, budget));
        lab.gpu.upload(&new).unwrap().try_clone().unwrap().download_into(&mut old).unwrap();
        assert!(old.words() == new.words());
    });
}

gpucopy::kernels! {
    struct Sums {
        fn checksum(everything: &Everything, total: &mut u64);
    }
}

#[test]
fn a_kernel_reads_what_the_host_wrote() {
    let gpu = gpucopy::Gpu::auto().unwrap();
    let sums = Sums::compile(&gpu, include_str!("checksum.cu")).unwrap();
    for_all(40, recipe, |_, (seed, budget)| {
        let host = Dice::sample::<Everything>(seed, budget);
        let fold = |total: u64, word: u64| total.wrapping_mul(1_099_511_628_211).wrapping_add(word).wrapping_add(1);
        let mut total = gpu.upload(&0).unwrap();
        // SAFETY: one thread reads the value, and writes the number.
        unsafe { sums.checksum(Grid::new(1, 1), &gpu.upload(&host).unwrap(), &mut total) }.unwrap();
        assert_eq!(total.download().unwrap(), host.words().into_iter().fold(0, fold));
    });
}

fn survives_damage<T: Sample>(cases: u32, budget: usize) {
    survives_damage_from::<T>(cases, budget, |seeds| seeds);
}

fn survives_damage_from<T: Sample>(cases: u32, budget: usize, choose_seeds: fn([u64; 2]) -> [u64; 2]) {
    let accepted = std::sync::atomic::AtomicU32::new(0);
    for_all(
        cases,
        || (any::<[u64; 2]>(), prop::collection::vec(any::<Damage>(), 1..3)),
        |lab, (seeds, damages)| {
            let is_accepted = survives::<T>(&lab.gpu, &lab.probe, choose_seeds(seeds), budget, &damages);
            accepted.fetch_add(is_accepted.into(), std::sync::atomic::Ordering::Relaxed);
        },
    );
    assert!((1..cases).contains(&accepted.into_inner()), "the damage must reach both outcomes");
}

#[test]
fn damaged_small_values_give_an_error_or_a_valid_value() {
    survives_damage::<Quick>(400, 1_000);
    survives_damage::<Forks>(400, 2_000);
    survives_damage::<(Vec<String>, Vec<Vec<f32>>)>(400, 2_000);
    survives_damage::<Everything>(400, 6_000);
}

#[test]
fn damaged_large_values_give_an_error_or_a_valid_value() {
    survives_damage::<Vec<Quick>>(30, 1_000_000);
}

#[test]
fn damaged_columns_and_hashed_maps_give_an_error_or_a_valid_value() {
    survives_damage::<Arranged>(400, 3_000);
    survives_damage::<Arranged>(20, 1_000_000);
}

#[test]
fn damaged_enum_trees_and_graphs_give_an_error_or_a_valid_value() {
    survives_damage::<Sprawling>(400, 3_000);
    survives_damage::<Confined>(400, 3_000);
}

#[test]
fn a_borrowed_array_that_has_become_empty_downloads_as_a_new_value() {
    let lab = Lab::new();
    assert!(survives::<Borrowing>(&lab.gpu, &lab.probe, [2786, 10], 0, &[(16352, 196, 57600)]));
}

#[test]
fn damaged_c_structs_give_an_error_or_a_valid_value() {
    survives_damage::<Owning>(400, 2_000);
    survives_damage::<Validated>(400, 4_000);
    survives_damage_from::<Borrowing>(400, 2_000, |[seed, _]| [seed; 2]);
}
