//! The example programs give the right answers, on the device that `GPUCOPY_DEVICE` names. Each module
//! includes its example's own source.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each block launches a kernel that was written for its test")]

mod barnes_hut;
mod child;
mod foo_array;
mod linked_lists;
mod list_classes;
mod ray_tracer;
mod screen;
#[path = "../suite/mod.rs"]
mod suite;
mod vertex_field;
mod word_index;
mod x_t;

use suite::{GPU, sized};

#[track_caller]
fn assert_says(text: impl ToString, phrases: &[&str]) {
    let text = text.to_string();
    for phrase in phrases {
        assert!(text.contains(phrase), "`{phrase}` is not in: {text}");
    }
}
