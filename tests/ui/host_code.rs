use gpucopy::DeviceCopy;

trait Shape {}

#[derive(DeviceCopy)]
struct Scene {
    shapes: Vec<Box<dyn Shape>>,
    shade: fn(f32) -> f32,
    #[device_copy(skip)]
    on_done: Option<Box<dyn Fn()>>,
}

fn main() {}
