//! The mirror of a type needs no prelude, no `unsafe` and no particular name for the crate.

#![forbid(unsafe_code)]

use gpucopy::Mirror;

mod bare {
    #![no_implicit_prelude]
    #![deny(warnings)]

    use ::gpucopy as renamed;

    #[derive(renamed::DeviceCopy, renamed::Mirrored)]
    #[device_copy(crate = renamed)]
    pub struct Sample<T>(pub u8, pub Reading<T>);

    #[derive(renamed::DeviceCopy, renamed::Mirrored)]
    #[device_copy(crate = renamed)]
    pub enum Reading<T> {
        Missing,
        Taken { value: T },
    }
}

#[test]
fn a_mirror_is_derived_in_a_module_with_no_prelude() {
    let sample = Mirror::<bare::Sample<u64>> { 0: 1, 1: Mirror::<bare::Reading<u64>>::Taken { value: 2 } };
    assert!(matches!(sample.1, Mirror::<bare::Reading<u64>>::Taken { value: 2 }));
    assert_eq!((sample.0, size_of_val(&sample)), (1, 24));
}
