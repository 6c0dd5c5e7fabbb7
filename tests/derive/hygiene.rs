//! The generated code under the strictest settings that a user's crate can have. Most of this test is
//! that it compiles, with `cargo test` and with `cargo clippy`.

#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic, clippy::undocumented_unsafe_blocks, unused_qualifications, unused_results)]

#[no_implicit_prelude]
#[expect(non_camel_case_types, reason = "they shadow the primitive types")]
mod hostile {
    use ::gpucopy as renamed;
    use ::std::primitive::{f32 as Real, u8 as Byte};

    // Everything that generated code might have meant by a bare name means something else here.
    pub enum Shadows {
        Some,
        None,
        Ok,
        Err,
    }
    pub use Shadows::{Err, None, Ok, Some};
    pub struct Option;
    pub struct Default;
    pub struct Shape;
    pub struct usize;
    pub struct isize;
    pub struct i128;
    pub struct u8;
    pub mod core {}
    pub mod gpucopy {}

    pub fn every_shadow() -> ([Shadows; 4], impl ::std::marker::Sized) {
        ([Some, None, Ok, Err], (Option, Default, Shape, usize, isize, i128, u8))
    }

    const STRIDE: Byte = 2;

    fn one() -> Real {
        1.0
    }

    /// Every attribute.
    #[derive(renamed::DeviceCopy)]
    #[device_copy(crate = renamed, namespace = "a", rename = "B", methods = "", validate = Self::check)]
    #[repr(align(16))]
    pub struct Everything<'a, T, S, const N: ::std::primitive::usize> {
        /// Documented.
        #[device_copy(rename = "n", read_only)]
        count: Byte,
        #[device_copy(len = (count as ::std::primitive::u32 + 1) * STRIDE / N - 1, write_only)]
        list: ::std::vec::Vec<T>,
        #[device_copy(unsafe(len = [count, 2], owned = malloc))]
        rows: *mut *mut T,
        #[device_copy(skip)]
        cache: S,
        #[device_copy(opaque(default = one))]
        scale: Real,
        #[device_copy(opaque)]
        handles: [*mut *const Self; 2],
        #[device_copy(keep_capacity)]
        log: ::std::string::String,
        #[device_copy(with = ForeignDef)]
        foreign: Foreign,
        #[device_copy(with = ModeDef)]
        mode: Mode,
        #[device_copy(with = ChoiceDef)]
        choice: Choice<Byte>,
        view: &'a [Choice<T>],
    }

    impl<T, S, const N: ::std::primitive::usize> Everything<'_, T, S, N> {
        fn check(&self) -> ::std::result::Result<(), Byte> {
            if self.count > 0 { ::std::result::Result::Ok(()) } else { ::std::result::Result::Err(self.count) }
        }
    }

    #[derive(renamed::DeviceCopy)]
    #[device_copy(crate = "renamed", bound = "T: renamed::DeviceCopy")]
    #[repr(u8)]
    pub enum Choice<T> {
        Nothing = 3,
        One(T),
        Named { value: T },
    }

    pub struct Foreign(pub Byte);

    #[derive(renamed::DeviceCopy)]
    #[device_copy(crate = renamed, remote = "Foreign", existing = "foreign.h")]
    struct ForeignDef(Byte);

    pub enum Mode {
        Off = -1,
        On,
    }

    #[derive(renamed::DeviceCopy)]
    #[device_copy(crate = renamed, remote = "Mode")]
    enum ModeDef {
        Off = -1,
        On,
    }

    #[derive(renamed::DeviceCopy)]
    #[device_copy(crate = renamed, remote = "Choice<Byte>")]
    enum ChoiceDef {
        Nothing,
        One(Byte),
        Named { value: Byte },
    }

    #[derive(renamed::DeviceCopy)]
    pub struct Point {
        pub samples: [::std::option::Option<(Real, Real)>; 2],
    }

    pub fn path() -> renamed::Field<Point, Real> {
        renamed::field!(Point, samples[1]?.0)
    }
}

#[derive(gpucopy::DeviceCopy)]
enum Aging {
    #[deprecated]
    Old,
    New {
        #[deprecated]
        _value: u8,
    },
}

#[test]
fn generated_code_needs_no_prelude_and_trips_no_lint() {
    use gpucopy::DeviceCopy;
    let _ = hostile::every_shadow();
    assert_eq!(crate::reading::fields(hostile::Everything::<f32, (), 1>::SHAPE).len(), 11);
    assert_eq!(crate::reading::choice(Aging::SHAPE).variants.len(), 2);
    assert_eq!(hostile::path().to_string(), "samples[1]?.0");
}

#[cfg(feature = "cust")]
#[test]
fn a_type_can_derive_both_this_trait_and_that_of_cust() {
    use cust::memory::DeviceCopy as CustCopy;
    use gpucopy::DeviceCopy;

    #[derive(Clone, Copy, cust::DeviceCopy, DeviceCopy)]
    struct Pixel {
        grey: u8,
    }
    fn field_count<T: CustCopy + DeviceCopy>() -> usize {
        crate::reading::fields(T::SHAPE).len()
    }
    assert_eq!(field_count::<Pixel>(), 1);
}
