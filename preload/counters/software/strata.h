/* A pass is one thread's work in one phase of one call. The passes of a scope can differ in size by
 * any factor, and then in all else, so they are sampled and scaled in strata: by scope, and by the
 * power of two of their instructions. Those that a budget has run natively go by their time.
 *
 * Outside regions a pass is only a slice of time between two waits, and its size tells nothing. A
 * budget sorts those by epoch, the power of two of the run's age, so that the start-up does not
 * speak for the rest. */
#pragma once

#include "preload/shared/base/clock.h"
#include "preload/shared/format/trace.h"
#include "preload/support/arithmetic.h"

#include <stdatomic.h>

enum {
    /* Classes of size or of length, and two of passes for which neither tells much. */
    ORDINARY_CLASSES = 30,
    CLASS_WAITING = ORDINARY_CLASSES, /* at a barrier where tasks may be run */
    CLASS_CUT,                        /* counted at first, and native once the budget was spent */
    CLASSES,
    /* Outside regions the ordinary classes are epochs, and this is that of the long passes. */
    CLASS_LONG = CLASS_WAITING,
    /* How far the parts of a sample disagree tells its error. */
    SAMPLE_GROUPS = 8,
    STRATA_HASH_BITS = 10,
    TRAIL_HASH_BITS = 10,
};

/* A thread whose passes are shorter comes back soon when it runs natively. */
#define BRIEF_PASS_NS (250 * NS_PER_MS)

/* Keys are a scope's id and a class. With this added, the class is one of length. */
enum {
    STRATUM_BY_LENGTH = CLASSES * TRACE_SCOPES_MAX
};

struct pass_work {
    uint64_t instructions, flops, accesses, simulated_accesses;
    /* Outside windows. The time is without `counting_ns`, the modelled cost. */
    uint64_t fast_instructions, fast_ns, counting_ns;
    uint64_t window_ns, native_ns;
    uint64_t absent_ns; /* that has been taken off the native time */
};

/* Passes added up. */
struct pass_sample {
    struct pass_work work;
    uint64_t passes[SAMPLE_GROUPS], instructions[SAMPLE_GROUPS], flops[SAMPLE_GROUPS];
    uint64_t fast_instructions[SAMPLE_GROUPS], fast_ns[SAMPLE_GROUPS];
};

struct stratum {
    uint32_t key;
    bool has_counted_twin; /* by length: a counted pass has been as long */
    struct stratum *same_hash, *older;
    struct stratum *after; /* what came next in its call's scope, the last time */
    uint64_t asked_at;     /* its accesses, or its time, when it last asked to be seen */
    struct pass_sample sample;
};

/* A thread's latest pass in one call's scope. */
struct pass {
    struct stratum *before;
    uint64_t trail; /* a hash of the last few that have ended there */
    struct pass_work work;
    uint64_t ns, absent_ns; /* the second is the part in which it did not run in user mode */
    unsigned group;
    unsigned first_stage;                        /* the number of the schedule's, when it began */
    uint64_t start_age_ns, waited_ns, length_ns; /* the last is without the waits in it */
    uint64_t translating_ns;
    bool is_slice; /* outside regions, under a budget */
    bool is_open, is_native, is_cut, may_only_wait;
};

/* Starts as zeros. Another thread may read the strata at any time. */
struct strata {
    struct stratum *_Atomic newest;
    uint64_t accesses;
    struct stratum *by_hash[1 << STRATA_HASH_BITS];
    /* What came after each trail, the last time. */
    struct sequel {
        uint64_t trail;
        struct stratum *stratum;
    } sequels[1 << TRAIL_HASH_BITS];
    struct pass *by_call[TRACE_SCOPES_MAX];
    /* These stand in when memory runs out. */
    struct stratum discarded;
    struct pass spare;
};

static inline unsigned stratum_key(unsigned scope, unsigned class)
{
    return class * TRACE_SCOPES_MAX + scope;
}

static inline unsigned stratum_scope(unsigned key)
{
    return key % TRACE_SCOPES_MAX;
}

static inline unsigned stratum_class(unsigned key)
{
    return key / TRACE_SCOPES_MAX % CLASSES;
}

struct pass *strata_pass(struct strata *strata, unsigned call);

unsigned pass_size_class(const struct pass *pass);

/* Adds a counted pass to its stratum. */
void strata_add_counted(struct strata *strata, struct pass *pass, unsigned phase);

/* Under a budget, in place of that. Returns whether to count for a while, since native passes of a
 * length that no counted one has had now take a notable part of the run. */
bool strata_add_timed(struct strata *strata, struct pass *pass, unsigned phase, uint64_t age_ns);

/* The stratum that the pass is likely to be of, or NULL. */
struct stratum *strata_forecast(const struct strata *strata, const struct pass *pass);

/* Whether it is notable, and no window has met it. Once this has said so, it waits until the
 * stratum has doubled. */
bool strata_take_unseen(const struct strata *strata, struct stratum *stratum);

void pass_sample_add(struct pass_sample *sum, const struct pass_sample *part);

/* The passes of one scope, of all threads. */
struct scope_passes {
    struct pass_sample counted[CLASSES], native[CLASSES];
};

/* In TRACE_FACTOR_ONE. */
struct scope_scale {
    uint64_t factor[CLASSES];
    uint64_t margin;       /* as a share of the scaled instructions */
    uint64_t unsampled_ns; /* in native passes that no counted one can stand for */
};

/* For a scope of a region, and for one outside regions. */
struct scope_scale strata_scale(const struct scope_passes *passes);
struct scope_scale strata_scale_slices(const struct scope_passes *passes);
