/* Reads traces, folders of traces and region CSVs, with one file open at a time. */
#ifndef UCPROF_ANALYSIS_REPORT_INPUTS_H
#define UCPROF_ANALYSIS_REPORT_INPUTS_H

#include "analysis/report/process.h"
#include "analysis/report/report.h"

/* A file that was named must be readable. A bad one in a folder costs a warning, as long as the
 * folder has a good one. Returns 0 or -errno. */
int inputs_read(struct report *report, const struct text_list *paths, struct processes *processes,
                struct failure *failure);

#endif
