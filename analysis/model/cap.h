/* Predicts how a region responds to a cap on the uncore clock, and picks the cap. */
#ifndef UCPROF_MODEL_CAP_H
#define UCPROF_MODEL_CAP_H

#include "microbench/machine.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    CAP_POINTS_MAX = 64
};

enum cap_objective {
    CAP_FOR_EDP,
    CAP_FOR_ENERGY,
    CAP_FOR_TIME,
};

struct cap_policy {
    enum cap_objective objective;
    double max_slowdown; /* 0.05 allows 5% */
};

/* What one run says about a region. Unknown values are NAN. */
struct cap_workload {
    double seconds, flops, llc_bytes, dram_bytes;
    struct roofs roofs; /* of the machine that it ran on, for its thread count */
};

/* Ratios are against the highest uncore frequency. */
struct cap_point {
    double ghz, time_ratio, energy_ratio;
};

struct cap_advice {
    struct cap_point best;
    size_t point_count;
    struct cap_point curve[CAP_POINTS_MAX]; /* by rising frequency */
};

/* How a kind of machine responds to its uncore clock. */
struct uncore_response;

/* Returns false when the workload lacks the time or the DRAM traffic. */
bool cap_advise(const struct uncore_response *response, const struct machine *machine,
                const struct cap_workload *workload, const struct cap_policy *policy,
                struct cap_advice *advice);

#endif
