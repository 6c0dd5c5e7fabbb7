//! Values past what 32 bits can count.

use gpucopy::Gpu;
use rayon::prelude::*;

#[test]
#[ignore = "needs 5 GiB of device memory, and 5 GiB on the host"]
fn a_vector_of_more_than_2_to_the_32_elements_round_trips() {
    const LEN: usize = (1 << 32) + 1_000_003;
    let byte = |index: usize| (index % 251) as u8;
    let mut host = (7u32, Vec::from_par_iter((0..LEN).into_par_iter().map(byte)), "after".to_owned());
    let value = Gpu::auto().unwrap().upload(&host).unwrap();
    assert_eq!(value.read(gpucopy::field!((u32, Vec<u8>, String), 1[LEN - 1])).unwrap(), byte(LEN - 1));
    host = (0, Vec::new(), String::new());
    value.download_into(&mut host).unwrap();
    assert_eq!((host.0, host.1.len(), &*host.2), (7, LEN, "after"));
    assert!(host.1.par_iter().enumerate().all(|(index, found)| *found == byte(index)));
}

#[test]
#[ignore = "needs 10 GiB of device memory, and 5 GiB on the host"]
fn small_rows_of_over_4_gib_in_all_round_trip() {
    const ROWS: u32 = 1_200_000;
    let row = |index: u32| vec![index; 1000];
    let value = Gpu::auto().unwrap().upload(&Vec::from_par_iter((0..ROWS).into_par_iter().map(row))).unwrap();
    assert!(value.device_bytes() > 1 << 32);
    let back = value.try_clone().unwrap().download().unwrap();
    assert!(
        back.len() == ROWS as usize && back.par_iter().enumerate().all(|(index, found)| *found == row(index as u32))
    );
}
