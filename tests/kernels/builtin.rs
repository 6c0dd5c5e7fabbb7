//! Nodes from the built-in `malloc` and `new`.

use crate::lists::{List, assert_all, lists_of, pushed, upload};
use crate::suite::lasting::Lasting;
use crate::{GPU, assert_says};
use gpucopy::testing::{Call, Probe};
use gpucopy::{DeviceCopy, Grid, Result};

#[derive(DeviceCopy, Default)]
struct Shelf {
    below: Option<Box<Shelf>>,
    list: List,
    count: i8,
    #[device_copy(len = count)]
    numbers: Vec<i16>,
}

#[derive(DeviceCopy)]
enum Choice {
    Number(u64),
    Nodes(List),
}

#[derive(DeviceCopy)]
struct Mixed {
    rows: Box<[Box<[u8]>]>,
    pair: [List; 2],
    choices: Vec<Choice>,
}

gpucopy::kernels! {
    struct Builtin {
        fn build_lists(lists: Slice<&mut [List]>, count: u32);
        fn build_shelves(shelf: &mut Shelf, shelves: u32, count: u32);
        fn build_mixed(mixed: &mut Mixed);
        fn build_cycle(list: &mut List);
        fn free_lists(lists: Slice<&mut [List]>, count: u32);
        fn free_shelves(shelf: &mut Shelf, count: u32);
        fn free_mixed(mixed: &mut Mixed);
        fn free_cycle(list: &mut List);
    }
}

const SOURCE: &str = include_str!("../../kernels/heap/builtin.cu");
static BUILTIN: Lasting<Builtin> = Lasting::new(|| Builtin::compile(&GPU, SOURCE).unwrap());

#[test]
fn without_the_opt_in_the_error_names_the_cause_and_both_remedies() -> Result<()> {
    let mut lists = upload(2, &[]);
    unsafe { BUILTIN.build_lists(Grid::threads(2), &mut lists, 1)? };
    assert_says(&lists.download().err().unwrap(), &["malloc", "GPUCOPY_ALLOCATED", "follow_builtin_heap"]);
    unsafe { BUILTIN.free_lists(Grid::threads(2), &mut lists, 1) }
}

#[test]
fn with_the_opt_in_the_lists_come_back_joined_to_uploaded_nodes() -> Result<()> {
    let mut lists = upload(100, &[77]);
    unsafe { BUILTIN.build_lists(Grid::threads(100), &mut lists, 5)? };
    unsafe { lists.follow_builtin_heap() };
    assert_all(&lists, &[4, 3, 2, 1, 0, 77]);
    unsafe { BUILTIN.free_lists(Grid::threads(100), &mut lists, 5)? };
    assert_all(&lists, &[77]);
    Ok(())
}

#[test]
fn the_launches_of_a_download_do_not_grow_with_the_nodes() -> Result<()> {
    let (gpu, probe) = Probe::auto()?;
    let kernels = Builtin::compile(&gpu, SOURCE)?;
    let launches = |(lists, nodes): (usize, u32)| -> Result<[usize; 2]> {
        let mut array = gpu.upload(lists_of(lists, &[]).as_slice())?;
        let mut shelf = gpu.upload(&Shelf::default())?;
        unsafe {
            kernels.build_lists(Grid::threads(lists), &mut array, nodes)?;
            kernels.build_shelves(Grid::threads(1), &mut shelf, lists as u32, nodes)?;
            array.follow_builtin_heap();
            shelf.follow_builtin_heap();
        }
        probe.take_counts();
        assert_all(&array, &pushed(0, nodes));
        let for_array = probe.take_counts().of(Call::Launch);

        let top = shelf.download()?;
        let shelves: Vec<_> = std::iter::successors(top.below.as_deref(), |shelf| shelf.below.as_deref()).collect();
        assert_eq!(shelves.len(), lists);
        for (index, shelf) in shelves.into_iter().enumerate() {
            assert_eq!((shelf.list.values(), &shelf.numbers), (pushed(0, nodes), &vec![index as i16; index % 3]));
        }
        let for_shelves = probe.take_counts().of(Call::Launch);
        unsafe {
            kernels.free_lists(Grid::threads(lists), &mut array, nodes)?;
            kernels.free_shelves(Grid::threads(1), &mut shelf, nodes)?;
        }
        Ok([for_array, for_shelves])
    };
    let few = launches((2, 2))?;
    assert_eq!([launches((300, 10))?, launches((3, 2000))?], [few; 2]);
    Ok(())
}

#[test]
fn pointers_are_followed_through_slices_arrays_and_the_live_variant_alone() -> Result<()> {
    // A number that would be a wild pointer, if it were read as the other variant.
    let choices = vec![Choice::Number(0x7000_0000_0000), Choice::Nodes(List::default())];
    let mut mixed = GPU.upload(&Mixed { rows: Box::default(), pair: Default::default(), choices })?;
    unsafe { BUILTIN.build_mixed(Grid::threads(1), &mut mixed)? };
    unsafe { mixed.follow_builtin_heap() };
    let Mixed { rows, pair, choices } = mixed.download()?;
    assert_eq!(rows.len(), 100);
    assert!(rows.iter().enumerate().all(|(i, row)| row.len() == i && row.last().is_none_or(|&last| last == i as u8)));
    assert_eq!(pair.each_ref().map(List::values), [vec![], vec![1, 0]]);
    assert!(
        matches!(&choices[..], [Choice::Number(0x7000_0000_0000), Choice::Nodes(list)] if list.values() == [2, 1, 0])
    );
    unsafe { BUILTIN.free_mixed(Grid::threads(1), &mut mixed) }
}

#[test]
fn a_cycle_of_built_in_nodes_is_refused() -> Result<()> {
    let mut list = GPU.upload(&List::default())?;
    unsafe { BUILTIN.build_cycle(Grid::threads(1), &mut list)? };
    unsafe { list.follow_builtin_heap() };
    assert_eq!(list.download().err().unwrap().path(), Some("head.next.next.next"));
    unsafe { BUILTIN.free_cycle(Grid::threads(1), &mut list) }
}

gpucopy::kernels! {
    struct Lookup {
        fn which(rows: &mut [Vec<u8>], found: &mut u32);
    }
}

#[test]
fn a_plain_free_is_not_taken_for_gpucopys() -> Result<()> {
    let source = "
        namespace own {
        __device__ uint32_t free(void*) { return 7; }
        __device__ uint32_t release(gpucopy::Vec<uint8_t>* rows) { return free(rows); }
        }
        __global__ void which(gpucopy::Vec<uint8_t>* rows, uint32_t* found) { *found = own::release(rows); }";
    let (mut rows, mut found) = (GPU.upload(&vec![vec![1u8]])?, GPU.upload(&0)?);
    unsafe { Lookup::compile(&GPU, source)?.which(Grid::new(1, 1), &mut rows, &mut found)? };
    assert_eq!(found.download()?, 7);
    Ok(())
}
