#!/usr/bin/env bats
# Regions inside the distribution's stripped libraries.

load helpers
load profiling
load apps/workloads
load apps/compare

setup() {
    enter_profiling_sandbox
}

# same_output_natively COMMAND...
same_output_natively() {
    limited "$@" | cmp - stdout
}

@test "OpenBLAS's dgemm counts 2mnk" {
    library=$(openmp_library openblas-openmp/libopenblas.so.0)
    command=("$PROGRAMS/gcc/libraries" dgemm "$library" 1001 803 907 2)
    UCPROF_CACHE=32K:8,1M:16,32M:16 profile "${command[@]}"
    same_output_natively "${command[@]}"
    report_has 'total(.flops) | within(1; 2 * 2 * 1001 * 803 * 907)'
    report_has '.regions | all(.partial == false and (.name | test("^libopenblas.*\\+0x")))'
    report_has '.regions | max_by(.flops) | .threads == 2 and .bound == "compute"'
}

@test "a batch of FFTW transforms matches fftw_flops" {
    command=("$PROGRAMS/gcc/libraries" fft 1024 64 3 0)
    profile "${command[@]}"
    same_output_natively "${command[@]}"
    read -r _ flops <stdout
    report_has "(total(.flops) | within(1; $flops)) and all(.regions[]; .partial == false)"
}

@test "gm convert writes the same bytes and gets a report" {
    check_workload graphicsmagick 600x400
    run limited "$UCPROF" report --machine "$MACHINE" ucprof-traces
    [[ $status == 0 && $output == *GraphicsMagick* ]]
}
