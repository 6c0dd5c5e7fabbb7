//! Values with links, sharing, raw pointers or checked fields, against gpucopy's own time on a plainer
//! twin of each.

use super::Bench;
use super::race::race;
use super::report::Bar;
use super::structures::{MILLION, PHASES, with_gpucopy};
use super::values::links::{self, Parents};
use super::values::{Sample, arrays, c_strings, c_structs, cells, containers, maps, roots, sharing};
use std::time::Duration;

const ROUNDS: usize = 7;

/// The times of the value, and of its twin. Each is made twice, so that the old value lies in memory as
/// the first does.
fn race_twins<T: Sample, U: Sample>(
    bench: &Bench,
    make: impl Fn() -> T,
    make_twin: impl Fn() -> U,
) -> [[Duration; 3]; 2] {
    let (gpu, value, mut old, twin, mut old_twin) = (&bench.gpu, make(), make(), make_twin(), make_twin());
    race(ROUNDS, [&mut || with_gpucopy(gpu, &value, &mut old), &mut || with_gpucopy(gpu, &twin, &mut old_twin)])
}

/// The bar is for upload and `download_into`.
fn compare<T: Sample, U: Sample>(
    bench: &mut Bench,
    (name, make): (&str, impl Fn() -> T),
    (baseline, make_twin): (&str, impl Fn() -> U),
    bar: Bar,
) {
    let [ours, theirs] = race_twins(bench, make, make_twin);
    for (phase, bar) in [bar, bar, Bar::None].into_iter().enumerate().take(if T::CAN_DOWNLOAD { 3 } else { 2 }) {
        bench.report.add(format!("{name}, {}", PHASES[phase]), ours[phase], baseline, theirs[phase], bar);
    }
}

pub fn mixed_rows(bench: &mut Bench) {
    let name = "The rows beside an `Arc`, a `Mutex`, a `Link`, a map and an adapted field";
    compare(bench, (name, roots::mixed_rows), ("the rows alone", arrays::short_rows), Bar::AtMost(1.15));
}

pub fn validated_rows(bench: &mut Bench) {
    let [ours, [up, into, down]] = race_twins(bench, roots::validated_rows, arrays::short_rows);
    let baselines = [
        ("the rows alone", up, Bar::AtMost(2.0)),
        ("`download` and `download_into` of the rows alone", down + into, Bar::AtMost(2.0)),
        ("the rows alone", down, Bar::None),
    ];
    for (phase, (baseline, theirs, bar)) in baselines.into_iter().enumerate() {
        bench.report.add(format!("The rows under `validate`, {}", PHASES[phase]), ours[phase], baseline, theirs, bar);
    }
}

const WITH_VEC: (&str, fn() -> Vec<c_structs::VecRecord>) = ("the same with `Vec`", || c_structs::with_vecs(1 << 20));

pub fn borrowed_pointers(bench: &mut Bench) {
    let value = ("2^20 C structs with a borrowed pointer to 8 `f64`", || c_structs::with_borrowed_pointers(1 << 20));
    compare(bench, value, WITH_VEC, Bar::AtMost(2.0));
}

pub fn owned_pointers(bench: &mut Bench) {
    let value = ("2^20 C structs with an owned pointer to 8 `f64`", || c_structs::with_owned_pointers(1 << 20));
    compare(bench, value, WITH_VEC, Bar::AtMost(2.0));
}

pub fn recorded_lengths(bench: &mut Bench) {
    let value = ("2^20 structs with a `bare` `Vec` of 8 `f64`", || c_structs::with_bare_vecs(1 << 20));
    compare(bench, value, WITH_VEC, Bar::AtMost(2.0));
    let value = ("2^20 C structs with a borrowed pointer and `len_with`", || c_structs::with_length_functions(1 << 20));
    compare(bench, value, WITH_VEC, Bar::AtMost(2.0));
}

pub fn c_strings(bench: &mut Bench) {
    let strings = ("`String`s", || arrays::strings(MILLION));
    compare(bench, ("2^20 `CString`s of 4 to 24 bytes", || c_strings::owned(MILLION)), strings, Bar::AtMost(2.0));
    compare(bench, ("2^20 borrowed `nul_terminated` strings", || c_strings::raw(MILLION)), strings, Bar::AtMost(2.0));
}

pub fn contiguous(bench: &mut Bench) {
    let value = ("2^20 `contiguous` containers of 8 `f32`", || containers::inline(MILLION));
    compare(bench, value, ("`Vec`s", || containers::vecs(MILLION)), Bar::AtMost(2.0));
}

pub fn parents(bench: &mut Bench) {
    let lists = |parents| move || links::element_lists(1 << 16, 16, parents);
    let value = ("2^16 lists of 16 `Element`s with parents", lists(Parents::Set));
    compare(bench, value, ("null parents", lists(Parents::Null)), Bar::AtMost(3.0));
}

pub fn padded_structs(bench: &mut Bench) {
    const LEN: usize = 1 << 23;
    let structs = bench.gpu.upload(&arrays::particles(LEN / 64)).unwrap().device_bytes();
    let plain = bench.gpu.upload(&arrays::floats_as_large_as_particles(LEN / 64)).unwrap().device_bytes();
    assert!(structs.abs_diff(plain) < plain / 100, "the structs take {structs} bytes, and the plain array {plain}");
    let value = ("2^23 structs with a `bool`, an enum, an `Option` and padding", || arrays::particles(LEN));
    compare(bench, value, ("a plain array", || arrays::floats_as_large_as_particles(LEN)), Bar::AtMost(1.5));
}

pub fn graph(bench: &mut Bench) {
    let value = ("Graph of 2^18 vertices with 1 to 7 `Link`s each", || links::graph(1 << 18));
    compare(bench, value, ("the same with indices", || links::indexed_graph(1 << 18)), Bar::None);
}

pub fn shared_graph(bench: &mut Bench) {
    let indexed = || links::layered_graph(1 << 18);
    let value = ("Graph of 2^18 `Arc`s in 8 levels", || sharing::terms(&indexed()));
    compare(bench, value, ("the same with indices", indexed), Bar::None);
}

pub fn cell_tree(bench: &mut Bench) {
    let value = ("Tree of 2^18 `Rc<RefCell>`s with `Weak` parents", || cells::widgets(1 << 18));
    compare(bench, value, ("children in a `Vec`, and no parents", || cells::owned_widgets(1 << 18)), Bar::None);
}

pub fn mask(bench: &mut Bench) {
    let bytes = ("as many `u8`s", || arrays::mask::<u8>(1 << 26));
    compare(bench, ("2^26 `bool`s", || arrays::mask::<bool>(1 << 26)), bytes, Bar::None);
}

pub fn distinct_arcs(bench: &mut Bench) {
    let boxes = ("the same with `Box`", || sharing::points::<sharing::BoxPoint>(MILLION));
    compare(bench, ("2^20 distinct `Arc`s", || sharing::points::<sharing::ArcPoint>(MILLION)), boxes, Bar::None);
    let value = ("2^20 `Arc`s with two handles each", || sharing::points::<sharing::TwoHandles>(MILLION));
    compare(bench, value, boxes, Bar::None);
}

pub fn small_maps(bench: &mut Bench) {
    let value = ("2^16 `BTreeMap`s of 16", || maps::small_maps::<maps::SmallMap>(1 << 16, 16));
    compare(bench, value, ("`Vec`s of pairs", || maps::small_maps::<maps::Pairs>(1 << 16, 16)), Bar::None);
}
