//! Shapes compiled for walking: flat lists of copy runs and pointer steps, made once for each root
//! type. It uses `types` alone.

mod cache;
mod compile;
mod containers;
mod follow;
mod graph;
mod hash;
mod key;
mod length;
mod numbers;
mod program;
mod projection;
mod reach;
mod recorded;
mod steps;
mod table;

pub(crate) use containers::{ColumnsStep, MapStep};
pub(crate) use follow::{Count, Follow, RowLensRule};
pub(crate) use graph::{DropFacts, is_laid_out_alike, reachable, signature};
pub(crate) use key::{Key, SortingBytes};
pub(crate) use length::{Formula, LengthOperand, Side, join_row_lens, read_integer, split_row_lens, terminated_len};
pub(crate) use numbers::{NumberEnum, Spare};
pub(crate) use program::{
    AdaptedType, Choice, Class, FixedArray, Number, ObjectKind, Op, Plan, Program, Sharing, Site, Step,
};
pub(crate) use reach::reach_of;
pub(crate) use recorded::{LengthCursor, LengthLog, RecordedLengths};
pub(crate) use table::{EMPTY, FIRST_KEY_MARK, HashLayout, KeySearch, LOCKED, TableHeader, field_numbered};
