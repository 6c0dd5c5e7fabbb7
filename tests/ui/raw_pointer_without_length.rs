use gpucopy::DeviceCopy;

#[derive(DeviceCopy)]
struct Screen {
    width: u32,
    pxp: *mut u8,
    #[device_copy(unsafe(len = width))]
    rows: *mut *mut u8,
    names: Vec<*const u8>,
}

// No error here: `Screen` still implements the trait.
#[derive(DeviceCopy)]
struct Desk(Screen);

fn main() {}
