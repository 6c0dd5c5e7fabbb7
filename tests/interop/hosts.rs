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

/// Defines `Mixed`, which holds a library's own buffers, the kernels `Ours`, and their `PTX`.
macro_rules! kernels_over {
    ($buffer:ident) => {
        #[derive(gpucopy::DeviceCopy)]
        struct Mixed<'a> {
            input: &'a $buffer<u32>,
            output: &'a mut $buffer<u32>,
            shared: std::sync::Arc<$buffer<u32>>,
            total: u32,
        }

        gpucopy::kernels! {
            struct Ours {
                fn advance(buffers: &mut crate::hosts::Buffers);
                fn combine(mixed: &mut Mixed<'_>);
            }
        }

        static PTX: std::sync::LazyLock<String> = std::sync::LazyLock::new(crate::hosts::build_ptx::<Mixed>);

        #[test]
        fn the_kernels_compile_against_the_librarys_buffers() -> gpucopy::Result<()> {
            let kernels = Ours::compile(&gpucopy::Gpu::emulated()?, crate::hosts::SOURCE)?;
            assert!(format!("{kernels:?}").contains("combine"));
            Ok(())
        }
    };
}
pub(crate) use kernels_over;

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
