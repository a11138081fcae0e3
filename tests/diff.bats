#!/usr/bin/env bats
# `ucprof diff`, on traces whose figures are worked out by hand and on a program that is rebuilt.

load helpers
load profiling
load traces

BEFORE=traces/a.ucprof.gz AFTER=traces/b.ucprof.gz

setup() {
    enter_profiling_sandbox
}

# diff_ends STATUS ARGUMENT...: leaves report.json, for report_has, and `err`.
diff_ends() {
    local status=0
    limited "$UCPROF" diff --machine "$MACHINE" --format json "${@:2}" >report.json 2>err || status=$?
    cat err
    [[ $status == "$1" ]]
}

# cannot_judge PATTERN ARGUMENT...
cannot_judge() {
    diff_ends 1 "${@:2}"
    report_has ".gate | .verdict == \"unknown\" and (.not_judged | any(test(\"$1\")))"
    grep -q 'the gate fails' err
}

# two_runs <<END: Python in which run(NAME, (function, line, FLOPs)...) saves a counted trace.
two_runs() {
    {
        cat <<'END'
def run(name, *regions, more={}, lost=0, **settings):
    t = Trace("software", **settings)
    for function, line, flops in regions:
        region = t.region(function, line)
        t.call(region, 1, 1, {DP_256: flops, INSTRUCTIONS: 1000, L1_BYTES: 8000, **more})
        t.traffic(region, 0, 0, 4000)
    t.save(name, lost=lost)
END
        cat
    } | build_traces
}

@test "time, FLOPs, traffic and bound are compared, although the lines moved" {
    tuned_runs
    diff_ends 0 $BEFORE $AFTER
    region_has solve '.matched_by == "function" and [.before.line, .after.line] == [10, 25]
        and (.change_percent | [.time, .flops, .dram, .instructions]) == [-75, 0, -98.4375, null]
        and [.before.bound, .after.bound] == ["bandwidth", "compute"]'
    region_has old '.after == null and .change_percent.time == null'
    report_has '.gate == null and .before.totals.time == 4.5 and .after.totals.dram == 2e9'
    "$UCPROF" diff --machine "$MACHINE" $BEFORE $AFTER | tee text
    grep -E '^solve app.c:25 +1.00 +-75.0% += +- .* -98.4% +bandwidth>compute$' text
    grep -E '^old .* gone$' text
}

@test "regions are matched around an inserted one, and through a renaming" {
    two_runs <<'END'
run("a", ("main", 10, 100), ("main", 20, 5000), ("main", 30, 70000), ("before", 50, 7))
run("b", ("main", 10, 100), ("main", 20, 900000), ("main", 30, 5000), ("main", 40, 70000),
    ("after", 50, 7))
END
    diff_ends 0 $BEFORE $AFTER
    report_has '[.regions[] | [.after.line, .before.line, .matched_by]] | sort == [
        [10, 10, "likeness"], [20, null, null], [30, 20, "likeness"], [40, 30, "likeness"],
        [50, 50, "line"]]'
}

@test "the gate judges the chosen counts of each region and of the total" {
    two_runs <<'END'
run("a", ("big", 1, 10**6), ("medium", 2, 10**4), ("tiny", 3, 10))
run("b", ("big", 1, 10**6), ("medium", 2, 11000), ("tiny", 3, 90))
run("c", ("big", 1, 10**6), ("medium", 2, 10**4), ("tiny", 3, 10), ("new", 4, 10**6))
END
    diff_ends 0 --fail-above 10 $BEFORE $AFTER
    report_has '.gate | .verdict == "pass" and .limit_percent.time == null'
    diff_ends 1 --fail-above 9.9% $BEFORE $AFTER
    report_has '.gate.above | map([.name, .metric, .before, .after]) == [["medium", "flops", 1e4, 11000]]'
    grep -q 'FLOPs of medium app.c:2: +10.0%' err
    diff_ends 1 --fail-above 10 --min-share 0 $BEFORE $AFTER
    diff_ends 0 --fail-above 0 --metrics instructions,l1,dram,flops=10 $BEFORE $AFTER
    diff_ends 0 --fail-above 0 $AFTER $BEFORE
    diff_ends 1 --metrics flops=50 $BEFORE traces/c.ucprof.gz
    report_has '.gate.above | map(.name) == [null]'
}

@test "a rise from nothing fails at any limit" {
    two_runs <<<'run("a", ("copy", 1, 0)); run("b", ("copy", 1, 5))'
    diff_ends 1 --fail-above 1e6 $BEFORE $AFTER
    grep -q 'from 0' err
}

@test "what cannot be judged never passes" {
    two_runs <<'END'
solve = ("solve", 1, 1000)
run("a", solve)
run("partial", solve, more={MISSED_CODE: 1})
run("lossy", solve, lost=3)
run("caches", solve, **{"model.caches": "32K:8,256K:8,2M:16"})
run("other", ("unrelated", 9, 1000))
run("nameless", solve, (None, 0, 1000))
simple("timed", source="none")
simple("pmu", flops=1000)
t = Trace("software")
t.call(t.region("solve"), 1, 1, {DP_256: 10, INSTRUCTIONS: 10, L1_BYTES: 10})
t.flush()
t.write("killed")
END
    local gate=(--fail-above 500 "$BEFORE")
    cannot_judge 'partly counted' "${gate[@]}" traces/partial*
    cannot_judge 'part of its run' "${gate[@]}" traces/lossy*
    cannot_judge 'part of its run' "${gate[@]}" traces/killed*
    cannot_judge 'FLOPs of solve .* unknown' "${gate[@]}" traces/timed*
    cannot_judge 'was software and is now pmu' --metrics flops "${gate[@]}" traces/pmu*
    cannot_judge 'set UCPROF_CACHE alike' --metrics dram "${gate[@]}" traces/caches*
    cannot_judge 'two-pass' --metrics time "${gate[@]}" $BEFORE
    cannot_judge 'no region is in both' "${gate[@]}" traces/other*
    cannot_judge 'without a name' "${gate[@]}" traces/nameless*
    mkdir twice unreadable
    cp $BEFORE twice/1.ucprof.gz
    cp $BEFORE twice/2.ucprof.gz
    cannot_judge 'number of processes' --fail-above 5 twice $BEFORE
    cp $BEFORE unreadable
    echo text >unreadable/2.ucprof.gz
    cannot_judge 'cannot be read' "${gate[@]}" unreadable
    "$UCPROF" diff --machine "$MACHINE" --save lossy.json traces/lossy*
    cannot_judge 'part of its run' --fail-above 500 lossy.json $BEFORE
    "$UCPROF" report --machine "$MACHINE" --format json -o killed.json traces/killed*
    json_has .truncated killed.json
    cannot_judge 'part of its run' --fail-above 500 $BEFORE killed.json
    jq 'del(.gaps)' killed.json >early.json
    cannot_judge 'report with warnings' --fail-above 500 $BEFORE early.json
    mkdir mixed
    cp $BEFORE mixed
    build_traces <<<'simple("idle", source="none", program="/bin/other")'
    cp traces/idle* mixed
    cannot_judge '1 of 2 processes in mixed ran without counters' --fail-above 500 mixed mixed
    diff_ends 0 --metrics time=0 traces/timed* traces/pmu*
}

@test "the CI recipe passes a rebuild that only moves lines, and catches one more FLOP a point" {
    needs_x86
    cat >app.c <<'END'
double a[100000], b[100000];
int main(void)
{
#pragma omp parallel for
    for (int i = 0; i < 100000; i++)
        a[i] = 3 * b[i] + TERM;
}
END
    measure() {
        "$1" -O2 -g -fopenmp "-DTERM=$2" app.c -o app
        rm -rf traces
        UCPROF_OUTPUT=traces preloaded ./app
    }
    for compiler in "${COMPILERS[@]}"; do
        measure "$compiler" 1
        "$UCPROF" diff --machine "$MACHINE" --save baseline.json traces
        sed -i '1i // A comment that moves every line.' app.c
        measure "$compiler" 1
        diff_ends 0 --fail-above 1 baseline.json traces
        region_has main '.after.line == .before.line + 1 and .after.flops == 2e5'
        measure "$compiler" 'b[i]*b[i]'
        diff_ends 1 --fail-above 1 baseline.json traces
        region_has main '.change_percent.flops == 50'
    done
}

@test "a version 1 baseline, a JSON report and a CSV can each be a side" {
    two_runs <<<'run("a", ("solve", 12, 3000))'
    diff_ends 1 --fail-above 5 "$ROOT/tests/samples/baseline-v1.json" $BEFORE
    region_has solve '.change_percent | [.flops, .instructions, .l1, .dram] == [50, 25, 0, -50]'
    "$UCPROF" report --machine "$MACHINE" --format json -o saved.json $BEFORE
    diff_ends 0 --metrics flops=0,l1=0 saved.json $BEFORE
    json_has '.truncated == false and .regions[0].instructions == 1000' saved.json
    jq '.warnings = ["of no weight"]' saved.json >warned.json
    diff_ends 0 --fail-above 0 warned.json $BEFORE
    printf 'name,threads,seconds,flops,dram_bytes\nsolve,1,2,1000,4000\n' >regions.csv
    diff_ends 0 regions.csv $BEFORE
    region_has solve '.matched_by == "name" and .change_percent.flops == 200'
}

@test "a region's phases are paired, also from a baseline, and the gate names them" {
    build_traces <<<'time_loop("a"); time_loop("b", dense=0.2, dense_flops=1e10); simple("flat", 4, 56e9, 49e9)'
    "$UCPROF" diff --machine "$MACHINE" --save baseline.json $BEFORE
    "$UCPROF" report --machine "$MACHINE" --format json -o saved.json $BEFORE
    for before in $BEFORE baseline.json saved.json; do
        diff_ends 0 "$before" $AFTER
        region_has solve '.phases[:2] | map([.name, .change_percent.time, .change_percent.flops])
            == [["app+0x10", 0, 0], ["app+0x20", 100, 100]]'
    done
    "$UCPROF" diff --machine "$MACHINE" baseline.json $AFTER | tee text
    grep -E '^  app\+0x20 +2.00 +\+100.0% +\+100.0%' text
    # The region's FLOPs rise from 56 G to 106 G, by 89%.
    diff_ends 0 --metrics flops=95 baseline.json $AFTER
    diff_ends 1 --metrics flops=95 --gate-parts phases baseline.json $AFTER
    report_has '.gate.above | map([.name, .region, .part.list, .part.index, .after])
        == [["solve", 0, "phases", 1, 1e11]]'
    grep -q 'FLOPs of the phase app+0x20: +100.0%' err
    diff_ends 1 --metrics flops=5 baseline.json $AFTER
    report_has '.gate.above | map([.name, .part, .mostly_in.name])
        == [[null, null, "app+0x20"], ["solve", null, "app+0x20"]]'
    grep -q 'mostly in the phase app+0x20' err
    diff_ends 0 --metrics flops=0 traces/flat* $BEFORE
    region_has solve '.phases == null'
    cannot_judge 'phases of solve' --metrics flops=0 --gate-parts phases traces/flat* $BEFORE
}

@test "callers and functions are paired by name, whatever their lines and order" {
    # saved LINE DGEMM_FLOPS NEW_FUNCTION
    saved() {
        jq -n --argjson line "$1" --argjson flops "$2" --arg new "$3" '
            def row($name; $flops): {$name, file: "a.c", $line, seconds: 1, $flops, partial: false};
            {format: "ucprof-baseline", version: 1, seconds_in_regions: 2, regions: [
                row("exec"; $flops + 100) + {seconds: 2,
                    callers: [row("main"; $flops) + {through: "dgemm"}, row("main"; 100) + {through: "dgemv"}]
                        | (if $line > 1 then reverse else . end),
                    functions: [row("kernel"; $flops), row($new; 100) + {line: ($new | length)}]}]}'
    }
    saved 1 900 pack >a.json
    saved 9 1800 transpose >b.json
    diff_ends 1 --metrics flops=95 --gate-parts callers,functions a.json b.json
    region_has exec '(.callers | map({(.after.through): .change_percent.flops}) | add) == {dgemm: 100, dgemv: 0}
        and (.functions | map([.name, .matched_by]) | sort) == [["kernel", "function"], ["pack", null], ["transpose", null]]'
    report_has '.gate.above | map(.part.list) == ["callers", "functions"]'
}

@test "repeated runs tell a change from noise, by Student's test" {
    build_traces <<'END'
for side, times in ("a", (9, 10, 11)), ("b", (11, 12, 13)), ("c", (12, 13, 14)):
    for i, seconds in enumerate(times):
        simple(f"{side}{i}", seconds)
simple("wide", 10, threads=4)
END
    # A deviation of 1 s on both sides: 2.776 x sqrt(2 / 3) is 2.267 s.
    diff_ends 0 traces/a?.* --vs traces/b?.*
    report_has '.before.runs == 3 and .change_percent.time == 20 and .noise.flops.percent == 0'
    report_has '[., .regions[0]] | all(.noise.time | (.percent | within(0.1; 22.67))
        and .from == "runs" and .significant == false)'
    "$UCPROF" diff --machine "$MACHINE" traces/a?.* --vs traces/b?.* | tee text
    grep -E '^solve app.c:1 +12.0 +\(\+20%\) += ' text
    grep -q 'not significant' text
    "$UCPROF" diff --machine "$MACHINE" --save baseline.json traces/a?.*
    diff_ends 1 --metrics time=5 --spare-noise baseline.json --vs traces/c?.*
    region_has solve '.noise.time | (.percent | within(0.1; 22.67)) and .significant'
    # Three runs against one: 4.303 x sqrt(4 / 3) is 4.969 s.
    diff_ends 1 --metrics time=5 baseline.json traces/c1.*
    grep -q 'may be noise' err
    diff_ends 0 --metrics time=5 --spare-noise baseline.json traces/c1.*
    region_has solve '.noise.time.percent | within(0.1; 49.69)'
    report_has '.gate.spared | map([.name, (.noise_percent | round)]) == [[null, 50], ["solve", 50]]'
    diff_ends 1 --metrics time=5 --spare-noise traces/a0.* traces/c1.*
    report_has '.noise.time == null'
    cannot_judge 'no repeat of' --metrics flops=5 traces/a0.* traces/wide* --vs traces/b0.*
}

@test "with one run a side, the spread of the calls is noise, but not calls that differ by design" {
    build_traces <<'END'
def run(name, times):
    t = Trace()
    solve = t.region("solve")
    for seconds in times:
        t.work(solve, seconds, 1e9, 1e9)
    t.save(name)
run("a", range(1, 9))
run("b", [1.2 * i for i in range(1, 9)])
run("even", [1] * 16)
run("uneven", [1] * 8 + [1.4] * 8)
END
    diff_ends 0 $BEFORE $AFTER
    report_has '.noise.time | (.percent | within(0.1; 5)) and .from == "calls" and .significant == null'
    # Eight stretches, each 0.2 off: 2.365 x 0.2 x sqrt(8 / 7) / sqrt(2) is 35.76%, and 5% besides.
    "$UCPROF" diff --machine "$MACHINE" --save baseline.json traces/even*
    diff_ends 0 baseline.json traces/uneven*
    report_has '.noise.time | (.percent | within(0.1; 36.10)) and .significant == false'
}

@test "where a trace has gaps, its totals and bursts stand for the calls that it lacks" {
    build_traces <<'END'
def run(name, late_seconds, *gaps):
    t = ScopedTrace()
    solve = t.root("solve", 0)
    for step in range(160):
        t.begin_gap() if step in gaps[::2] else t.end_gap() if step in gaps[1::2] else None
        t.run(solve, late_seconds if step >= 80 else 1, 1e9, 1e9)
    t.end_gap() if t.gap_start is not None else None
    t.save(name)
run("even", 1, 20)
run("hidden", 1.4, 80)
run("bursts", 1.5, 20, 80, 90)
run("whole", 1.5)
END
    # The same 36.1% as with all the calls at hand, although none of the slow ones is.
    diff_ends 0 traces/even* traces/hidden*
    report_has '.noise.time | (.percent | within(0.1; 36.10)) and .significant == false'
    # Each gap goes by the calls before it, so the step comes out a little early.
    for run in bursts whole; do
        "$UCPROF" diff --machine "$MACHINE" --save $run.json traces/$run*
    done
    json_has '.regions[0].stretch_seconds == [1, 1, 1, 1, 1.5, 1.5, 1.5, 1.5]' whole.json
    json_has '.regions[0].stretch_seconds | .[0] == 1 and (add - 10 | fabs) < 1e-4
        and (.[1:3] | all(. - 1 | fabs < 0.05)) and (.[4:] | all(. - 1.5 | fabs < 0.07))' bursts.json
}

@test "with one run a side, what befalls all rows of the same work is noise" {
    build_traces <<'END'
def run(name, ratios, instructions=1000):
    t = Trace("software")
    for line, ratio in enumerate(ratios):
        t.call(t.region("solve", 1 + line), ratio, 1, {INSTRUCTIONS: instructions})
    t.save(name)
run("a", [1] * 5)
run("loaded", [1.3] * 4 + [3])
run("longer", [1.3] * 4 + [3], 1300)
END
    # The median row takes 30% longer, and 5% besides is 30.41%.
    diff_ends 0 $BEFORE traces/loaded*
    report_has '.regions | all(.noise.time | .from == "rows" and (.percent | within(0.1; 30.41)))
        and map(.noise.time.significant) == [null, false, false, false, false]'
    "$UCPROF" diff --machine "$MACHINE" $BEFORE traces/loaded* | tee text
    [[ $(grep -c 'slower' text) == 1 ]]
    grep -q 'Changes  solve app.c:5: 2.00 s slower' text
    diff_ends 0 $BEFORE traces/longer*
    report_has '.regions | all(.noise.time == null)'
}

@test "the gate allows for the number of rows that it gives a chance to fail" {
    build_traces <<'END'
for side, first in ("a", 10), ("b", 13), ("c", 15):
    for i in -1, 0, 1:
        t = Trace()
        t.work(t.region("solve"), first + i, 1e9, 1e9)
        t.work(t.region("rest"), 65 - first - i, 1e9, 1e9)
        t.save(f"{side}{i + 1}")
END
    # A fifth of the time has a fifth of the 5%: 4.604 x sqrt(2 / 3) is 3.759 s.
    diff_ends 0 --metrics time=5 --spare-noise traces/a?.* --vs traces/b?.*
    region_has solve '.noise.time | .significant and (.among_rows_percent | within(0.1; 37.59))'
    "$UCPROF" diff --machine "$MACHINE" --metrics time=5 --spare-noise traces/a?.* --vs traces/b?.* |
        grep 'Spared as noise: Time of solve app.c:1: +30.0%'
    diff_ends 1 --metrics time=5 --spare-noise traces/a?.* --vs traces/c?.*
}

@test "the gate takes no sampled count for exact" {
    # counted FLOPS [MARGIN]: with a margin, they are sampled.
    counted() {
        jq -n --argjson flops "$1" --argjson margin "${2:-false}" '{format: "ucprof-baseline",
            version: 1, seconds_in_regions: 1, regions: [{name: "solve", seconds: 1, $flops,
                partial: false, source: {flops: (if $margin == false then "software" else "sampled" end)},
                margin: {flops: ($margin // null)}}]}'
    }
    counted 1000 >exact.json
    cannot_judge 'too close to the limit' --metrics flops=2 exact.json <(counted 1000 0.03)
    report_has '.gate.undecided | map([.name, .noise_percent]) == [[null, 3], ["solve", 3]]'
    cannot_judge 'too close' --metrics flops=2 exact.json exact.json exact.json --vs <(counted 1040 0.03)
    cannot_judge 'margin is unknown' --metrics flops=50 exact.json <(counted 1000 null)
    diff_ends 0 --metrics flops=5 exact.json <(counted 1010 0.03)
    diff_ends 0 --metrics flops=2 --spare-noise exact.json <(counted 1025 0.03)
    diff_ends 1 --metrics flops=2 exact.json <(counted 1060 0.03)
    report_has '.gate.verdict == "fail" and .noise.flops.significant'
    grep -q 'FLOPs of all regions: ~+6.0%' err
}

@test "serial code and markers are compared, and under --whole the gate judges all" {
    needs_x86
    cat >app.c <<'END'
#include <stdlib.h>
#include <ucprof.h>
double a[1000];
__attribute__((noinline)) void prepare(int times)
{
    for (int i = 0; i < 1000 * times; i++)
        a[i % 1000] += 1;
}
int main(int count, char **words)
{
#pragma omp parallel for
    for (int i = 0; i < 1000; i++)
        a[i] *= 3;
    ucprof_begin("set-up");
    prepare(atoi(words[1]));
    ucprof_end();
}
END
    gcc -O1 -g -fopenmp -I "$ROOT/preload/include" app.c -o app
    UCPROF_OUTPUT=regions preloaded ./app 999
    UCPROF_COVER=program UCPROF_OUTPUT=a preloaded ./app 999
    UCPROF_COVER=program UCPROF_OUTPUT=b preloaded ./app 1999
    "$UCPROF" diff --machine "$MACHINE" --save baseline.json a
    "$UCPROF" report --machine "$MACHINE" --format json -o saved.json a
    for before in a baseline.json saved.json; do
        diff_ends 1 --metrics flops=5 $before b
        report_has '[.before, .after | .totals.flops] == [1e6, 2e6] and .outside == null
            and (.markers | map([.name, .before.flops, .after.flops])) == [["set-up", 999000, 1999000]]
            and (.gate.above | map([.name, .mostly_in.name]))
                == [[null, "prepare"], ["(outside regions)", "prepare"]]'
    done
    diff_ends 0 --within set-up a b
    report_has '.before.totals.flops == 999000'
    cannot_judge 'with --whole, or neither' --metrics flops=5 regions a
    "$UCPROF" diff --machine "$MACHINE" --save baseline.json regions
    diff_ends 0 --metrics flops=0 baseline.json regions
    report_has '.before.totals.flops == 1000 and (.outside.before.seconds | known) > 0'
}

@test "the change of the whole run includes the time outside regions" {
    build_traces <<'END'
for name, seconds in ("a", 3), ("b", 1):
    t = Trace("none")
    t.call(t.region("solve"), seconds)
    t.save(name)
END
    for name in a b; do
        "$UCPROF" report --machine "$MACHINE" --format json "traces/$name.ucprof.gz" |
            jq '.outside += {seconds: 1, source: {seconds: "measured"}}' >"$name.json"
    done
    diff_ends 0 a.json b.json
    report_has '[.before.run_seconds, .after.run_seconds] == [4, 2]'
    "$UCPROF" diff --machine "$MACHINE" a.json b.json >text
    grep -F 'The whole run went from 4.00 s to 2.00 s (-50.0%)' text
    grep -E '^Region +Seconds +Time$' text
}

@test "a function that one sample has met is not news" {
    for side in a b; do
        jq -n --arg name "only_in_$side" '
            def row($name; $seconds; $margin):
                {$name, $seconds, partial: false, source: {seconds: "sampled"}, margin: {seconds: $margin}};
            {format: "ucprof-baseline", version: 1, seconds_in_regions: 1, regions: [row("solve"; 1; 0)],
                outside: (row("outside"; 1; 0)
                + {functions: [row($name; 0.5; 2), row($name + "_surely"; 0.5; 0.1)]})}' >"$side.json"
    done
    "$UCPROF" diff --machine "$MACHINE" a.json b.json >text
    [[ $(grep -oE 'only_in_\w+ .*: (new|gone)' text | cut -d' ' -f1 | sort | xargs) == 'only_in_a_surely only_in_b_surely' ]]
}

@test "rows of a CSV are paired by file and line" {
    printf '%s\n' name,threads,seconds,flops,dram_bytes,file,line main,1,5,1,1,a.c,10 main,1,2,2,1,a.c,20 old,1,1,3,1,b.c,7 >a.csv
    printf '%s\n' name,threads,seconds,flops,dram_bytes,file,line main,1,6,2,1,a.c,20.0 main,1,1,1,1,a.c,10 new,1,1,3,1,b.c,7 >b.csv
    diff_ends 0 a.csv b.csv
    report_has '.regions | map([.after.line, .change_percent.time, .change_percent.flops])
        == [[20, 200, 0], [10, -80, 0], [7, 0, 0]]'
    # lines [LINE FLOPS]...: the loops of one function.
    lines() {
        echo name,file,line,threads,seconds,flops,dram_bytes
        printf 'solve,a.c,%d,2,1,%d,1\n' "$@"
    }
    diff_ends 0 <(lines 10 1 20 2 30 3) <(lines 10 1 30 2)
    report_has '.regions | map([.before.line, .after.line]) == [[10, 10], [20, null], [30, 30]]'
    diff_ends 0 <(lines 31 1 38 2) <(lines 38 1 45 2)
    report_has '.regions | map([.before.line, .after.line]) == [[31, 38], [38, 45]]'
}

@test "bad requests and bad baselines get one line" {
    tuned_runs
    local sample=$ROOT/tests/samples/baseline-v1.json
    fails_with 2 'name two runs' diff $BEFORE
    fails_with 2 'with --vs between' diff $BEFORE $AFTER --vs
    fails_with 2 'with --vs between' diff $BEFORE $BEFORE $AFTER
    fails_with 2 "not 'loops'" diff --fail-above 1 --gate-parts loops $BEFORE $AFTER
    fails_with 2 'are for a gate' diff --spare-noise $BEFORE $AFTER
    fails_with 2 "not 'nan'" diff --fail-above nan $BEFORE $AFTER
    fails_with 2 "not 'speed'" diff --fail-above 1 --metrics flops,speed $BEFORE $AFTER
    fails_with 2 'flops has no limit' diff --metrics flops $BEFORE $AFTER
    fails_with 2 'compares nothing' diff --save x.json --fail-above 1 $BEFORE
    fails_with 1 'cannot read missing' diff missing $AFTER
    fails_with 1 'neither a baseline nor a report' diff "$MACHINE" $AFTER
    head -c 100 "$sample" >bad.json
    fails_with 1 'bad.json is not JSON' diff bad.json $AFTER
    jq '.regions[0].flops = "2000"' "$sample" >bad.json
    fails_with 1 'wrong or missing "flops"' diff bad.json $AFTER
    jq '.regions[0].bound = "Bandwidth"' "$sample" >bad.json
    fails_with 1 'wrong or missing "bound"' diff bad.json $AFTER
    jq '.regions[0].phases = {}' "$sample" >bad.json
    fails_with 1 'wrong or missing "phases"' diff bad.json $AFTER
    jq '.version = 2' "$sample" >bad.json
    fails_with 1 'newer format' diff bad.json $AFTER
    fails_with 1 'of an input' diff -o bad.json bad.json $AFTER
}

@test "a baseline may come through a pipe, and a CSV still can" {
    "$UCPROF" diff --machine "$MACHINE" --format json <(cat "$ROOT/tests/samples/baseline-v1.json") \
        <(printf '%s\n' name,threads,seconds,flops,dram_bytes solve,1,1,3000,8000) >report.json
    report_has '.change_percent.flops == 50'
}
