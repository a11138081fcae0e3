/* What one thread's translated code writes to, and how that becomes counts and traffic.
 * Only the owning thread calls these, and never from translated code. */
#pragma once

#include "preload/counters/software/batch.h"
#include "preload/counters/software/block_tables.h"
#include "preload/counters/software/loop_profiler.h"
#include "preload/counters/software/schedule.h"
#include "preload/counters/software/simulator.h"
#include "preload/counters/source.h"

#include <stdalign.h>

/* What counting adds to the program's time outside windows. No clock can tell the two apart, so it
 * is modelled: from how much work of each kind was added, at the prices of this machine. */

/* What a thread has run, and how long that took. */
struct counting_load {
    uint64_t ns, spans, instructions, flops, accesses;
    uint64_t added_tenths[COST_KINDS];
};

/* Code with much of one kind of that work, and little of the kinds after it. */
struct probe_run {
    uint64_t native_ns;
    struct counting_load counted;
};

/* `span_ns` is what a span with nothing in it takes. */
void prices_set(const struct probe_run runs[COST_KINDS], uint64_t span_ns);

/* At most the load's time. */
uint64_t prices_cost_ns(const struct counting_load *load);

/* How far off that may be. */
uint64_t prices_margin_ns(const struct counting_load *load);

enum {
    SECTION_GROUPS = 256,
    SECTION_COUNTERS = SECTION_GROUPS * COUNTER_GROUP,
    /* Code in these marks only its group, since they are always read. Code in the others marks
     * its section too, so that the end of a span does not take longer in a larger program. */
    UNMARKED_SECTIONS = 2,
    HARVESTED_MAX = 8192,
};

struct counter_section {
    alignas(64) uint8_t group_touched[SECTION_GROUPS];
    uint64_t counters[SECTION_COUNTERS];
};

struct meter {
    /* Written by translated code. */
    int64_t cursor; /* bytes from accesses[BATCH_ACCESSES]; the batch is full when not negative */
    alignas(8) uint8_t section_touched[COUNTERS_MAX / SECTION_COUNTERS];
    struct access accesses[BATCH_ACCESSES + BLOCK_ACCESSES_MAX];
    struct runs runs;

    struct counter_sink *sink;
    unsigned call, region; /* their ids */
    uint64_t mark_ns;      /* up to here the thread's time is accounted for */
    uint64_t checkpoint_ns;
    unsigned recalls; /* that it has answered */
    bool is_primed;
    bool wants_checkpoint;
    bool must_leave; /* translated code for the rest of the pass, since the budget is spent */
    /* Since the last harvest. The time is that outside windows. */
    struct counting_load load;
    unsigned batches_since_harvest;
    uint64_t burst_position; /* accesses since L1's last burst began */
    uint64_t simulated_accesses;
    struct meter *older;
    struct spending spending;
    struct pass *pass;
    bool is_of_rank;       /* of an MPI job */
    unsigned brief_passes; /* in a row, up to the latest */
    uint64_t brief_ns;     /* of those */
    /* Counts wait here until the size of their pass is known. */
    unsigned harvested_count;
    struct harvested {
        unsigned counter;
        uint64_t times;
    } harvested[HARVESTED_MAX];
    struct strata strata;
    atomic_bool region_has_news[TRACE_REGIONS_MAX]; /* cleared by the profile */
    struct loop_profiler loop_profiler;
    struct simulator simulator;

    /* Written by translated code. The translator adds to them as it needs. */
    struct counter_section sections[];
};

static inline uint64_t *meter_counter(struct meter *meter, unsigned counter)
{
    return &meter->sections[counter / SECTION_COUNTERS].counters[counter % SECTION_COUNTERS];
}

/* Set by the window. Each meter follows at its next start or pause. */
extern _Atomic enum stage meters_stage;
extern atomic_bool meters_are_primed;
extern atomic_uint meters_window, meters_recalls; /* how many there have been */

/* The meter starts as zeros. Returns 0 or -ENOMEM. */
int meter_init(struct meter *meter, struct counter_sink *sink, const struct caches *caches,
               bool exact);

/* Under a budget, as a counter source's `draw` and `pass`. */
bool meter_draw(struct meter *meter, const struct scope *call, struct span_outlook outlook);
void meter_pass(struct meter *meter, const struct scope *call, const struct scope *phase);

void meter_start(struct meter *meter, const struct scope *call, uint64_t now_ns);
void meter_follow_window(struct meter *meter);
void meter_stop(struct meter *meter);
void meter_book(struct meter *meter, const struct scope *phase);

/* After meter_stop, in place of booking: returns what has been counted, and forgets it. */
struct counting_load meter_discard(struct meter *meter);

/* Around each entry into the dispatcher. Pausing empties a full batch and follows the window. It
 * takes no lock, and if a signal handler leaves it by a jump, some counts are lost and no more. */
void meter_pause(struct meter *meter);
void meter_resume(struct meter *meter);

/* False while pausing on this CPU would read files. */
bool meter_can_pause_lightly(const struct meter *meter);

/* While it is paused and signals are blocked: passes the counts on, if it wants to. It may then
 * want to leave. */
void meter_checkpoint(struct meter *meter);

/* Which version of the code the thread is to run. */
static inline bool meter_is_recording(const struct meter *meter)
{
    return meter->simulator.stage[BY_WINDOW] != STAGE_SKIPPING;
}
