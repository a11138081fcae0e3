/* Adds up amounts that come in any order into a rate over time, in bounded memory. */
#ifndef UCPROF_ANALYSIS_EXPORT_RATE_TRACK_H
#define UCPROF_ANALYSIS_EXPORT_RATE_TRACK_H

#include <stddef.h>

/* In nanoseconds. */
struct span {
    double start, end;
};

struct rate_track {
    double start_ns, step_ns;
    size_t step_count;
    double *amounts;
};

/* Covers the span in at most 20,000 steps, each a power of ten and at least a microsecond. */
struct rate_track rate_track_new(struct span span);

/* Spreads the amount evenly over its span. What falls outside the track is dropped. */
void rate_track_add(struct rate_track *track, struct span span, double amount);

/* The amount a nanosecond, which is also billions a second. */
double rate_track_at(const struct rate_track *track, size_t step);

void rate_track_free(struct rate_track *track);

#endif
