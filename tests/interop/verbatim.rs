//! Types that travel as their bytes.

use gpucopy::{DeviceCopy, Gpu, Grid, Result, Verbatim};

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "cust", derive(cust::DeviceCopy))]
#[repr(C)]
struct Rgb(f32, f32, f32);

struct RgbBytes;

// SAFETY: an `Rgb` is three floats.
unsafe impl Verbatim<Rgb> for RgbBytes {
    const CPP_NAME: &str = "paint::Rgb";
}

#[derive(DeviceCopy, Debug, PartialEq)]
struct Palette {
    tag: u8,
    #[device_copy(with = RgbBytes)]
    tint: Rgb,
    #[device_copy(with = Vec<RgbBytes>)]
    colours: Vec<Rgb>,
}

gpucopy::kernels! {
    struct Tinter {
        fn tint(palette: &mut Palette);
    }
}

const SOURCE: &str = r#"
    namespace paint { struct Rgb { float r, g, b; }; }
    #include "gpucopy/types.cuh"
    __global__ void tint(Palette* palette) {
        for (paint::Rgb& colour : palette->colours) colour.b *= palette->tint.b;
        palette->tint.r = palette->tag;
    }"#;

#[test]
fn a_kernel_sees_the_type_that_its_source_defines() -> Result<()> {
    let gpu = Gpu::auto()?;
    let mut on_device =
        gpu.upload(&Palette { tag: 9, tint: Rgb(0.0, 0.0, 2.0), colours: vec![Rgb(1.0, 2.0, 3.0); 2] })?;
    unsafe { Tinter::compile(&gpu, SOURCE)?.tint(Grid::new(1, 1), &mut on_device)? };
    assert_eq!(
        on_device.download()?,
        Palette { tag: 9, tint: Rgb(9.0, 0.0, 2.0), colours: vec![Rgb(1.0, 2.0, 6.0); 2] }
    );
    Ok(())
}

#[test]
fn a_definition_of_another_size_does_not_compile() -> Result<()> {
    let error = Tinter::compile(&Gpu::auto()?, &SOURCE.replace("r, g, b", "r, g, b, a")).unwrap_err();
    assert!(error.to_string().contains("paint::Rgb must have a size of 12"), "{error}");
    Ok(())
}
