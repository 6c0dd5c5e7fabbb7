//! The C++ runtime by itself.

use crate::compilers::{ALL, Compiler, Project};
use gpucopy::Header;

macro_rules! files {
    ($($name:literal),*) => {
        [$((concat!("gpucopy/", $name, ".cuh"), include_str!(concat!("../../gpucopy/include/gpucopy/", $name, ".cuh")))),*]
    };
}

const FILES: &[(&str, &str)] = &files![
    "atomics",
    "bytes",
    "checks",
    "config",
    "fault",
    "heap",
    "heap_blocks",
    "heap_warp",
    "layout",
    "map",
    "matches",
    "option",
    "order",
    "slice",
    "string",
    "vec"
];

#[test]
fn each_file_compiles_alone_without_warnings() {
    for (name, _) in FILES {
        let main = format!("#include \"{name}\"\n");
        Project::new(&[FILES, &[("main.cu", &main)]].concat()).assert_compiles(ALL);
    }
}

#[test]
fn the_containers_work_in_host_code_with_no_bad_access_or_leak() {
    let project =
        Project::new(&[("runtime.cuh", &Header::new().to_string()), ("main.cu", include_str!("containers.cu"))]);
    project.assert_runs(Compiler::Gcc, &["-fsanitize=address,undefined", "-fno-sanitize-recover"]);
    project.assert_runs(Compiler::Clang, &["-O2"]);
}
