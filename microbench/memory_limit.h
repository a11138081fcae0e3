#ifndef UCPROF_MICROBENCH_MEMORY_LIMIT_H
#define UCPROF_MICROBENCH_MEMORY_LIMIT_H

#include <stdint.h>

/* The least of the machine's available memory, the process's resource limits and the limits of its
 * control groups, in bytes. */
uint64_t memory_limit(void);

#endif
