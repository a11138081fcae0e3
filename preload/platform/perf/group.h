/* Events that count together and are read at once. They run from open to close: subtract. */
#ifndef UCPROF_PLATFORM_PERF_GROUP_H
#define UCPROF_PLATFORM_PERF_GROUP_H

#include "preload/platform/perf/code.h"
#include "preload/platform/perf/descriptor.h"

enum {
    PERF_GROUP_MAX = 12
};

/* Starts as zeros, but for the first two members. */
struct perf_group {
    int cpu;           /* or PERF_THIS_THREAD, which counts user code only */
    bool allows_rdpmc; /* then only the thread that opened it may read it */
    unsigned count;
    struct perf_descriptor events[PERF_GROUP_MAX];
    struct perf_event_mmap_page *pages[PERF_GROUP_MAX];
};

/* In the layout of the kernel's group read. */
struct perf_reading {
    uint64_t count, enabled_ns, running_ns;
    uint64_t values[PERF_GROUP_MAX];
};

/* Opens all events or none, and keeps one descriptor. Returns 0, or -errno with the position of
 * the event that was refused in `refused`, which may be NULL. */
int perf_group_open(struct perf_group *group, const struct perf_code *codes, unsigned count,
                    unsigned *refused);

/* False if the program has closed the descriptor, or the kernel has given the group up. */
bool perf_group_read(const struct perf_group *group, struct perf_reading *reading);

void perf_group_close(struct perf_group *group);

/* For the child of a fork, which has the descriptors but not the pages. */
void perf_group_abandon(struct perf_group *group);

/* Turns `reading` into what happened since `before`. What went backwards becomes 0. */
void perf_reading_subtract(struct perf_reading *reading, const struct perf_reading *before);

/* value * numerator / denominator without overflow on the way. */
static inline uint64_t perf_scale(uint64_t value, uint64_t numerator, uint64_t denominator)
{
    return numerator == denominator ? value : (unsigned __int128)value * numerator / denominator;
}

#endif
