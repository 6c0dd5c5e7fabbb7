//! Every row of the manual's table of types: uploaded, read and changed by a kernel, and downloaded.

#[macro_use]
mod launch;

mod c_structs;
mod cases;
mod checks;
mod containers;
mod enums;
mod library;
mod maps;
mod roles;
mod sharing;
#[path = "../suite/mod.rs"]
mod suite;
mod values;
