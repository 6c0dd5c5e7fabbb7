//! Runs a closure as the body of an emulated kernel, on the real uploaded bytes and the real heap.

use gpucopy::__private::mirror::{EmulatedThread, enter};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

pub const SOURCE: &str = include_str!("calling.cu");

struct Body<'a, A> {
    closure: &'a (dyn Fn(A) + Sync),
    has_panicked: AtomicBool,
}

extern "C" fn run<A: Copy>(thread: &EmulatedThread, body: &Body<'_, A>, argument: &A) {
    // SAFETY: calling.cu describes its own thread, and the closures hold nothing that needs a drop.
    let outcome = catch_unwind(AssertUnwindSafe(|| unsafe { enter(thread, || (body.closure)(*argument)) }));
    body.has_panicked.fetch_or(outcome.is_err(), Ordering::Relaxed);
}

/// `launch` must start `call<A>` with the two numbers, and wait for it.
pub fn in_kernel<A: Copy>(
    launch: impl FnOnce(u64, u64) -> gpucopy::Result<()>,
    closure: impl Fn(A) + Sync,
) -> gpucopy::Result<()> {
    let body = Body { closure: &closure, has_panicked: false.into() };
    let result = launch(run::<A> as *const () as u64, &raw const body as u64);
    assert!(!body.has_panicked.into_inner(), "the kernel's body panicked");
    result
}
