/* What the kernel needs to know of an event. */
#ifndef UCPROF_PLATFORM_PERF_CODE_H
#define UCPROF_PLATFORM_PERF_CODE_H

#include <stdint.h>

enum {
    PERF_CONFIG_WORDS = 3
};

struct perf_code {
    uint32_t type;
    uint64_t config[PERF_CONFIG_WORDS];
};

#endif
