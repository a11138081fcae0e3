/* Everything about single regions, as text. */
#ifndef UCPROF_ANALYSIS_FORMATS_DETAIL_DETAIL_H
#define UCPROF_ANALYSIS_FORMATS_DETAIL_DETAIL_H

#include "analysis/report/report.h"

#include <stdio.h>

/* `top` is the most regions to show, or 0 for all. */
void print_region_details(FILE *out, const struct report *report, size_t top);

#endif
