/* Finds the memory streams of hot blocks, and the loop nests that move them, in some of a thread's
 * batches. The block of a random access is observed briefly, for one batch, and later a few times
 * at length, for many in a row. */
#pragma once

#include "preload/counters/software/batch.h"
#include "preload/trace/writer.h"

#include <stddef.h>

enum {
    NESTS_MAX = 1 << 15,
    OBSERVED_BLOCKS_MAX = 6,
};

/* Level 0 is shown every execution, and each further level the starts of the runs below it. */
struct track_level {
    /* Of the sum of the regular addresses, which moves if any of them does. */
    uint64_t last, stride;
    uint64_t run;
    unsigned starts; /* counts to 2, when the stride is known */
    bool run_is_whole, doubtful;
};

/* Follows one block through the addresses. */
struct track {
    unsigned counter, site_count, regular_count;
    const struct access_site *sites;
    uint8_t regular_accesses[TRACE_BLOCK_STREAMS_MAX];
    struct track_level levels[TRACE_NEST_LEVELS];
    struct nest_sample nest;
};

/* Of the blocks of one loop. */
struct observation {
    unsigned region, track_count;
    uint64_t accesses, accesses_since_met;
    struct track tracks[OBSERVED_BLOCKS_MAX];
    struct access trip[RUN_STREAMS_MAX];
};

/* Starts as zeros. */
struct loop_profiler {
    bool is_observing;
    uint8_t region_observed[TRACE_REGIONS_MAX / 8];
    uint64_t random;
    uint64_t offered, seen_briefly, seen_at_length; /* accesses */
    struct observation brief, lengthy;
    struct access unrolled[2 * (BATCH_ACCESSES + BLOCK_ACCESSES_MAX)];
};

void loop_profiler_add(struct loop_profiler *profiler, unsigned region, const struct batch *batch);

/* The next batch does not observe on the last. */
void loop_profiler_break_off(struct loop_profiler *profiler);

/* The best nest so far of each hot block of each region, for all threads. Returns 0 or -ENOMEM. */
int nests_open(void);

/* Returns false if there is none. */
bool nests_copy(unsigned region, unsigned counter, struct nest_sample *copy);

bool nests_are_full(void);
