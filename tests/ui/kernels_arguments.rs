use gpucopy::{DeviceCopy, Grid, OnDevice};

#[derive(DeviceCopy)]
struct Screen {
    width: u32,
}

gpucopy::kernels! {
    struct Painter {
        fn paint(screen: &mut Screen);
    }
}

unsafe fn host_value(painter: &Painter, mut screen: Screen) {
    let _ = unsafe { painter.paint(Grid::threads(1), &mut screen) };
}

unsafe fn shared_for_mutable(painter: &Painter, screen: OnDevice<Screen>) {
    let _ = unsafe { painter.paint(Grid::threads(1), &screen) };
}

fn outside_unsafe(painter: &Painter, mut screen: OnDevice<Screen>) {
    let _ = painter.paint(Grid::threads(1), &mut screen);
}

fn main() {}
