use gpucopy::DeviceCopy;

#[derive(DeviceCopy)]
#[device_copy(rename = "A {}; struct B", namespace = "a::", existing = "a.h\"\n#define B")]
struct Injected {
    #[device_copy(rename = "a::b")]
    qualified: u8,
    #[device_copy(rename = "taken")]
    first: u8,
    taken: u8,
}

#[derive(DeviceCopy)]
enum Mode {
    #[device_copy(rename = "Same")]
    Off,
    #[device_copy(rename = "Same")]
    On,
    #[device_copy(rename = "2D")]
    Flat,
}

fn main() {}
