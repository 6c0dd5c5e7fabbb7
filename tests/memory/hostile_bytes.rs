//! Device bytes that claim more than they have are refused in host memory that their size bounds.

use crate::meter::Meter;
use crate::sample::{self, Everything, survives};
use gpucopy::testing::Probe;
use gpucopy::{DeviceCopy, Problem, field};
use std::collections::BTreeSet;

/// What `docs/safety.md` promises: so many bytes for each on the device, and a constant.
const MULTIPLE: usize = 64;
const CONSTANT: usize = 1 << 20;

/// `rewrite` gets the words of the whole allocation, which starts with the root, and its address.
#[track_caller]
fn refuses_in_bounded_memory<T: DeviceCopy + Default + Send>(
    host: T,
    rewrite: impl FnOnce(&mut [u64], u64) + Send,
    problems: &[Problem],
) {
    crate::suite::keep_the_context();
    Meter::run(4, |meter| {
        let (gpu, probe) = Probe::auto().unwrap();
        let value = gpu.upload(&(host,)).unwrap();
        let (base, size) = (probe.allocations()[0].0, value.device_bytes());
        let bytes = probe.read(base, size).unwrap();
        let mut words: Vec<_> = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        rewrite(&mut words, base);
        probe.write(base, Vec::from_iter(words.into_iter().map(u64::to_le_bytes)).as_flattened()).unwrap();

        let (errors, peak) = meter.peak(|| {
            [
                value.download().err(),
                value.download_into(&mut Default::default()).err(),
                value.read(field!((T,), 0)).err(),
                value.try_clone().err(),
            ]
        });
        for error in errors.map(|error| error.expect("it was accepted")) {
            assert!(problems.contains(&error.problem().unwrap()), "{error}");
        }
        assert!(peak <= MULTIPLE * size + CONSTANT, "{peak} bytes for {size} on the device");
    });
}

fn index(address: u64, base: u64) -> usize {
    (address - base) as usize / 8
}

#[test]
fn a_huge_length_allocates_nothing() {
    for len in [1 << 31, 1 << 45, u64::MAX] {
        refuses_in_bounded_memory(vec![1u8; 100], |words, _| words[1..3].fill(len), &[Problem::Length]);
        refuses_in_bounded_memory(vec![String::new()], |words, _| words[1..3].fill(len), &[Problem::Length]);
    }
}

#[derive(DeviceCopy, Clone, Default)]
struct Wide(Box<[Wide]>);

#[test]
fn arrays_that_each_hold_the_whole_array_are_refused() {
    const LEN: usize = 40_000;
    for shift in [0, 1] {
        let rewrite = |words: &mut [u64], base| {
            let start = words[0];
            for (element, own) in words[index(start, base)..][..2 * LEN].chunks_mut(2).zip(0..) {
                let skipped = shift * (own % 1000);
                element.copy_from_slice(&[start + 16 * skipped, LEN as u64 - skipped]);
            }
        };
        refuses_in_bounded_memory(
            Wide(vec![Wide::default(); LEN].into()),
            rewrite,
            &[Problem::Cycle, Problem::Overlap],
        );
    }
}

#[derive(DeviceCopy, Clone, Default)]
struct Fork([Option<Box<Fork>>; 2]);

#[test]
fn a_tree_that_doubles_at_every_level_is_refused() {
    let tree = (0..200).fold(Fork::default(), |below, _| Fork([Some(Box::new(below)), None]));
    let rewrite = |words: &mut [u64], _| words.chunks_mut(2).for_each(|node| node[1] = node[0]);
    refuses_in_bounded_memory(tree, rewrite, &[Problem::Overlap]);
}

#[test]
fn a_node_that_holds_itself_twice_is_refused() {
    let rewrite = |words: &mut [u64], base| {
        let first = words[0];
        words[index(first, base)..][..2].fill(first);
    };
    refuses_in_bounded_memory(vec![Fork::default(); 40_000], rewrite, &[Problem::Cycle, Problem::Overlap]);
}

type Child = Option<Box<Octant>>;

#[derive(DeviceCopy, Default)]
struct Octant(Child, Child, Child, Child, Child, Child, Child, Child);

#[derive(DeviceCopy)]
struct Heads([Child; 500]);

impl Default for Heads {
    fn default() -> Self {
        Heads(std::array::from_fn(|index| (index == 0).then(Box::default)))
    }
}

#[test]
fn many_heads_of_one_node_that_holds_itself_are_refused() {
    let rewrite = |words: &mut [u64], _| words.fill(words[0]);
    refuses_in_bounded_memory(Heads::default(), rewrite, &[Problem::Cycle, Problem::Overlap]);
}

/// Points `count` containers of `size` words at the elements of the first, less a few at the start.
fn share_the_first(count: usize, size: usize, stride: u64) -> impl FnOnce(&mut [u64], u64) + Send {
    move |words, base| {
        let start = index(words[0], base);
        let (address, len) = (words[start], words[start + 1]);
        for (container, skipped) in words[start..].chunks_mut(size).zip(0..count as u64) {
            container.fill(len - skipped);
            container[0] = address + skipped * stride;
        }
    }
}

#[test]
fn strings_and_sets_that_all_share_one_large_array_are_refused() {
    let mut strings = vec![String::new(); 1000];
    strings[0] = "a".repeat(1 << 20);
    refuses_in_bounded_memory(strings, share_the_first(1000, 3, 1), &[Problem::Overlap]);

    let mut sets = vec![BTreeSet::new(); 1000];
    sets[0] = (0..60_000u16).filter_map(std::num::NonZero::new).collect();
    refuses_in_bounded_memory(sets, share_the_first(1000, 2, 2), &[Problem::Overlap]);
}

#[test]
fn damaged_values_leak_nothing() {
    Meter::run(1, |meter| {
        meter.assert_no_leak(|| {
            let (gpu, probe) = Probe::auto().unwrap();
            let case = |n: u16| {
                survives::<(sample::Forks, Everything)>(
                    &gpu,
                    &probe,
                    [n.into(), 7],
                    4_000,
                    &[(n * 31, n as u8, n * 17)],
                )
            };
            assert!((1..120).contains(&(0..120).filter(|n| case(*n)).count()));
        });
    });
}
