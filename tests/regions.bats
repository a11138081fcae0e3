#!/usr/bin/env bats
# Every region is found once, under its own name, with its own work and time.

load helpers
load profiling

setup() {
    enter_profiling_sandbox
}

# directive_line FILE TEXT: the line of the first parallel directive after the text.
directive_line() {
    awk -v text="$2" 'index($0, text) { found = 1 } found && /omp parallel/ { print NR; exit }' \
        "$ROOT/tests/programs/$1"
}

# placed_at FILE TEXT: prints a condition on a region's file and line.
placed_at() {
    echo "(.file | endswith(\"${1##*/}\")) and .line == $(directive_line "$1" "$2")"
}

check_every_directive() {
    report_has '.regions | length == 13
        and all(.calls == 1 and .threads == 2 and flops_are(100000))'
}

check_entry_points() {
    profile "$PROGRAMS/gcc/gomp_by_hand" every_entry_point
    report_has '.regions | all(.calls == 1 and .threads == 3 and .partial == false)'
    report_has '[.regions[].flops / 12000] | sort == [range(1; 17)]'
}

check_tasks() {
    profile "$PROGRAMS/$1/constructs" tasks
    counted deferred_tasks 1 1000000
    counted recursive_tasks 1 256000
    counted dependent_tasks 1 80000
    counted task_loop 1 300000
    counted team_adds_up 1 2000
}

@test "every form of the directive is a region" {
    for compiler in "${COMPILERS[@]}"; do
        profile "$PROGRAMS/$compiler/constructs" every_directive
        check_every_directive
        counted guided_loop 1 100000
        counted task_reduction 1 100000
    done
}

@test "every entry point of libgomp, with its arguments passed on" {
    check_entry_points
}

@test "the test programs call every entry point that libgomp has" {
    entry_points() {
        nm --dynamic "$@" | grep -o 'GOMP_parallel[a-z_]*' | sort -u
    }
    entry_points "$(runtime_of gcc)" >offered
    grep -x GOMP_parallel offered
    diff offered <(entry_points "$PROGRAMS"/gcc/{gomp_by_hand,constructs})
}

@test "version 1.0 entry points nest" {
    OMP_MAX_ACTIVE_LEVELS=2 profile "$PROGRAMS/gcc/gomp_by_hand" nested_starts
    report_has '[.regions[] | [.calls, .flops]] | sort == [[1, 2 * 500], [2, 2 * 11 * 12000]]'
}

@test "a GCC binary on libomp counts nothing twice" {
    PRELOAD_AFTER=$(runtime_of clang)
    export PRELOAD_AFTER
    profile "$PROGRAMS/gcc/constructs" every_directive
    check_every_directive
    counted sections 1 100000
    check_tasks gcc
    check_entry_points
    profile "$PROGRAMS/gcc/constructs" alone_in_teams
    counted alone_in_teams 1 1000
    counted team_adds_up 1 2000
}

@test "a GCC binary on a libomp that is installed as libgomp" {
    mkdir lib
    ln -s "$(runtime_of clang)" lib/libgomp.so.1
    LD_LIBRARY_PATH=$PWD/lib profile "$PROGRAMS/gcc/constructs" repeat 5
    counted team_adds_up 5 10000
}

@test "a GCC binary on a libomp that is preloaded first" {
    PRELOAD_BEFORE=$(runtime_of clang) profile "$PROGRAMS/gcc/constructs" repeat 5
    counted team_adds_up 5 10000
}

@test "C regions have their function, file and line" {
    for compiler in "${COMPILERS[@]}"; do
        profile "$PROGRAMS/$compiler/constructs" every_directive
        for name in sections ordered_loop barriers task_reduction; do
            region_has $name "$(placed_at constructs/worksharing.c "void $name(")"
        done
    done
}

@test "an executable that is not position-independent" {
    for compiler in "${COMPILERS[@]}"; do
        profile "$PROGRAMS/$compiler/fixed_address" every_directive
        check_every_directive
        region_has barriers "$(placed_at constructs/worksharing.c 'void barriers(')"
    done
}

@test "two regions in one function differ by line" {
    first=$(directive_line constructs/calls.c two_in_one_function)
    for compiler in "${COMPILERS[@]}"; do
        profile "$PROGRAMS/$compiler/constructs" two_in_one_function
        report_has "[named(\"two_in_one_function\")[] | [.line, .flops]] | sort
            == [[$first, 2000], [$first + 2, 6000]]"
    done
}

@test "C++ names are demangled" {
    for compiler in "${COMPILERS[@]}"; do
        profile "$PROGRAMS/$compiler/constructs" mangled_names
        report_has ".regions | any((.name | contains(\"physics::Grid::relax\")) and flops_are(2000)
            and $(placed_at constructs/names.cpp Grid::relax))"
        report_has '.regions | any((.name | contains("physics::integrate")) and flops_are(6000))'
        report_has '.regions | any(.name | test("_Z|omp_fn|outlined")) | not'
    done
}

@test "Fortran regions have their procedure, file and line" {
    profile "$PROGRAMS/gcc/fortran"
    [[ $(<stdout) == 400000.0 ]]
    report_has ".regions | any((.name | test(\"^(fields::)?relax$\")) and .calls == 2
        and flops_are(400000) and $(placed_at fortran.f90 'subroutine relax'))"
    counted combine 1 100000
}

@test "without debug information a region has its symbol, and stripped its module and offset" {
    objcopy --strip-debug "$PROGRAMS/gcc/constructs" symbols
    profile ./symbols repeat 1
    report_has '.regions[0] | (.name | startswith("team_adds_up")) and .line == null'

    objcopy --strip-all symbols stripped
    profile ./stripped repeat 1
    address=$(nm symbols | awk '$3 == "team_adds_up._omp_fn.0" { print $1 }')
    counted "$(printf 'stripped+0x%x' "0x$address")" 1 2000
}

@test "a region reached by a tail call is one region, and two from one place are two" {
    for compiler in "${COMPILERS[@]}"; do
        profile "$PROGRAMS/$compiler/constructs" tail_calls
        counted ends_in_region 3 6000
        counted also_ends_in_region 1 14000
        report_has '.regions | length == 2'
    done
}

@test "tasks are charged to their region" {
    for compiler in "${COMPILERS[@]}"; do
        check_tasks "$compiler"
    done
}

@test "a region inside a task is charged to itself" {
    for compiler in "${COMPILERS[@]}"; do
        profile "$PROGRAMS/$compiler/constructs" region_in_task
        counted region_in_task 1 20000
        counted team_adds_up 10 50000
    done
}

@test "the team's size is the real one" {
    for compiler in "${COMPILERS[@]}"; do
        profile "$PROGRAMS/$compiler/constructs" team_sizes
        counted conditional 3 4000
        region_has never_parallel '.threads == 1 and flops_are(5000)'
        region_has three_threads '.threads == 3 and flops_are(3000)'
        OMP_THREAD_LIMIT=2 profile "$PROGRAMS/$compiler/constructs" team_sizes
        region_has three_threads '.threads == 2 and flops_are(2000)'
    done
}

@test "nested work is charged once, to the inner region" {
    for compiler in "${COMPILERS[@]}"; do
        for inner_team in 1 2; do
            OMP_MAX_ACTIVE_LEVELS=$inner_team profile "$PROGRAMS/$compiler/constructs" nested
            counted nested 1 6000
            counted team_adds_up 2 $((inner_team * 20000))
            counted ends_in_region 2 $((inner_team * 2000))
        done
    done
}

@test "a region nests in itself a hundred deep, and a limit on depth is not silent" {
    for compiler in "${COMPILERS[@]}"; do
        profile "$PROGRAMS/$compiler/constructs" deeply_nested 100
        counted recursive 100 101000
        profile "$PROGRAMS/$compiler/constructs" deeply_nested 1100
        counted recursive 1024 1101000
        report_has 'any(.warnings[]; contains("nest more than 1024 deep"))'
    done
}

@test "tasks in the closing barrier are busy time without counters too" {
    for compiler in "${COMPILERS[@]}"; do
        UCPROF_COUNTERS=none profile "$PROGRAMS/$compiler/constructs" sleeping_tasks
        region_has sleeping_tasks '[.per_thread[].busy_seconds] | add >= 20 * 0.01'
    done
}

@test "a region in a task is nested, also where libgomp's tasks cannot be followed" {
    for cancellation in false true; do
        OMP_CANCELLATION=$cancellation UCPROF_COUNTERS=none profile "$PROGRAMS/gcc/constructs" region_in_task
        report_has '(.seconds - .seconds_outside_regions) / named("region_in_task")[0].seconds
            | within(0.1; 1)'
    done
}

@test "waiting for tasks that never come is idle time" {
    for compiler in "${COMPILERS[@]}"; do
        profile "$PROGRAMS/$compiler/constructs" no_task_comes
        region_has no_task_comes '.per_thread[1].busy_seconds | known < 0.1'
    done
    # Only the software source can tell libgomp's waiting from its tasks.
    UCPROF_COUNTERS=none profile "$PROGRAMS/gcc/constructs" no_task_comes
    region_has no_task_comes '.limit_signs | has("idle_share") and .idle_share == null'
}

@test "finding a nested region is no work of the one around it" {
    for compiler in "${COMPILERS[@]}"; do
        profile "$PROGRAMS/$compiler/constructs" nested
        plain=$(from_report 'named("nested")[0].instructions')
        UCPROF_EXCLUDE=nothing profile "$PROGRAMS/$compiler/constructs" nested
        region_has nested ".instructions | within(10; $plain)"
    done
}

@test "idle time and serial work belong to no region" {
    for compiler in "${COMPILERS[@]}"; do
        UCPROF_COUNTERS=none profile "$PROGRAMS/$compiler/constructs" idle_between
        read -r first second <stdout
        region_has team_adds_up ".seconds > 0 and .seconds <= $first / 1000"
        region_has one_thread_sleeps ".seconds >= 0.1 and .seconds <= $second / 1000"
        report_has '.seconds_outside_regions >= 0.3'
        report_has '.regions | all(.source.seconds == "measured")'
    done
}

@test "thousands of brief calls are all counted, and hide no long one" {
    for compiler in "${COMPILERS[@]}"; do
        UCPROF_COUNTERS=none profile "$PROGRAMS/$compiler/constructs" one_long_call_among_brief_ones
        region_has one_long_call_among_brief_ones '.calls == 20000
            and .per_thread[1].busy_seconds >= 0.1 and .seconds >= .per_thread[1].busy_seconds'
        # The first thread has only brief spans, of a nanosecond at the least. libgomp's wait is
        # among them unless samples tell it from tasks.
        region_has one_long_call_among_brief_ones '.per_thread[0].busy_seconds >= 20000e-9
            and (.per_thread[0].busy_seconds < .seconds - 0.1 or .wait_share == null)'
    done
    region_has one_long_call_among_brief_ones '.wait_share > 0'
}

@test "a spinning runtime adds no work, and waiting is not scaled away" {
    for compiler in "${COMPILERS[@]}"; do
        OMP_WAIT_POLICY=active profile "$PROGRAMS/$compiler/constructs" idle_between
        counted team_adds_up 1 2000
        region_has one_thread_sleeps '.flops == 0 and .bytes.l1 < 100000 and .seconds >= 0.07'
    done
}
