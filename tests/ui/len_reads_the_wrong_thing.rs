use gpucopy::DeviceCopy;

const SCALE: f32 = 2.0;

#[derive(DeviceCopy)]
struct Image {
    width: u32,
    ratio: f32,
    #[device_copy(skip)]
    hidden: u32,
    #[device_copy(len = widht * depth)]
    missing: Vec<u8>,
    #[device_copy(len = missing)]
    pointer: Vec<u8>,
    #[device_copy(len = hidden)]
    skipped: Vec<u8>,
    #[device_copy(len = ratio)]
    float_field: Vec<u8>,
    #[device_copy(len = width * SCALE)]
    float_constant: Vec<u8>,
    #[device_copy(len = width as f64)]
    float_cast: Vec<u8>,
    #[device_copy(len = 1.5)]
    float_literal: Vec<u8>,
    #[device_copy(len = "width")]
    quoted: Vec<u8>,
    #[device_copy(len = width.pow(2) % 3)]
    call: Vec<u8>,
}

#[derive(DeviceCopy)]
struct Nine(u8, u8, u8, u8, u8, u8, u8, u8, u8, #[device_copy(
    len = self.0 + self.1 + self.2 + self.3 + self.4 + self.5 + self.6 + self.7 + self.8
)] Vec<u8>);

fn main() {}
