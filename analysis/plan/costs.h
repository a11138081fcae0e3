/* Turns a report's curves into the costs of a plan's parts. */
#ifndef UCPROF_ANALYSIS_PLAN_COSTS_H
#define UCPROF_ANALYSIS_PLAN_COSTS_H

#include "analysis/plan/draft.h"

/* The caller frees them. */
struct plan_part *parts_of_report(const struct report *report, size_t *count);

#endif
