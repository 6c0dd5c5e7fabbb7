//! Grids, and the launches that are refused.

use crate::suite::lasting::Lasting;
use crate::{GPU, assert_says};
use gpucopy::testing::{Call, Probe};
use gpucopy::{Error, Gpu, Grid, Result};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

gpucopy::kernels! {
    struct Grids {
        fn measure(sizes: &mut [u32]);
        fn use_shared(out: &mut u32, words: u32);
    }
}

const SOURCE: &str = "
    __global__ void measure(uint32_t* sizes) {
        if (atomicAdd(sizes, 1) != 0) return;
        uint32_t all[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
        for (int i = 0; i < 6; ++i) sizes[1 + i] = all[i];
    }

    __global__ void use_shared(uint32_t* out, uint32_t words) {
        extern __shared__ uint32_t shared[];
        for (uint32_t i = threadIdx.x; i < words; i += blockDim.x) shared[i] = i;
        __syncthreads();
        if (threadIdx.x == 0) *out = shared[words - 1];
    }";

static GRIDS: Lasting<Grids> = Lasting::new(|| Grids::compile(&GPU, SOURCE).unwrap());

/// The number of threads, and then the six sizes.
fn measure(grid: Grid) -> Result<Vec<u32>> {
    let mut sizes = GPU.upload([0u32; 7].as_slice())?;
    unsafe { GRIDS.measure(grid, &mut sizes)? };
    sizes.download()
}

#[track_caller]
fn assert_refused(grid: Grid, phrases: &[&str]) {
    let error = measure(grid).unwrap_err();
    assert!(matches!(&error, Error::Launch { kernel, .. } if kernel == "measure"), "{error}");
    assert_says(&error, phrases);
}

#[test]
fn the_kernel_sees_the_grid_that_was_asked_for() -> Result<()> {
    assert_eq!(measure(Grid::threads(1000))?, [1024, 4, 1, 1, 256, 1, 1]);
    assert_eq!(measure(Grid::threads(1000).block(100))?, [1000, 10, 1, 1, 100, 1, 1]);
    assert_eq!(measure(Grid::new(10, 100))?, [1000, 10, 1, 1, 100, 1, 1]);
    assert_eq!(measure(Grid::new((2, 3), (4, 5, 6)))?, [720, 2, 3, 1, 4, 5, 6]);
    Ok(())
}

#[test]
fn no_threads_launch_nothing() -> Result<()> {
    assert_eq!(measure(Grid::threads(0))?, [0; 7]);
    Ok(())
}

#[test]
fn a_block_of_no_threads_is_refused() {
    assert_refused(Grid::new(1, 0), &["no threads"]);
    assert_refused(Grid::threads(5).block(0), &["no threads"]);
}

#[test]
fn oversized_blocks_and_grids_are_refused() {
    assert_refused(Grid::new(1, 2048), &["block", "too large", "1024"]);
    assert_refused(Grid::new((1, 70_000), 1), &["grid", "too large", "65535"]);
    assert_refused(Grid::threads(usize::MAX), &["grid", "too large"]);
}

#[test]
fn too_much_shared_memory_is_refused() {
    assert_refused(Grid::threads(1).shared_bytes(1 << 30), &["shared memory", "ask for less"]);
}

#[test]
fn shared_memory_above_48_kib_needs_no_further_step() -> Result<()> {
    let mut out = GPU.upload(&0u32)?;
    unsafe { GRIDS.use_shared(Grid::new(1, 64).shared_bytes(60_000), &mut out, 15_000)? };
    assert_eq!(out.download()?, 14_999);
    Ok(())
}

#[test]
fn a_value_or_a_stream_of_another_gpu_is_refused() -> Result<()> {
    let other = Gpu::emulated()?;
    let error = unsafe { GRIDS.use_shared(Grid::threads(1), &mut other.upload(&0u32)?, 1) }.unwrap_err();
    assert_says(&error, &["`use_shared`", "`out`", "another `Gpu`"]);
    let error = unsafe { GRIDS.use_shared(Grid::threads(1).on(&other.stream()?), &mut GPU.upload(&0u32)?, 1) };
    assert_says(&error.unwrap_err(), &["stream", "another `Gpu`"]);
    Ok(())
}

#[test]
fn kernels_that_cannot_fault_are_queued_with_one_driver_call_on_any_stream() -> Result<()> {
    let (gpu, probe) = Probe::auto()?;
    let kernels = Grids::compile(&gpu, SOURCE)?;
    let mut work = [(gpu.stream()?, gpu.upload(&[0u32; 7])?), (gpu.stream()?, gpu.upload(&[0u32; 7])?)];
    for _ in 0..2 {
        probe.take_counts();
        for (stream, sizes) in &mut work {
            unsafe { kernels.measure(Grid::threads(1).on(stream), sizes)? };
        }
    }
    assert_eq!((probe.counts().of(Call::Launch), probe.counts().total()), (2, 2));
    Ok(())
}

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call goes to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_repeated_launch_allocates_nothing_on_the_host() -> Result<()> {
    let kernels = crate::lists::Lists::compile(&GPU, crate::lists::SOURCE)?;
    let mut lists = crate::lists::upload(1, &[]);
    let mut allocations = |_| {
        let before = ALLOCATIONS.get();
        unsafe { kernels.push(Grid::threads(1), &mut lists, 0, 1).unwrap() };
        ALLOCATIONS.get() - before
    };
    // Other tests' launches may enlarge the device's own lists now and then.
    assert_eq!((0..10).map(&mut allocations).min(), Some(0));
    Ok(())
}
