//! Says in one line why a source did not compile. Each part of the translation unit gets a file
//! name of its own, so that any compiler's log shows which part an error is in.

use super::declaration::{KernelDeclaration, KernelSet};
use crate::error::Error;

/// The namespace makes a `main` an error on the emulator too.
pub(super) const BEFORE_SOURCE: &str = "\nnamespace main {}\n#line 1 \"kernel.cu\"\n";
/// The blank line ends a last line that ends in a backslash.
pub(super) const AFTER_SOURCE: &str = "\n\n#line 1 \"gpucopy types\"\n";
pub(super) const IOSTREAM: (&str, &str) = ("iostream", "#error <iostream> is host code\n");

/// What a run of assertions checks about a kernel.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Name,
    Signature,
}

fn file_name(part: Part, kernel: &KernelDeclaration) -> String {
    match part {
        Part::Name => format!("[name of {}]", kernel.name),
        Part::Signature => format!("[signature of {}]", kernel.name),
    }
}

pub(super) fn heading(part: Part, kernel: &KernelDeclaration) -> String {
    format!("#line 1 \"{}\"\n", file_name(part, kernel))
}

pub(super) fn explain(set: &KernelSet, error: Error) -> Error {
    let Error::Compile { message, log } = error else { return error };
    let message = cause(set, &log).map_or(message, |cause| format!("cannot compile `{}`: {cause}", set.name));
    Error::Compile { message, log }
}

fn cause(set: &KernelSet, log: &str) -> Option<String> {
    let errors: Vec<_> = log.lines().filter_map(split_error).collect();
    let mentions_main = |text: &str| {
        ["\"main\"", "'main'", "int main(", "function main "].iter().any(|spelling| text.contains(spelling))
    };
    let host_code = errors.iter().find_map(|&(_, text)| {
        text.contains("<iostream>").then_some("`<iostream>`").or(mentions_main(text).then_some("`main`"))
    });
    if let Some(found) = host_code {
        return Some(format!(
            "the source has {found}, but `compile` takes device code only; remove the host code and print with \
             `printf`, or build the file with nvcc and `{0}::header()`, and use `{0}::load`",
            set.name
        ));
    }

    let &(place, text) = errors.first()?;
    let in_part = |part| set.kernels.iter().find(|kernel| place.starts_with(&file_name(part, kernel)));
    if let Some(kernel) = in_part(Part::Name) {
        return Some(format!(
            "the source has no single kernel `{}`; define it once as `__global__`, or give its namespace and template \
             arguments with `#[kernel(name = \"...\")]`",
            kernel.cpp_name
        ));
    }
    if let Some(kernel) = in_part(Part::Signature) {
        return Some(format!(
            "kernel `{}` differs from its declaration in `kernels!`; change one of them",
            kernel.name
        ));
    }
    let lacks_file = ["open source file", "No such file", "file not found"].iter().any(|words| text.contains(words));
    lacks_file.then(|| {
        "an included file is missing; add its folder with `CompileOptions::include`, and note that device code has \
         no C++ standard library"
            .into()
    })
}

/// The place and the text of an error, as NVRTC, g++ and clang++ write them.
fn split_error(line: &str) -> Option<(&str, &str)> {
    let is_quoted_source = line.starts_with(' ');
    [": error", ": fatal error", ": catastrophic error"]
        .iter()
        .find_map(|word| line.split_once(word))
        .filter(|_| !is_quoted_source)
}
