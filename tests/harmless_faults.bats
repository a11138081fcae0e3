#!/usr/bin/env bats
# Runs that die, that lose their disk or memory, or that meet files of somebody else's.

load helpers
load profiling
load harmless

setup() {
    enter_profiling_sandbox
}

# dies_by SIGNAL SCENARIO
dies_by() {
    local number
    number=$(kill -l "$1")
    STATUS=$((128 + number)) harmless @/hazards "$2" "$number"
    in_profiled_runs reported report_has '.warnings | any(contains(".ucprof.gz"))'
}

check_death_after_regions() {
    dies_by "$1" dies_after_regions
    seen team_adds_up 100 200000
}

check_death_in_long_region() {
    dies_by "$1" dies_in_long_region
    in_profiled_runs region_has dies_in_long_region '.seconds >= 0.4 and .threads == 2
        and (.wait_share // 0) < 0.5'
    software_has dies_in_long_region '.flops >= 2000000'
}

# run_beside_planted COMMAND...: the command is given the name that the trace is about to take.
run_beside_planted() {
    local program=$PROGRAMS/gcc/constructs trace
    profile "$program" repeat 1
    trace=$(echo ucprof-traces/*)
    rm "$trace"
    # shellcheck disable=SC2016 # the inner shell expands them, and exec keeps its process ID
    limited env PREFIX="${trace%.*.ucprof.gz}" PROGRAM="$program" bash -c \
        '"$@" "$PREFIX.$$.ucprof.gz" && LD_PRELOAD=$LIBUCPROF exec "$PROGRAM" repeat 3' plant "$@"
    make_report "$(compgen -G "${trace%.*.ucprof.gz}.*.*.ucprof.gz")"
    counted team_adds_up 3 6000
}

@test "SIGKILL loses no more than the last second" {
    check_death_after_regions KILL
}

@test "a crash loses no more than the last second" {
    check_death_after_regions SEGV
}

@test "a signal that asks for the end loses no finished call" {
    for how in TERM:0 TERM:1 TERM:2 INT:0 HUP:0; do
        number=$(kill -l "${how%:*}")
        STATUS=$((128 + number)) harmless env --default-signal @/hazards dies_at_once "$number" "${how#*:}"
        seen team_adds_up 100 200000
    done
}

@test "such a signal stays ignored, also for the first process of a container" {
    harmless env --ignore-signal=TERM @/hazards lives_on 15
    seen team_adds_up 2 4000
    local contained=(unshare --map-root-user --pid --fork --mount-proc)
    "${contained[@]}" true || skip "cannot make a namespace"
    # libomp registers under its process number in /dev/shm, and all these runs have the same.
    KMP_DUPLICATE_LIB_OK=TRUE harmless "${contained[@]}" @/hazards lives_on 15
    seen team_adds_up 2 4000
}

@test "SIGKILL inside one long region" {
    check_death_in_long_region KILL
}

@test "a crash inside one long region" {
    check_death_in_long_region SEGV
}

@test "a file size limit costs one warning and no SIGXFSZ" {
    LIMITS='-f 4' MAY_WARN=1 harmless @/hazards long_trace 100000
    in_profiled_runs warned 'cannot write .*File too large'
}

# harmless_on_disk SIZE COMMAND...: the traces go to a file system of that size.
harmless_on_disk() {
    mkdir disk
    local on_disk=(unshare --map-root-user --mount sh -c
        "mount -t tmpfs -o size=$1 small '$PWD/disk' && exec \"\$@\"" mounter)
    "${on_disk[@]}" true || skip "cannot mount a file system in a namespace"
    UCPROF_OUTPUT=$PWD/disk MAY_WARN=1 harmless "${on_disk[@]}" "${@:2}"
}

@test "a full disk costs one warning" {
    only_compiler gcc
    export OMP_NUM_THREADS=200 # their totals take more than the rest of a page
    # shellcheck disable=SC2016 # the inner shell expands them
    harmless_on_disk 2m sh -c '"$0" disturbed "cat /dev/zero >$UCPROF_OUTPUT/ballast 2>/dev/null || :"' @/hazards
    in_profiled_runs grep -q 'No space left on device' stderr
}

@test "a growing trace leaves the program room on the disk" {
    # shellcheck disable=SC2016 # the inner shell expands them
    harmless_on_disk 2m sh -c '"$0" long_trace 800000 &&
        head -c 700k /dev/zero >"$UCPROF_OUTPUT/results"' @/hazards
    in_profiled_runs test ! -s stderr
}

@test "a deleted folder costs one warning" {
    MAY_WARN=1 harmless @/hazards disturbed 'rm -rf ucprof-traces'
    in_profiled_runs warned 'cannot write .*No such file'
}

@test "a trace that is replaced by a link during the run" {
    # shellcheck disable=SC2016 # the program's shell expands it
    MAY_WARN=1 harmless @/hazards disturbed 'echo precious >victim
        for trace in $(find . -name "*.ucprof.gz"); do ln -sf ../victim "$trace"; done'
    in_profiled_runs cmp victim ../native/victim
}

@test "a warning to a closed pipe raises no SIGPIPE" {
    touch file
    [[ $COVER == regions ]] || export MAY_WARN=1 # Python does, before it closes the pipe
    UCPROF_OUTPUT=$PWD/file harmless python3 -c 'if True:
        import os, signal, sys
        reader, writer = os.pipe()
        os.close(reader)
        os.dup2(writer, 2)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execv(sys.argv[1], sys.argv[1:])' @/constructs repeat 3
}

NO_MEMORY='out of memory|ulimit|failed to map segment|[Cc]annot allocate memory'

@test "no memory at the first region" {
    for spare_kib in 0 512 4096 32768; do
        MAY_WARN=1 harmless @/hazards no_memory_at_first_region $spare_kib
        in_runs software warned_or "$NO_MEMORY" counted short_of_memory 1 3000
    done
}

@test "no memory at a later region" {
    MAY_WARN=1 harmless @/hazards no_memory_later 0
    in_runs software warned_or "$NO_MEMORY" counted short_of_memory 1 6000
}

@test "a low ulimit -v" {
    export OMP_STACKSIZE=1M MALLOC_ARENA_MAX=1
    for mib in 32 40 64 80 256; do
        LIMITS="-v $((mib * 1024))" MAY_WARN=1 harmless @/constructs every_directive
        in_runs software warned_or "$NO_MEMORY" counted barriers 1 100000
    done
}

@test "code that outgrows a ulimit -v" {
    needs_x86
    local command=(env OMP_STACKSIZE=1M MALLOC_ARENA_MAX=1 "$PROGRAMS/gcc/large_code")
    (ulimit -v 600000 && profile "${command[@]}" blocks_then_a_loop 1000000)
    grep -q 'blocks_then_a_loop: done' stdout
    region_has team_runs_blocks '.partial and .flops > 0'
    report_has '.warnings | any(test("no memory to translate.*ulimit -v"))'
}

@test "a planted link is not followed" {
    echo precious >victim
    run_beside_planted ln -s "$PWD/victim"
    [[ $(<victim) == precious ]]
    run_beside_planted ln -s "$PWD/absent"
    [[ ! -e absent ]]
}

@test "an earlier run's trace is not overwritten" {
    echo precious >earlier
    run_beside_planted ln earlier
    [[ $(<earlier) == precious && $(stat -c %h earlier) == 2 ]]
}

@test "a planted FIFO does not block the program" {
    run_beside_planted mkfifo
}
