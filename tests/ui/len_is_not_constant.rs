use gpucopy::DeviceCopy;

static mut COUNT: usize = 4;

#[derive(DeviceCopy)]
struct Array {
    #[device_copy(unsafe(len = COUNT))]
    data: *mut f32,
}

fn main() {}
