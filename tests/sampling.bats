#!/usr/bin/env bats
# What is scaled from a sample: traffic, times, and under a budget all counts.

load helpers
load profiling

setup() {
    enter_profiling_sandbox
    KERNELS=$PROGRAMS/gcc/kernels-O2
    # In a round of tests/programs/kernels/sizes.c.
    FLOPS=$((2 * (2 ** 21 + 256 * 2 ** 13))) BYTES=$((16 * 2 ** 21))
}

# holds FIGURE MARGIN TRUTH: a condition that the truth lies within the figure's margin.
holds() {
    echo "(($1 - $3 | fabs) <= $1 * (.margin.$2 | known))"
}

@test "traffic is right whatever the order of large and small calls" {
    for bunch in 1 40; do
        profile "$KERNELS" mixed_sizes 40 $bunch
        region_has relax_in_team "flops_are(40 * $FLOPS) and .margin.flops == 0
            and (.bytes.dram | within(10; 40 * $BYTES)) and $(holds .bytes.dram dram "40 * $BYTES")"
    done
}

# Debian's libomp formats a message for each loop.
@test "what libomp calls to share a loop out is no work of the program" {
    profile "$PROGRAMS/clang/kernels-O2" mixed_phases 10
    region_has relax_in_phases "flops_are(10 * $FLOPS) and (.bytes.l1 | within(1; 10 * 8 * $FLOPS))"
}

@test "an estimated time has a margin, and with more threads than CPUs it is only a bound" {
    OMP_NUM_THREADS=1 profile "$KERNELS" mixed_sizes 200 1
    region_has relax_in_team '.source.seconds == "estimated" and .margin.seconds > 0'
    profile taskset --cpu-list "$(taskset --cpu-list --pid $$ | grep -oP ': \K\d+')" \
        "$KERNELS" mixed_sizes 10 1
    region_has relax_in_team '.source.seconds == "instrumented" and .margin.seconds == null'
    report_has '.warnings | any(test("more threads than CPUs"))'
}

# check_budget REGION COMMAND...: load blurs the lengths of calls, so this asks less than a quiet
# machine gives.
check_budget() {
    OMP_NUM_THREADS=1 UCPROF_BUDGET=30 profile "${@:2}"
    region_has "$1" ".source.flops == \"sampled\" and .margin.flops > 0 and .partial == false
        and (.flops | within(5; 300 * $FLOPS)) and (.bytes.dram | within(15; 300 * $BYTES))
        and ([.functions[].flops] | add | within(5; 300 * $FLOPS))"
}

@test "a budget scales the counts of calls of very different sizes, and labels them" {
    check_budget relax_in_team "$KERNELS" mixed_sizes 300 1
    for format in text csv html svg; do
        "$UCPROF" report --machine "$MACHINE" --format $format ucprof-traces >out
        grep -Eq 'FLOPs: sampled|,sampled,simulated,' out
    done
    "$UCPROF" export --machine "$MACHINE" -o out ucprof-traces
    grep -q 'GFLOP/s (software, sampled' out
}

@test "a budget does not scale the first touches of data that stays in the LLC" {
    OMP_NUM_THREADS=1 UCPROF_CACHE=32K:8,256K:8,64M:16 UCPROF_BUDGET=30 \
        profile "$KERNELS" mixed_sizes 600 1
    region_has relax_in_team "$(holds .bytes.dram dram "$BYTES")"
}

@test "a budget samples the phases of one long region, under libomp too" {
    check_budget relax_in_phases "$PROGRAMS/clang/kernels-O2" mixed_phases 300
}

@test "a thread without barriers stops counting when the budget is spent, and its start is not scaled" {
    limited "$KERNELS" no_barrier 400 >native
    UCPROF_BUDGET=0.1 profile "$KERNELS" no_barrier 400
    cmp native stdout
    region_has call_without_end '.margin.flops == null and (.partial or (.missing | test("budget")))
        and (.flops // 0) < 8e8'
}

@test "under --whole a budget samples serial code at its waits, and the start-up does not speak for it" {
    UCPROF_COVER=program UCPROF_BUDGET=30 profile "$KERNELS" late_work 60 400 waits
    report_has ".outside | .source.flops == \"sampled\" and .partial == false and .margin.flops > 0
        and (.flops | within(15; 8e8)) and $(holds .flops flops 8e8)"
}

@test "serial code without waits is counted whole if the budget allows, and else has no counts" {
    UCPROF_COVER=program UCPROF_BUDGET=5 profile "$KERNELS" late_work 0 300
    report_has '.outside | (.flops | within(0.001; 6e8)) and .partial == false'
    UCPROF_COVER=program UCPROF_BUDGET=0.1 profile "$KERNELS" late_work 200 300
    report_has '.outside | .flops == null and all(.functions[]; .flops == null)'
}

@test "run takes a budget, and refuses one that makes no sense" {
    "$UCPROF" run --machine "$MACHINE" --format json --report report.json --budget 2.5% \
        -- "$KERNELS" mixed_sizes 2 1
    region_has relax_in_team '.source.flops == "sampled"'
    for words in '--budget 0' '--budget 101' '--budget much' '--budget 2 --two-pass'; do
        # shellcheck disable=SC2086 # several words
        run "$UCPROF" run $words -- true
        [[ $status == 2 && $output == *--budget* ]]
    done
}
