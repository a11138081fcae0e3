/* Decides when addresses are recorded. Between windows the code only counts, at close to native
 * speed, which is what a region's time is estimated from. All threads share one schedule, because
 * they share the LLC. */
#ifndef UCPROF_SOFTWARE_WINDOW_H
#define UCPROF_SOFTWARE_WINDOW_H

#include <stdbool.h>
#include <stdint.h>

enum phase {
    PHASE_WARMING, /* the model has missed accesses, and what it says may not be typical */
    PHASE_MEASURING,
    PHASE_SKIPPING,
};

extern _Atomic enum phase window_phase;

void window_open(bool for_ever);

/* Starts a window now, so that a new region is seen however short it is. */
void window_restart(uint64_t now_ns);

/* Returns the time of the next change. */
uint64_t window_tick(uint64_t now_ns);

#endif
