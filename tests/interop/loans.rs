//! Loans, with the probe in the place of another library.

use gpucopy::testing::Probe;
use gpucopy::{DeviceCopy, Error, Gpu, Result, field};

#[derive(DeviceCopy)]
struct Pair {
    a: Vec<u8>,
    b: Vec<u8>,
}

#[test]
fn a_loan_shows_an_earlier_swap_and_later_paths_see_what_the_borrower_did() -> Result<()> {
    let (gpu, probe) = Probe::auto()?;
    let stream = gpu.stream()?;
    let mut on_device = gpu.upload(&Pair { a: vec![1], b: vec![2, 2] })?;
    on_device.swap(field!(Pair, a), field!(Pair, b))?;

    let loan = on_device.lend_mut(&stream)?;
    stream.wait()?;
    let mut bytes = probe.read(loan.pointer().address(), 48)?;
    assert_eq!([bytes[8], bytes[32]], [2, 1], "the sizes of a and b");
    bytes.rotate_left(24);
    probe.write(loan.pointer().address(), &bytes)?;
    drop(loan);

    assert_eq!(on_device.read(field!(Pair, a[..]))?, [1]);
    Ok(())
}

#[test]
fn a_loan_to_the_values_own_stream_calls_no_driver() -> Result<()> {
    let (gpu, probe) = Probe::auto()?;
    let (own, other) = (gpu.stream()?, gpu.stream()?);
    let on_device = own.upload(&[1u32, 2][..])?;
    probe.take_counts();
    drop(on_device.lend(&own)?);
    assert_eq!(probe.take_counts().total(), 0);
    drop(on_device.lend(&other)?);
    assert!(probe.take_counts().total() > 0);
    Ok(())
}

#[test]
fn a_stream_of_another_device_is_refused() -> Result<()> {
    let (on_device, stream) = (Gpu::auto()?.upload(&1u32)?, Gpu::emulated()?.stream()?);
    assert!(on_device.lend(&stream).unwrap_err().to_string().contains("another context"));
    Ok(())
}

#[test]
fn a_value_too_large_for_a_parameter_is_told_to_pass_by_reference() -> Result<()> {
    let stream = Gpu::auto()?.stream()?;
    stream.upload(&[0u8; 4096])?.lend(&stream)?.by_value()?;
    let error = stream.upload(&[0u8; 4097])?.lend(&stream)?.by_value().unwrap_err();
    assert!(matches!(&error, Error::Type { message, .. } if message.contains("by reference")), "{error}");
    Ok(())
}
