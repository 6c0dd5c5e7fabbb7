use gpucopy::{Field, field};

struct View<'a> {
    rows: &'a [Option<&'a u8>],
}

fn shortened<'short>() -> Field<View<'static>, &'short u8> {
    field!(View<'static>, rows[0]?)
}

fn main() {}
