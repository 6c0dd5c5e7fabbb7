#!/usr/bin/env bash
# Runs what scripts/pack.sh has packed beside this file, on the first GPU, and ends with a summary.
#
# Usage: run.sh [--build NAME] [--bench | --memcheck | --leakcheck | --initcheck] [WHAT...] [-- ARGUMENTS...]
#
#   --build NAME  Only the archive NAME.tar.xz, and not each in turn.
#   --bench       The benchmarks, and not the tests and examples.
#   --memcheck    Under compute-sanitizer's memcheck.
#   --leakcheck   The same, with its leak check. That reports what a test's static `Gpu` still holds at exit.
#   --initcheck   Under compute-sanitizer's initcheck.
#   WHAT          `tests`, `examples`, `benches`, or a program, as in `tests/device` or `device`.
#   ARGUMENTS     For each program, such as a filter on the names of tests.
#
# TIMEOUT is the seconds that each program may take: 90, or 300 for benchmarks and under the sanitizer.
# LOG names a file that gets all the output. GPUCOPY_DEVICE is `cuda` unless set.
set -uo pipefail
shopt -s nullglob
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

# Parts of the names of tests whose kernels do on purpose what the sanitizer reports.
faulty=(wild_write failed_assertion a_crash_ kernel_bugs::)

builds='*' what=() sanitizer=()
while (($#)); do
    case $1 in
        --build) builds=${2:?--build needs a name}; shift ;;
        --bench) what+=(benches) ;;
        --memcheck) sanitizer=(--tool memcheck) ;;
        --leakcheck) sanitizer=(--tool memcheck --leak-check full) ;;
        --initcheck) sanitizer=(--tool initcheck) ;;
        --) shift; break ;;
        -*) sed -n '2,/^set/s/^# \?//p' "${BASH_SOURCE[0]}" >&2; exit 2 ;;
        *) what+=("$1") ;;
    esac
    shift
done
((${#what[@]})) || what=(tests examples)

test_arguments=(--include-ignored)
if ((${#sanitizer[@]})); then
    tool=$(PATH=$PATH:/usr/local/cuda/bin command -v compute-sanitizer) ||
        { echo 'compute-sanitizer is not on the PATH; it comes with the CUDA toolkit' >&2; exit 2; }
    # Tests provoke driver errors, and check them themselves.
    sanitizer=("$tool" "${sanitizer[@]}" --error-exitcode 99 --report-api-errors no --print-limit 10
        --target-processes application-only --require-cuda-init no)
    for name in "${faulty[@]}"; do test_arguments+=(--skip "$name"); done
fi

log=$(realpath -m "${LOG:-/dev/null}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/programs" "$work/run"
cd "$work/programs" || exit
for archive in "$here"/*.tar.xz; do
    [[ $(basename "$archive" .tar.xz) == $builds ]] || continue
    if command -v xz >/dev/null; then tar -xJf "$archive"; else python3 -m tarfile -e "$archive"; fi || exit
done

programs=()
for item in "${what[@]}"; do
    before=${#programs[@]}
    for program in */*/*; do
        [[ /${program#*/}/ != */"$item"/* ]] || programs+=("$program")
    done
    ((${#programs[@]} > before)) || echo "nothing packed is called \`$item\`" | tee -a "$work/summary" >&2
done
((${#programs[@]})) || exit 2

export GPUCOPY_DEVICE=${GPUCOPY_DEVICE:-cuda} RUST_BACKTRACE=${RUST_BACKTRACE:-0}
cd "$work/run" || exit
failed=()
for program in "${programs[@]}"; do
    output=$work/programs/$program.out arguments=() limit=90
    case $program in
        */tests/*) arguments=("${test_arguments[@]}") ;;
        */benches/*) arguments=(--bench) limit=300 ;;
    esac
    ((${#sanitizer[@]} == 0)) || limit=300
    echo "== $program" | tee -a "$log"
    start=$SECONDS
    timeout --kill-after 5 "${TIMEOUT:-$limit}" "${sanitizer[@]}" "$work/programs/$program" "${arguments[@]}" "$@" \
        </dev/null 2>&1 | tee -a "$output" "$log" | if [[ $program == */benches/* ]]; then cat; else cat >/dev/null; fi
    case ${PIPESTATUS[0]} in
        0) verdict=ok ;;
        124 | 137) verdict=TIMEOUT ;;
        *) verdict=FAILED ;;
    esac
    [ $verdict = ok ] || failed+=("$program")
    counts=$(grep -aoE '[0-9]+ passed; [0-9]+ failed' "$output" | tail -n 1)
    printf '%-7s %4d s  %-36s %s\n' $verdict $((SECONDS - start)) "$program" "$counts" >>"$work/summary"
    grep -aE '^test .* FAILED$|NOT RUN' "$output" | sort -u | head -n 12 | cut -c -160 | sed 's/^/    /' >>"$work/summary"
done

{
    for program in "${failed[@]}"; do
        printf '\n== output of %s\n' "$program"
        grep -avE '^test .* ok$|^$|^note: run with' "$work/programs/$program.out" | cut -c -400 |
            head -c $((8000 / ${#failed[@]}))
    done
    printf '\n== summary, with GPUCOPY_DEVICE=%s\n' "$GPUCOPY_DEVICE"
    nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null
    cat "$work/summary"
    echo "programs: $((${#programs[@]} - ${#failed[@]})) passed, ${#failed[@]} failed"
} | tee -a "$log"
((${#failed[@]} == 0))
