use gpucopy::DeviceCopy;

#[derive(DeviceCopy)]
#[device_copy(rename = Other, bound = "T DeviceCopy", validate)]
struct Settings {
    #[device_copy]
    bare: u8,
    #[device_copy(read_only = true, "skip")]
    flag: u8,
    #[device_copy(skip = make)]
    cache: u8,
}

fn main() {}
