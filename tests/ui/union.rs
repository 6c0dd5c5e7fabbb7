use gpucopy::DeviceCopy;

#[derive(DeviceCopy)]
union Bits {
    float: f32,
    integer: u32,
}

#[derive(DeviceCopy)]
struct Holder(Bits);

fn main() {}
