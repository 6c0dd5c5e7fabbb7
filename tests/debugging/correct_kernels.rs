//! `GPUCOPY_CHECK=1` changes nothing for a kernel with no bug, and costs nothing when it is off.

use crate::checked::{Bugs, Node, SOURCE, Tool, one, with_checks, world};
use crate::child;
use gpucopy::testing::Probe;
use gpucopy::{Link, Result};

fn ids(head: &Option<Box<Node>>) -> Vec<u32> {
    std::iter::successors(head.as_deref(), |node| node.next.as_deref()).map(|node| node.id).collect()
}

#[test]
fn growing_deleting_and_reusing_are_no_bugs() {
    with_checks(|gpu, bugs| {
        let mut world = gpu.upload(&world())?;
        // So small that `grow` runs several times, deleting the uploaded cells in each.
        world.reserve_heap(256)?;
        // SAFETY: with these arguments each kernel stays inside the value.
        unsafe {
            bugs.grow(one(), &mut world, 1000, 2)?;
            bugs.recycle(one(), &mut world)?;
            bugs.take_saw(one(), &mut world)?;
            world = world.try_clone()?;
            bugs.recycle(one(), &mut world)?;
            bugs.use_saw(one(), &mut world)?;
        }
        let host = world.download()?;
        assert_eq!(host.rows[0].cells, [7, 7].into_iter().chain(0..1000).collect::<Vec<_>>());
        assert_eq!((ids(&host.rows[0].head), host.tool), (vec![103, 100, 0, 1, 2], Tool::Saw { teeth: 31 }));
        Ok(())
    });
}

#[test]
fn update_brings_deleted_nodes_back_to_life() {
    with_checks(|gpu, bugs| {
        let mut on_device = gpu.upload(&world())?;
        for _ in 0..2 {
            // SAFETY: the list has a second node, which is deleted once.
            unsafe { bugs.delete_second(one(), &mut on_device, 1, false)? };
            on_device.write(gpucopy::field!(crate::checked::World, favourite), &Link::null())?;
            assert_eq!(ids(&on_device.download()?.rows[0].head), [0, 2]);
            on_device.update(&world())?;
        }
        Ok(())
    });
}

#[test]
fn a_heap_that_is_large_enough_without_guards_is_so_with_them() {
    with_checks(|gpu, bugs| {
        let mut world = gpu.upload(&world())?;
        world.reserve_heap(1024 * 32)?;
        let capacity = world.heap_capacity();
        // SAFETY: the world has a first row.
        unsafe { bugs.grow(one(), &mut world, 0, 1024)? };
        assert_eq!(world.heap_capacity(), capacity);
        Ok(())
    });
}

#[test]
fn explain_counts_the_guards() {
    with_checks(|gpu, _| {
        assert_eq!(gpucopy::explain(&world()).device_bytes()?, gpu.upload(&world())?.device_bytes());
        Ok(())
    });
}

#[test]
fn with_checks_off_a_launch_copies_nothing() -> Result<()> {
    if !child::is_child() {
        child::passes(child::command().env("GPUCOPY_CHECK", "0"));
        return Ok(());
    }
    let (gpu, probe) = Probe::auto()?;
    let (bugs, mut values) = (Bugs::compile(&gpu, SOURCE)?, gpu.upload(&[1.0; 64][..])?);
    assert_eq!(values.device_bytes(), 256);
    // SAFETY: the index is in range.
    let mut launch = || unsafe { bugs.poke(one(), &mut values, 0) };
    launch()?;
    probe.take_counts();
    launch()?;
    assert_eq!(probe.counts().total(), 2, "more than the launch and the wait: {:?}", probe.counts());
    Ok(())
}
