//! Runs kernels that are written in Rust: `types/` is shared, and `kernels/` is built to PTX.
//!
//! Build it with `scripts/build-rust-kernel.sh`. It needs a GPU, since the emulator runs no PTX.

use gpucopy::{Gpu, Grid};
use sorter_types::{Filter, Job, Node, Summary};
use std::error::Error;

gpucopy::kernels! {
    struct Sorter {
        #[allocates(grow)]
        fn sort(jobs: Slice<&mut [Job]>, filter: Filter);
        fn select(job: &Job, ranks: Slice<&mut [i32]>);
    }
}

// The script sets both, so that the workspace still builds without a nightly toolchain.
#[cfg(has_ptx)]
const PTX: Option<&str> = Some(include_str!(env!("RUST_KERNEL_PTX")));
#[cfg(not(has_ptx))]
const PTX: Option<&str> = None;

fn main() -> Result<(), Box<dyn Error>> {
    let ptx = PTX.ok_or("this binary has no kernels; build it with scripts/build-rust-kernel.sh")?;
    let gpu = Gpu::auto()?;
    let sorter = Sorter::load(&gpu, ptx)?;

    let jobs: Vec<_> = (0..20_000).map(job).collect();
    let filter = Filter { odd_only: true, at_least: Some(-40) };
    let mut on_device = gpu.upload(jobs.as_slice())?;
    // Far too little, so the launch has to grow it.
    on_device.reserve_heap(1 << 20)?;
    // SAFETY: each thread changes one job.
    unsafe { sorter.sort(Grid::threads(jobs.len()), &mut on_device, filter)? };
    let sorted = on_device.download()?;
    if let Some(wrong) = (0..jobs.len()).find(|&index| sorted[index] != sort_on_host(&jobs[index], filter)) {
        return Err(format!("the GPU and the host disagree about {:?}", sorted[wrong]).into());
    }
    println!("{gpu} sorted {} jobs as the host does, in {} bytes of heap", jobs.len(), on_device.heap_used()?);

    let longest = sorted.iter().max_by_key(|job| job.sorted.len()).ok_or("there are no jobs")?;
    let count = longest.sorted.len() as i32;
    let (job, mut ranks) = (gpu.upload(longest)?, gpu.upload(&[0, count][..])?);
    // SAFETY: each thread changes its own ranks.
    match unsafe { sorter.select(Grid::threads(2), &job, &mut ranks) } {
        Err(error) if error.to_string().contains("sort.rs") => println!("a rank past the end is a panic: {error}"),
        other => return Err(format!("a rank past the end gave {other:?}").into()),
    }

    ranks.update(&[0, count / 2, count - 1])?;
    // SAFETY: the same.
    unsafe { sorter.select(Grid::new(1, 2), &job, &mut ranks)? };
    let keys = ranks.download()?;
    if keys != [0, count / 2, count - 1].map(|rank| longest.sorted[rank as usize]) {
        return Err(format!("{keys:?} are the wrong keys of {longest:?}").into());
    }
    println!("the GPU works on: the least, median and greatest keys of {} are {keys:?}", longest.name);
    Ok(())
}

fn job(number: u32) -> Job {
    let key = |index: u32| ((number * 64 + index).wrapping_mul(2_654_435_761) >> 24) as i32 % 151 - 75;
    let keys = (0..number % 64).map(key).collect();
    Job { name: format!("job {number}"), keys, tree: None, sorted: Vec::new(), summary: Summary::Empty }
}

fn sort_on_host(job: &Job, filter: Filter) -> Job {
    let is_kept = |&key: &i32| filter.at_least.is_none_or(|least| key >= least) && (key % 2 != 0 || !filter.odd_only);
    let mut sorted: Vec<_> = job.keys.iter().copied().filter(is_kept).collect();
    let tree = tree_of(&sorted);
    sorted.sort();
    let summary = match sorted[..] {
        [] => Summary::Empty,
        [.., most] => Summary::Keys {
            range: (sorted[0], most),
            mean: f64::from(sorted.iter().sum::<i32>()) / sorted.len() as f64,
        },
    };
    Job { name: format!("{} (sorted)", job.name), keys: job.keys.clone(), tree, sorted, summary }
}

/// The tree that inserting these keys in order makes.
fn tree_of(keys: &[i32]) -> Option<Box<Node>> {
    let key = *keys.first()?;
    let those = |side| keys.iter().copied().filter(|other| other.cmp(&key) as i8 == side).collect::<Vec<_>>();
    Some(Box::new(Node { key, count: those(0).len() as u32, left: tree_of(&those(-1)), right: tree_of(&those(1)) }))
}
