//! A kernel that finds its heap full, or has none.

use crate::assert_says;
use crate::lists::{LISTS, NODE_BYTES, assert_all, pushed, upload};
use gpucopy::{Error, Grid, Result};

#[test]
fn a_full_heap_is_an_error_with_the_size_and_the_remedy_and_other_values_are_untouched() -> Result<()> {
    let (mut lists, mut other) = (upload(10, &[]), upload(10, &[]));
    unsafe { LISTS.push(Grid::threads(10), &mut other, 0, 2)? };
    lists.reserve_heap(1024)?;
    let error = unsafe { LISTS.push(Grid::threads(10), &mut lists, 0, 100) }.unwrap_err();
    assert!(matches!(&error, Error::HeapFull { kernel, reserved: 1024, requested: 16, .. } if kernel == "push"));
    assert_says(&error, &["1024", "reserve_heap", "#[allocates(grow)]"]);

    unsafe { LISTS.push(Grid::threads(10), &mut other, 2, 2)? };
    assert_all(&other, &pushed(0, 4));
    Ok(())
}

#[test]
fn a_full_heap_leaves_what_each_thread_had_finished() -> Result<()> {
    let mut lists = upload(100, &[]);
    lists.reserve_heap(4096)?;
    unsafe { LISTS.push(Grid::threads(100), &mut lists, 0, 50) }.unwrap_err();
    let values: Vec<_> = lists.download()?.iter().map(|list| list.values()).collect();
    assert!(values.iter().all(|values| *values == pushed(0, values.len() as u32)));
    assert_eq!(values.iter().map(Vec::len).sum::<usize>(), 4096 / NODE_BYTES);
    assert_eq!(lists.heap_used()?, 4096);
    Ok(())
}

#[test]
fn reserving_more_keeps_the_nodes_and_lets_the_kernel_go_on() -> Result<()> {
    let mut lists = upload(1, &[]);
    lists.reserve_heap(256)?;
    for round in 0..20 {
        let error = unsafe { LISTS.push(Grid::threads(1), &mut lists, 0, u32::MAX) };
        assert!(matches!(error, Err(Error::HeapFull { .. })), "round {round}");
        assert_eq!(lists.download()?[0].values().len(), lists.heap_capacity() / NODE_BYTES);
        lists.reserve_heap(lists.heap_capacity() + 1)?;
    }
    Ok(())
}

#[test]
fn threads_at_a_barrier_do_not_wait_for_one_that_found_the_heap_full() -> Result<()> {
    let mut lists = upload(64, &[]);
    lists.reserve_heap(96 * NODE_BYTES)?;
    let error = unsafe { LISTS.push_past_barrier(Grid::new(1, 64), &mut lists, 2) };
    assert!(matches!(error, Err(Error::HeapFull { .. })), "{error:?}");
    Ok(())
}

#[test]
fn an_unmarked_kernel_that_allocates_is_told_so_and_touches_no_heap() -> Result<()> {
    let (mut first, mut second) = (upload(2, &[]), upload(2, &[]));
    unsafe { LISTS.push(Grid::threads(2), &mut first, 0, 1)? };
    for lists in [&mut second, &mut first] {
        let error = unsafe { LISTS.push_unmarked(Grid::threads(2), lists, 0, 1) }.unwrap_err();
        assert_says(&error, &["`push_unmarked`", "#[allocates]"]);
    }
    assert_eq!((first.heap_used()?, second.heap_capacity()), (2 * NODE_BYTES, 0));
    assert_all(&first, &[0]);
    assert_all(&second, &[]);
    Ok(())
}

#[test]
fn a_heap_past_the_limit_is_refused() {
    assert_says(&upload(1, &[]).reserve_heap(usize::MAX).unwrap_err(), &["64 GiB"]);
}
