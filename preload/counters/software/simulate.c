#include "preload/counters/software/simulate.h"

#include <sys/param.h>

/* A string instruction that faults can claim more than memory holds. */
static const uint64_t longest_range = UINT64_C(1) << 36;

static void enter_bytes(struct meter *meter, uint32_t tag, const uint64_t bytes[TRAFFIC_LEVELS])
{
    struct ledger_entry *entry = ledger_entry(&meter->ledger, meter->region, access_counter(tag));
    for (int level = 0; level < TRAFFIC_LEVELS; level++)
        if (bytes[level])
            entry->bytes[level][meter->phase[ledger_clock_of(level)]] += bytes[level];
}

static void simulate_range(struct meter *meter, const struct access *range, bool with_l1)
{
    uint64_t bytes[TRAFFIC_LEVELS] = {0};
    uint64_t start = range[1].address;
    uint64_t end = start + MIN(range[2].address << access_element_log2(range->tag), longest_range);
    bool write = access_kind_of(range->tag) == ACCESS_WRITE_RANGE;
    for (uint64_t at = start; at < end; at = (at | (CACHE_LINE_BYTES - 1)) + 1)
        hierarchy_touch(&meter->hierarchy, cache_hash(at), write, with_l1, bytes);
    enter_bytes(meter, range->tag, bytes);
}

static inline __attribute__((always_inline)) void
simulate_access(struct meter *meter, const struct access *access, bool with_l1)
{
    if (!(access->tag & ACCESS_LIVE))
        return;
    enum access_kind kind = access_kind_of(access->tag);
    uint32_t hash = cache_hash(access->address);
    uint64_t bytes[TRAFFIC_LEVELS] = {0};
    if (kind > ACCESS_STREAM)
        simulate_range(meter, access, with_l1);
    else if (kind == ACCESS_STREAM)
        hierarchy_evict(&meter->hierarchy, hash);
    else if (hierarchy_touch(&meter->hierarchy, hash, kind == ACCESS_WRITE, with_l1, bytes))
        enter_bytes(meter, access->tag, bytes);
}

/* Free of branches, which sampling would make unpredictable. */
static size_t pick_sample(struct meter *meter, size_t count)
{
    uint64_t limit = meter->hierarchy.l2.hash_limit;
    size_t picked = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        meter->sampled[picked] = i;
        picked += cache_hash(meter->accesses[i].address) < limit;
    }
    return picked;
}

void simulate_batch(struct meter *meter, size_t count)
{
    if (meter->phase[BY_BURST] != PHASE_SKIPPING) {
        for (size_t i = 0; i < count; i++)
            simulate_access(meter, &meter->accesses[i], true);
        return;
    }
    for (size_t i = 0, picked = pick_sample(meter, count); i < picked; i++)
        simulate_access(meter, &meter->accesses[meter->sampled[i]], false);
}
