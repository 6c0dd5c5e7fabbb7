//! With checks on, a misused container fails the launch, and the device stays usable.

use crate::suite::GPU;
use crate::suite::lasting::Lasting;
use gpucopy::{CompileOptions, DeviceCopy, Error};

gpucopy::kernels! {
    struct Checks {
        fn touch(parts: &mut Parts, misuse: Misuse);
    }
}

static KERNELS: Lasting<Checks> = Lasting::new(|| {
    let options = CompileOptions::new().define("GPUCOPY_CHECK", 1);
    Checks::compile_with(&GPU, include_str!("../../kernels/types/checks.cu"), &options).unwrap()
});

#[derive(Clone, Copy, Debug, DeviceCopy)]
enum Misuse {
    Nothing,
    VecIndex,
    SliceIndex,
    BackOfEmpty,
    PopOfEmpty,
    OtherVariant,
    EmptyOption,
}

#[derive(DeviceCopy)]
enum Number {
    Whole(i32),
    Real(f32),
}

#[derive(DeviceCopy)]
struct Parts {
    vec: Vec<i32>,
    slice: Box<[i32]>,
    empty: Vec<i32>,
    numbers: [Number; 2],
    options: [Option<i32>; 2],
    sum: i32,
}

#[test]
fn each_misuse_ends_the_thread_with_an_error_and_right_use_does_not() {
    use Misuse::*;
    let parts = Parts {
        vec: vec![0, 1],
        slice: [2].into(),
        empty: vec![],
        numbers: [Number::Whole(4), Number::Real(0.5)],
        options: [Some(8), None],
        sum: 0,
    };
    let mut on_device = GPU.upload(&parts).unwrap();
    for misuse in [VecIndex, SliceIndex, BackOfEmpty, PopOfEmpty, OtherVariant, EmptyOption] {
        let error = launch!(touch(&mut on_device, misuse)).unwrap_err();
        assert!(matches!(&error, Error::Kernel { kernel, .. } if kernel == "touch"), "{misuse:?}: {error}");
        assert_eq!(on_device.download().unwrap().sum, 0, "{misuse:?}");
    }
    launch!(touch(&mut on_device, Nothing)).unwrap();
    assert_eq!(on_device.download().unwrap().sum, 15);
}
