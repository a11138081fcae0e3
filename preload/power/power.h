/* Applies the plan that UCPROF_PLAN names. Every function keeps errno. */
#ifndef UCPROF_POWER_POWER_H
#define UCPROF_POWER_POWER_H

#include "preload/region.h"

/* At the fork and the join of a call that is inside no other. Without a switch they take no lock
 * and make no system call. */
void power_enter(struct region *region);
void power_leave(const struct region *region);

/* Says that a thread of the program works on this CPU. */
void power_note_cpu(int cpu);

#endif
