/* Page faults, system time and time off the CPU, from the kernel's account of the calling thread. A
 * reading takes two system calls, so every long span gets its own, and short ones are sampled.
 * Both keep errno. */
#pragma once

#include "preload/shared/base/clock.h"
#include "preload/trace/sums.h"

/* Starts as zeros. */
struct usage {
    uint64_t read_ns; /* when the rest was read */
    uint64_t page_faults, system_us, user_us;
    bool is_fresh; /* it was read for this span */
};

/* A span as long as this is worth a reading, and so are short ones that add up to it. */
#define USAGE_PRICE_NS (2 * NS_PER_MS)

/* A long span needs a reading from just before it. After so many short ones in a row, a region
 * does with one of the last 0.1 s, lest every call that follows a pause make system calls. */
enum {
    USAGE_SHORT_SPANS = 32
};

void usage_read(struct usage *usage, uint64_t now_ns);
uint64_t usage_book(struct usage *usage, struct sums *call, struct sums *sums, uint64_t start_ns,
                    uint64_t now_ns, uint64_t own_ns);

/* Whether its short spans have added up to a reading. `call` has the sums of the call's own scope.
 */
static inline bool usage_is_due(const struct sums *call)
{
    return call->unread_ns >= USAGE_PRICE_NS;
}

/* For a short span without a reading. */
static inline void usage_skip(struct sums *call, struct sums *sums, uint64_t duration_ns)
{
    call->unread_ns += duration_ns;
    sums->value[TRACE_UNREAD_NS] += duration_ns;
}

static inline void usage_begin(struct usage *usage, const struct sums *call, uint64_t now_ns)
{
    uint64_t stale_ns = call->short_spans < USAGE_SHORT_SPANS ? USAGE_PRICE_NS : 100 * NS_PER_MS;
    usage->is_fresh = usage_is_due(call) || now_ns - usage->read_ns >= stale_ns;
    if (usage->is_fresh)
        usage_read(usage, now_ns);
}

/* `own_ns` of the span were ucprof's, whose page faults are no system time of the program.
 * Returns for how long the span is known not to have run in user mode. */
static inline uint64_t usage_end(struct usage *usage, struct sums *call, struct sums *sums,
                                 uint64_t start_ns, uint64_t now_ns, uint64_t own_ns)
{
    call->short_spans = now_ns - start_ns < USAGE_PRICE_NS ? call->short_spans + 1 : 0;
    if (usage->is_fresh || now_ns - start_ns >= USAGE_PRICE_NS)
        return usage_book(usage, call, sums, start_ns, now_ns, own_ns);
    usage_skip(call, sums, now_ns - start_ns);
    return 0;
}
