//! The groups of the benchmark, and the runs of them that the command line asks for.

mod arrays;
mod bare;
mod by_hand;
mod chart;
mod edits;
mod examples;
mod heap;
mod layouts;
mod loops;
#[path = "../../workloads/options.rs"]
mod options;
#[path = "../../workloads/race.rs"]
mod race;
mod report;
mod saving;
mod scaling;
#[cfg(feature = "mpi")]
mod sending;
mod structures;
mod twins;
#[path = "../../workloads/values/mod.rs"]
mod values;

use bare::Bare;
use gpucopy::Gpu;
use options::has_flag;
use report::Report;
use rkyv::rancor::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;

struct Bench {
    gpu: Gpu,
    bare: Bare,
    report: Report,
}

/// For scripts/nvcc-kernels.sh, since no test compiles these.
fn write_kernels(folder: &Path) {
    let programs = [
        ("builders", heap::Builders::header(), heap::SOURCE),
        ("layouts", layouts::Layouts::header(), layouts::SOURCE),
        ("loops", loops::Loops::header(), loops::SOURCE),
    ];
    for (name, header, source) in programs {
        std::fs::create_dir_all(folder.join(name)).unwrap();
        std::fs::write(folder.join(name).join("main.cu"), format!("{}\n{source}", header.unwrap())).unwrap();
    }
}

/// A name for the command line, and what it runs.
type Group = (&'static str, fn(&mut Bench));

const GROUPS: &[Group] = &[
    // `run` times this one itself, before it creates a context.
    ("first-upload", |_| ()),
    ("array", arrays::one_large),
    ("member", arrays::one_member),
    ("rows", structures::rows),
    ("per-pointer", structures::per_pointer),
    ("strings", structures::strings),
    ("chain", structures::chains),
    ("tree", structures::trees),
    ("forest", structures::forests),
    ("mixed", twins::mixed_rows),
    ("validate", twins::validated_rows),
    ("borrowed", twins::borrowed_pointers),
    ("owned", twins::owned_pointers),
    ("recorded", twins::recorded_lengths),
    ("c-strings", twins::c_strings),
    ("contiguous", twins::contiguous),
    ("parents", twins::parents),
    ("padded", twins::padded_structs),
    ("enums", structures::enum_tree),
    ("octree", structures::octree),
    ("meshes", structures::meshes),
    ("map", structures::number_map),
    ("words", structures::word_map),
    ("graph", twins::graph),
    ("shared-graph", twins::shared_graph),
    ("arcs", twins::distinct_arcs),
    ("cells", twins::cell_tree),
    ("mask", twins::mask),
    ("btrees", twins::small_maps),
    ("columns", layouts::columns),
    ("hashed-kernels", layouts::hashed_kernels),
    ("hashed-transfers", layouts::hashed_transfers),
    ("x_t", loops::x_t),
    ("steps", loops::steps),
    ("edits", edits::run),
    ("pipeline", loops::pipeline),
    ("no-allocator", heap::against_no_allocator),
    ("heap-reuse", heap::reuse),
    ("built-in-heap", heap::against_built_in),
    ("built-lists", heap::built_lists),
    ("restore-arrays", saving::plain_arrays),
    ("save-scene", saving::scene),
    ("save-lists", saving::lists),
    #[cfg(feature = "mpi")]
    ("send", sending::run),
    ("barnes-hut", examples::barnes_hut::run),
    ("ray-tracer", examples::ray_tracer::run),
    ("word-index", examples::word_index::run),
    ("scaling", scaling::rows_and_chains),
];

/// `--quick` leaves these groups out, unless the command line names them.
const SLOW_GROUPS: [&str; 2] = ["per-pointer", "built-in-heap"];

/// The flag that makes this program write one run's figures to a file, and print no tables.
const SAVE_RUN: &str = "--save-run=";

fn value_of(flag: &str) -> Option<String> {
    std::env::args().find_map(|argument| Some(argument.strip_prefix(flag)?.to_owned()))
}

/// A group that panics is reported as failed, and the others still run.
fn run(groups: &[Group]) -> Report {
    let mut report = Report::default();
    if groups.iter().any(|group| group.0 == "first-upload") {
        loops::first_upload(&mut report);
    }
    let gpu = Gpu::cuda(0).expect("the benchmark needs a GPU");
    report.title = format!("{gpu}, {} host threads", rayon::current_num_threads());
    let mut bench = Bench { bare: Bare::new(), gpu, report };
    for &(name, group) in groups {
        let (time, result) = race::timed(|| catch_unwind(AssertUnwindSafe(|| group(&mut bench))));
        eprintln!("`{name}` {} in {time:.1?}", if result.is_ok() { "ran" } else { "FAILED" });
        bench.report.failed.extend(result.is_err().then(|| name.to_owned()));
    }
    bench.report
}

/// Each of several runs has its own process, so that none inherits another's host heap or built-in heap.
fn run_in_child() -> Report {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(std::env::args().skip(1)).arg(format!("{SAVE_RUN}{}", file.path().display()));
    assert!(child.status().unwrap().success(), "a run ended early");
    let mut bytes = rkyv::util::AlignedVec::<16>::new();
    bytes.extend_from_slice(&std::fs::read(file.path()).unwrap());
    rkyv::from_bytes::<Report, Error>(&bytes).unwrap()
}

pub fn all() {
    if let Some(folder) = value_of("--write-kernels=") {
        return write_kernels(folder.as_ref());
    }
    if has_flag(loops::FIRST_UPLOAD) {
        return loops::first_upload_child();
    }
    #[cfg(feature = "mpi")]
    if has_flag(sending::RANK) {
        return sending::rank();
    }
    let mut groups = options::wanted(GROUPS.iter().copied());
    groups.retain(|(name, _)| !has_flag("--quick") || !SLOW_GROUPS.contains(name) || has_flag(name));
    if let Some(path) = value_of(SAVE_RUN) {
        return std::fs::write(path, rkyv::to_bytes::<Error>(&run(&groups)).unwrap()).unwrap();
    }
    let report = match value_of("--runs=").map_or(Ok(1), |runs| runs.parse()) {
        Ok(1) => run(&groups),
        Ok(runs @ 2u32..) => Report::median_of(&(0..runs).map(|_| run_in_child()).collect::<Vec<_>>()),
        _ => {
            eprintln!("--runs takes a whole number above 0, as in --runs=3");
            std::process::exit(2);
        }
    };
    report.print();
    if let Some(path) = value_of("--chart=") {
        std::fs::write(&path, chart::svg(&report)).expect("the chart's folder must exist");
    }
    if !report.failed.is_empty() {
        std::process::exit(1);
    }
}
