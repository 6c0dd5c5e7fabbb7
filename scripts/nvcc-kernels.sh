#!/usr/bin/env bash
# Compiles each file in kernels/ with nvcc, together with the header that gpucopy generated for it, and
# denies warnings. It needs no GPU. A file that no program used must compile with no header.
#
# Usage: GPUCOPY_TEST_SOURCES=$PWD/target/sources cargo test --workspace
#        scripts/nvcc-kernels.sh target/sources
set -euo pipefail
shopt -s nullglob globstar
sources=$(realpath "${1:?give the folder that GPUCOPY_TEST_SOURCES named}")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
nvcc=$(command -v nvcc || echo "$(scripts/get-cuda.sh)/bin/nvcc")

declare -A texts used programs
for file in kernels/**/*.{cu,cuh,h}; do texts[$file]=$(<"$file"); done
for program in "$sources"/*/; do
    text=$(<"$program/main.cu")
    for file in "${!texts[@]}"; do
        if [[ $text == *"${texts[$file]}"* || $text == *"#include \"${file##*/}\""* ]]; then
            used[$file]=yes
            programs[$program]+="$file "
        fi
    done
done

alone=$(mktemp -d)
trap 'rm -rf "$alone"' EXIT
for file in "${!texts[@]}"; do
    [ -z "${used[$file]:-}" ] || continue
    mkdir -p "$alone/$file"
    echo "#include \"$PWD/$file\"" >"$alone/$file/main.cu"
    programs[$alone/$file]="$file (which no program compiled) "
done

compile() {
    local nvcc=$1 program=$2 files=$3 options=() output
    [ ! -f "$program/options" ] || mapfile -t options <"$program/options"
    if output=$("$nvcc" -std=c++17 -arch=sm_75 -cubin -Werror=all-warnings -I"$program" "${options[@]}" \
        "$program/main.cu" -o "$program/main.cubin" 2>&1); then
        echo "ok      $files"
    else
        printf 'FAILED  %sin %s\n%s\n' "$files" "$program" "$output"
        return 1
    fi
}
export -f compile
for program in "${!programs[@]}"; do printf '%s\0' "$nvcc" "$program" "${programs[$program]}"; done |
    xargs -0 -r -n 3 -P "$(nproc)" bash -c 'compile "$@"' compile
