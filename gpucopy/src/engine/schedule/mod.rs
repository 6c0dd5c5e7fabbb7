//! Shares the work of a transfer between threads. It uses no other part of the engine.

mod pool;
mod share;
mod sort;

pub(crate) use pool::{Idle, Scope, WorkerPool};
pub(crate) use share::{LIST_CAPACITY, MOST_EFFORT, Stop, Walked, Worker, share, spare_items};
pub(crate) use sort::sort_by_key;
