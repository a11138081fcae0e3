#include "preload/platform/pmu/known_work.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>

enum {
    ROUNDS = 2048,
    /* Every other line is read, in a scattered order, so that prefetchers hide no miss. */
    MEMORY_BYTES = 2 * KNOWN_WORK_BYTES,
    SCATTER = 1237,
};

/* In percent of the work's bytes, or else of its instructions. Prefetches add traffic. */
static const struct band {
    enum trace_counter counter;
    bool in_bytes;
    int least, most;
} bands[TRACE_FIGURES] = {
    [TRACE_FIGURE_FLOPS] = {.least = 97, .most = 103},
    [TRACE_FIGURE_DRAM] = {TRACE_DRAM_BYTES, true, 60, 400},
    [TRACE_FIGURE_L2] = {TRACE_L2_BYTES, true, 60, 400},
    [TRACE_FIGURE_LLC] = {TRACE_LLC_BYTES, true, 60, 400},
    [TRACE_FIGURE_INSTRUCTIONS] = {TRACE_INSTRUCTIONS, false, 95, 190},
    [TRACE_FIGURE_CYCLES] = {TRACE_CYCLES, false, 100, 20000},
    [TRACE_FIGURE_TOPDOWN] = {TRACE_RETIRING, false, 60, 400},
};

int known_work_open(struct known_work *work, unsigned line_bytes)
{
    void *memory = mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory == MAP_FAILED)
        return -ENOMEM;
    work->memory = memory;
    work->line_bytes = line_bytes;
    work->loop_count = known_loops(work->loops);
    return 0;
}

void known_work_close(struct known_work *work)
{
    munmap((void *)work->memory, MEMORY_BYTES);
}

void known_work_prepare(const struct known_work *work)
{
    for (unsigned offset = 0; offset < MEMORY_BYTES; offset += 2 * work->line_bytes)
        evict_line(work->memory + offset);
    atomic_thread_fence(memory_order_seq_cst);
}

/* No two loops are equally long, which exposes codes that have been swapped. */
static int64_t rounds_of(unsigned loop)
{
    return (int64_t)ROUNDS * (loop + 2);
}

void known_work_run(const struct known_work *work)
{
    for (unsigned loop = 0; loop < work->loop_count; loop++)
        work->loops[loop].run(rounds_of(loop));
    for (unsigned step = 0, stride = 2 * work->line_bytes; step < MEMORY_BYTES; step += stride)
        (void)work->memory[step * SCATTER % MEMORY_BYTES];
}

static int compare(int64_t counted, int64_t expected, const struct band *band,
                   struct failure *failure)
{
    if (counted > 0 && counted >= expected * band->least / 100 &&
        counted <= expected * band->most / 100)
        return 0;
    return fail(failure, ERANGE,
                "the self-check counted %" PRId64 " where %" PRId64 " to %" PRId64 " is right",
                counted, expected * band->least / 100, expected * band->most / 100);
}

static int judge_flops(const struct known_work *work, const int64_t counted[TRACE_COUNTERS],
                       uint64_t mask, struct failure *failure)
{
    const struct band *band = &bands[TRACE_FIGURE_FLOPS];
    int64_t all_expected = 0;
    for (unsigned i = 0; i < work->loop_count; i++) {
        const struct known_loop *loop = &work->loops[i];
        int64_t expected = rounds_of(i) * KNOWN_LOOP_ADDITIONS * loop->lanes;
        bool has_own_events = loop->counter < TRACE_L2_BYTES && mask >> loop->counter & 1;
        if (has_own_events && compare(counted[loop->counter], expected, band, failure) < 0)
            return -ERANGE;
        all_expected += expected;
    }
    int64_t all_counted = 0;
    for (; mask; mask &= mask - 1)
        all_counted += counted[__builtin_ctzll(mask)];
    return compare(all_counted, all_expected, band, failure);
}

int known_work_judge(const struct known_work *work, enum trace_figure figure,
                     const int64_t counted[TRACE_COUNTERS], uint64_t mask, struct failure *failure)
{
    if (figure == TRACE_FIGURE_EVENTS)
        return 0;
    if (figure == TRACE_FIGURE_FLOPS)
        return judge_flops(work, counted, mask, failure);
    const struct band *band = &bands[figure];
    int64_t instructions = 0;
    for (unsigned loop = 0; loop < work->loop_count; loop++)
        instructions += rounds_of(loop) * KNOWN_LOOP_INSTRUCTIONS;
    return compare(counted[band->counter], band->in_bytes ? KNOWN_WORK_BYTES : instructions, band,
                   failure);
}
