//! Typed paths into an uploaded value, and members of an array, at a cost that follows the part alone.

use crate::lab::{Lab, Node, assert_refused, chain, rows};
use gpucopy::Problem::*;
use gpucopy::testing::Call;
use gpucopy::{DeviceCopy, Grid, OnDevice, Scratch, field};

#[derive(DeviceCopy, Clone, Copy, Debug, PartialEq)]
struct Camera {
    zoom: f32,
    lit: bool,
}

#[derive(DeviceCopy, Debug, PartialEq)]
struct Sim {
    energy: f32,
    camera: Camera,
    cur: Vec<f32>,
    next: Vec<f32>,
    rows: Vec<Vec<f32>>,
    list: Option<Box<Node>>,
    name: String,
    work: Scratch<u32>,
}

const LEN: usize = 1 << 18;

fn sim() -> Sim {
    Sim {
        energy: 1.5,
        camera: Camera { zoom: 2.0, lit: true },
        cur: vec![1.0; LEN],
        next: vec![0.0; LEN],
        rows: rows(20_000, 4),
        list: chain(10, 3),
        name: "first".to_owned(),
        work: Scratch::new(4),
    }
}

fn uploaded() -> (Lab, OnDevice<Sim>) {
    let lab = Lab::new();
    let value = lab.gpu.upload(&sim()).unwrap();
    (lab, value)
}

gpucopy::kernels! {
    struct Steps {
        fn step(cur: &[f32], next: &mut [f32], energy: &mut f32);
        fn rearrange(sim: &mut Sim);
    }
}

const SOURCE: &str = "
    __global__ void step(const float* cur, float* next, float* energy) {
        next[threadIdx.x] = 2 * cur[threadIdx.x];
        atomicAdd(energy, next[threadIdx.x]);
    }
    __global__ void rearrange(Sim* sim) {
        sim->energy = sim->cur[0];
        sim->list = sim->list->next;
        sim->rows[0] = sim->rows.back();
        sim->rows.pop_back();
    }";

#[test]
fn reading_a_part_costs_one_copy_and_one_more_for_each_pointer() {
    let (lab, value) = uploaded();
    macro_rules! reads {
        ($path:expr, $expected:expr, $copies:expr, $bytes:expr) => {
            let (part, counts) = lab.count(|| value.read($path));
            assert_eq!(part, $expected);
            assert!(counts.of(Call::Download) <= $copies && counts.bytes_down <= $bytes, "{}: {counts:?}", $path);
        };
    }
    reads!(field!(Sim, energy), 1.5, 1, 4);
    reads!(field!(Sim, camera), sim().camera, 1, 8);
    reads!(field!(Sim, cur[7]), 1.0, 2, 28);
    reads!(field!(Sim, next[100..110]), [0.0; 10], 2, 64);
    reads!(field!(Sim, rows[19_999][1]), 79_997.0, 3, 52);
    reads!(field!(Sim, list?.next?.value), 11, 3, 24);
    reads!(field!(Sim, rows[5..7]), rows(7, 4)[5..], 3, 32 << 10);
    reads!(field!(Sim, list), chain(10, 3), 2, 32 << 10);
    reads!(field!(Sim, name), "first", 2, 32 << 10);
}

#[test]
fn writing_a_part_sends_that_part_alone() {
    let (lab, mut value) = uploaded();
    let mut expected = sim();
    let ((), counts) = lab.count(|| value.write(field!(Sim, energy), &3.0));
    assert_eq!((counts.total(), counts.bytes_up), (1, 4));
    let ((), counts) = lab.count(|| {
        value.write(field!(Sim, camera), &Camera { zoom: 4.0, lit: false })?;
        value.write(field!(Sim, cur[5..8]), &[7.0, 8.0, 9.0])?;
        value.write(field!(Sim, rows[9]), &vec![6.0])?;
        value.write(field!(Sim, name), &"two".to_owned())
    });
    assert!(counts.of(Call::Allocate) == 0 && counts.bytes_up < 100, "{counts:?}");
    let ((), counts) = lab.count(|| {
        value.write(field!(Sim, rows[1]), &vec![5.0; 100])?;
        value.write(field!(Sim, list?.next), &chain(50, 4))
    });
    assert!(counts.bytes_up < 2048, "{counts:?}");

    (expected.energy, expected.camera, expected.name) = (3.0, Camera { zoom: 4.0, lit: false }, "two".to_owned());
    expected.cur[5..8].copy_from_slice(&[7.0, 8.0, 9.0]);
    (expected.rows[9], expected.rows[1]) = (vec![6.0], vec![5.0; 100]);
    expected.list.as_mut().unwrap().next = chain(50, 4);
    assert!(value.download().unwrap() == expected);
    assert!(value.try_clone().unwrap().download().unwrap() == expected);
}

#[test]
fn memory_that_writes_leave_behind_is_freed() {
    let lab = Lab::new();
    let mut value = lab.gpu.upload(&(rows(1, 1), rows(1, 1))).unwrap();
    type Pair = (Vec<Vec<f32>>, Vec<Vec<f32>>);
    value.write(field!(Pair, 1), &rows(2, 2)).unwrap();
    for _ in 0..200 {
        value.write(field!(Pair, 0), &rows(10, 2_500)).unwrap();
    }
    assert!(value.device_bytes() < 2 << 20, "{} bytes", value.device_bytes());
    assert!(value.download().unwrap() == (rows(10, 2_500), rows(2, 2)));
}

#[test]
fn a_path_that_leads_nowhere_is_refused_where_it_ends() {
    let (lab, mut value) = uploaded();
    assert_refused(value.read(field!(Sim, rows[20_000][0])), "rows[20000]", Length);
    assert_refused(value.read(field!(Sim, cur[LEN - 1..LEN + 1])), "cur[262143..262145]", Length);
    assert_refused(value.read(field!(Sim, list?.next?.next?.next?.value)), "list?.next?.next?.next?", Null);
    assert_refused(value.write(field!(Sim, cur[..2]), &[1.0]), "cur[..2]", Length);
    assert_refused(value.parts_mut((field!(Sim, cur[..5]), field!(Sim, cur[4]))), "cur[4]", Overlap);
    assert_refused(value.swap(field!(Sim, cur[..2]), field!(Sim, next[..3])), "next[..3]", Length);

    lab.set_word(value.part_mut(field!(Sim, cur)).unwrap().address().unwrap(), 0xbad0);
    assert_refused(value.write(field!(Sim, cur[0]), &1.0), "cur[0]", Outside);
    lab.set_bytes(value.part_mut(field!(Sim, camera.lit)).unwrap().address().unwrap(), &[2]);
    assert_refused(value.read(field!(Sim, camera)), "camera.lit", Invalid);
}

#[test]
fn a_loop_of_steps_and_swaps_moves_one_number_each_way() {
    let (lab, mut value) = uploaded();
    let steps = Steps::compile(&lab.gpu, SOURCE).unwrap();
    let mut step = || {
        value.write(field!(Sim, energy), &0.0)?;
        let (cur, mut next, mut energy) =
            value.parts_mut((field!(Sim, cur), field!(Sim, next), field!(Sim, energy)))?;
        // SAFETY: both arrays have an element for each thread.
        unsafe { steps.step(Grid::new(1, 4), &cur, &mut next, &mut energy)? };
        value.swap(field!(Sim, cur), field!(Sim, next))?;
        value.read(field!(Sim, energy))
    };
    assert_eq!(step().unwrap(), 8.0);
    for expected in [16.0, 32.0] {
        let (energy, counts) = lab.count(&mut step);
        assert_eq!((energy, counts.bytes_down, counts.bytes_copied), (expected, 4, 0));
        assert!(counts.bytes_up <= 4, "{counts:?}");
    }

    // A kernel sees the swap, and later paths see what the kernel did.
    assert_eq!(
        (value.read(field!(Sim, list?.value)).unwrap(), value.read(field!(Sim, rows[0][0])).unwrap()),
        (10, 0.0)
    );
    // SAFETY: one thread, and nothing that it reads is empty.
    unsafe { steps.rearrange(Grid::new(1, 1), &mut value) }.unwrap();
    assert_eq!(value.read(field!(Sim, energy)).unwrap(), 8.0);
    assert_eq!(value.read(field!(Sim, list?.value)).unwrap(), 11);
    assert_eq!(value.read(field!(Sim, rows[0][0])).unwrap(), 79_996.0);
    assert_refused(value.read(field!(Sim, rows[19_999])), "rows[19999]", Length);
}

#[test]
fn swaps_of_any_kind_of_part_reach_a_download() {
    let (_lab, mut value) = uploaded();
    let mut expected = sim();
    for row in 0..100 {
        value.swap(field!(Sim, rows[row]), field!(Sim, rows[row + 1])).unwrap();
        expected.rows.swap(row, row + 1);
    }
    value.swap(field!(Sim, rows[99..101]), field!(Sim, rows[200..202])).unwrap();
    value.swap(field!(Sim, energy), field!(Sim, camera.zoom)).unwrap();
    value.swap(field!(Sim, cur), field!(Sim, rows[0])).unwrap();
    expected.rows.swap(99, 200);
    expected.rows.swap(100, 201);
    std::mem::swap(&mut expected.energy, &mut expected.camera.zoom);
    std::mem::swap(&mut expected.cur, &mut expected.rows[0]);
    assert_eq!(value.read(field!(Sim, cur)).unwrap(), expected.cur);
    assert!(value.download().unwrap() == expected);
}

#[test]
fn a_scratch_array_is_resized_and_zeroed_on_the_device() {
    let (lab, mut value) = uploaded();
    let ((), counts) = lab.count(|| value.resize(field!(Sim, work), 1 << 20));
    assert!(counts.bytes_up <= 256, "{counts:?}");
    assert_eq!(value.download().unwrap().work.len(), 1 << 20);
    let slot = value.part(field!(Sim, work)).unwrap().address().unwrap();
    assert!(lab.bytes(lab.word(slot), 4 << 20) == vec![0; 4 << 20]);
}

#[derive(DeviceCopy, Clone, Debug, PartialEq)]
struct Body {
    id: u8,
    camera: Camera,
    position: [i32; 3],
    label: String,
}

fn bodies(count: i32, sign: i32) -> Vec<Body> {
    let body = |n: i32| Body {
        id: n as u8,
        camera: Camera { zoom: n as f32, lit: n > 0 },
        position: [n; 3],
        label: n.to_string(),
    };
    (1..=count).map(|n| body(sign * n)).collect()
}

#[test]
fn a_nested_member_is_gathered_and_scattered_alone() {
    for count in [3, 100_000] {
        let (lab, mut others) = (Lab::new(), bodies(count, -1));
        let (zooms, up) = lab.count(|| lab.gpu.upload_field(&bodies(count, 1), field!(Body, camera.zoom)));
        let ((), down) = lab.count(|| zooms.download_field(&mut others, field!(Body, camera.zoom)));
        assert!(up.bytes_up < 4 * count as usize + 256 && down.bytes_down == 4 * count as usize, "{up:?} {down:?}");
        let mut expected = bodies(count, -1);
        expected.iter_mut().for_each(|body| body.camera.zoom *= -1.0);
        assert!(others == expected);
    }
}

#[test]
fn several_members_are_gathered_and_scattered_as_tuples() {
    let members = (field!(Body, label), field!(Body, position[1]), field!(Body, camera.lit));
    let gathered = Lab::new().gpu.upload_field(&bodies(2, 1), members).unwrap();
    assert_eq!(gathered.download().unwrap(), [("1".to_owned(), 1, true), ("2".to_owned(), 2, true)]);
    let mut others = bodies(2, -1);
    gathered.download_field(&mut others, members).unwrap();
    let camera = Camera { zoom: -2.0, lit: true };
    assert_eq!(others[1], Body { id: 254, camera, position: [-2, 2, -2], label: "2".to_owned() });
    assert_refused(gathered.download_field(&mut others[..1], members), "", Length);
}

#[test]
fn members_that_overlap_or_lie_behind_a_pointer_are_refused() {
    let gpu = Lab::new().gpu;
    let error = gpu.upload_field(&bodies(1, 1), (field!(Body, camera), field!(Body, camera.lit))).unwrap_err();
    assert!(error.to_string().contains("`camera.lit` overlaps"), "{error}");
    let error = gpu.upload_field(&rows(1, 1), field!(Vec<f32>, [0])).unwrap_err();
    assert!(error.to_string().contains("own bytes"), "{error}");
}
