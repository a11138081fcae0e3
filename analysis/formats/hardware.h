/* The parts of the JSON and text reports that only hardware counters fill. */
#ifndef UCPROF_ANALYSIS_FORMATS_HARDWARE_H
#define UCPROF_ANALYSIS_FORMATS_HARDWARE_H

#include "analysis/report/report.h"

#include <jansson.h>
#include <stdio.h>

/* Each is JSON's null for a region without such figures. */
json_t *hardware_json(const struct report_region *region);
json_t *energy_json(const struct report_region *region);

/* `top` is the most regions to show, or 0 for all. Tables without figures are left out. */
void print_hardware_tables(FILE *out, const struct report *report, size_t top);

#endif
