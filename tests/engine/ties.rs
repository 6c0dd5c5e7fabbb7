//! Results that must not depend on how much keys have in common, or on which thread comes first.

use crate::lab::{Lab, assert_refused};
use gpucopy::{Contiguous, DeviceCopy, Problem};
use std::collections::HashMap;

fn on_threads(count: usize, work: impl FnOnce() + Send) {
    rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap().install(work);
}

#[test]
fn wide_keys_that_share_a_long_prefix_are_sorted_by_their_ends() {
    for (threads, len) in [(1, 50), (16, 40_000)] {
        on_threads(threads, || {
            let lab = Lab::new();
            let key = |index: u64| [7, index % 2, 7, 7, index / 2 % 3, index];
            let map: HashMap<_, _> = (0..len).map(|index| (key(index), index)).collect();
            let (on_device, address) = lab.upload(map.clone());
            let bytes = lab.bytes(lab.word(address), 56 * map.len());
            let words: Vec<_> = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
            assert!(words.chunks(7).is_sorted_by(|a, b| a[..6] < b[..6]));
            assert!(on_device.download().unwrap().it == map);
        });
    }
}

#[test]
fn wide_keys_that_differ_only_on_the_host_are_refused() {
    #[derive(DeviceCopy, PartialEq, Eq, Hash)]
    struct Key([u64; 5], #[device_copy(skip)] u8);
    let map = HashMap::from([(Key([7; 5], 0), 0), (Key([7, 7, 7, 7, 8], 0), 1), (Key([7; 5], 1), 2)]);
    assert_refused(Lab::new().gpu.upload(&map), "", Problem::Invalid);
}

/// It cannot come back if it has no items.
#[derive(DeviceCopy)]
#[device_copy(contiguous)]
struct Picky<const KIND: usize>(Vec<u32>);

impl<const KIND: usize> Contiguous for Picky<KIND> {
    type Item = u32;
    type Error = &'static str;

    fn as_slice(&self) -> &[u32] {
        &self.0
    }

    fn from_vec(items: Vec<u32>) -> Result<Self, Self::Error> {
        if items.is_empty() { Err("it is empty") } else { Ok(Picky(items)) }
    }
}

#[test]
fn which_of_several_refusals_is_reported_does_not_depend_on_the_threads() {
    fn many<const KIND: usize>(first_empty: usize) -> Vec<Picky<KIND>> {
        (0..60_000).map(|index| Picky(vec![1; usize::from(index < first_empty)])).collect()
    }
    // A thread that starts further on meets a refusal long before the first thread does.
    let value = (many::<0>(2_047), many::<1>(0));
    for threads in [1, 2, 16] {
        on_threads(threads, || {
            let on_device = Lab::new().gpu.upload(&value).unwrap();
            (0..3).for_each(|_| drop(assert_refused(on_device.download(), "0[2047]", Problem::Rejected)));
        });
    }
}

#[test]
fn the_first_refusal_is_reported_whatever_the_lengths_of_the_containers() {
    let mut value: Vec<_> = (0..2000).map(|index| Picky::<0>(vec![1; usize::from(index % 700 != 699)])).collect();
    value[600] = Picky(vec![1; 2000]);
    assert_refused(Lab::new().gpu.upload(&value).unwrap().download(), "[699]", Problem::Rejected);
}
