//! Which device a program gets.

use crate::backend::Backend;
use crate::backend::emulator::Emulator;
use crate::error::{Error, Result};

#[derive(Debug, PartialEq)]
enum Choice {
    Any,
    Cuda(usize),
    Emulated,
}

fn parse(setting: &str) -> Result<Choice> {
    let choice = match setting.trim() {
        "" => Some(Choice::Any),
        "cuda" => Some(Choice::Cuda(0)),
        "emulated" => Some(Choice::Emulated),
        other => other.strip_prefix("cuda:").and_then(|index| index.parse().ok()).map(Choice::Cuda),
    };
    choice.ok_or_else(|| Error::Unavailable {
        message: format!(
            "GPUCOPY_DEVICE is `{setting}`, which names no device; set it to `cuda`, `cuda:N` or `emulated`, or unset it"
        ),
    })
}

/// The backend of `Gpu::auto`.
pub(super) fn from_environment() -> Result<Box<dyn Backend>> {
    match parse(&std::env::var_os("GPUCOPY_DEVICE").unwrap_or_default().to_string_lossy())? {
        Choice::Cuda(index) => cuda(index),
        Choice::Any | Choice::Emulated => Ok(Box::new(Emulator::standing_in()?)),
    }
}

pub(super) fn cuda(_index: usize) -> Result<Box<dyn Backend>> {
    Err(Error::Unavailable { message: "there is no CUDA backend yet".into() })
}
