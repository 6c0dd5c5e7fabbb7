//! What the walks of `upload` and `download` have in common: batches, side tables, paths, and host
//! values whose type is known only as a shape. It uses `plan` and `schedule`.

mod addresses;
mod arenas;
mod array;
mod batch;
mod buffers;
mod copy;
mod counted;
mod dispose;
mod dropper;
mod links;
mod objects;
mod owned;
mod pages;
mod paths;
mod pointer;
mod prefetch;
mod ranges;
mod raw;
mod strip;
mod work;

pub(crate) use addresses::{AddressList, AddressMap};
pub(crate) use array::{allocate, free};
pub(crate) use batch::{BATCH, Batch, InlinedMap};
pub(crate) use buffers::{StableRoom, TempBuffer};
pub(crate) use copy::{copy_bytes, copy_each, copy_short, copy_spaced};
pub(crate) use counted::{UNUSUAL, counted_arrays, raw_arrays};
pub(crate) use links::LinkMaps;
pub(crate) use objects::{ObjectKey, ObjectTables, ObjectView};
pub(crate) use owned::{Garbage, Owned};
pub(crate) use pages::{HUGE_PAGE, advise_huge_pages, aligned_pieces, zeroed_atomics, zeroed_atomics_on};
pub(crate) use paths::{At, Fault, NO_INDEX, PathTree, Place, WalkPosition, join_paths};
pub(crate) use pointer::{DevicePtr, HostPtr, MOST_BYTES};
pub(crate) use prefetch::{
    AHEAD, prefetch, prefetch_ahead, prefetch_for_writing, prefetch_header, prefetch_node, prefetch_run_ahead, tiles,
};
pub(crate) use ranges::{RangeSet, are_disjoint, union_of};
pub(crate) use strip::{Element, Strip};
pub(crate) use work::{ElementQueue, Next, WorkList, gather};
