/* Reads a trace's calls into a draft. */
#ifndef UCPROF_ANALYSIS_PLAN_SEQUENCE_H
#define UCPROF_ANALYSIS_PLAN_SEQUENCE_H

#include "analysis/plan/draft.h"

/* Adds the trace's lines and steps. What is no trace adds nothing; the report has dealt with it. */
void sequence_read(struct draft *draft, const char *path);

#endif
