//! The bytes that an upload leaves on the device.

use crate::lab::{Lab, on_eight_threads, rows};
use gpucopy::{DeviceCopy, Scratch};
use std::collections::{BTreeMap, VecDeque};

#[test]
fn arrays_start_on_16_or_256_bytes_by_their_size() {
    let lab = Lab::new();
    let lens = [1, 15, 16, 3, 17, 1023, 1, 1024, 5, 40_000, 7, 1025];
    let (_value, at) = lab.upload(lens.map(|len| vec![1u8; len]));
    for (index, len) in lens.into_iter().enumerate() {
        let align = [(1024, 256), (16, 16), (0, 1)].into_iter().find(|(least, _)| len >= *least).unwrap().1;
        assert_eq!(lab.word(at + 24 * index as u64) % align, 0, "an array of {len} bytes");
    }
}

#[test]
fn repr_align_holds_beyond_what_the_driver_gives() {
    #[derive(DeviceCopy, Debug, PartialEq)]
    #[repr(align(4096))]
    struct Page(u8);

    let (lab, make) = (Lab::new(), || (Box::new(1u8), Box::new(Page(2)), Vec::from_iter((0..20).map(Page))));
    let (value, at) = lab.upload(make());
    assert_eq!((lab.word(at + 8) % 4096, lab.word(at + 16) % 4096), (0, 0));
    assert_eq!(value.try_clone().unwrap().download().unwrap().it, make());
}

#[test]
fn an_empty_array_is_null_with_size_zero() {
    let lab = Lab::new();
    let empty = (
        Vec::<u32>::with_capacity(9),
        String::new(),
        VecDeque::<u8>::new(),
        Box::<[u8]>::from([]),
        &[0u8; 0][..],
        Scratch::<u8>::new(0),
        BTreeMap::<u8, u8>::new(),
    );
    let (_value, at) = lab.upload(empty);
    assert_eq!(lab.bytes(at, 3 * 24 + 4 * 16), [0; 136]);
    assert_eq!(lab.gpu.upload(&[0u32; 0][..]).unwrap().download().unwrap(), []);
}

#[test]
fn every_byte_that_holds_no_data_is_zero() {
    #[derive(DeviceCopy, Clone)]
    struct Padded {
        small: u8,
        wide: u64,
        absent: Option<u64>,
        #[device_copy(opaque)]
        hidden: u64,
        #[device_copy(write_only)]
        output: u64,
    }

    const MARK: u8 = 0xee;
    let wide = u64::from_le_bytes([MARK; 8]);
    let lab = Lab::new();
    for count in [1, 100, 30_000] {
        // The same device memory and staging chunks, full of something else.
        let mut value = lab.gpu.upload(&(vec![], vec![0x55u8; 4 << 20], Scratch::<u8>::new(0))).unwrap();
        let padded = vec![Padded { small: MARK, wide, absent: None, hidden: wide, output: wide }; count];
        on_eight_threads(|| value.update(&(padded, vec![MARK; 3], Scratch::new(count)))).unwrap();
        let bytes = lab.bytes(lab.probe.allocations().last().unwrap().0, value.device_bytes());
        // The root's eight words come first.
        let data = &bytes[64..];
        assert!(data.iter().all(|byte| [0, MARK].contains(byte)), "among {count} elements");
        assert_eq!(data.iter().filter(|byte| **byte == MARK).count(), 9 * count + 3);
    }
}

#[test]
fn the_gaps_between_rows_are_zero() {
    const MARK: u8 = 0xee;
    let (lab, mut rng) = (Lab::new(), fastrand::Rng::with_seed(1));
    for (count, most) in [(3, 20), (5000, 40), (500, 1500)] {
        // The same device memory and staging chunks, full of something else.
        let mut value = lab.gpu.upload(&vec![vec![0x55u8; 1 << 10]; 2 << 10]).unwrap();
        let rows = Vec::from_iter((0..count).map(|_| vec![MARK; rng.usize(..most)]));
        on_eight_threads(|| value.update(&rows)).unwrap();
        let base = lab.probe.allocations().last().unwrap().0;
        let mut bytes = lab.bytes(base, value.device_bytes());
        bytes[(lab.word(base) - base) as usize..][..24 * count].fill(0);
        // The root's three words come first.
        assert!(bytes[24..].iter().all(|byte| [0, MARK].contains(byte)), "among {count} rows");
        assert_eq!(bytes[24..].iter().filter(|byte| **byte == MARK).count(), rows.concat().len());
    }
}

#[test]
fn rows_of_sixteen_floats_take_at_most_1_4_times_their_payload() {
    let value = on_eight_threads(|| Lab::new().gpu.upload(&rows(1 << 16, 16))).unwrap();
    assert!(value.device_bytes() * 10 <= (64 << 16) * 14, "{} bytes", value.device_bytes());
}
