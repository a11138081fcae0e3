/* Splits the regions of one trace into phases, callers and functions. */
#pragma once

#include "analysis/report/process.h"

/* For each of a trace's scopes, the numbers of its constructs in the catalog. To be freed. */
struct scope_constructs *scope_constructs_find(const struct trace_summary *summary,
                                               struct catalog *catalog);

/* Appends them to the process's rows, which begin with those of process_from_trace. */
void traced_parts_add(struct process_rows *rows, const struct trace_summary *summary,
                      const struct scope_constructs *constructs, struct catalog *catalog,
                      struct text_list *labels);

/* What a function, or a piece of one, has of its region. */
struct function_sum {
    size_t construct;
    struct code_work work;
    double samples, share; /* of the threads' time */
    double other_samples;  /* those with SAMPLE_OF_OTHER_THREAD */
    double counted_samples;
};

struct function_sums {
    size_t count;
    struct function_sum *items; /* to be freed */
};

/* They add up to the region, whose counts are `whole`. Slight ones are one row. */
struct function_sums traced_functions(const struct trace_summary *summary,
                                      const struct summary_region *region,
                                      const struct time_split *time, const struct counts *whole,
                                      struct catalog *catalog);
