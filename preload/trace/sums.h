/* What a thread adds up by scope, and the trace writer passes on from time to time. Only the owning
 * thread changes its sums. The writer reads them without a lock, and what it sees amiss in one pass
 * it puts right in the next. */
#pragma once

#include "preload/state/scopes.h"
#include "preload/support/arithmetic.h"
#include "preload/support/hot_path.h"
#include "preload/trace/counts.h"

#include <stddef.h>

enum {
    SUMS_HASH_BITS = 10
};

/* Of one scope and one index in the team. */
struct sums {
    uint64_t value[TRACE_SUMS];
    uint64_t mask; /* the counters that have ever been added to */
    const struct scope *scope;
    unsigned index, largest_team;
    struct sums *same_hash, *older;
    uint64_t arrivals; /* of a worker, at a phase's barrier */
    /* Of a call's scope. */
    struct sums *unassigned; /* work in a phase that has not ended; NULL until there is some */
    uint64_t unread_ns, short_spans; /* for counters/usage.h */
    uint64_t *written;               /* the writer's copy of `value` */
};

/* Starts as zeros. */
struct sums_table {
    struct sums *_Atomic newest;
    struct sums *recent; /* the last that was found */
    struct sums *by_hash[1 << SUMS_HASH_BITS];
    struct sums discarded; /* stands in when memory runs out */
};

struct sums *sums_search(struct sums_table *table, const struct scope *scope, unsigned index);

/* NULL unless they are the last that were found. */
static inline struct sums *sums_recall(const struct sums_table *table, const struct scope *scope,
                                       unsigned index)
{
    struct sums *sums = table->recent;
    return RARELY(!sums || sums->scope != scope || sums->index != index) ? NULL : sums;
}

static inline struct sums *sums_find(struct sums_table *table, const struct scope *scope,
                                     unsigned index)
{
    return sums_recall(table, scope, index) ?: sums_search(table, scope, index);
}

/* The trace has it as the call's own until sums_assign has moved it. */
struct sums *sums_unassigned(struct sums_table *table, struct sums *call);
void sums_assign(struct sums *unassigned, struct sums *phase);

static inline void sums_add_counts(struct sums *sums, const struct counts *counts)
{
    sums->mask |= counts->mask;
    for (uint64_t mask = counts->mask; mask; mask &= mask - 1)
        sums->value[__builtin_ctzll(mask)] += counts->value[__builtin_ctzll(mask)];
}

/* A union clock runs while any call that has entered it has not left. Its word holds the number of
 * those calls, and the time that it has run, less the present while it runs. That wraps after 78
 * hours. */
enum {
    UNION_TIME_BITS = 48
};
#define UNION_TIME_MASK ((UINT64_C(1) << UNION_TIME_BITS) - 1)

/* `step` is 1 to enter and -1 to leave. */
static inline void union_clock_step(struct union_clock *clock, int step, uint64_t now_ns)
{
    uint64_t word = atomic_load_explicit(&clock->word, memory_order_relaxed), next;
    do {
        uint64_t calls = word >> UNION_TIME_BITS, ns = word;
        if (calls == 0 || calls + step == 0)
            ns -= step * now_ns;
        next = (calls + step) << UNION_TIME_BITS | (ns & UNION_TIME_MASK);
    } while (!atomic_compare_exchange_weak(&clock->word, &word, next));
}

/* For how long the calls in such a word have run by now. Only the low bits are valid. */
static inline uint64_t union_word_ns(uint64_t word, uint64_t now_ns)
{
    return RARELY(word >> UNION_TIME_BITS) ? word + now_ns : word;
}

/* The same for the calls of one thread, which do not overlap, without a locked instruction. They
 * have a word of their own, whose present stands still while the first word runs. */
static inline void union_clock_step_leader(struct union_clock *clock, int step, uint64_t now_ns)
{
    uint64_t uncovered_ns = now_ns - union_word_ns(clock->word, now_ns);
    uint64_t ns = (clock->leader_word - step * uncovered_ns) & UNION_TIME_MASK;
    atomic_store_explicit(&clock->leader_word, (uint64_t)(step > 0) << UNION_TIME_BITS | ns,
                          memory_order_relaxed);
}

/* Only the low bits are valid. The words must have been read before the present. */
static inline uint64_t union_clock_ns(uint64_t word, uint64_t leader_word, uint64_t now_ns)
{
    uint64_t covered_ns = union_word_ns(word, now_ns);
    return covered_ns + union_word_ns(leader_word, now_ns - covered_ns);
}

/* Of all calls that are in no other. */
extern struct union_clock top_level_calls;

/* For the trace writer. Once a process, also after fork. */
void sums_writer_open(void);

/* Both write what has changed, or `anew` all, for the scopes below a number. The first tells if
 * there was anything. */
bool sums_write(const struct sums_table *table, unsigned scopes, bool anew);
void sums_write_unions(unsigned scopes, bool anew);

/* What the trace has been told of work that is still going on, and so in no thread's sums yet.
 * Starts as zeros. */
struct open_work {
    const struct scope *scope; /* NULL: nothing */
    unsigned index;
    uint64_t value[TRACE_SUMS];
};

/* Takes back what the trace has, unless `anew`, and puts the other in its place. */
bool sums_write_open_work(struct open_work *written, const struct open_work *now, bool anew);

/* How long top_level_calls has run. */
uint64_t sums_top_level_ns(void);
