#!/usr/bin/env bash
# Builds the kernels of examples/rust_kernel to PTX, and then the example with that PTX inside it.
#
#   scripts/build-rust-kernel.sh [cargo options for the example, such as --release]
#   scripts/build-rust-kernel.sh --ptx-only
#
# It needs `rustup toolchain install nightly --component rust-src`. Without rustup, set RUST_LIBRARY to
# the `library` folder of the installed compiler's own source. PTXAS names a ptxas to check the result.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
out=$root/target/rust-kernel
ptx=$out/kernels.ptx

if [[ -n ${RUST_LIBRARY:-} ]]; then
    nightly=(env RUSTC_BOOTSTRAP=1 "__CARGO_TESTS_ONLY_SRC_ROOT=$RUST_LIBRARY" cargo)
else
    nightly=(cargo +nightly)
fi

# Cargo would not notice that the PTX is missing.
[[ -f $ptx ]] || rm -rf "$out/nvptx64-nvidia-cuda"
mkdir -p "$out"
RUSTFLAGS="-C target-cpu=sm_75" "${nightly[@]}" rustc --release \
    --manifest-path examples/rust_kernel/kernels/Cargo.toml --target-dir "$out" \
    --target nvptx64-nvidia-cuda -Z build-std=core,alloc -- "--emit=asm=$ptx"

if grep '^\.extern' "$ptx" >&2; then
    echo "error: the kernels call the functions above, which PTX does not have" >&2
    exit 1
fi
if [[ -n ${PTXAS:-} ]]; then
    "$PTXAS" -arch=sm_90 -o /dev/null "$ptx"
fi
echo "built $ptx"

if [[ ${1:-} != --ptx-only ]]; then
    RUST_KERNEL_PTX=$ptx cargo rustc --example rust_kernel --features rust-kernel "$@" -- --cfg has_ptx
fi
