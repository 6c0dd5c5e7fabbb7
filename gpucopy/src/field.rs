//! Typed paths to the parts of a value.

use core::fmt;
use core::marker::PhantomData;
use core::ops::{Bound, RangeBounds};

/// Names a part of a type, for `upload_field` and for reading or writing part of an uploaded value.
///
/// The path is written as in Rust, and the compiler checks it. `?` steps into an `Option`, and a
/// range can be the last step.
///
/// ```
/// # use gpucopy::{DeviceCopy, field};
/// #[derive(DeviceCopy)]
/// struct Node {
///     samples: Vec<f32>,
///     next: Option<Box<Node>>,
/// }
///
/// let i = 3;
/// let sample = field!(Node, next?.samples[i]);
/// assert_eq!(sample.to_string(), "next?.samples[3]");
/// let first_ten = field!(Node, samples[..10]);
/// ```
#[macro_export]
macro_rules! field {
    ($($path:tt)*) => { $crate::__field!($crate; $($path)*) };
}

/// The way from a `Root` to a `Part` inside it. [`field!`](crate::field!) makes one.
pub struct Field<Root: ?Sized, Part: ?Sized> {
    steps: [Step; MAX_STEPS],
    len: usize,
    // Invariant in both, so that a part is read and written with the lifetimes that the root gave it.
    types: PhantomData<fn(*mut Root) -> *mut Part>,
}

// Inline, so that a path in a loop allocates nothing.
const MAX_STEPS: usize = 12;

/// One step of a path.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Step {
    Name(&'static str),
    Index(usize),
    Range(Bound<usize>, Bound<usize>),
    Some,
}

impl Step {
    /// A step to some of an array's elements.
    pub fn range(range: impl RangeBounds<usize>) -> Self {
        Step::Range(range.start_bound().cloned(), range.end_bound().cloned())
    }
}

impl<Root: ?Sized, Part: ?Sized> Field<Root, Part> {
    /// The function only gives the type; whoever follows the steps checks it against the shapes.
    ///
    /// # Safety
    ///
    /// The function takes the same steps, which shows that the caller may name each field on the way.
    #[doc(hidden)]
    pub unsafe fn new_unchecked<const N: usize>(_: fn(&Root) -> &Part, path: [Step; N]) -> Self {
        const { assert!(N <= MAX_STEPS, "a `field!` path has at most 12 steps") };
        let mut steps = [Step::Some; MAX_STEPS];
        steps[..N].copy_from_slice(&path);
        Field { steps, len: N, types: PhantomData }
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps[..self.len]
    }
}

impl<Root: ?Sized, Part: ?Sized> Clone for Field<Root, Part> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Root: ?Sized, Part: ?Sized> Copy for Field<Root, Part> {}

impl<Root: ?Sized, Part: ?Sized> fmt::Display for Field<Root, Part> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Steps(self.steps()).fmt(f)
    }
}

/// Prints a path.
pub(crate) struct Steps<'a>(pub &'a [Step]);

impl fmt::Display for Steps<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Name(name) if position == 0 => f.write_str(name)?,
                Step::Name(name) => write!(f, ".{name}")?,
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Some => f.write_str("?")?,
                Step::Range(start, end) => {
                    match start {
                        Bound::Included(start) => write!(f, "[{start}..")?,
                        Bound::Excluded(before) => write!(f, "[{before} + 1..")?,
                        Bound::Unbounded => f.write_str("[..")?,
                    }
                    match end {
                        Bound::Included(last) => write!(f, "={last}]")?,
                        Bound::Excluded(end) => write!(f, "{end}]")?,
                        Bound::Unbounded => f.write_str("]")?,
                    }
                }
            }
        }
        Ok(())
    }
}
