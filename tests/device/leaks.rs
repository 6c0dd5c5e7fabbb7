//! The suite's own check for leaks, which runs as each program exits.

#![cfg(target_os = "linux")]

use crate::child;
use crate::suite::lasting::Lasting;
use gpucopy::{Gpu, OnDevice};

fn upload() -> OnDevice<[u8]> {
    Gpu::emulated().unwrap().upload(&[7; 100_000][..]).unwrap()
}

#[test]
fn a_forgotten_value_fails_the_program_and_a_lasting_one_does_not() {
    static KEPT: Lasting<OnDevice<[u8]>> = Lasting::new(upload);
    if child::is_child() {
        assert_eq!(KEPT.download().unwrap().len(), 100_000);
        return std::mem::forget(std::env::var_os("FORGET").map(|_| upload()));
    }
    child::passes(&mut child::command());
    let folder = tempfile::tempdir().unwrap();
    let output = child::command().env("FORGET", "1").current_dir(&folder).output().unwrap();
    let text = child::text(&output);
    assert!(!output.status.success() && text.contains("1 passed") && text.contains("still hold blocks"), "{text}");
}
