//! Checks that a value is used as a type that is laid out as the one that it was uploaded as.
//!
//! `OnDevice` and its views are covariant, so safe code can coerce them to a supertype. Types that differ in a lifetime
//! have one shape. But `for<'a> fn(&'a u8)` and `fn(&'static u8)` can have impls of their own, and so adapters with
//! different device forms.

use crate::engine::plan::Program;
use crate::error::{Error, Result, short_name};
use crate::types::shape::Shape;

#[inline]
pub(super) fn require_same_form(uploaded: &'static Shape, used: &'static Shape) -> Result<()> {
    if uploaded.id() == used.id() { Ok(()) } else { compare(uploaded, used) }
}

#[cold]
fn compare(uploaded: &'static Shape, used: &'static Shape) -> Result<()> {
    let [ours, theirs] = [Program::of(uploaded)?, Program::of(used)?].map(|program| {
        let layouts: Vec<_> = program.plans.iter().map(|plan| (plan.stride, plan.align)).collect();
        let forms: Vec<_> = program.adapters.iter().map(|adapter| program.plans[adapter.form_plan].signature).collect();
        (layouts, forms)
    });
    if ours == theirs {
        return Ok(());
    }
    let message = format!(
        "the value was uploaded as its subtype `{}`, which is laid out differently on the device; \
         use it as that type, or `update` it",
        short_name(uploaded.name())
    );
    Err(Error::Type { name: short_name(used.name()), message })
}
