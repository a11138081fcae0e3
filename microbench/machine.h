/* A machine profile: the measured roofs of one kind of machine. Unknown values are NAN. */
#ifndef UCPROF_MICROBENCH_MACHINE_H
#define UCPROF_MICROBENCH_MACHINE_H

#include "preload/platform/host.h"
#include "preload/trace/format.h"

#include <stdbool.h>

enum memory_level {
    LEVEL_L1,
    LEVEL_L2,
    LEVEL_LLC,
    LEVEL_DRAM,
    MEMORY_LEVELS,
};

enum {
    MACHINE_PRECISIONS = 2, /* TRACE_DOUBLE and TRACE_SINGLE */
    MACHINE_POINTS_MAX = 32,
};

/* What a number of threads reach together. */
struct roofs {
    unsigned threads;
    double peak_gflops[MACHINE_PRECISIONS];
    double width_gflops[MACHINE_PRECISIONS][TRACE_WIDTHS];
    double bandwidth_gbs[MEMORY_LEVELS];
};

struct machine {
    struct host host;
    bool quick;
    unsigned point_count;
    struct roofs points[MACHINE_POINTS_MAX]; /* by rising thread count */
    double latency_ns[MEMORY_LEVELS];
};

#endif
