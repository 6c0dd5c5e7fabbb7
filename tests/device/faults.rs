use crate::child;
use crate::launching::{emulated_error, kernel, run_on};
use gpucopy::{Error, Gpu, Grid};

#[test]
fn a_failed_assertion_is_an_error_that_names_the_kernel() {
    if !child::is_child() {
        return drop(child::passes(&mut child::command()));
    }
    let error = run_on(&Gpu::auto().unwrap(), &kernel("assert(t != 3);"), Grid::new(1, 8), 1).unwrap_err();
    assert!(error.to_string().contains("kernel `run` failed") && error.to_string().contains("assert"), "{error}");
}

#[test]
fn the_emulator_says_which_assertion_failed_in_which_thread() {
    let error = emulated_error("__syncthreads();\nassert(t + blockIdx.y != 8);", Grid::new((1, 2), 8));
    let expected = "failed the assertion `t + blockIdx.y != 8` at kernel.cu:2, in thread (7, 0, 0) of block (0, 1, 0)";
    assert_eq!(error, format!("kernel `run` {expected}"));
}

#[test]
fn a_crash_on_the_emulator_names_the_kernel_and_the_thread() {
    if child::is_child() {
        let deep = "__device__ int deep(volatile int* above) { volatile int here[64] = {*above}; return deep(here) + here[1]; }";
        let body = format!("if (t == 5 && blockIdx.x == 1) {};", std::env::var("STATEMENT").unwrap());
        return drop(run_on(&Gpu::emulated().unwrap(), &(deep.to_owned() + &kernel(&body)), Grid::new(2, 8), 1));
    }
    let mut cases =
        vec![("*(int*)(size_t)(*out + 64) = 1", "access at 0x40"), ("*out = deep(out)", "stack overflowed")];
    cases.extend(cfg!(target_arch = "x86_64").then_some(("*out = t / *out", "division by zero")));
    for (statement, cause) in cases {
        let folder = tempfile::tempdir().unwrap();
        let output = child::command().env("STATEMENT", statement).current_dir(&folder).output().unwrap();
        let text = child::text(&output);
        assert!(text.contains("kernel `run` crashed the emulator in thread (5, 0, 0) of block (1, 0, 0)"), "{text}");
        assert!(text.contains(cause) && !output.status.success(), "{text}");
    }
}

#[test]
fn a_host_stack_overflow_is_still_reported_after_a_kernel_has_run() {
    fn deep(depth: u64) -> u64 {
        if std::hint::black_box(true) { std::hint::black_box(deep(depth + 1)) + 1 } else { depth }
    }
    if child::is_child() {
        run_on(&Gpu::emulated().unwrap(), &kernel(""), Grid::new(1, 1), 1).unwrap();
        deep(0);
    }
    let folder = tempfile::tempdir().unwrap();
    let text = child::text(&child::command().current_dir(&folder).output().unwrap());
    assert!(text.contains("has overflowed its stack") && !text.contains("crashed the emulator"), "{text}");
}

#[test]
fn after_a_wild_write_on_a_gpu_every_call_names_the_kernel() {
    let gpu = Gpu::auto().unwrap();
    if gpu.is_emulated() {
        return eprintln!("not run: it needs a GPU");
    }
    if !child::is_child() {
        return drop(child::passes(&mut child::command()));
    }
    let (value, stream, other) = (gpu.upload(&vec![1; 1 << 20]).unwrap(), gpu.stream().unwrap(), Gpu::auto().unwrap());
    let first = run_on(&gpu, &kernel("*(int*)(size_t)(*out + 64) = 1;"), Grid::new(1, 1), 1).unwrap_err();
    for error in [Some(first), value.download().err(), stream.wait().err(), gpu.upload(&1).err(), other.stream().err()]
    {
        assert!(
            matches!(&error, Some(Error::ContextLost { kernel: Some(name), code: 700, .. }) if name == "run"),
            "{error:?}"
        );
    }
}
