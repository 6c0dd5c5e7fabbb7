//! Packing and unpacking on the CPU alone, beside rkyv and `clone`, so that a slowdown shows on a
//! machine with no GPU. It says nothing of a GPU's speed. Every result that is timed is checked.
//!
//! `cargo bench --bench cpu -- [GROUP…]`

#[path = "../workloads/race.rs"]
mod race;
#[path = "../workloads/values.rs"]
mod values;

use gpucopy::Gpu;
use race::{is_wanted, race, timed};
use rkyv::rancor::Error;
use std::time::Duration;
use values::{Order, Sample};

/// The emulator's memory stands in for the device, so each time includes one more `memcpy`.
fn ours<T: Sample>(gpu: &Gpu, value: &T, old: &mut T) -> [Duration; 3] {
    let mut on_device = gpu.upload(value).unwrap();
    let [times] = race(
        7,
        [&mut || {
            let (pack, ()) = timed(|| on_device.update(value).unwrap());
            old.spoil();
            let (into, ()) = timed(|| on_device.download_into(old).unwrap());
            let (unpack, new) = timed(|| on_device.download().unwrap());
            assert!(old == value && new == *value);
            [pack, into, unpack]
        }],
    );
    times
}

fn print(name: &str, times: &[Duration]) {
    let cell =
        |index| times.get(index).map_or(String::new(), |time: &Duration| format!("{:.1}", time.as_secs_f64() * 1e3));
    println!("| {name} | {} |", (0..6).map(cell).collect::<Vec<_>>().join(" | "));
}

/// rkyv checks what it reads, as a download does.
macro_rules! beside_others {
    ($gpu:expr, $name:expr, $ty:ty, $make:expr) => {
        if is_wanted($name) {
            let (value, mut old): ($ty, $ty) = ($make, $make);
            let mut bytes = rkyv::util::AlignedVec::<16>::new();
            let [others] = race(
                7,
                [&mut || {
                    bytes.clear();
                    let (pack, ()) =
                        timed(|| _ = rkyv::api::high::to_bytes_in::<_, Error>(&value, &mut bytes).unwrap());
                    let (unpack, new) = timed(|| rkyv::from_bytes::<$ty, Error>(&bytes).unwrap());
                    assert!(new == value);
                    drop(new);
                    let (clone, new) = timed(|| value.clone());
                    assert!(new == value);
                    [pack, unpack, clone]
                }],
            );
            print($name, &[ours($gpu, &value, &mut old), others].concat());
        }
    };
}

/// For types on which rkyv and `clone` recurse.
fn alone<T: Sample>(gpu: &Gpu, name: &str, make: impl Fn() -> T) {
    if is_wanted(name) {
        print(name, &ours(gpu, &make(), &mut make()));
    }
}

fn main() {
    let gpu = &Gpu::emulated().unwrap();
    println!("Milliseconds; gpucopy on {} thread(s)\n", rayon::current_num_threads());
    println!(
        "| Value | Pack | Unpack in place | Unpack | rkyv pack | rkyv unpack | `clone` |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    beside_others!(gpu, "2^20 rows of 16 `f32`", Vec<Vec<f32>>, values::rows(1 << 20, |_| 16));
    beside_others!(gpu, "10^6 strings", Vec<String>, values::strings(1_000_000));
    alone(gpu, "2^20-node chain", || values::chain(1 << 20, Order::AsWalked));
    alone(gpu, "2^20-node tree", || values::tree(1 << 20, Order::AsWalked));
    alone(gpu, "2^20-node tree, shuffled", || values::tree(1 << 20, Order::Shuffled));
    alone(gpu, "2^16 lists of 16", || values::lists(1 << 16, 16));
    alone(gpu, "Four levels of structs", values::branches);
}
