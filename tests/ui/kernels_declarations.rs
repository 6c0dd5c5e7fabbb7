gpucopy::kernels! {
    struct Mistakes {
        fn returns(value: &mut f32) -> f32;
        fn generic<T>(value: &mut f32);
        fn with_body(value: &mut f32) {}
        fn load(value: &mut f32);
        fn returns(value: &mut f64);
        fn forms(a: *mut f32, b: Slice<&f32>, c: ByValue<f32>, d: ByValue<&[f32]>, (e, f): (u8, u8));
        #[kernel(rename = "other")]
        fn renamed(#[constant] value: f32);
    }
}

fn main() {}
