//! Each way to pass an argument.

use crate::suite::lasting::Lasting;
use crate::{GPU, assert_says};
use gpucopy::{DeviceCopy, Grid, Result};

#[derive(DeviceCopy, Debug, PartialEq)]
struct Samples {
    #[device_copy(len = size)]
    values: Vec<f32>,
    size: u32,
}

#[derive(DeviceCopy, Debug, Default, PartialEq)]
struct Mixed {
    small: u8,
    wide: i64,
    pair: (u16, [f32; 2]),
}

#[derive(DeviceCopy)]
struct View<'a> {
    values: &'a [u8],
}

#[derive(DeviceCopy)]
struct Columns {
    x: Vec<f32>,
    y: Vec<f32>,
    z: Vec<f32>,
}

gpucopy::kernels! {
    struct Passing {
        fn copy_size(to: &mut Samples, from: &Samples);
        fn add_unqualified(to: &mut Samples, from: &Samples);
        fn scale_elements(to: &mut [f32], from: &[f32], count: usize, factor: f32);
        fn lengths(out: Slice<&mut [u64]>, values: gpucopy::Slice<&[f32]>);
        #[cfg(any())]
        fn absent(value: &mut NoSuchType);
        #[cfg(any())]
        fn fill(value: &mut NoSuchType);
        fn fill(samples: ByValue<&mut Samples>);
        fn sum(out: &mut f32, samples: ByValue<&Samples>);
        #[kernel(name = "sum")]
        fn sum_of_host_value(out: &mut f32, samples: Samples);
        fn record(out: &mut Mixed, small: u8, mixed: Mixed, flag: bool, wide: i64);
        fn view_length(out: &mut usize, view: &View<'_>);
        fn nothing();
        #[kernel(name = "maths::times<float, 16>")]
        fn times_16(grid: &mut f32);
        #[kernel(name = "maths::times<int, 3>")]
        fn times_3(arguments: &mut i32);
        fn add_columns(
            #[variable] columns: ByValue<&Columns>,
            out: &mut [f32],
            #[variable(name = "settings::gain")] gain: f32,
            #[variable] offsets: [f32; 2],
            #[variable] counter: &mut u32,
        );
    }
}

static PASSING: Lasting<Passing> = Lasting::new(|| Passing::compile(&GPU, include_str!("parameters.cu")).unwrap());

fn samples(values: &[f32]) -> Samples {
    Samples { values: values.to_vec(), size: values.len() as u32 }
}

#[test]
fn a_reference_is_a_pointer_with_const_or_without() -> Result<()> {
    let (mut to, from) = (GPU.upload(&samples(&[1.0, 2.0, 3.0]))?, GPU.upload(&samples(&[0.0]))?);
    unsafe { PASSING.copy_size(Grid::threads(1), &mut to, &from)? };
    assert_eq!(to.download()?, samples(&[1.0]));
    unsafe { PASSING.add_unqualified(Grid::threads(1), &mut to, &from)? };
    assert_eq!(to.download()?, samples(&[1.0, 2.0]));
    Ok(())
}

#[test]
fn a_slice_parameter_takes_an_uploaded_slice_or_vec() -> Result<()> {
    let (mut slice, mut vector) = (GPU.upload([1.0f32, 2.0].as_slice())?, GPU.upload(&vec![0.0f32; 2])?);
    unsafe { PASSING.scale_elements(Grid::threads(2), &mut vector, &slice, 2, 3.0)? };
    unsafe { PASSING.scale_elements(Grid::threads(2), &mut slice, &vector, 2, 0.5)? };
    assert_eq!((vector.download()?, slice.download()?), (vec![3.0, 6.0], vec![1.5, 3.0]));
    Ok(())
}

#[test]
fn a_slice_has_its_length_and_an_empty_one_is_null() -> Result<()> {
    let mut out = GPU.upload(&vec![9u64; 3])?;
    unsafe { PASSING.lengths(Grid::threads(1), &mut out, &GPU.upload(&vec![0.0f32; 5])?)? };
    assert_eq!(out.download()?, [3, 5, 0]);
    unsafe { PASSING.lengths(Grid::threads(1), &mut out, &GPU.upload([0.0f32; 0].as_slice())?)? };
    assert_eq!(out.download()?, [3, 0, 1]);
    Ok(())
}

#[test]
fn by_value_keeps_only_the_writes_through_its_pointers() -> Result<()> {
    let mut value = GPU.upload(&samples(&[0.0; 4]))?;
    unsafe { PASSING.fill(Grid::threads(1), &mut value)? };
    assert_eq!(value.download()?, samples(&[1.0; 4]));
    Ok(())
}

#[test]
fn by_value_passes_the_value_as_it_now_is_on_the_device() -> Result<()> {
    let (mut value, mut out) = (GPU.upload(&samples(&[1.0, 2.0, 4.0]))?, GPU.upload(&0.0f32)?);
    let stream = GPU.stream()?;
    unsafe { PASSING.copy_size(Grid::threads(1).on(&stream), &mut value, &GPU.upload(&samples(&[0.0; 2]))?)? };
    unsafe { PASSING.sum(Grid::threads(1), &mut out, &value)? };
    assert_eq!(out.download()?, 3.0);
    Ok(())
}

#[test]
fn numbers_and_pointer_free_structs_arrive_in_device_layout() -> Result<()> {
    let mut out = GPU.upload(&Mixed::default())?;
    let mixed = Mixed { small: 1, wide: -2, pair: (3, [4.0, 5.0]) };
    unsafe { PASSING.record(Grid::threads(1), &mut out, 10, mixed, true, 1 << 40)? };
    assert_eq!(out.download()?, Mixed { small: 11, wide: (1 << 40) - 2, pair: (3, [4.0, 5.0]) });
    Ok(())
}

#[test]
fn a_host_value_with_pointers_is_refused() -> Result<()> {
    let error = unsafe { PASSING.sum_of_host_value(Grid::threads(1), &mut GPU.upload(&0.0f32)?, samples(&[1.0])) };
    assert_says(&error.unwrap_err(), &["Samples", "ByValue"]);
    Ok(())
}

#[test]
fn a_type_with_a_lifetime_can_be_a_parameter() -> Result<()> {
    let (bytes, mut out) = (vec![0; 6], GPU.upload(&0usize)?);
    unsafe { PASSING.view_length(Grid::threads(1), &mut out, &GPU.upload(&View { values: &bytes })?)? };
    assert_eq!(out.download()?, 6);
    Ok(())
}

#[test]
fn a_kernel_needs_no_parameters() -> Result<()> {
    unsafe { PASSING.nothing(Grid::threads(1)) }
}

#[test]
fn template_and_namespaced_kernels_are_found_by_name() -> Result<()> {
    let (mut float, mut integer) = (GPU.upload(&0.5f32)?, GPU.upload(&7i32)?);
    unsafe { PASSING.times_16(Grid::threads(1), &mut float)? };
    unsafe { PASSING.times_3(Grid::threads(1), &mut integer)? };
    assert_eq!((float.download()?, integer.download()?), (8.0, 21));
    Ok(())
}

#[test]
fn a_constant_struct_gives_each_launch_its_own_three_arrays() -> Result<()> {
    let mut counter = GPU.upload(&0u32)?;
    let mut launched = Vec::new();
    for x in [1.0, 2.0, 3.0] {
        let columns = GPU.upload(&Columns { x: vec![x, 0.0], y: vec![10.0, 20.0], z: vec![100.0, 200.0] })?;
        let (stream, mut out) = (GPU.stream()?, GPU.upload(&vec![0.0f32; 2])?);
        unsafe { PASSING.add_columns(Grid::threads(2).on(&stream), &columns, &mut out, x, [0.5, 0.25], &mut counter)? };
        launched.push((x, out));
    }
    for (x, out) in launched {
        assert_eq!(out.download()?, [(x + 110.0) * x + 0.5, 220.0 * x + 0.25]);
    }
    assert_eq!(counter.download()?, 6);
    Ok(())
}
