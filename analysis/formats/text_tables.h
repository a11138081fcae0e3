/* The tables of the text report. */
#ifndef UCPROF_ANALYSIS_FORMATS_TEXT_TABLES_H
#define UCPROF_ANALYSIS_FORMATS_TEXT_TABLES_H

#include "analysis/report/report.h"

#include <stdio.h>

/* What the figures leave of the page. */
int name_width(void);

/* A row's first column. A title too long for it gets a line of its own. */
void print_title(FILE *out, const struct report_region *region);

/* `top` is the most regions to show, or 0 for all. */
void print_tables(FILE *out, const struct report *report, size_t top);

#endif
