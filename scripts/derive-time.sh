#!/usr/bin/env bash
# Compares the time to compile 200 structs of 10 fields with `DeviceCopy`, and with serde's
# `Serialize` and `Deserialize`. Fails if `DeviceCopy` takes longer.
#
# Usage: scripts/derive-time.sh [runs]
#
# Each figure is the least CPU time (user and system) of the runs, so other load on the machine matters
# little. It covers the crate with the structs alone: dependencies are built first.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

runs=${1:-5}
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
cd "$project"
export CARGO_INCREMENTAL=0 CARGO_TARGET_DIR=$project/target

structs() {
    local types=(u8 u32 i64 f32 f64 bool '[f32; 3]' 'Vec<f32>' String) index field
    for index in {0..199}; do
        echo "#[derive($1)] pub struct S$index {"
        for field in "${!types[@]}"; do
            echo "    pub f$field: ${types[(field + index) % ${#types[@]}]},"
        done
        echo "    pub next: Option<Box<S$((index / 2))>>,"
        echo "}"
    done
}

package() {
    local name=$1 derives=$2 dependency=$3
    mkdir -p "$name/src"
    printf '[package]\nname = "%s"\nedition = "2024"\n[dependencies]\n%s\n' "$name" "$dependency" >"$name/Cargo.toml"
    structs "$derives" >"$name/src/lib.rs"
}

cpu_seconds() {
    local command=$1 name=$2 TIMEFORMAT='%U %S' run
    cargo "$command" --quiet --package "$name"
    for ((run = 0; run < runs; run++)); do
        touch "$name/src/lib.rs"
        { time cargo "$command" --quiet --offline --package "$name" 2>&3; } 3>&2 2>&1
    done | awk 'NR == 1 || $1 + $2 < least { least = $1 + $2 } END { printf "%.2f", least }'
}

printf '[workspace]\nmembers = ["with-*"]\nresolver = "3"\n' >Cargo.toml
package with-nothing '' ''
package with-gpucopy gpucopy::DeviceCopy "gpucopy = { path = '$root/gpucopy', default-features = false }"
package with-serde 'serde::Serialize, serde::Deserialize' 'serde = { version = "1", features = ["derive"] }'

rustc --version
cargo tree --quiet --package serde --depth 0
echo
echo '| CPU seconds | No derive | `DeviceCopy` | serde |'
echo '|---|---|---|---|'
status=0
for command in check build; do
    nothing=$(cpu_seconds $command with-nothing)
    gpucopy=$(cpu_seconds $command with-gpucopy)
    serde=$(cpu_seconds $command with-serde)
    echo "| \`cargo $command\` | $nothing | $gpucopy | $serde |"
    awk "BEGIN { exit !($gpucopy <= $serde) }" || status=1
done
[ $status = 0 ] || echo 'DeviceCopy takes longer to compile than serde' >&2
exit $status
