//! The transfer engine: what it refuses, what it moves, and how it holds up.

// It is first, so that the other samples have its macros.
#[macro_use]
mod sample;

mod arranged;
mod c_combinations;
mod c_edits;
mod c_hazards;
mod c_parts;
mod c_sample;
mod checked_arrays;
#[path = "../device/child.rs"]
mod child;
mod columns;
mod copies;
mod depth;
mod dropped_values;
mod edit_costs;
mod edit_model;
mod edited_memory;
mod forgery;
mod hashed;
mod image;
mod lab;
mod large_objects;
mod many_arrays;
mod model;
mod neighbours;
mod old_values;
mod overlap;
mod parts;
mod properties;
mod refused_downloads;
mod refused_edits;
mod refused_restores;
mod refused_uploads;
mod saved;
mod saved_formats;
mod shared_graphs;
mod streams;
#[path = "../suite/mod.rs"]
mod suite;
mod ties;
mod traffic;
mod tree_sample;
mod users_code;
mod volume;
mod world;
