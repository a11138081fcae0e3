#!/usr/bin/env bash
# Usage: [BUILD=DIR] tests/bench/report_speed.sh [CALLS]
# Sets `ucprof report` on a long trace beside `gzip -t` on the same file, as medians of three paired
# runs. Fails above 3 times, or above 100 MB. Needs GNU time (Debian package time).
set -euo pipefail
export LC_ALL=C

tests=$(dirname "$0")/..
ucprof=${BUILD:-$tests/../build}/ucprof
calls=${1:-10000000}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# measure LOG COMMAND...: appends its seconds and its peak kilobytes.
measure() {
    env time --append --output "$scratch/$1" --format '%e %M' "${@:2}" >/dev/null
}

median() {
    sort -n "$scratch/$1" | sed -n 2p
}

printf '%-10s %10s %9s %9s %7s %7s\n' Counters Calls 'gzip s' 'report s' Ratio MB
for source in none software; do
    PYTHONPATH=$tests python3 -B "$tests/bench/long_trace.py" "$scratch/long" "$calls" $source
    for _ in 1 2 3; do
        measure "gzip-$source" gzip -t "$scratch/long.ucprof.gz"
        measure "report-$source" "$ucprof" report --machine icelake-sp "$scratch/long.ucprof.gz"
    done
    echo "$source $calls $(median "gzip-$source") $(median "report-$source")" | awk '{
        printf "%-10s %10d %9.2f %9.2f %7.2f %7.1f\n", $1, $2, $3, $5, $5 / $3, $6 / 1000
        exit $5 > 3 * $3 || $6 > 100000
    }'
done
