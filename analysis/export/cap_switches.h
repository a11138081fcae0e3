/* Finds the caps that a plan applied while a trace was made. */
#ifndef UCPROF_ANALYSIS_EXPORT_CAP_SWITCHES_H
#define UCPROF_ANALYSIS_EXPORT_CAP_SWITCHES_H

#include <stdio.h>

/* From `ns` on the trace's clock, the driver kept the uncore at or below `ghz`. */
typedef void cap_visitor(void *context, double ns, double ghz);

/* Reads a trace that trace_read accepts from its start, as far as it is sound. */
void cap_switches_read(FILE *file, cap_visitor *visit, void *context);

#endif
