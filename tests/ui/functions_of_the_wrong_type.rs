use gpucopy::DeviceCopy;

#[derive(DeviceCopy)]
#[device_copy(validate = is_valid)]
struct Mesh {
    #[device_copy(skip(default = String::new))]
    count: u32,
    #[device_copy(skip(default = std::mem::zeroed))]
    needs_unsafe: Box<u8>,
}

fn is_valid(_: &Mesh) -> bool {
    true
}

#[derive(DeviceCopy)]
#[device_copy(validate = keep)]
struct Kept(u8);

fn keep(_: &'static Kept) -> Result<(), String> {
    Ok(())
}

fn main() {}
