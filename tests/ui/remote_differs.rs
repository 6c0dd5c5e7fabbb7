use gpucopy::DeviceCopy;

mod sys {
    pub struct Point {
        pub x: f32,
        pub y: f32,
    }

    pub struct Name<'a>(pub &'static str, pub &'a str);

    pub enum Figure {
        Point,
        Circle(Box<[f32; 1]>),
    }

    pub enum Mode {
        Off = 1,
    }

    pub union Bits {
        pub flag: bool,
        pub byte: u8,
    }
}

#[derive(DeviceCopy)]
#[device_copy(remote = "sys::Point")]
struct OtherType {
    x: f32,
    y: i32,
}

#[derive(DeviceCopy)]
#[device_copy(remote = "sys::Point")]
struct MissingField {
    x: f32,
}

#[derive(DeviceCopy)]
#[device_copy(remote = "sys::Point")]
struct ExtraField {
    x: f32,
    y: f32,
    z: f32,
}

#[derive(DeviceCopy)]
#[device_copy(remote = "sys::Name")]
struct ShorterLifetime<'a>(&'a str, &'a str);

#[derive(DeviceCopy)]
#[device_copy(remote = "sys::Figure")]
enum MissingVariant {
    Point,
}

#[derive(DeviceCopy)]
#[device_copy(remote = "sys::Figure")]
enum Coercible {
    Point,
    Circle(Box<[f32]>),
}

#[derive(DeviceCopy)]
#[device_copy(remote = "sys::Mode")]
enum OtherDiscriminant {
    Off,
}

#[derive(DeviceCopy)]
#[device_copy(remote = "sys::Bits")]
struct Union {
    flag: bool,
}

fn main() {}
