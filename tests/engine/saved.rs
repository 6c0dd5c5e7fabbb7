//! What a saved value keeps, and what it leaves out.

use crate::c_sample::{Borrowing, Owning, Validated};
use crate::child;
use crate::forgery::{restored, saved};
use crate::lab::{Lab, Node, assert_refused, chain, on_eight_threads, rows, unchain};
use crate::properties::{for_all, recipe};
use crate::sample::{Arranged, Dice, Everything, Forks, Sample};
use crate::suite::lasting::Lasting;
use crate::suite::{GPU, sized};
use crate::world::World;
use gpucopy::{DeviceCopy, Error, Gpu, Grid, Link, OnDevice, Problem, Scratch, Value, field};
use std::collections::HashMap;
use std::io::{self, Read, Write};

fn moved<T: Value + ?Sized>(value: &OnDevice<T>) -> OnDevice<T> {
    restored(value.gpu(), &saved(value)).unwrap()
}

fn round_trips<T: Sample>() {
    for_all(12, recipe, |lab, (seed, budget)| {
        let host = Dice::sample::<T>(seed, budget);
        let value = moved(&moved(&lab.gpu.upload(&host).unwrap()).try_clone().unwrap());
        assert!(value.download().unwrap().words() == host.words());
    });
}

#[test]
fn random_values_of_every_kind_come_back_equal() {
    round_trips::<Everything>();
    round_trips::<Forks>();
    round_trips::<Arranged>();
    round_trips::<Owning>();
    round_trips::<Validated>();
}

#[test]
fn borrowed_arrays_come_back_into_a_value_of_the_same_lengths() {
    for_all(12, recipe, |lab, (seed, budget)| {
        let [new, mut old] = [(); 2].map(|()| Dice::sample::<Borrowing>(seed, budget));
        moved(&lab.gpu.upload(&new).unwrap()).download_into(&mut old).unwrap();
        assert!(old.words() == new.words());
    });
}

#[test]
fn sharing_cycles_and_links_survive_on_another_device() {
    for (seed, size) in [(1, 0), (2, 5), (3, 40), (4, 3000)] {
        let (world, emulator) = (World::new(seed, size), Gpu::emulated().unwrap());
        let there = on_eight_threads(|| {
            let bytes = saved(&GPU.upload(&World::new(seed, size)).unwrap());
            saved(&restored::<World>(&emulator, &bytes).unwrap())
        });
        assert!(restored::<World>(&GPU, &there).unwrap().download().unwrap().describe() == world.describe());
    }
}

#[derive(DeviceCopy, Default)]
struct Garden {
    rows: Vec<Option<Box<Plant>>>,
    #[device_copy(keep_capacity)]
    log: Vec<u32>,
    grown: Vec<u64>,
    #[device_copy(link)]
    grown_end: *const u64,
    #[device_copy(hashed)]
    heights: HashMap<u32, u32>,
    soil: Scratch<u32>,
}

#[derive(DeviceCopy)]
struct Plant {
    height: u64,
    below: Option<Box<Plant>>,
    above: Link<Plant>,
}

#[derive(DeviceCopy)]
struct Plot {
    #[device_copy(unsafe(len = 3))]
    counts: *const u32,
    #[device_copy(unsafe(len = 3))]
    weights: *const f32,
}

gpucopy::kernels! {
    struct Gardening {
        #[allocates]
        fn grow(garden: &mut Garden);
        fn prune(garden: &mut Garden, deletes: bool);
        #[allocates(grow)]
        fn record(garden: &mut Garden);
        #[allocates]
        fn divide(plots: &mut Vec<Plot>);
    }
}

const SOURCE: &str = "
    __global__ void grow(Garden* garden) {
        const uint32_t row = blockIdx.x * blockDim.x + threadIdx.x;
        if (row >= garden->rows.size()) return;
        Plant* const below = garden->rows[row];
        garden->rows[row] = new Plant{below ? below->height + 1 : 0x7a11'0000'0000, below, nullptr};
        if (below) below->above = garden->rows[row];
    }

    __global__ void prune(Garden* garden, bool deletes) {
        const uint32_t row = blockIdx.x * blockDim.x + threadIdx.x;
        if (row >= garden->rows.size()) return;
        Plant* const top = garden->rows[row];
        garden->rows[row] = top->below, top->below->above = nullptr;
        if (deletes) delete top;
    }

    __global__ void record(Garden* garden) {
        const uint32_t turn = garden->soil[1]++;
        garden->log.atomic_push_back(turn);
        for (uint32_t i = 0; i < 20; ++i) garden->heights.insert(20 * turn + i, turn), garden->grown.push_back(i);
        garden->grown_end = garden->grown.end();
    }

    __global__ void divide(gpucopy::Vec<Plot>* plots) {
        for (Plot& plot : *plots) {
            uint32_t* const counts = gpucopy::alloc<uint32_t>(6);
            float* const weights = reinterpret_cast<float*>(counts + 3);
            for (uint32_t i = 0; i < 3; ++i) counts[i] = i, weights[i] = 0.5f * i;
            plot.counts = counts, plot.weights = weights;
        }
    }";

static KERNELS: Lasting<Gardening> = Lasting::new(|| Gardening::compile(&GPU, SOURCE).unwrap());

impl Garden {
    fn planted(rows: usize, height: usize) -> OnDevice<Garden> {
        let (log, soil) = (Vec::with_capacity(10), Scratch::new(2));
        let mut garden =
            GPU.upload(&Garden { rows: (0..rows).map(|_| None).collect(), log, soil, ..Garden::default() }).unwrap();
        garden.reserve_heap(rows * 256 + (64 << 10)).unwrap();
        // SAFETY: each thread has a row of its own.
        (0..height).for_each(|_| unsafe { KERNELS.grow(Grid::threads(rows), &mut garden) }.unwrap());
        garden
    }

    #[track_caller]
    fn assert_heights(&self, height: u64) {
        for top in &self.rows {
            let plants: Vec<_> = std::iter::successors(top.as_deref(), |plant| plant.below.as_deref()).collect();
            assert!(plants.iter().map(|plant| plant.height - 0x7a11_0000_0000).eq((0..height).rev()));
            assert!(plants.windows(2).all(|pair| pair[1].above.points_to(pair[0])) && plants[0].above.is_null());
        }
    }
}

#[test]
fn kernels_go_on_with_what_earlier_ones_allocated_linked_and_inserted() {
    let rows = sized(3000, 100_000);
    let mut garden = Garden::planted(rows, 3);
    let heap = garden.heap_capacity();
    for _ in 0..3 {
        // SAFETY: each thread has a row of its own, and one thread records.
        unsafe {
            KERNELS.record(Grid::new(1, 1), &mut garden).unwrap();
            garden = moved(&garden);
            KERNELS.prune(Grid::threads(rows), &mut garden, true).unwrap();
            (0..2).for_each(|_| KERNELS.grow(Grid::threads(rows), &mut garden).unwrap());
        }
    }
    assert_eq!(garden.heap_capacity(), heap);
    let host = moved(&garden).download().unwrap();
    host.assert_heights(6);
    assert_eq!((&host.log[..], host.grown.len()), (&[0, 1, 2][..], 60));
    assert!(host.heights == (0..60).map(|key| (key, key / 20)).collect());
    assert_eq!(host.grown_end, host.grown.as_ptr_range().end);
}

#[test]
fn what_nothing_points_to_is_left_out() {
    let has_height =
        |bytes: &[u8], height: u64| bytes.windows(8).any(|word| word == (0x7a11_0000_0000 + height).to_le_bytes());
    let mut garden = Garden::planted(1000, 3);
    let before = saved(&garden);
    for deletes in [false, true] {
        // SAFETY: each thread has a row of its own.
        unsafe { KERNELS.prune(Grid::threads(1000), &mut garden, deletes) }.unwrap();
    }
    let after = saved(&garden);
    assert!(has_height(&before, 2) && has_height(&after, 0) && !has_height(&after, 1) && !has_height(&after, 2));
    assert!(after.len() < before.len() / 2);
    restored::<Garden>(&GPU, &after).unwrap().download().unwrap().assert_heights(1);

    let mut table = GPU.upload(&rows(50_000, 8)).unwrap();
    table.truncate(field!(Vec<Vec<f32>>), 2).unwrap();
    table.write(field!(Vec<Vec<f32>>, [0]), &vec![0.5; 20]).unwrap();
    assert!(saved(&table).len() < 2000);
    let mut table = moved(&table);
    table.extend(field!(Vec<Vec<f32>>), &[vec![9.0]]).unwrap();
    assert_eq!(table.download().unwrap(), [vec![0.5; 20], rows(2, 8).remove(1), vec![9.0]]);
}

#[test]
fn a_save_ends_with_the_last_block_on_any_number_of_threads() {
    let file_of = |last: &str| {
        let words = Vec::from_iter((0..50_000).map(|_| "a word of 18 bytes".to_owned()).chain([last.to_owned()]));
        let mut value = GPU.upload(&words).unwrap();
        value.truncate(field!(Vec<String>), 50_000).unwrap();
        let file = saved(&value);
        assert!(on_eight_threads(|| saved(&value)) == file);
        file
    };
    assert!(file_of("this") == file_of("that"));
}

#[test]
fn arrays_of_two_types_in_one_block_of_a_heap_are_saved() {
    let (counts, weights) = ([9; 3], [9.0; 3]);
    let plots = Vec::from_iter((0..1000).map(|_| Plot { counts: counts.as_ptr(), weights: weights.as_ptr() }));
    let mut value = GPU.upload(&plots).unwrap();
    // SAFETY: one thread writes, inside the blocks that it allocates.
    unsafe { KERNELS.divide(Grid::new(1, 1), &mut value) }.unwrap();
    let file = saved(&moved(&value));
    let count =
        |words: [u32; 3]| file.windows(12).filter(|bytes| *bytes == words.map(u32::to_le_bytes).concat()).count();
    assert_eq!([count([0, 1, 2]), count([0.0, 0.5, 1.0].map(f32::to_bits))], [1000; 2]);
}

#[test]
fn a_value_restores_whether_or_not_either_process_has_checks() {
    let Some(path) = std::env::var_os("GARDEN") else {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("garden");
        Garden::planted(100, 2).save_to_file(&path).unwrap();
        for checks in ["1", "0", "1"] {
            child::passes(
                child::command().env("GARDEN", &path).env("GPUCOPY_CHECK", checks).env("RAYON_NUM_THREADS", "3"),
            );
        }
        return GPU
            .restore::<Garden>(&mut std::fs::File::open(path).unwrap())
            .unwrap()
            .download()
            .unwrap()
            .assert_heights(5);
    };
    let mut garden = GPU.restore::<Garden>(&mut std::fs::File::open(&path).unwrap()).unwrap();
    // SAFETY: each thread has a row of its own.
    unsafe {
        KERNELS.prune(Grid::threads(100), &mut garden, true).unwrap();
        (0..2).for_each(|_| KERNELS.grow(Grid::threads(100), &mut garden).unwrap());
    }
    garden.save_to_file(path).unwrap();
}

#[test]
fn a_long_chain_costs_no_stack() {
    let len = sized(200_000, 1_000_000);
    let value = on_eight_threads(|| {
        let head = chain(0, len);
        let value = moved(&GPU.upload(&head).unwrap());
        unchain(head, 0);
        value
    });
    assert_eq!(unchain(value.download().unwrap(), 0), len);
}

#[test]
fn large_arrays_keep_their_bytes_and_alignment_through_a_small_staging_pool() {
    #[derive(DeviceCopy)]
    #[repr(C, packed)]
    struct Odd(u8, Option<Box<u32>>);
    type Arrays = (Vec<u8>, Vec<u32>, Vec<Odd>);

    let lab = Lab::new();
    lab.gpu.set_staging_limit(3 << 20);
    let numbers: Vec<u32> = (0..3_000_000).collect();
    let odd = (0..130_000).map(|number| Odd(1, Some(Box::new(number)))).collect();
    let value = lab.gpu.upload::<Arrays>(&(vec![1; 7], numbers.clone(), odd)).unwrap();
    let value = on_eight_threads(|| moved(&value));
    assert!(value.part(field!(Arrays, 1[..])).unwrap().address().unwrap().is_multiple_of(512));
    let (_, back, odd) = value.download().unwrap();
    assert!(back == numbers && odd.into_iter().map(|Odd(_, number)| *number.unwrap()).eq(0..130_000));
}

#[test]
fn a_type_that_only_uploads_is_saved_with_no_host_value() {
    #[derive(DeviceCopy)]
    #[device_copy(upload_only)]
    struct Sorted<'a>(&'a [u32], Vec<u32>);

    let value = moved(&GPU.upload(&Sorted(&[1, 2], vec![3])).unwrap());
    assert_eq!(value.download().err().unwrap().problem(), Some(Problem::Rejected));
    assert_eq!(saved(&value), saved(&GPU.upload(&Sorted(&[1, 2], vec![3])).unwrap()));
}

/// Takes and gives a few bytes at a time, and is often interrupted.
struct Trickle<T>(T, usize);

impl<T> Trickle<T> {
    fn next_len(&mut self, len: usize) -> io::Result<usize> {
        self.1 += 1;
        if self.1.is_multiple_of(3) { Err(io::ErrorKind::Interrupted.into()) } else { Ok(len.min(1 + self.1 % 50)) }
    }
}

impl<T: Read> Read for Trickle<T> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let len = self.next_len(bytes.len())?;
        self.0.read(&mut bytes[..len])
    }
}

impl<T: Write> Write for Trickle<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.next_len(bytes.len())?;
        self.0.write(&bytes[..len])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[test]
fn several_values_follow_each_other_through_a_pipe() {
    let (reader, writer) = io::pipe().unwrap();
    let (mut reader, mut writer) = (Trickle(reader, 0), Trickle(writer, 0));
    let sender = std::thread::spawn(move || {
        GPU.upload(&rows(30, 5)[..]).unwrap().save(&mut writer).unwrap();
        GPU.upload::<[Node]>(&[]).unwrap().save(&mut writer as &mut dyn Write).unwrap();
        GPU.upload(&()).unwrap().save(&mut writer).unwrap();
    });
    assert_eq!(GPU.restore::<[Vec<f32>]>(&mut reader).unwrap().download().unwrap(), rows(30, 5));
    assert_eq!(GPU.restore::<[Node]>(&mut reader as &mut dyn Read).unwrap().download().unwrap(), []);
    GPU.restore::<()>(&mut reader).unwrap();
    sender.join().unwrap();
    assert_refused(GPU.restore::<()>(&mut reader), "", Problem::NoMoreValues);
}

#[test]
fn a_value_that_a_download_would_refuse_is_not_written() {
    let (lab, mut bytes) = (Lab::new(), Vec::new());
    let (value, address) = lab.upload(rows(3, 2));
    let second = lab.word(address) + 24;
    lab.set_word(second + 16, 3);
    assert_refused(value.save(&mut bytes), "it[2]", Problem::Overlap);
    lab.set_word(second, 64);
    let error = assert_refused(value.save(&mut bytes), "it[1]", Problem::Outside);
    assert!(matches!(error, Error::Save { .. }) && bytes.is_empty(), "{error}");
}

#[test]
fn a_save_that_fails_leaves_the_old_file_whole_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let (path, value) = (folder.path().join("state"), GPU.upload(&rows(100, 10)).unwrap());
    value.save_to_file(&path).unwrap();
    let full = gpucopy::replace_file(&path, |file| {
        file.write_all(b"the start").unwrap();
        value.save(&mut &mut [0; 1000][..])
    });
    assert_refused(full, "", Problem::Io);
    assert_eq!((std::fs::read(&path).unwrap(), folder.path().read_dir().unwrap().count()), (saved(&value), 1));
    for path in [folder.path().to_owned(), folder.path().join("missing/state")] {
        assert!(matches!(value.save_to_file(&path), Err(Error::File { path: named, .. }) if named == path));
    }
}

#[test]
fn a_file_is_replaced_through_a_link_and_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
    std::fs::write(&file, "old").unwrap();
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    symlink("file", &link).unwrap();
    let value = GPU.upload(&5u8).unwrap();
    value.save_to_file(&link).unwrap();
    assert!(link.is_symlink() && std::fs::read(&file).unwrap() == saved(&value));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
#[cfg(unix)]
fn a_link_to_a_file_that_is_not_there_yet_is_followed_and_a_cycle_of_links_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let [file, link, cycle] = ["file", "link", "cycle"].map(|name| folder.path().join(name));
    std::os::unix::fs::symlink("file", &link).unwrap();
    std::os::unix::fs::symlink("cycle", &cycle).unwrap();
    let value = GPU.upload(&5u8).unwrap();
    value.save_to_file(&link).unwrap();
    assert!(link.is_symlink() && std::fs::read(file).unwrap() == saved(&value));
    assert!(matches!(value.save_to_file(&cycle), Err(gpucopy::Error::File { .. })) && cycle.is_symlink());
}

#[test]
fn a_restore_that_waits_for_its_input_does_not_hold_up_the_save_that_writes_it() {
    let (lab, numbers) = (Lab::new(), Vec::from_iter(0..2_000_000u32));
    lab.gpu.set_staging_limit(1 << 20);
    let (value, (mut reader, mut writer)) = (lab.gpu.upload(&numbers).unwrap(), io::pipe().unwrap());
    std::thread::scope(|scope| {
        scope.spawn(move || value.save(&mut writer).unwrap());
        assert!(lab.gpu.restore::<Vec<u32>>(&mut reader).unwrap().download().unwrap() == numbers);
    });
}

#[test]
fn a_link_to_a_type_of_no_size_is_refused() {
    #[derive(DeviceCopy)]
    struct Tail;
    #[derive(DeviceCopy)]
    #[repr(C)]
    struct Item(u64, Tail);

    let item = Box::new(Item(1, Tail));
    let link = Link::to(&item.1);
    assert_refused(GPU.upload(&(item, link)).unwrap().save(&mut Vec::new()), "1", Problem::Invalid);
}

#[test]
fn links_into_rows_that_overlap_survive() {
    #[derive(DeviceCopy)]
    struct Window(#[device_copy(unsafe(len = 300))] *const u32);

    let numbers = Vec::from_iter(0..1000u32);
    let windows = [650, 0, 200, 100, 700].map(|start| Window(numbers[start..].as_ptr()));
    let links = [0, 299, 499, 650, 999].map(|index| Link::to(&numbers[index]));
    let mut host = (windows, links);
    let value = moved(&GPU.upload(&host).unwrap());
    host.1.reverse();
    value.download_into(&mut host).unwrap();
    assert!(host.1.iter().zip([0, 299, 499, 650, 999]).all(|(link, index)| link.points_to(&numbers[index])));
}
