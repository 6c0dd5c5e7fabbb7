use gpucopy::DeviceCopy;

#[derive(DeviceCopy)]
#[device_copy(exisiting, skip, transparent)]
struct Settings {
    #[device_copy(skpi)]
    handle: *mut u8,
    #[device_copy(readonly, namespace = "a")]
    table: Vec<u8>,
    #[device_copy(unsafe(length = 4))]
    data: *mut u8,
    #[device_copy(default = Vec::new)]
    cache: Vec<u8>,
}

#[derive(DeviceCopy)]
enum Mode {
    #[device_copy(skip)]
    Off,
}

fn main() {}
