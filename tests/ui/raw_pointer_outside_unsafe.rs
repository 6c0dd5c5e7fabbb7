use gpucopy::DeviceCopy;

#[derive(DeviceCopy)]
struct Arrays {
    count: u32,
    #[device_copy(len = count * 2)]
    borrowed: *const f32,
    #[device_copy(unsafe(len = count), owned = malloc)]
    owned: *mut f32,
}

fn main() {}
