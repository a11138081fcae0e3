/* Output of any size that replaces its file only when it is whole. */
#ifndef UCPROF_ANALYSIS_OUTPUT_STREAM_H
#define UCPROF_ANALYSIS_OUTPUT_STREAM_H

#include "preload/platform/failure.h"

#include <stdio.h>

/* Returns 0, or -errno with the failure filled in. */
typedef int output_writer(FILE *out, const void *subject, struct failure *failure);

/* A path of NULL or "-" is standard output. Says what went wrong, and returns an exit status. */
int output_stream(const char *path, output_writer *write, const void *subject);

#endif
