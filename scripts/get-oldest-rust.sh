#!/usr/bin/env bash
# Installs the Rust of `rust-version` in Cargo.toml, and prints the folder that has its cargo and rustc.
# It takes rustup's, if that is installed already, and otherwise conda-forge's.
#
# Usage: PATH=$(scripts/get-oldest-rust.sh):$PATH cargo check
set -euo pipefail
version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' "$(dirname "${BASH_SOURCE[0]}")/../Cargo.toml")

if rustc=$(RUSTUP_AUTO_INSTALL=0 rustup which --toolchain "$version" rustc 2>/dev/null); then
    dirname "$rustc"
    exit
fi

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/gpucopy/rust-$version
if [ ! -x "$prefix/bin/cargo" ]; then
    command -v micromamba >/dev/null ||
        { echo "run \`rustup toolchain install $version\`, or put micromamba on the PATH" >&2; exit 1; }
    # Its dependencies are a C toolchain, and the system's will do.
    micromamba create --yes --quiet --no-deps --prefix "$prefix" --channel conda-forge \
        "rust=$version" "rust-std-$(uname -m)-unknown-linux-gnu=$version" >&2
fi
echo "$prefix/bin"
