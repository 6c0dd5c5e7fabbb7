//! The values that the benchmarks copy.

pub mod arrays;
pub mod c_strings;
pub mod c_structs;
pub mod cells;
pub mod containers;
pub mod links;
pub mod lists;
pub mod maps;
pub mod roots;
pub mod sharing;
pub mod trees;

use gpucopy::DeviceCopy;
use rayon::prelude::*;

/// A value that a benchmark can check after a download.
pub trait Sample: DeviceCopy {
    /// Whether `download` can make a new value of this type.
    const CAN_DOWNLOAD: bool = true;

    /// Changes the contents and keeps the allocations, so that a download that does nothing is caught.
    fn spoil(&mut self);

    /// Whether it is a true copy of `original`, with the same links and the same sharing.
    fn matches(&self, original: &Self) -> bool;
}

/// Threads spoil and check a vector in pieces of at least this size.
const PIECE_BYTES: usize = 4096;

impl<T: Sample + Send + Sync> Sample for Vec<T> {
    const CAN_DOWNLOAD: bool = T::CAN_DOWNLOAD;

    fn spoil(&mut self) {
        let spoil = |piece: &mut [T]| piece.iter_mut().for_each(T::spoil);
        let piece_len = PIECE_BYTES / size_of::<T>();
        if self.len() <= piece_len { spoil(self) } else { self.par_chunks_mut(piece_len).for_each(spoil) }
    }

    fn matches(&self, original: &Self) -> bool {
        let matches = |(a, b): (&[T], &[T])| a.iter().zip(b).fold(true, |all, (a, b)| all & a.matches(b));
        let piece_len = PIECE_BYTES / size_of::<T>();
        if self.len() != original.len() {
            false
        } else if self.len() <= piece_len {
            matches((self, original))
        } else {
            self.par_chunks(piece_len).zip(original.par_chunks(piece_len)).all(matches)
        }
    }
}

/// In which order the nodes of a linked value were allocated.
#[derive(Clone, Copy)]
pub enum Order {
    AsWalked,
    Shuffled,
}

fn boxes<T>(count: usize, order: Order, make: impl Fn(u64) -> T) -> Vec<Box<T>> {
    let mut boxes: Vec<_> = (0..count as u64).map(|i| Box::new(make(i))).collect();
    // The allocator hands freed memory out in any order.
    boxes.sort_unstable_by_key(|node| (&raw const **node).addr());
    if let Order::Shuffled = order {
        fastrand::Rng::with_seed(3).shuffle(&mut boxes);
    }
    boxes
}
