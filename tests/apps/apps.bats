#!/usr/bin/env bats
# Debian's builds of real applications, with this machine's caches.

load ../helpers
load ../profiling
load workloads
load compare

setup() {
    enter_profiling_sandbox
    unset UCPROF_CACHE
    export TIME_LIMIT=300
}

@test "GROMACS" {
    check_workload gromacs
}

@test "GraphicsMagick" {
    check_workload graphicsmagick
}

@test "dgemm in BLIS" {
    check_workload blis
    report_has 'total(.flops) | within(1; 8 * 2 * 1500 * 1500 * 1500)'
}

@test "dgemm in OpenBLAS" {
    check_workload openblas
    report_has 'total(.flops) | within(1; 8 * 2 * 1500 * 1500 * 1500)'
}

@test "OpenBLAS's LAPACK" {
    check_workload lapack
}

@test "FFTW with SIMD" {
    check_workload fftw
}
