#include "analysis/model/cap_roofs.h"

#include <math.h>

struct cap_workload workload_at_bandwidth_roof(const struct roofs *roofs, enum memory_level level)
{
    double bytes = 1e9 * roofs->bandwidth_gbs[level];
    return (struct cap_workload){
        .seconds = 1,
        .llc_bytes = bytes,
        .dram_bytes = level == LEVEL_DRAM ? bytes : 0,
        .roofs = *roofs,
    };
}

struct cap_workload workload_on_roofline(const struct roofs *roofs, enum trace_precision precision,
                                         double intensity)
{
    struct cap_workload workload = workload_at_bandwidth_roof(roofs, LEVEL_DRAM);
    workload.flops = fmin(1e9 * roofs->peak_gflops[precision], intensity * workload.dram_bytes);
    workload.llc_bytes = workload.dram_bytes = workload.flops / intensity;
    return workload;
}
