#!/usr/bin/env bash
# Installs what a build with `cust`, nvcc and NVRTC need, on a machine with no CUDA toolkit, and prints
# the folder. None of the three needs a GPU. A second run only prints the folder.
#
# Usage: export CUDA_LIBRARY_PATH=$(scripts/get-cuda.sh [folder])
set -euo pipefail

prefix=${1:-${XDG_CACHE_HOME:-$HOME/.cache}/gpucopy/cuda}
version=13.0
packages=(cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev cuda-driver-dev cuda-nvrtc)

is_complete() {
    [ -x "$prefix/bin/nvcc" ] && [ -e "$prefix/lib/libnvrtc.so.${version%.*}" ] &&
        [ -e "$prefix/lib/stubs/libcuda.so" ] && compgen -G "$prefix/targets/*/include/cuda_runtime.h" >/dev/null
}

if ! is_complete; then
    if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
        cat >&2 <<END
CUDA $version comes from conda-forge, which needs micromamba, mamba or conda on the PATH. Either install
micromamba (https://mamba.readthedocs.io), or install NVIDIA's toolkit and set CUDA_LIBRARY_PATH to its folder.
END
        exit 1
    fi
    action=create
    [ ! -d "$prefix/conda-meta" ] || action=install
    "$installer" $action --yes --quiet --prefix "$prefix" --channel conda-forge "${packages[@]/%/=$version}" >&2
    is_complete || { echo "$prefix still lacks a part of CUDA: delete it and run this again" >&2; exit 1; }
fi
cd "$prefix" && pwd
