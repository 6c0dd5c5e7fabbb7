//! `#[allocates(grow)]`.

use crate::lists::{LISTS, List, Lists, NODE_BYTES, SOURCE, assert_all, lists_of, pushed, upload};
use crate::{GPU, assert_says};
use gpucopy::testing::Probe;
use gpucopy::{Error, Grid, Result};

#[test]
fn lists_of_a_thousand_times_the_first_heap_come_back_right() -> Result<()> {
    let mut lists = upload(10, &[]);
    lists.reserve_heap(1024)?;
    let count = (1000 * 1024 / NODE_BYTES / 10) as u32;
    unsafe { LISTS.push_growing(Grid::threads(10), &mut lists, 0, count)? };
    assert_all(&lists, &pushed(0, count));
    Ok(())
}

#[test]
fn growth_keeps_uploaded_nodes_earlier_nodes_and_deleted_blocks() -> Result<()> {
    let mut lists = upload(8, &[0]);
    lists.reserve_heap(512)?;
    unsafe { LISTS.push(Grid::threads(8), &mut lists, 1, 3)? };
    unsafe { LISTS.pop(Grid::threads(8), &mut lists)? };
    unsafe { LISTS.push_growing(Grid::threads(8), &mut lists, 3, 500)? };
    assert_all(&lists, &pushed(0, 503));
    assert_eq!(lists.heap_used()?, 8 * 502 * NODE_BYTES);
    Ok(())
}

#[test]
fn every_mutable_argument_is_restored_before_the_kernel_runs_again() -> Result<()> {
    let (mut runs, mut list) = (GPU.upload(&0u32)?, GPU.upload(&List::default())?);
    list.reserve_heap(256)?;
    unsafe { LISTS.count_and_push(Grid::threads(1), &mut runs, &mut list, 1000)? };
    assert_eq!((runs.download()?, runs.heap_capacity()), (1, 0));
    assert_eq!(list.download()?.values(), pushed(0, 1000));
    Ok(())
}

#[test]
fn one_array_larger_than_the_whole_heap_gets_room() -> Result<()> {
    let mut bytes = GPU.upload(&vec![1u8, 2])?;
    bytes.reserve_heap(256)?;
    unsafe { LISTS.resize_one(Grid::threads(1), &mut bytes, 1_000_000)? };
    let bytes = bytes.download()?;
    assert_eq!((bytes.len(), &bytes[..3]), (1_000_000, &[1, 2, 0][..]));
    Ok(())
}

#[test]
fn a_size_that_no_heap_could_hold_fails_at_once() -> Result<()> {
    let mut bytes = GPU.upload(&vec![1u8])?;
    let error = unsafe { LISTS.resize_one(Grid::threads(1), &mut bytes, usize::MAX) };
    assert!(matches!(error, Err(Error::HeapFull { reserved, .. }) if reserved == 8 << 20), "{error:?}");
    assert_eq!(bytes.download()?, [1]);
    Ok(())
}

#[test]
fn at_the_cap_the_launch_fails_with_the_arguments_as_they_were() -> Result<()> {
    let mut lists = upload(4, &[0]);
    lists.reserve_heap(1024)?;
    unsafe { LISTS.push(Grid::threads(4), &mut lists, 1, 2)? };
    let error = unsafe { LISTS.push_capped(Grid::threads(4), &mut lists, 3, 1_000_000) }.unwrap_err();
    assert!(matches!(error, Error::HeapFull { reserved: 65536, .. }));
    assert_says(&error, &["max = ", "as they were"]);
    assert_all(&lists, &pushed(0, 3));
    assert_eq!((lists.heap_used()?, lists.heap_capacity()), (8 * NODE_BYTES, 1024));

    unsafe { LISTS.push_capped(Grid::threads(4), &mut lists, 3, 1000)? };
    assert_all(&lists, &pushed(0, 1003));
    Ok(())
}

#[test]
fn at_the_end_of_device_memory_the_launch_fails_with_the_arguments_as_they_were() -> Result<()> {
    let (gpu, probe) = Probe::auto()?;
    let kernels = Lists::compile(&gpu, SOURCE)?;
    let mut lists = gpu.upload(lists_of(64, &[5]).as_slice())?;
    lists.reserve_heap(4096)?;
    probe.limit_memory(2 << 20);
    let error = unsafe { kernels.push_growing(Grid::threads(64), &mut lists, 0, u32::MAX) }.unwrap_err();
    assert!(matches!(error, Error::HeapFull { reserved, .. } if reserved > 1 << 20), "{error}");
    assert_says(&error, &["no memory"]);
    assert_all(&lists, &[5]);
    Ok(())
}

#[test]
fn two_views_of_a_tuple_share_its_heap() -> Result<()> {
    let mut both = GPU.upload(&(List::default(), List::default()))?;
    both.reserve_heap(256)?;
    let (mut odd, mut even) = both.split_mut();
    unsafe { LISTS.push_to_both(Grid::threads(1), &mut odd, &mut even, 100)? };
    let (odd, even) = both.download()?;
    assert_eq!(odd.values(), Vec::from_iter((0..50).rev().map(|half| 2 * half + 1)));
    assert_eq!(even.values(), Vec::from_iter((0..50).rev().map(|half| 2 * half)));
    Ok(())
}

#[test]
fn a_launch_on_a_stream_grows_too() -> Result<()> {
    let (stream, mut lists) = (GPU.stream()?, upload(4, &[]));
    lists.reserve_heap(256)?;
    unsafe { LISTS.push_growing(Grid::threads(4).on(&stream), &mut lists, 0, 100)? };
    stream.wait()?;
    assert_all(&lists, &pushed(0, 100));
    Ok(())
}
