use gpucopy::{Grid, OnDevice};

gpucopy::kernels! {
    struct Swapper {
        fn swap(first: &mut f32, second: &mut f32);
    }
}

unsafe fn passed_twice(swapper: &Swapper, mut value: OnDevice<f32>) {
    let _ = unsafe { swapper.swap(Grid::threads(1), &mut value, &mut value) };
}

unsafe fn after_drop(swapper: &Swapper, mut first: OnDevice<f32>, mut second: OnDevice<f32>) {
    drop(first);
    let _ = unsafe { swapper.swap(Grid::threads(1), &mut first, &mut second) };
}

fn main() {}
