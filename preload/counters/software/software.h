/* Counts without a PMU, by running a translated copy of the region's code. */
#ifndef UCPROF_SOFTWARE_SOFTWARE_H
#define UCPROF_SOFTWARE_SOFTWARE_H

#include "preload/counters/source.h"

extern const struct counter_source software_source;

#endif
