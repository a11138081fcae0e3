/* Reads a counter without the kernel, where this architecture can. */
#ifndef UCPROF_PLATFORM_PERF_USER_READ_H
#define UCPROF_PLATFORM_PERF_USER_READ_H

#include "preload/platform/perf/group.h"

/* Only on the thread that is counted. False if the group is not on the PMU just now. */
bool perf_user_read(const struct perf_group *group, struct perf_reading *reading);

#endif
