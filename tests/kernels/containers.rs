//! Vectors, strings and links that kernels build.

use crate::suite::lasting::Lasting;
use crate::{GPU, assert_says, sized};
use gpucopy::{DeviceCopy, Grid, Link, Result};

#[derive(DeviceCopy)]
struct Found {
    #[device_copy(keep_capacity)]
    indices: Vec<i32>,
}

#[derive(DeviceCopy, Debug, PartialEq)]
struct Vertex {
    x: f32,
    y: f32,
}

#[derive(DeviceCopy)]
struct Curve {
    bend: u32,
    count: u32,
    #[device_copy(len = count)]
    vertices: Vec<Vertex>,
}

#[derive(DeviceCopy, Clone, Default)]
struct Entry {
    key: u32,
    next: Link<Entry>,
}

#[derive(DeviceCopy)]
struct Table {
    buckets: Vec<Link<Entry>>,
    pool: Vec<Entry>,
    used: u32,
}

gpucopy::kernels! {
    struct Builders {
        #[allocates]
        fn edit(numbers: &mut Vec<i32>, more: Slice<&[i32]>);
        #[allocates]
        fn clear_and_reserve(numbers: &mut Vec<i32>, capacity: usize);
        fn append_indices(numbers: &mut Vec<i32>, count: u32);
        fn append_found(found: &mut Found, count: u32);
        #[allocates]
        fn join_and_cut(words: Slice<&[String]>, joined: &mut [String], length: usize);
        #[allocates(grow)]
        fn collect_hits(pixels: Slice<&mut [Vec<u32>]>);
        #[allocates]
        fn tessellate(curves: Slice<&mut [Curve]>);
        fn link_pool(pool: Slice<&mut [Entry]>, stride: usize);
        fn insert_keys(table: &mut Table);
    }
}

static BUILDERS: Lasting<Builders> =
    Lasting::new(|| Builders::compile(&GPU, include_str!("../../kernels/heap/containers.cu")).unwrap());

fn sorted<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort();
    values
}

#[test]
fn a_vector_grows_and_shrinks_in_a_kernel() -> Result<()> {
    let (mut numbers, more) = (GPU.upload(&vec![10, 20, 30])?, GPU.upload(&vec![8, 9])?);
    unsafe { BUILDERS.edit(Grid::threads(1), &mut numbers, &more)? };
    assert_eq!(numbers.download()?, [10, 20, 0, 1, 2, 0, 0, -1, 8, 9]);
    Ok(())
}

#[test]
fn many_threads_append_within_capacity_from_an_earlier_launch() -> Result<()> {
    let count = sized(5000, 1 << 20);
    let mut numbers = GPU.upload(&vec![-1, -2])?;
    unsafe { BUILDERS.clear_and_reserve(Grid::threads(1), &mut numbers, count)? };
    unsafe { BUILDERS.append_indices(Grid::threads(count), &mut numbers, count as u32)? };
    assert!(sorted(numbers.download()?).into_iter().eq(0..count as i32));
    Ok(())
}

#[test]
fn many_threads_append_within_capacity_from_the_host() -> Result<()> {
    let mut found = GPU.upload(&Found { indices: Vec::with_capacity(5000) })?;
    unsafe { BUILDERS.append_found(Grid::threads(5000), &mut found, 5000)? };
    assert!(sorted(found.download()?.indices).into_iter().eq(0..5000));
    Ok(())
}

#[test]
fn appending_past_the_capacity_is_an_error_that_leaves_a_full_vector() -> Result<()> {
    let mut found = GPU.upload(&Found { indices: Vec::with_capacity(100) })?;
    let error = unsafe { BUILDERS.append_found(Grid::threads(500), &mut found, 500) }.unwrap_err();
    assert_says(&error, &["`append_found`", "capacity of 100", "keep_capacity"]);
    assert_eq!(found.download()?.indices.len(), 100);
    Ok(())
}

#[test]
fn threads_join_and_cut_strings_as_the_cpu_does() -> Result<()> {
    let words = ["ash", "", "birch", "cedar", "elm", "fir", "hawthorn", "oak", "pine", "yew"].map(String::from);
    let (on_device, mut joined) = (GPU.upload(&words)?, GPU.upload(&vec![String::new(); 10])?);
    unsafe { BUILDERS.join_and_cut(Grid::threads(10), &on_device, &mut joined, 8)? };
    let expected = (0..10).map(|i| format!("{:.8}", format!("{}-{}", words[i], words[(i + 1) % 10])));
    assert_eq!(joined.download()?, Vec::from_iter(expected));
    Ok(())
}

#[test]
fn each_pixel_of_an_image_collects_its_hits_with_no_heap_size_given() -> Result<()> {
    let count = 1024 * 1024;
    let mut pixels = GPU.upload(&vec![Vec::<u32>::new(); count])?;
    unsafe { BUILDERS.collect_hits(Grid::threads(count), &mut pixels)? };
    let pixels = pixels.download()?;
    assert_eq!(pixels.len(), count);
    assert!((0..).zip(pixels).all(|(pixel, hits)| hits.into_iter().eq(pixel..pixel + pixel * 5 % 21)));
    Ok(())
}

#[test]
fn each_curve_comes_back_with_its_own_vertex_count() -> Result<()> {
    let mut curves: Vec<_> = (0..256).map(|bend| Curve { bend, count: 0, vertices: Vec::new() }).collect();
    let mut on_device = GPU.upload(&curves)?;
    unsafe { BUILDERS.tessellate(Grid::threads(256), &mut on_device)? };
    on_device.download_into(&mut curves)?;
    for (bend, curve) in (0..).zip(curves) {
        let expected = (0..4 + bend % 29).map(|i| Vertex { x: i as f32, y: bend as f32 });
        assert_eq!((curve.count, curve.vertices), (4 + bend % 29, expected.collect()));
    }
    Ok(())
}

#[test]
fn links_in_a_pool_point_at_the_right_elements_of_the_host_array() -> Result<()> {
    let mut pool = GPU.upload(&vec![Entry::default(); 65_536])?;
    unsafe { BUILDERS.link_pool(Grid::threads(65_536), &mut pool, 4097)? };
    let pool = pool.download()?;
    assert!((0..65_536).all(|i| pool[i].next.index_in(&pool) == Some((i * 4097 + 1) % 65_536)));
    Ok(())
}

#[test]
fn every_key_is_in_its_bucket_exactly_once() -> Result<()> {
    let count = sized(20_000, 1 << 20);
    let mut table =
        GPU.upload(&Table { buckets: vec![Link::null(); 1024], pool: vec![Entry::default(); count], used: 0 })?;
    unsafe { BUILDERS.insert_keys(Grid::threads(count), &mut table)? };
    let Table { buckets, pool, .. } = table.download()?;

    let mut keys = Vec::new();
    for (bucket, first) in (0..).zip(buckets) {
        for index in std::iter::successors(first.index_in(&pool), |&index| pool[index].next.index_in(&pool)) {
            assert_eq!(pool[index].key % 1024, bucket);
            keys.push(pool[index].key);
        }
    }
    assert!(sorted(keys) == sorted((0..count as u32).map(|i| i.wrapping_mul(2_654_435_761)).collect()));
    Ok(())
}
