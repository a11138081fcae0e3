/* Notes and warnings about what the merged processes may get wrong. */
#ifndef UCPROF_ANALYSIS_REPORT_CAVEATS_H
#define UCPROF_ANALYSIS_REPORT_CAVEATS_H

#include "analysis/report/process.h"
#include "analysis/report/report.h"

void caveats_add(struct report *report, const struct processes *processes);

#endif
