//! Choosing a device, and the CUDA backend's own logic, against the stand-in driver of driver.cpp.
//! With `cust` the driver is linked, so no stand-in can take its place.

use crate::child;
use gpucopy::Gpu;
use std::fs;
use std::process::Command;

/// What the calling test prints in a child that has the stand-in for a driver, under each environment.
fn with_stand_in<const N: usize>(environments: [&[(&str, &str)]; N]) -> [String; N] {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("driver.cpp"), include_str!("driver.cpp")).unwrap();
    let arguments = ["-shared", "-fPIC", "driver.cpp", "-o", "libcuda.so.1"];
    assert!(Command::new("c++").args(arguments).current_dir(&folder).status().unwrap().success());
    environments.map(|environment| {
        let mut command = child::command();
        child::passes(
            command
                .env("LD_LIBRARY_PATH", folder.path())
                .env_remove("GPUCOPY_DEVICE")
                .envs(environment.iter().copied()),
        )
    })
}

#[test]
fn auto_takes_the_emulator_only_if_told_to_or_there_is_no_card() {
    if child::is_child() {
        return println!("{:?}", Gpu::auto());
    }
    let on_card =
        |name| if cfg!(feature = "cudarc") { name } else { "built with no CUDA backend; turn on its feature" };
    let cases: [(&[_], _); 9] = [
        (&[], on_card("Ok(Gpu(Stand-in (cuda:0)))")),
        (&[("GPUCOPY_DEVICE", "cuda:1")], on_card("Ok(Gpu(Stand-in (cuda:1)))")),
        (&[("GPUCOPY_DEVICE", "emulated")], "Ok(Gpu(emulator"),
        (&[("INIT_CODE", "100")], "Ok(Gpu(emulator"),
        (&[("INIT_CODE", "100"), ("GPUCOPY_DEVICE", "cuda")], "Err(the CUDA driver finds no GPU; check"),
        (&[("INIT_CODE", "34"), ("GPUCOPY_DEVICE", "cuda")], "Err(there is no CUDA driver"),
        (&[("INIT_CODE", "803")], "Err(the CUDA driver cannot start: error 803"),
        (&[("GPUCOPY_DEVICE", "cuda:2")], "Err(there is no GPU 2: there are 2, `cuda:0` to `cuda:1`"),
        (&[("GPUCOPY_DEVICE", "opencl")], "Err(GPUCOPY_DEVICE is `opencl`, which names no device"),
    ];
    for (text, (environment, expected)) in with_stand_in(cases.map(|case| case.0)).iter().zip(cases) {
        assert!(text.contains(expected), "{environment:?}: {text}");
    }
}

#[cfg(feature = "cudarc")]
#[test]
fn each_call_runs_in_its_own_context_and_leaves_the_threads_alone() {
    if child::is_child() {
        let streams = [0, 1].map(|index| Gpu::cuda(index).unwrap().stream().unwrap());
        [0, 1, 0, 1].into_iter().for_each(|index| streams[index].wait().unwrap());
        return std::thread::scope(|scope| drop(scope.spawn(|| streams[1].wait().unwrap())));
    }
    let [text] = with_stand_in([&[]]);
    let calls: Vec<_> =
        text.lines().filter(|line| line.starts_with(['r', 's']) && !line.starts_with("running")).collect();
    assert_eq!(calls, ["retain 0", "set 100", "retain 1", "set 101", "release 0", "release 1"]);
}

#[cfg(feature = "cudarc")]
#[test]
fn only_a_sticky_code_loses_the_context_and_then_for_every_gpu_over_it() {
    if child::is_child() {
        let [gpu, same, other] = [0, 0, 1].map(|index| Gpu::cuda(index).unwrap());
        let error = gpu.stream().unwrap().wait().unwrap_err();
        return println!("{error}; same {}, other {}", same.stream().is_ok(), other.stream().is_ok());
    }
    let [passing, sticky] = with_stand_in([&[("WAIT_CODE", "1")], &[("WAIT_CODE", "721")]]);
    assert!(
        passing.contains("`cuStreamSynchronize` failed with error 1: words (NAME); same true, other true"),
        "{passing}"
    );
    assert!(sticky.contains("lost, because of error 721") && sticky.contains("same false, other true"), "{sticky}");
}

#[cfg(feature = "cudarc")]
#[test]
fn out_of_memory_gives_the_bytes_that_the_driver_has_free() {
    if child::is_child() {
        return println!("{}", Gpu::cuda(0).unwrap().upload(&1u32).err().unwrap());
    }
    let [text] = with_stand_in([&[("ALLOCATE_CODE", "2")]]);
    assert!(text.contains("bytes were asked for and 3 are free"), "{text}");
}

#[cfg(feature = "cudarc")]
#[test]
fn a_copy_from_the_stack_is_waited_for_only_on_a_card_that_could_read_it_later() {
    if child::is_child() {
        let _value = Gpu::cuda(0).unwrap().stream().unwrap().upload(&1u32).unwrap();
        return eprint!("returned ");
    }
    let [staged, direct] = with_stand_in([&[], &[("HOST_PAGE_TABLES", "1")]]);
    assert!(staged.contains("copy returned") && direct.contains("copy wait returned"), "{staged}\n{direct}");
}

#[cfg(feature = "cudarc")]
#[test]
fn code_that_the_driver_refuses_gets_its_remedy_and_its_log_whenever_that_shows() {
    gpucopy::kernels! {
        struct Idle {
            fn idle();
        }
    }
    if child::is_child() {
        // The variable is the first thing that `load` looks up.
        let ptx = ".version 7.0\n.target sm_75\n.global .u64 gpucopy_rust_version;\n.entry idle() { ret; }\n";
        return println!("{}", Idle::load(&Gpu::cuda(0).unwrap(), ptx.as_bytes()).unwrap_err());
    }
    let cases: [(&[_], _); 5] = [
        (&[("LOAD_CODE", "218")], "with CUDA 12.4 or earlier\nthe log"),
        (&[("LOAD_CODE", "221")], "install its `libnvidia-ptxjitcompiler`"),
        (&[("LOAD_CODE", "223")], "unset CUDA_DISABLE_PTX_JIT"),
        (&[("LOAD_CODE", "2")], "call `Gpu::trim`, or see what else `nvidia-smi` shows on the card\nthe log"),
        (&[("LOOK_UP_CODE", "209")], "it has no code for Stand-in"),
    ];
    for (text, (environment, expected)) in with_stand_in(cases.map(|case| case.0)).iter().zip(cases) {
        assert!(text.contains(expected), "{environment:?}: {text}");
    }
}
