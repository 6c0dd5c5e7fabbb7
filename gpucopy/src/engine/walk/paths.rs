//! The paths in errors. Only the second walk of a value that looks faulty records them.

use super::batch::BATCH;
use crate::error::{Error, Problem};

/// The index of something that is no array's element.
pub(crate) const NO_INDEX: usize = usize::MAX;

/// An entry in a [`PathTree`]. Those that were reached earlier are less.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Place(usize);

/// A part of one element of the block at `place`.
#[derive(Clone, Copy)]
pub(crate) struct At {
    pub place: Place,
    pub index: usize,
    pub label: &'static str,
}

/// The way from the root to each place that a walk has been.
#[derive(Default)]
pub(crate) struct PathTree(Vec<At>);

impl PathTree {
    pub fn add(&mut self, at: At) -> Place {
        if at.index == NO_INDEX && at.label.is_empty() {
            return at.place;
        }
        self.0.push(at);
        Place(self.0.len())
    }

    /// How a message about another place names this one.
    pub fn mention(&self, place: Place) -> String {
        let path = self.path(place);
        if path.is_empty() { "the value itself".to_owned() } else { format!("`{path}`") }
    }

    /// The steps that lead to `place`, last first.
    pub fn back_from(&self, place: Place) -> impl Iterator<Item = &At> {
        let entry = |place: Place| place.0.checked_sub(1).map(|index| &self.0[index]);
        std::iter::successors(entry(place), move |at| entry(at.place))
    }

    pub fn is_inside(&self, place: Place, outer: Place) -> bool {
        self.back_from(place).any(|at| at.place == outer)
    }

    /// As in `[3].head.next.n1.parent`. A long repeat is counted, as `(.next × 999)`, and the middle
    /// of a path that is still too long is left out.
    pub fn path(&self, place: Place) -> String {
        const SPELLED: usize = 8;
        const ENDS: usize = 24;
        let mut repeats: Vec<(&At, usize)> = Vec::new();
        for at in self.back_from(place) {
            match repeats.last_mut() {
                Some((last, count)) if (last.index, last.label) == (at.index, at.label) => *count += 1,
                _ => repeats.push((at, 1)),
            }
        }
        let spell = |&(at, count): &(&At, usize)| {
            let step = if at.index == NO_INDEX { at.label.to_owned() } else { format!("[{}]{}", at.index, at.label) };
            if count <= SPELLED { step.repeat(count) } else { format!("({step} × {count})") }
        };
        let join = |repeats: &[(&At, usize)]| repeats.iter().rev().map(spell).collect::<String>();
        let path = match repeats.len().checked_sub(2 * ENDS) {
            Some(1..) => format!("{} … {}", join(&repeats[repeats.len() - ENDS..]), join(&repeats[..ENDS])),
            _ => join(&repeats),
        };
        path.strip_prefix('.').map_or(path.clone(), str::to_owned)
    }
}

/// Where a walk is. While paths are recorded, a batch has one element, so one position describes it.
pub(crate) struct WalkPosition {
    tree: Option<PathTree>,
    pub at: At,
}

impl WalkPosition {
    pub fn new(records_paths: bool) -> Self {
        let at = At { place: Place::default(), index: NO_INDEX, label: "" };
        WalkPosition { tree: records_paths.then(PathTree::default), at }
    }

    #[inline(always)]
    pub fn records_paths(&self) -> bool {
        self.tree.is_some()
    }

    /// How many elements the walk may take at once.
    #[inline(always)]
    pub fn batch_len(&self) -> usize {
        if self.records_paths() { 1 } else { BATCH }
    }

    #[inline(always)]
    pub fn place(&mut self) -> Place {
        self.tree.as_mut().map_or(Place::default(), |tree| tree.add(self.at))
    }

    /// Moves inside the current part. Returns what `at` must be set back to.
    #[inline(always)]
    pub fn enter(&mut self) -> At {
        let inside = At { place: self.place(), index: NO_INDEX, label: "" };
        std::mem::replace(&mut self.at, inside)
    }

    /// A fault of the current part. Its path is empty unless paths are recorded.
    pub fn fault(&mut self, problem: Problem, message: String) -> Fault {
        let place = self.place();
        Fault { path: self.tree.as_ref().map_or_else(String::new, |tree| tree.path(place)), problem, message }
    }

    pub fn into_tree(self) -> PathTree {
        self.tree.unwrap_or_default()
    }
}

pub(crate) fn join_paths(outer: &str, inner: &str) -> String {
    let dot = if outer.is_empty() || inner.is_empty() || inner.starts_with(['[', '(']) { "" } else { "." };
    format!("{outer}{dot}{inner}")
}

/// What a walk refused.
pub(crate) struct Fault {
    pub path: String,
    pub problem: Problem,
    /// The rest of a sentence that starts with the path.
    pub message: String,
}

impl Fault {
    pub fn of_upload(self, root: String) -> Error {
        Error::Upload { root, path: self.path, problem: self.problem, message: self.message }
    }

    pub fn of_save(self, root: String) -> Error {
        Error::Save { root, path: self.path, problem: self.problem, message: self.message }
    }

    pub fn of_restore(self, root: String) -> Error {
        Error::Restore { root, path: self.path, problem: self.problem, message: self.message }
    }

    pub fn of_download(self, root: String) -> Error {
        Error::Download { root, path: self.path, problem: self.problem, message: self.message }
    }
}
