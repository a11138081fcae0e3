/* Runs recorded accesses through the cache model and enters the traffic in the ledger. */
#ifndef UCPROF_SOFTWARE_SIMULATE_H
#define UCPROF_SOFTWARE_SIMULATE_H

#include "preload/counters/software/meter.h"

void simulate_batch(struct meter *meter, size_t count);

#endif
