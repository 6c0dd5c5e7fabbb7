use gpucopy::DeviceCopy;

#[derive(DeviceCopy)]
#[device_copy(existing, methods = "void f();")]
#[device_copy(existing = "Settings.h")]
struct Settings {
    #[device_copy(read_only, read_only)]
    twice: u8,
    #[device_copy(skip, opaque, len = 4)]
    absent: Vec<u8>,
    #[device_copy(read_only, write_only)]
    neither: Vec<u8>,
    #[device_copy(len = 4, keep_capacity)]
    bare: Vec<u8>,
}

#[derive(DeviceCopy)]
#[device_copy(existing)]
enum Figure {
    Circle(f32),
}

#[derive(DeviceCopy)]
#[device_copy(methods = "void f();")]
enum Mode {
    Off,
}

fn main() {}
