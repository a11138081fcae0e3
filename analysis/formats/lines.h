/* The parts of the reports that only UCPROF_LINES fills. */
#ifndef UCPROF_ANALYSIS_FORMATS_LINES_H
#define UCPROF_ANALYSIS_FORMATS_LINES_H

#include "analysis/report/report.h"

#include <jansson.h>
#include <stdio.h>

/* JSON's null for a region without samples. */
json_t *lines_json(const struct report *report, const struct report_region *region);

/* The hottest few lines of each of the first `top` regions, or of all if that is 0. */
void print_hottest_lines(FILE *out, const struct report *report, size_t top);

/* "file:line", else the function, else the module. To be freed. */
char *place_title(const struct code_place *place);

#endif
