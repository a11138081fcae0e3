/* Reads a trace's calls into a draft. */
#ifndef UCPROF_ANALYSIS_PLAN_SEQUENCE_H
#define UCPROF_ANALYSIS_PLAN_SEQUENCE_H

#include "analysis/plan/draft.h"

/* Adds the lines and steps of a trace or a folder. What is no trace adds nothing. */
void sequence_read(struct draft *draft, const char *path);

#endif
