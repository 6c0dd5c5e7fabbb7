//! What the tests of cust and of cudarc share: the kernels, built by nvcc.

use gpucopy::{DeviceCopy, Header};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

pub const SOURCE: &str = include_str!("../../kernels/interop/hosts.cu");

#[derive(DeviceCopy, Debug, PartialEq)]
pub struct Buffers {
    pub now: Vec<u32>,
    pub next: Vec<u32>,
    pub steps: u32,
}

impl Buffers {
    pub fn new() -> Self {
        Buffers { now: vec![1, 2, 3], next: vec![0; 3], steps: 0 }
    }
}

fn find_nvcc() -> Option<PathBuf> {
    let named = ["CUDA_PATH", "CUDA_HOME", "CUDA_LIBRARY_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let toolkits = named.chain(["/usr/local/cuda".into()]).map(|toolkit| toolkit.join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).chain(toolkits).map(|folder| folder.join("nvcc")).find(|nvcc| nvcc.is_file())
}

/// The kernels, given the library's own `Mixed`.
pub fn build_ptx<Mixed: DeviceCopy>() -> String {
    let folder = tempfile::tempdir().unwrap();
    let header = Header::new().with::<Buffers>().and_then(Header::with::<Mixed>).unwrap();
    header.wrapping("hosts.cu").write(folder.path().join("main.cu")).unwrap();
    fs::write(folder.path().join("hosts.cu"), SOURCE).unwrap();
    let mut nvcc = Command::new(find_nvcc().expect("these tests need nvcc"));
    let output = nvcc.args(["-std=c++17", "-arch=sm_75", "-ptx", "main.cu"]).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    fs::read_to_string(folder.path().join("main.ptx")).unwrap()
}
