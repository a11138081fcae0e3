#include "preload/platform/perf/user_read.h"

bool perf_user_read(const struct perf_group *group, struct perf_reading *reading)
{
    (void)group, (void)reading;
    return false;
}
