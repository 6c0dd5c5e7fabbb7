//! One module, used from several streams and host threads.

use crate::GPU;
use crate::lists::{LISTS, NODE_BYTES, assert_all, pushed, upload};
use gpucopy::{Error, Grid, Result};
use std::thread;

fn full_kernel(result: Result<()>) -> Option<String> {
    match result {
        Ok(()) => None,
        Err(Error::HeapFull { kernel, .. }) => Some(kernel),
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn each_thread_and_stream_allocates_in_its_own_value() {
    let work = |number: u64| -> Result<()> {
        let (stream, mut lists) = (GPU.stream()?, upload(64, &[]));
        for round in 0..50 {
            let (grid, first) = (Grid::threads(64), 1000 * number + 2 * round);
            match number % 2 {
                0 => unsafe { LISTS.push(grid, &mut lists, first, 2)? },
                _ => unsafe { LISTS.push(grid.on(&stream), &mut lists, first, 2)? },
            }
        }
        assert_all(&lists, &pushed(1000 * number, 100));
        assert_eq!(lists.heap_used()?, 64 * 100 * NODE_BYTES);
        Ok(())
    };
    thread::scope(|scope| (0..8).for_each(|number| drop(scope.spawn(move || work(number).unwrap()))));
}

#[test]
fn only_the_thread_whose_heap_is_full_hears_of_it() {
    let work = |fails: bool| {
        let mut lists = upload(32, &[]);
        lists.reserve_heap(if fails { 256 } else { 1 << 20 }).unwrap();
        for _ in 0..100 {
            let result = unsafe { LISTS.push(Grid::threads(32), &mut lists, 0, 1) };
            assert_eq!(full_kernel(result).is_some(), fails);
        }
    };
    thread::scope(|scope| (0..6).for_each(|number| drop(scope.spawn(move || work(number % 2 == 0)))));
}

#[test]
fn a_queued_fault_surfaces_once_and_on_its_own_stream() -> Result<()> {
    let (failing, other) = (GPU.stream()?, GPU.stream()?);
    let (mut small, mut large) = (upload(32, &[]), upload(32, &[]));
    small.reserve_heap(256)?;
    unsafe { LISTS.push(Grid::threads(32).on(&failing), &mut small, 0, 1)? };
    unsafe { LISTS.push(Grid::threads(32).on(&other), &mut large, 0, 1)? };
    other.wait()?;
    assert_eq!(full_kernel(failing.wait()).as_deref(), Some("push"));
    failing.wait()
}

#[test]
fn a_fault_among_many_queued_launches_names_its_kernel() -> Result<()> {
    let stream = GPU.stream()?;
    let (mut small, mut large) = (upload(32, &[]), upload(32, &[]));
    small.reserve_heap(256)?;
    let grid = Grid::threads(32).on(&stream);
    for _ in 0..3 {
        for round in 0..200 {
            unsafe { LISTS.push(grid, &mut large, 0, 1)? };
            if round == 150 {
                unsafe { LISTS.push_and_pop(grid, &mut small, 0)? };
                unsafe { LISTS.push_past_barrier(Grid::new(1, 32).on(&stream), &mut large, 1)? };
            }
        }
        assert_eq!(full_kernel(stream.wait()).as_deref(), Some("push_and_pop"));
    }
    Ok(())
}

#[test]
fn an_event_reports_the_faults_before_it_and_not_those_after() -> Result<()> {
    let stream = GPU.stream()?;
    let mut lists = upload(8, &[]);
    lists.reserve_heap(256)?;
    // The shared module may have many launches of other tests under way.
    let kernels = crate::lists::Lists::compile(&GPU, crate::lists::SOURCE)?;
    let mut events = Vec::new();
    for _ in 0..4 {
        unsafe { kernels.push(Grid::threads(8).on(&stream), &mut lists, 0, 1)? };
        events.push(stream.record()?);
    }
    let failed: Vec<_> = events.iter().map(|event| full_kernel(event.wait()).is_some()).collect();
    assert_eq!(failed, [false, false, true, true]);
    Ok(())
}

#[test]
fn a_download_reports_the_fault_of_a_queued_launch() -> Result<()> {
    let (stream, mut lists) = (GPU.stream()?, upload(32, &[]));
    lists.reserve_heap(256)?;
    unsafe { LISTS.push(Grid::threads(32).on(&stream), &mut lists, 0, 1)? };
    assert_eq!(full_kernel(lists.download().map(drop)).as_deref(), Some("push"));
    Ok(())
}
