//! Headers as files: written, checked for staleness, included together, and linked.

use crate::compilers::{ALL, Compiler, HOST, Project, run};
use crate::nvrtc;
use gpucopy::{DeviceCopy, Error, Header};
use std::fs::{self, File};
use std::time::SystemTime;
use tempfile::TempDir;

#[derive(DeviceCopy)]
struct Point {
    x: f32,
    y: f32,
}

#[derive(DeviceCopy)]
#[device_copy(rename = "Point")]
struct OldPoint {
    y: f32,
    x: f32,
}

#[derive(DeviceCopy)]
struct Line(Point, Point, (usize, u8));

#[derive(DeviceCopy)]
struct Path(Vec<Point>, (u64, u8));

fn header<T: DeviceCopy>() -> Header {
    Header::new().with::<T>().unwrap()
}

fn both(first: Header, second: Header, code: &str) -> Project {
    let main = format!("#include \"first.cuh\"\n#include \"second.cuh\"\n#include \"first.cuh\"\n{code}");
    Project::new(&[("first.cuh", &first.to_string()), ("second.cuh", &second.to_string()), ("main.cu", &main)])
}

#[test]
fn headers_that_share_types_can_be_included_together() {
    let code = "GPUCOPY_DEVICE void join(Line& line, Path& path) { line._0 = path._0[path._1._0 + line._2._0]; }";
    both(header::<Line>(), header::<Path>(), code).assert_compiles(ALL);
}

#[test]
fn two_layouts_under_one_name_are_a_compile_error() {
    both(header::<Point>(), header::<OldPoint>(), "")
        .assert_refused(ALL, &["two headers give `Point` different layouts"]);
}

#[test]
fn a_header_from_another_version_is_a_compile_error() {
    let main = format!("#define GPUCOPY_RUNTIME 1\n{}", Header::new());
    Project::new(&[("main.cu", &main)]).assert_refused(HOST, &["different versions of gpucopy"]);
}

#[test]
fn a_wrapper_builds_a_program_that_knows_nothing_of_gpucopy() {
    #[derive(DeviceCopy)]
    #[device_copy(existing)]
    struct Counter {
        count: i64,
    }
    let program = r#"
        #include <iostream>
        struct Counter { long long count; };
        __device__ long long atomicAdd(long long* to, long long step) {
            return atomicAdd(reinterpret_cast<unsigned long long*>(to), step);
        }
        __global__ void bump(Counter* counter) { atomicAdd(&counter->count, 1); }
        int main() { bump<<<1, 1>>>(nullptr); std::cout << "done\n"; }"#;
    let wrapper = header::<Counter>().wrapping("old code/program.cu").to_string();
    Project::new(&[("main.cu", &wrapper), ("old code/program.cu", program)]).assert_compiles(&[Compiler::Nvcc]);
}

#[test]
fn a_source_that_cannot_be_included_is_a_compile_error() {
    let wrapper = Header::new().wrapping("a\"b.cu").to_string();
    Project::new(&[("main.cu", &wrapper)]).assert_refused(HOST, &["cannot include a file called"]);
}

#[test]
fn fingerprints_survive_though_no_kernel_uses_them() {
    let source = format!("{}\n__global__ void idle() {{}}", header::<Point>());
    let project = Project::new(&[("main.cu", &source)]);
    let from_nvcc = Compiler::Nvcc.command().map(|mut nvcc| {
        run(nvcc.current_dir(project.path()).args(["-O3", "-ptx", "main.cu"])).unwrap();
        fs::read_to_string(project.path().join("main.ptx"))
    });
    let from_nvrtc = nvrtc::compile(&source, project.path());
    for (compiler, ptx) in
        [(Compiler::Nvcc, from_nvcc.map(Result::unwrap)), (Compiler::Nvrtc, from_nvrtc.map(Result::unwrap))]
    {
        match ptx {
            Some(ptx) => assert!(ptx.contains(".u64 gpucopy_layout_Point_"), "{compiler:?}:\n{ptx}"),
            None => compiler.report_missing(),
        }
    }
}

#[test]
fn fingerprints_survive_the_linking_of_two_translation_units() {
    let Some(mut nvcc) = Compiler::Nvcc.command() else { return Compiler::Nvcc.report_missing() };
    let project = Project::new(&[
        (
            "a.cu",
            &format!("{}\n__device__ float f();\n__global__ void a(Line* l) {{ l->_0.x = f(); }}", header::<Line>()),
        ),
        ("b.cu", &format!("{}\n__device__ float f() {{ return (new Point())->x; }}", header::<Path>())),
    ]);
    nvcc.current_dir(project.path()).args(["-rdc=true", "-dlink", "-cubin", "a.cu", "b.cu", "-o", "linked.cubin"]);
    run(&mut nvcc).unwrap();
    let cubin = String::from_utf8_lossy(&fs::read(project.path().join("linked.cubin")).unwrap()).into_owned();
    for name in ["Point", "Line", "Path"] {
        assert!(cubin.contains(&format!("\0gpucopy_layout_{name}_")), "{name} is missing");
    }
}

#[test]
fn write_makes_folders_and_leaves_a_current_file_alone() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("include/point.cuh");
    assert!(header::<OldPoint>().write(&path).unwrap());
    File::options().write(true).open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();

    assert!(!header::<OldPoint>().write(&path).unwrap());
    assert_eq!(fs::metadata(&path).unwrap().modified().unwrap(), SystemTime::UNIX_EPOCH);
    assert!(header::<Point>().write(&path).unwrap());
    assert_eq!(fs::read_to_string(&path).unwrap(), header::<Point>().to_string());
}

#[test]
fn a_stale_header_fails_the_check_with_a_diff() {
    let project = Project::new(&[("point.cuh", &header::<OldPoint>().to_string())]);
    let message = header::<Point>().check(project.path().join("point.cuh")).unwrap_err().to_string();
    for part in ["point.cuh` is stale", "Header::write", "\n+    float x;\n", "\n-    float x;\n"] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn a_header_saved_with_other_line_ends_passes_the_check() {
    let saved = format!("\u{feff}{}", header::<Point>().to_string().replace('\n', "\r\n"));
    let project = Project::new(&[("point.cuh", &saved)]);
    header::<Point>().check(project.path().join("point.cuh")).unwrap();
}

#[test]
fn a_file_that_cannot_be_read_or_written_is_named() {
    let project = Project::new(&[("file", "")]);
    let path = project.path().join("file/point.cuh");
    for error in [Header::new().check(&path).unwrap_err(), Header::new().write(&path).unwrap_err()] {
        assert!(matches!(&error, Error::File { path: named, .. } if *named == path), "{error}");
    }
}
