#!/usr/bin/env bats
# The trace stays within its limit and its part of the disk, and its totals stay exact.
# shellcheck disable=SC2016,SC2030,SC2031 # inner shells expand them; each test has its own settings

load helpers
load profiling

setup() {
    enter_profiling_sandbox
    HAZARDS=$PROGRAMS/gcc/hazards
}

# watched COMMAND...: profiles, and lists the states that the trace was seen in, as "INODE SIZE".
watched() {
    (while [[ ! -e over ]]; do stat -c '%i %s' ucprof-traces/*.gz || true; sleep 0.02; done) \
        >states 2>/dev/null 3>&- &
    preloaded "$@" >stdout 2>stderr || true
    touch over
    wait $!
    make_report ucprof-traces
    CALLS=$(awk '$1 == "calls" { print $2 }' stdout)
}

stayed_within() {
    (($(cut -d' ' -f2 states | sort -n | tail -n 1) <= $1))
}

@test "a trace is rewritten to stay under its limit, and loses no total" {
    export OMP_NUM_THREADS=24 UCPROF_TRACE_LIMIT=16K
    watched "$HAZARDS" calls_for 2500
    stayed_within 16384
    (($(cut -d' ' -f1 states | uniq | wc -l) >= 2))
    [[ ! -s stderr && $(ls ucprof-traces) == *.gz ]]
    gzip -t ucprof-traces/*
    region_has team_adds_up ".calls == $CALLS and .flops == 24000 * $CALLS and .bytes.dram != null
        and (.functions[] | select(.name == \"add_up\") | .flops) == .flops
        and (.per_thread | map(.flops) | unique) == [1000 * $CALLS]"
    report_has '.warnings | any(test("incomplete|damaged|cut"; "i")) | not'

    "$UCPROF" plan --machine icelake-sp -o app.plan ucprof-traces
    "$UCPROF" export --machine "$MACHINE" -o timeline.json ucprof-traces 2>err
    grep "lacks each thread's work.*UCPROF_TRACE_LIMIT" err
    # Every moment has its call or lies in a gap that says so, but for the pauses between calls.
    json_has "$CALLS"' as $calls | [.traceEvents[] | select(.cat == "call")] as $kept
        | [.traceEvents[] | select(.cat == "gap" and (.name | test("only totals")))] as $gaps
        | ($kept | length) > 100 and (($kept | length) == $calls or ($gaps | length) > 0)
        and ($kept | map(.ts) | . == sort)' timeline.json
}

@test "a short run keeps every call and every thread's share" {
    profile "$PROGRAMS/gcc/constructs" repeat 5000
    "$UCPROF" export --machine "$MACHINE" -o timeline.json ucprof-traces
    [[ $(grep -c '"cat":"call"' timeline.json) == 5000 ]]
    (($(grep -c '"cat":"work"' timeline.json) >= 10000))
    [[ $(grep -c '"cat":"gap"' timeline.json) == 0 ]]
}

@test "a run that is killed after rewrites has all but its last second" {
    export OMP_NUM_THREADS=24 UCPROF_TRACE_LIMIT=12K UCPROF_COUNTERS=none
    watched "$HAZARDS" calls_for 2000 9
    stayed_within 12288
    region_has team_adds_up ".calls == $CALLS"
}

@test "blocks that do not fit are given up before totals are" {
    needs_x86
    UCPROF_TRACE_LIMIT=16K profile "$PROGRAMS/gcc/large_code" blocks_then_a_loop 20000 2>stderr
    (($(stat -c %s ucprof-traces/*) <= 16384))
    region_has team_runs_blocks '.flops == 40000'
    region_has team_adds_up '.flops == 2000000 and .bytes.dram != null'
    grep 'no functions, loops or lines.*UCPROF_TRACE_LIMIT (raise it)' stderr
    report_has '.warnings | any(test("no functions")) and (any(test("no single calls")) | not)'
}

@test "a limit that cannot hold the totals stops profiling, and names its cure" {
    OMP_NUM_THREADS=100 UCPROF_TRACE_LIMIT=1K preloaded "$HAZARDS" calls_for 300 2>stderr
    [[ $(library_lines stderr) == 1 && $(ls ucprof-traces) == *.gz ]]
    grep 'profiling stopped.*UCPROF_TRACE_LIMIT (raise it)' stderr
    (($(stat -c %s ucprof-traces/*) <= 1024))
    gzip -t ucprof-traces/*
}

@test "once profiling has stopped, nothing is said of what the trace was to keep" {
    OMP_NUM_THREADS=4 UCPROF_TRACE_LIMIT=1K preloaded "$HAZARDS" team_grows 1000 200 2>stderr
    [[ $(library_lines stderr) == 1 && $(ls ucprof-traces) == *.gz ]]
    grep 'profiling stopped' stderr
}

@test "a trace that has been complete is not rewritten in the background, and loses no total" {
    export OMP_NUM_THREADS=24 UCPROF_TRACE_LIMIT=6K
    watched "$HAZARDS" calls_after_failed_exec 3000
    counted team_adds_up "$CALLS" $((CALLS * 24000))
    stayed_within 6144
    # The last rewrite may be seen too.
    (($(cut -d' ' -f1 states | uniq | wc -l) <= 2))
}

@test "a limit that is no size is named" {
    for limit in 0 12X -1M 1T; do
        UCPROF_TRACE_LIMIT=$limit profile "$PROGRAMS/gcc/constructs" repeat 3 2>stderr
        grep "UCPROF_TRACE_LIMIT='$limit' is not valid.*using 64M" stderr
    done
}

# ranks_on_disk SIZE COUNT: they share a small file system, and leave its free KiB in `free`.
ranks_on_disk() {
    mkdir disk
    unshare --map-root-user --mount mount -t tmpfs small disk ||
        skip "cannot mount a file system in a namespace"
    export UCPROF_OUTPUT=$PWD/disk UCPROF_COUNTERS=none
    unshare --map-root-user --mount sh -ec 'mount -t tmpfs -o size=$1 small disk
        for rank in $(seq $2); do LD_PRELOAD=$LIBUCPROF "$0" long_trace 30000 & done; wait
        df --output=avail disk | tail -n 1 >free; cp -r disk ucprof-traces' "$HAZARDS" "$@" 2>stderr
    [[ ! -s stderr ]]
    make_report ucprof-traces
    region_has team_adds_up ".calls == 30000 * $2"
}

@test "the ranks of a job take a tenth of the free disk between them" {
    PMI_SIZE=8 ranks_on_disk 4m 8
    (($(<free) >= 4096 * 9 / 10))
}

@test "processes that no launcher has counted leave most of the disk too" {
    ranks_on_disk 4m 40
    (($(<free) >= 4096 / 2))
}

@test "a file system that hangs keeps no window of the cache model open" {
    needs_x86
    # Ordinary windows end after so many accesses, however busy the machine is.
    PRELOAD_AFTER=$PROGRAMS/gcc/slow_disk.so profile "$HAZARDS" long_trace 1500000
    region_has team_adds_up '.simulated_share | known < 0.7'
}
