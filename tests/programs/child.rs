//! Runs a program in a process of its own, to see what it and its kernels print and write. The child
//! is this binary, told to run only the current test.

use crate::GPU;
use std::fmt::Debug;
use std::os::fd::AsRawFd;
use std::process::{self, Command};
use std::{env, io, thread};
use tempfile::TempDir;

const IS_CHILD: &str = "GPUCOPY_TEST_CHILD";

pub struct Finished {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
    /// Where it ran.
    pub folder: TempDir,
}

impl Finished {
    /// The lines after the one that names the device, which every program must print.
    #[track_caller]
    pub fn lines(&self) -> Vec<&str> {
        assert!(self.succeeded, "{}{}", self.stdout, self.stderr);
        let (_, rest) = self.stdout.split_once(&format!("device: {}\n", *GPU)).expect("the device is named");
        rest.lines().collect()
    }
}

/// In the child, the test's first call of this runs `main` and ends the process.
pub fn run<E: Debug>(variables: &[(&str, &str)], main: impl FnOnce() -> Result<(), E>) -> Finished {
    if env::var_os(IS_CHILD).is_some() {
        process::exit(main().inspect_err(|error| eprintln!("Error: {error:?}")).is_err().into());
    }
    let folder = TempDir::new().unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env(IS_CHILD, "1")
        .envs(variables.iter().copied())
        .current_dir(&folder)
        .output()
        .unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(stdout.contains("running 1 test"), "the child ran no test: {stdout}{stderr}");
    Finished { succeeded: output.status.success(), stdout, stderr, folder }
}

/// Asserts that `main` stops at its first line, and says nothing, when its output has no reader.
#[track_caller]
pub fn assert_ends_quietly_on_a_closed_pipe<E: Debug>(main: impl FnOnce() -> Result<(), E>) {
    let finished = run(&[], || {
        let (_, writer) = io::pipe().unwrap();
        assert_eq!(unsafe { libc::dup2(writer.as_raw_fd(), libc::STDOUT_FILENO) }, libc::STDOUT_FILENO);
        main()
    });
    assert_eq!((finished.succeeded, finished.stderr.as_str()), (false, ""));
}
