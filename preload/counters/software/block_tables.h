/* What is known of each counter, the same for every thread: what one count is worth, and which
 * code it counts. The translator fills both tables under its lock; any thread may read what they
 * hold for a block that has run. */
#pragma once

#include "preload/shared/format/trace.h"
#include "preload/support/arithmetic.h"
#include "preload/trace/writer.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed memory that grows where it is, so that other threads and translated code may go on using
 * it. The addresses that it will grow into are not reserved, since `ulimit -v` and batch systems
 * would count them: it lies far from where the kernel puts anything else. errno is kept. */

struct growing {
    void *start;
    size_t bytes, most_bytes;
};

/* Returns its start, or NULL without memory. */
void *growing_open(struct growing *memory, size_t bytes, size_t most_bytes);

/* Returns whether it now has so many bytes. Calls for one piece of memory must not overlap. */
bool growing_reach(struct growing *memory, size_t bytes);

/* Gives the pages back. The addresses stay valid, and hold zeros. */
void growing_clear(struct growing memory);

void growing_close(struct growing memory);

/* Weights. Translated code only counts how often things happen. */

enum {
    COUNTER_BITS = 24,
    COUNTERS_MAX = 1 << COUNTER_BITS,
    /* Code marks the groups that it touches, so that a span's end need not read every counter. */
    COUNTER_GROUP = 32,
    STRIDE_COUNTERS = 2,
    FLOP_KINDS = TRACE_PRECISIONS * TRACE_WIDTHS,
};

/* The kinds of work that counting adds. Each has its price on the machine at hand. */
enum cost_kind {
    COST_BLOCK, /* counters */
    COST_LOOP,  /* entering and leaving a loop that keeps its count in a register */
    COST_CALL,  /* finding where a return or an indirect jump leads */
    COST_KINDS,
};

struct weight {
    uint16_t instructions;
    uint16_t accesses; /* those that the cache model is shown */
    uint32_t l1_bytes;
    /* If not 0, the counter has no other weight: it is one of a pair that sums how far a loop's
     * register has moved, by this much for each count of the counter before them. The ends and the
     * starts have one each, so that a short loop does not wait for the same word twice. */
    int32_t stride;
    uint16_t added_tenths[COST_KINDS]; /* the work of counting it, in tenths of an instruction */
    uint16_t streamed_bytes;           /* stored past the caches */
    uint16_t flop_kinds;               /* which of the following are not 0 */
    uint16_t flops[FLOP_KINDS];
    /* These two leave no padding, since weights are hashed. */
    bool has_dot_products;
    bool is_cost_alone; /* of the runtime's code, which is in no row's work */
    uint32_t dot_operations[TRACE_DOT_KINDS];
};

extern struct weight *weights;

static inline unsigned weight_flops(const struct weight *weight)
{
    unsigned flops = 0;
    for (unsigned kinds = weight->flop_kinds; kinds; kinds &= kinds - 1)
        flops += weight->flops[__builtin_ctz(kinds)];
    return flops;
}

/* Where a hash table's search for a scope's block starts. Neighbouring blocks stay neighbours, so
 * that few pages are touched. */
static inline unsigned block_hash(unsigned scope, unsigned counter)
{
    return mix_key(scope, 24) + counter;
}

/* How far it then moves each time: out of a long run of neighbours, in a few steps. It is odd. */
static inline unsigned block_hash_step(unsigned scope, unsigned counter)
{
    return mix_key((uint64_t)scope << COUNTER_BITS | counter / COUNTER_GROUP, 31) | 1;
}

/* Returns 0 or -ENOMEM. */
int weights_open(void);

/* For so many counters in all. Calls of this and the next must not overlap. */
bool weights_make_room(unsigned count);

/* Gives neighbouring counters of one group these weights, and returns the first. */
unsigned weights_add(const struct weight *added, unsigned count);

unsigned weights_in_use(void);

/* Shapes, by a block's first counter. */

extern struct block_shape *shapes;

/* Returns 0 or -ENOMEM. */
int shapes_open(void);

/* For so many counters in all. */
bool shapes_make_room(unsigned count);

/* Does nothing if they are too many, or memory has run out. */
void shapes_set_sites(struct block_shape *shape, const struct access_site *sites, unsigned count,
                      unsigned accesses);

const struct access_site *shapes_sites(const struct block_shape *shape);
