/* The tables of the text report. */
#ifndef UCPROF_ANALYSIS_FORMATS_TEXT_TABLES_H
#define UCPROF_ANALYSIS_FORMATS_TEXT_TABLES_H

#include "analysis/report/report.h"

#include <stdio.h>

/* `top` is the most regions to show, or 0 for all. */
void print_tables(FILE *out, const struct report *report, size_t top);

#endif
