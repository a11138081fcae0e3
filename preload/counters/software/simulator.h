/* Runs one thread's recorded accesses through the caches of the CPU that it is on, and enters the
 * traffic in its table. */
#pragma once

#include "preload/counters/software/batch.h"
#include "preload/counters/software/cache.h"
#include "preload/counters/software/traffic.h"

/* Which threads share which caches. Each group of cores with one real LLC has a simulated one.
 * Threads that are at work on the SMT siblings of a core divide the ways of L1 and L2. */

/* Returns 0 or -ENOMEM. */
int llc_groups_open(const struct caches *caches, bool exact);

/* Fits the calling thread's hierarchy to the CPU that runs it. Takes no lock and keeps errno. */
void llc_groups_bind(struct hierarchy *hierarchy, uint64_t now_ns);

/* Whether that needs no reading of sysfs. */
bool llc_groups_know_here(void);

/* What the LLCs that are in use hold together, with the L2s if those add to them. */
uint64_t llc_groups_bytes(void);

void llc_groups_empty(void);

/* Tells the trace how many threads have shared L1 and L2 as a rule, if that has changed. */
void llc_groups_write_sharing(void);

enum {
    TRANSFER_SLOTS = 64,
    /* A run is sampled in stretches of about so many lines. */
    STRETCH_LINES = 128,
    /* Each stream may add a line at either end, and picking writes a vector at a time. */
    STRETCH_LINES_MAX = STRETCH_LINES + 2 * RUN_STREAMS_MAX + 8,
};

struct simulator {
    struct traffic_observer observer; /* first, so that it leads to the simulator */
    unsigned scope;                   /* as the table takes it */
    enum stage stage[TRAFFIC_CLOCKS];
    struct hierarchy hierarchy;
    uint16_t sampled[BATCH_ACCESSES + BLOCK_ACCESSES_MAX];
    struct repeat_filter repeats;
    struct line_request requests[HIERARCHY_REQUESTS_MAX];
    /* Of the run in hand. */
    struct stream {
        uint64_t address; /* in the last trip that is done */
        int64_t stride;
        uint32_t tag;
    } streams[RUN_STREAMS_MAX];
    uint32_t picked_lines[STRETCH_LINES_MAX], picked_tags[STRETCH_LINES_MAX];
    struct transfer_slot {
        uint32_t counter, transfers;
    } transfers[TRANSFER_SLOTS];
    struct traffic_table table;
};

void simulator_run(struct simulator *simulator, const struct batch *batch);
