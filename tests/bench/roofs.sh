#!/usr/bin/env bash
# Usage: [BUILD=DIR] tests/bench/roofs.sh [THREADS]
# Sets each roof of `ucprof bench`, full and quick, beside the best matching likwid-bench kernel.
# Fails if one is below 95%. Takes a minute and needs an idle x86-64 machine.
set -euo pipefail
export LC_ALL=C

ucprof=${BUILD:-$(dirname "$0")/../../build}/ucprof
threads=${1:-$(env -u OMP_NUM_THREADS nproc)}
least_ratio=0.95
seconds_per_kernel=0.2

if ! command -v likwid-bench >/dev/null || [[ $(uname -m) != x86_64 ]]; then
    echo "roofs: skipped, since it needs x86-64 and likwid-bench (Debian package likwid)"
    exit 0
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_CACHE_HOME=$scratch

has() { grep -qw "$1" /proc/cpuinfo; }
width=sse fused=
has avx && width=avx
has avx512f && width=avx512
has fma && fused=_fma

# KERNEL:FACTOR. The factor adds the write-allocate bytes, which likwid-bench leaves out.
l1_kernels=("load_$width:1" "update_$width:1" "copy_$width:1" "daxpy_$width$fused:1"
    "stream_$width$fused:1")
cache_kernels=("load_$width:1" "update_$width:1" "copy_$width:3/2" "daxpy_$width$fused:1"
    "stream_$width$fused:4/3")
dram_kernels=("${cache_kernels[@]}" "store_mem_$width:1" "copy_mem_$width:1" "stream_mem_$width:1")

calculate() { awk "BEGIN { printf \"$1\", $2 }"; }

# likwid KERNEL BYTES ITERATIONS FIELD: prints the field in units of 10^9 a second.
likwid() {
    likwid-bench -t "$1" -i "$3" -w "N:$(($2 / 1000))kB:$threads" >"$scratch/likwid.txt" 2>&1 ||
        { cat "$scratch/likwid.txt" >&2 && return 1; }
    awk -v field="$4:" '$1 == field && $2 > 0 { print $2 / 1000; found = 1 } END { exit !found }' \
        "$scratch/likwid.txt"
}

failed=0

# compare KEY FIELD BYTES KERNEL:FACTOR...
compare() {
    local key=$1 field=$2 bytes=$3 best=0 best_kernel full quick iterations kernel rate
    shift 3
    full=$(jq ".$key" "$scratch/full.json")
    quick=$(jq ".$key" "$scratch/quick.json")
    [[ $full != null ]] || return 0
    iterations=$(calculate %d "4 + $seconds_per_kernel * $full * 1e9 / $bytes")
    for kernel; do
        rate=$(likwid "${kernel%:*}" "$bytes" "$iterations" "$field")
        rate=$(calculate %f "$rate * ${kernel#*:}")
        if (($(calculate %d "($rate > $best)"))); then
            best=$rate best_kernel=${kernel%:*}
        fi
    done
    printf '%-19s %-25s %8.1f %8.1f %6.2f %8.1f %6.2f\n' "$key" "$best_kernel" "$best" \
        "$full" "$(calculate %f "$full / $best")" "$quick" "$(calculate %f "$quick / $best")"
    if (($(calculate %d "($full < $least_ratio * $best || $quick < $least_ratio * $best)"))); then
        failed=1
    fi
}

"$ucprof" bench --threads "$threads" -o "$scratch/full.json" >/dev/null
"$ucprof" bench --threads "$threads" --quick -o "$scratch/quick.json" >/dev/null

# share LEVEL: one thread's part of a cache, in bytes.
share() {
    lscpu --caches=NAME,ONE-SIZE,ALL-SIZE --bytes | awk -v name="$1" -v threads="$threads" \
        '$1 == name { printf "%d", $3 / threads < $2 ? $3 / threads : $2 }'
}
l1=$(share L1d) l2=$(share L2) llc=$(share L3)

printf '%-19s %-25s %8s %8s %6s %8s %6s\n' "$threads threads" "best likwid-bench kernel" likwid \
    full ratio quick ratio
compare peak_gflops.dp MFlops/s $((threads * l1 / 2)) "peakflops_$width$fused:1"
compare peak_gflops.sp MFlops/s $((threads * l1 / 2)) "peakflops_sp_$width$fused:1"
compare bandwidth_gbs.l1 MByte/s $((threads * l1 / 2)) "${l1_kernels[@]}"
compare bandwidth_gbs.l2 MByte/s $((threads * l2 / 2)) "${cache_kernels[@]}"
compare bandwidth_gbs.llc MByte/s $((threads * (l2 + llc / 4))) "${cache_kernels[@]}"
compare bandwidth_gbs.dram MByte/s $((threads * (l2 + llc) * 16)) "${dram_kernels[@]}"

if ((failed)); then
    echo "roofs: a ratio is below $least_ratio" >&2
    exit 1
fi
