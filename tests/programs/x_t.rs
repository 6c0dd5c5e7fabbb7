//! A struct with ten floats behind a pointer, in each form that the pointer can take.

#[path = "../../examples/x_t.rs"]
mod example;

use crate::{GPU, assert_says, child};
use example::{Kernels, SOURCE, X};
use gpucopy::testing::Probe;
use gpucopy::{DeviceCopy, Error, Grid};

const ANSWER: [f32; 10] = [10.0, 10.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];

#[derive(DeviceCopy)]
#[device_copy(existing, rename = "x_t")]
struct Counted {
    #[device_copy(len = 10)]
    y: Vec<f32>,
    v: f32,
}

#[derive(DeviceCopy)]
#[device_copy(existing, rename = "x_t")]
struct Raw {
    #[device_copy(unsafe(len = 10))]
    y: *mut f32,
    v: f32,
}

gpucopy::kernels! {
    struct OnCounted {
        fn set_to_ten(x: &mut Counted);
    }
    struct OnRaw {
        fn set_to_ten(x: &mut Raw);
    }
}

fn with_typedef() -> String {
    format!("typedef struct {{ float* y; float v; }} x_t;\n{SOURCE}")
}

#[test]
fn example_prints_the_changed_struct() {
    assert_eq!(child::run(&[], example::main).lines()[1], format!("after:  v = 10, y = {ANSWER:?}"));
}

#[test]
fn vec_comes_back_changed() {
    let mut on_device = GPU.upload(&X { y: vec![0.0; 10], v: 0.0 }).unwrap();
    unsafe { Kernels::compile(&GPU, SOURCE).unwrap().set_to_ten(Grid::new(1, 1), &mut on_device).unwrap() };
    let x = on_device.download().unwrap();
    assert_eq!((x.v, x.y), (10.0, ANSWER.to_vec()));
}

#[test]
fn vec_with_a_len_matches_the_c_typedef() {
    let kernels = OnCounted::compile(&GPU, &with_typedef()).unwrap();
    let mut on_device = GPU.upload(&Counted { y: vec![0.0; 10], v: 0.0 }).unwrap();
    unsafe { kernels.set_to_ten(Grid::new(1, 1), &mut on_device).unwrap() };
    let x = on_device.download().unwrap();
    assert_eq!((x.v, x.y), (10.0, ANSWER.to_vec()));
}

#[test]
fn raw_pointer_is_written_in_place() {
    let kernels = OnRaw::compile(&GPU, &with_typedef()).unwrap();
    let mut y = [0.0; 10];
    let mut x = Raw { y: y.as_mut_ptr(), v: 0.0 };
    let mut on_device = GPU.upload(&x).unwrap();
    unsafe { kernels.set_to_ten(Grid::new(1, 1), &mut on_device).unwrap() };
    on_device.download_into(&mut x).unwrap();
    assert_eq!((x.v, y), (10.0, ANSWER));
}

#[test]
fn struct_and_its_floats_take_one_device_allocation() {
    let (gpu, probe) = Probe::auto().unwrap();
    let before = probe.allocations().len();
    let _on_device = gpu.upload(&X { y: vec![0.0; 10], v: 0.0 }).unwrap();
    assert_eq!(probe.allocations().len(), before + 1);
}

#[test]
fn compile_error_gives_the_line_in_the_users_source() {
    let line = 1 + SOURCE.lines().position(|line| line.contains("x->y[1]")).unwrap();
    let error = Kernels::compile(&GPU, &SOURCE.replace("x->y[1]", "x->why[1]")).err().unwrap();
    assert!(matches!(error, Error::Compile { .. }), "{error}");
    let place = if GPU.is_emulated() { format!("kernel.cu:{line}:") } else { format!("kernel.cu({line})") };
    assert_says(error, &[&place, "why"]);
}

#[test]
fn asking_for_cuda_with_no_gpu_fails_and_runs_nothing() {
    let finished = child::run(&[("GPUCOPY_DEVICE", "cuda"), ("CUDA_VISIBLE_DEVICES", "")], example::main);
    assert!(!finished.succeeded && !finished.stdout.contains("device:"), "{}", finished.stdout);
    assert_says(finished.stderr, &["Error: ", "GPUCOPY_DEVICE"]);
}
