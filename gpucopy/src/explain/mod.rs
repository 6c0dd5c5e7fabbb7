//! Says what a value would take on a device, with no device. It uses `engine` and `types`.

mod table;
mod tree;

use crate::DeviceCopy;
use crate::engine::plan::Program;
use crate::engine::schedule::WorkerPool;
use crate::engine::upload::{self, Options, Root};
use crate::engine::watching;
use crate::error::{Error, Problem, Result, short_name};
use crate::types::value::Value;
use std::fmt::{self, Debug, Display, Formatter};
use tree::Tree;

/// Lays a value out as an upload would, with no GPU. The result prints as a tree of the fields, with
/// their bytes, pointers and padding, and the total that the device will need.
///
/// ```
/// use gpucopy::DeviceCopy;
///
/// #[derive(DeviceCopy)]
/// struct Signal {
///     channel: u8,
///     samples: Vec<f32>,
/// }
///
/// let explanation = gpucopy::explain(&Signal { channel: 1, samples: vec![0.0; 1000] });
/// println!("{explanation}");
/// assert!(explanation.device_bytes()? >= 4000);
/// # Ok::<(), gpucopy::Error>(())
/// ```
///
/// If an upload would refuse the value, the result prints as that error.
/// [The manual](crate::manual::debugging#what-a-value-takes) shows a report, and how to read it.
pub fn explain<T: Value + ?Sized>(value: &T) -> Explanation {
    Explanation(survey(value))
}

/// What [`explain`] found. For a value that an upload would refuse, it prints as that error.
#[must_use = "this prints nothing until it is displayed"]
pub struct Explanation(Result<Tree>);

impl Explanation {
    /// What [`OnDevice::device_bytes`](crate::OnDevice::device_bytes) would be after an upload. It can differ a little
    /// for a large value, because an upload that is split between threads aligns a few more blocks.
    ///
    /// # Errors
    ///
    /// The error with which an upload would refuse the value.
    pub fn device_bytes(&self) -> Result<usize> {
        self.0.as_ref().map(|tree| tree.device_bytes).map_err(Clone::clone)
    }
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ok(tree) => table::write(tree, f),
            Err(error) => Display::fmt(error, f),
        }
    }
}

impl Debug for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

fn survey<T: Value + ?Sized>(value: &T) -> Result<Tree> {
    let (program, name) = (Program::of(T::Element::SHAPE)?, short_name(std::any::type_name::<T>()));
    if let Some(path) = program.exposed.clone() {
        let message = "is a raw pointer that code outside its module can set, or whose length it can, so `explain` \
                       cannot follow it; make those fields private";
        return Err(Error::Upload { root: name, path, problem: Problem::Exposed, message: message.to_owned() });
    }
    let (start, len) = value.elements();
    let (root, pool) = (Root { program, start, len }, WorkerPool::default());
    let options = Options { guard_bytes: watching::guard_bytes(), ..Options::default() };
    // SAFETY: the value is borrowed, and its module vouches for every raw pointer in it. The image is dropped
    // here, and never packed.
    let measured = unsafe { upload::measure(root, &options, &pool).map(|image| image.size) };
    // SAFETY: as above.
    let surveyed = measured.and_then(|size| Ok((size, unsafe { upload::survey(root, &pool)? })));
    let (size, survey) = surveyed.map_err(|fault| fault.of_upload(name.clone()))?;
    Ok(Tree::new(name, &survey, size))
}
