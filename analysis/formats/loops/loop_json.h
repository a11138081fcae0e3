/* A region's hot loops and its ECM model in the JSON report. Both are null when unknown. */
#ifndef UCPROF_ANALYSIS_FORMATS_LOOPS_LOOP_JSON_H
#define UCPROF_ANALYSIS_FORMATS_LOOPS_LOOP_JSON_H

#include "analysis/report/report.h"

#include <jansson.h>

json_t *loops_json(const struct report *report, const struct report_region *region);
json_t *ecm_json(const struct report *report, const struct report_region *region);

#endif
