//! An array of a class that the kernel's source defines.

#[path = "../../examples/foo_array.rs"]
mod example;

use crate::{GPU, assert_says, child};
use example::{Foo, Kernels, SOURCE};
use gpucopy::{Error, Grid};

#[test]
fn all_hundred_threads_in_range_see_zero() {
    assert_eq!(child::run(&[], example::main).lines(), ["100 of the 100 threads in range saw getVal() == 0"]);
}

#[test]
fn each_thread_in_range_sees_its_own_object_and_the_others_write_nothing() {
    let foos = GPU.upload(&(0..100).map(|val| Foo { val }).collect::<Vec<_>>()).unwrap();
    let mut seen = GPU.upload(&vec![-1; 1000]).unwrap();
    unsafe { Kernels::compile(&GPU, SOURCE).unwrap().read_values(Grid::new(10, 100), &foos, 100, &mut seen).unwrap() };
    assert_eq!(seen.download().unwrap(), (0..100).chain([-1; 900]).collect::<Vec<_>>());
}

#[test]
fn kernel_that_takes_a_pointer_to_pointers_does_not_compile_and_is_named() {
    let source = SOURCE.replace("const Foo* foos", "Foo** foos").replace("foos[i].", "foos[i]->");
    let error = Kernels::compile(&GPU, &source).err().unwrap();
    let Error::Compile { message, .. } = &error else { panic!("{error}") };
    assert_says(message, &["`read_values`"]);
    assert_says(error, &["const Foo* for foos"]);
}
