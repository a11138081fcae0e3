#include "preload/counters/source.h"

#include "preload/counters/software/software.h"
#include "preload/settings.h"
#include "preload/support/log.h"
#include "preload/trace/info.h"

const struct counter_source *counter_source;

void counter_source_choose(void)
{
    struct failure failure;
    if (settings.counters == COUNTERS_PMU) {
        log_warning("UCPROF_COUNTERS=pmu: this version reads no hardware counters; recording times "
                    "only (UCPROF_COUNTERS=software counts without them)");
    } else if (settings.counters != COUNTERS_NONE) {
        if (software_source.open(&failure) == 0) {
            counter_source = &software_source;
            return;
        }
        log_warning("cannot count in software: %s; recording times only", failure.text);
    }
    trace_info_add("source.flops", "none");
    trace_info_add("source.bytes", "none");
}
