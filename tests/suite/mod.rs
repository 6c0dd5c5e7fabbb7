//! What the test programs have in common: one device, the size of the work, and a check for leaks.

#![allow(dead_code, reason = "each program uses a part")]

pub mod lasting;

use gpucopy::Gpu;
use lasting::Lasting;

pub static GPU: Lasting<Gpu> = Lasting::new(|| Gpu::auto().unwrap());

/// For a test that makes devices of its own. CUDA ends a context with its last user, and takes 200 ms
/// or more to make the next.
pub fn keep_the_context() {
    let _: &Gpu = &GPU;
}

/// `small` where kernels are slow: on the emulator, and with `GPUCOPY_TEST_SMALL`, which is for a sanitizer.
pub fn sized<T>(small: T, full: T) -> T {
    if GPU.is_emulated() || wants_small() { small } else { full }
}

pub fn wants_small() -> bool {
    std::env::var_os("GPUCOPY_TEST_SMALL").is_some_and(|setting| !setting.is_empty() && setting != "0")
}
