/* Turns what the process has recorded into the trace's chunks. One thread at a time may use it. */
#ifndef UCPROF_TRACE_WRITER_H
#define UCPROF_TRACE_WRITER_H

#include "preload/platform/failure.h"

#include <stdbool.h>

/* Creates the file. Returns 0 or -errno. */
int trace_writer_open(struct failure *failure);

/* Writes all that is new, and an end chunk if the trace is complete. After an error it leaves one
 * warning and returns -errno from then on. */
int trace_writer_flush(bool complete);

#endif
