/* Visits the summary of each trace that a path stands for. */
#ifndef UCPROF_ANALYSIS_TRACE_WALK_H
#define UCPROF_ANALYSIS_TRACE_WALK_H

#include "analysis/symbols/catalog.h"
#include "analysis/trace/summary.h"

/* The summary lasts until the function returns. */
typedef void summary_visitor(void *context, const char *path, const struct trace_summary *summary);

/* Takes a trace or a folder. Returns how many files it passed over because they are no traces or
 * cannot be read twice; report_read is the one to explain them. */
size_t trace_walk(const char *path, summary_visitor *visit, void *context);

/* Adds the traces of a folder, or else the path itself. */
void trace_files_add(struct text_list *files, const char *path);

/* NULL unless it is a regular file, which can be read a second time. */
FILE *trace_open_again(const char *path);

/* The number in the catalog of one of the summary's regions. */
size_t summary_construct(const struct trace_summary *summary, const struct summary_region *region,
                         struct catalog *catalog);

#endif
