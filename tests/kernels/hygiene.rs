//! The generated code compiles under the strictest settings, and with the crate renamed.

#![no_implicit_prelude]
#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, clippy::pedantic, clippy::undocumented_unsafe_blocks)]

use ::gpucopy as renamed;

#[derive(renamed::DeviceCopy)]
#[device_copy(crate = renamed)]
/// Too large for clippy to like by value.
pub struct Large {
    values: [f32; 8],
}

macro_rules! declare {
    ($name:ident, $ty:ty) => {
        renamed::kernels! {
            #![device_copy(crate = renamed)]

            /// Kernels for the test.
            pub struct Strict {
                /// One with documentation.
                #[allocates(grow, max = 1 << 20)]
                fn $name(values: $ty, r#type: u32);
                pub fn many(a: u8, b: u8, c: u8, d: u8, e: u8, f: u8, g: u8, large: Large, gpu: &Large);
            }

            pub struct Second {
                fn nothing();
            }
        }
    };
}

declare!(r#move, &mut [f32]);

#[test]
fn a_header_declares_the_types_and_checks_the_kernels() {
    use ::std::string::ToString;
    let header = Strict::header().unwrap().to_string();
    ::std::assert!(header.contains("struct Large") && header.contains("decltype(&move)"));
    ::std::assert!(!Second::header().unwrap().to_string().contains("struct Large"));
}
