/* A finished draft as a plan file, and what it promises. Each takes the report inside a draft. */
#ifndef UCPROF_ANALYSIS_PLAN_PRINT_H
#define UCPROF_ANALYSIS_PLAN_PRINT_H

#include "analysis/formats/formats.h"

report_printer print_plan_file;

/* `path` is where the plan went. */
void print_plan_summary(FILE *out, const struct report *report, const char *path);
void print_plan_summary_json(FILE *out, const struct report *report);

#endif
