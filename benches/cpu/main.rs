//! Packing and unpacking on the CPU alone, beside rkyv and `clone`, so that a slowdown shows on a
//! machine with no GPU. It says nothing of a GPU's speed. Every result that is timed is checked.
//!
//! `cargo bench --bench cpu -- [GROUP…] [--quick]`

#[path = "../workloads/options.rs"]
mod options;
#[path = "../workloads/race.rs"]
mod race;
#[path = "../workloads/values/mod.rs"]
mod values;

use gpucopy::Gpu;
use race::{race, timed};
use rkyv::rancor::Error;
use std::time::Duration;
use values::links::Parents;
use values::{
    Order, Sample, arrays, c_strings, c_structs, cells, containers, links, lists, maps, roots, sharing, trees,
};

/// The emulator's memory stands in for the device, so each time includes one more `memcpy`.
fn ours<T: Sample>(gpu: &Gpu, value: &T, old: &mut T) -> Vec<Duration> {
    let mut on_device = gpu.upload(value).unwrap();
    let [times] = race(
        7,
        [&mut || {
            let (pack, ()) = timed(|| on_device.update(value).unwrap());
            old.spoil();
            let (into, ()) = timed(|| on_device.download_into(old).unwrap());
            assert!(old.matches(value));
            let (unpack, new) = timed(|| T::CAN_DOWNLOAD.then(|| on_device.download().unwrap()));
            assert!(new.is_none_or(|new| new.matches(value)));
            [pack, into, unpack]
        }],
    );
    times[..if T::CAN_DOWNLOAD { 3 } else { 2 }].to_vec()
}

fn print(group: &str, name: &str, times: &[Duration]) {
    let cell =
        |index| times.get(index).map_or(String::new(), |time: &Duration| format!("{:.1}", time.as_secs_f64() * 1e3));
    println!("| `{group}` | {name} | {} |", (0..6).map(cell).collect::<Vec<_>>().join(" | "));
}

/// rkyv checks what it reads, as a download does.
macro_rules! beside_others {
    ($gpu:expr, $ty:ty, $make:expr) => {{
        let (value, mut old): ($ty, $ty) = ($make, $make);
        let mut bytes = rkyv::util::AlignedVec::<16>::new();
        let [others] = race(
            7,
            [&mut || {
                bytes.clear();
                let (pack, ()) = timed(|| _ = rkyv::api::high::to_bytes_in::<_, Error>(&value, &mut bytes).unwrap());
                let (unpack, new) = timed(|| rkyv::from_bytes::<$ty, Error>(&bytes).unwrap());
                assert!(new == value);
                drop(new);
                let (clone, new) = timed(|| value.clone());
                assert!(new == value);
                [pack, unpack, clone]
            }],
        );
        [&ours($gpu, &value, &mut old)[..], &others].concat()
    }};
}

fn alone<T: Sample>(gpu: &Gpu, make: impl Fn() -> T) -> Vec<Duration> {
    ours(gpu, &make(), &mut make())
}

/// A name for the command line, a description of the value, and what times it.
type Group = (&'static str, &'static str, fn(&Gpu) -> Vec<Duration>);

const GROUPS: &[Group] = &[
    ("rows", "2^20 rows of 16 `f32`", |gpu| beside_others!(gpu, Vec<Vec<f32>>, arrays::short_rows())),
    ("mixed", "The rows, with five other kinds of field", |gpu| alone(gpu, roots::mixed_rows)),
    ("validate", "The rows, under `validate`", |gpu| alone(gpu, roots::validated_rows)),
    ("strings", "10^6 strings", |gpu| beside_others!(gpu, Vec<String>, arrays::strings(1_000_000))),
    ("chain", "2^20-node chain", |gpu| alone(gpu, || lists::chain(1 << 20, Order::AsWalked))),
    ("tree", "2^20-node tree", |gpu| alone(gpu, || trees::tree(1 << 20, Order::AsWalked))),
    ("shuffled", "2^20-node tree, shuffled", |gpu| alone(gpu, || trees::tree(1 << 20, Order::Shuffled))),
    ("lists", "2^16 lists of 16", |gpu| alone(gpu, || lists::lists(1 << 16, 16))),
    ("branches", "Four levels of structs", |gpu| alone(gpu, trees::branches)),
    ("cvec", "2^20 structs with a `Vec`", |gpu| alone(gpu, || c_structs::with_vecs(1 << 20))),
    ("borrowed", "The same with a borrowed pointer", |gpu| alone(gpu, || c_structs::with_borrowed_pointers(1 << 20))),
    ("owned", "The same with an owned pointer", |gpu| alone(gpu, || c_structs::with_owned_pointers(1 << 20))),
    ("function", "The same with `len_with`", |gpu| alone(gpu, || c_structs::with_length_functions(1 << 20))),
    ("bare", "The same with a `bare` `Vec`", |gpu| alone(gpu, || c_structs::with_bare_vecs(1 << 20))),
    ("cstrings", "10^6 `CString`s", |gpu| alone(gpu, || c_strings::owned(1_000_000))),
    ("chars", "10^6 borrowed C strings", |gpu| alone(gpu, || c_strings::raw(1_000_000))),
    ("eights", "2^20 rows of 8 `f32`", |gpu| alone(gpu, || containers::vecs(1 << 20))),
    ("contiguous", "The same in a `contiguous` type", |gpu| alone(gpu, || containers::inline(1 << 20))),
    ("nulls", "2^16 lists of 16 `Element`s", |gpu| alone(gpu, || links::element_lists(1 << 16, 16, Parents::Null))),
    ("parents", "The same with parents", |gpu| alone(gpu, || links::element_lists(1 << 16, 16, Parents::Set))),
    ("meshes", "2^20 instances of 2^14 meshes", |gpu| alone(gpu, || sharing::scene(1 << 20, 1 << 14))),
    ("enums", "2^20-node enum tree", |gpu| alone(gpu, || trees::expression(1 << 20))),
    ("octree", "2^19-node octree", |gpu| alone(gpu, || trees::octree(1 << 19))),
    ("padded", "2^23 padded structs", |gpu| alone(gpu, || arrays::particles(1 << 23))),
    ("plain", "As many bytes of `f32`", |gpu| alone(gpu, || arrays::floats_as_large_as_particles(1 << 23))),
    ("map", "`HashMap<u64, u64>` of 2^20", |gpu| alone(gpu, || maps::numbers(1 << 20))),
    ("words", "`HashMap<String, Vec<u32>>` of 2^19", |gpu| alone(gpu, || maps::words(1 << 19))),
    ("graph", "2^18 vertices with 2^20 links", |gpu| alone(gpu, || links::graph(1 << 18))),
    ("indices", "The same with indices", |gpu| alone(gpu, || links::indexed_graph(1 << 18))),
    ("terms", "2^18 `Arc`s in 8 levels", |gpu| alone(gpu, || sharing::terms(&links::layered_graph(1 << 18)))),
    ("arcs", "2^20 distinct `Arc`s", |gpu| alone(gpu, || sharing::points::<sharing::ArcPoint>(1 << 20))),
    ("twice", "The same, each with two handles", |gpu| alone(gpu, || sharing::points::<sharing::TwoHandles>(1 << 20))),
    ("boxes", "The same with `Box`", |gpu| alone(gpu, || sharing::points::<sharing::BoxPoint>(1 << 20))),
    ("cells", "Tree of 2^18 `Rc<RefCell>`s", |gpu| alone(gpu, || cells::widgets(1 << 18))),
    ("widgets", "The same with children in a `Vec`", |gpu| alone(gpu, || cells::owned_widgets(1 << 18))),
    ("mask", "2^26 `bool`s", |gpu| alone(gpu, || arrays::mask::<bool>(1 << 26))),
    ("bytes", "As many `u8`s", |gpu| alone(gpu, || arrays::mask::<u8>(1 << 26))),
    ("btrees", "2^16 `BTreeMap`s of 16", |gpu| alone(gpu, || maps::small_maps::<maps::SmallMap>(1 << 16, 16))),
    ("pairs", "The same as `Vec`s of pairs", |gpu| alone(gpu, || maps::small_maps::<maps::Pairs>(1 << 16, 16))),
];

fn main() {
    let groups = options::wanted(GROUPS.iter().map(|&(group, name, run)| (group, (name, run))));
    let gpu = Gpu::emulated().unwrap();
    println!("Milliseconds; gpucopy on {} thread(s)\n", rayon::current_num_threads());
    println!("| Group | Value | Pack | Unpack in place | Unpack | rkyv pack | rkyv unpack | `clone` |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    for (group, (name, run)) in groups {
        print(group, name, &run(&gpu));
    }
}
