/* The batch: what translated code records of a thread's memory accesses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BATCH_ACCESSES = 8192,
    BLOCK_ACCESSES_MAX = 256, /* a block checks for room only at its start */
    BATCH_RUN_ACCESSES = 4 * BATCH_ACCESSES,
    RUN_LEAST_WHOLE_TRIPS = 2,
    RUN_STREAMS_MAX = BLOCK_ACCESSES_MAX / RUN_LEAST_WHOLE_TRIPS,
    MIXED_RUN_STREAMS_MAX = 32,
    RUN_DELAYS = 1024,
    BATCH_RUNS_MAX = (BATCH_ACCESSES + BLOCK_ACCESSES_MAX) / RUN_LEAST_WHOLE_TRIPS,
};

enum access_kind {
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_STREAM, /* a store past the caches */
    /* A repeated string instruction. Its address is 0, which is in every sample, and the next two
     * accesses hold the start and the number of elements. */
    ACCESS_READ_RANGE,
    ACCESS_WRITE_RANGE,
};

struct __attribute__((packed, aligned(4))) access {
    uint64_t address;
    uint32_t tag;
};

/* A loop records only the first trips of the addresses that have constant strides. Its further
 * trips are a run, and move a clock by the number of accesses that each leaves out. */
struct run_start {
    int32_t cursor; /* the meter's, after the whole trips */
    int32_t clock;
    uint32_t streams;   /* the accesses of a whole trip */
    uint32_t irregular; /* a bit for each of them that is still recorded */
};

/* Starts as zeros. The batch is full when the clock reaches BATCH_RUN_ACCESSES. */
struct runs {
    int32_t clock;
    int32_t opening_end; /* the cursor at which the loop in hand starts its run */
    uint32_t bytes;      /* of the starts in use */
    /* By the loop's counter. If all bits are set, it records as many whole trips as a block may. */
    int8_t delays[RUN_DELAYS];
    struct run_start starts[BATCH_RUNS_MAX];
};

struct batch {
    const struct access *accesses;
    size_t count;
    const struct run_start *run_starts;
    size_t run_count, run_accesses;
};

static inline size_t batch_size(const struct batch *batch)
{
    return batch->count + batch->run_accesses;
}

struct run {
    size_t position;                     /* the number of the first access after its start */
    const struct access *first, *second; /* the last two whole trips */
    unsigned streams, irregular, trips;
    unsigned recorded; /* of each further trip */
};

/* A signal handler that leaves by a jump can lose accesses, and their runs then have no trips. */
static inline struct run batch_run(const struct batch *batch, size_t number)
{
    const struct run_start *start = &batch->run_starts[number];
    size_t position = BATCH_ACCESSES + start->cursor / (int)sizeof(struct access);
    int32_t end = number + 1 < batch->run_count ? start[1].clock : (int32_t)batch->run_accesses;
    if (position > batch->count || end <= start->clock)
        return (struct run){0};
    unsigned recorded = 0;
    for (uint32_t bits = start->irregular; bits; bits &= bits - 1)
        recorded++;
    unsigned trips = (uint32_t)(end - start->clock) / (start->streams - recorded);
    if (position + (size_t)trips * recorded > batch->count)
        return (struct run){0};
    const struct access *second = batch->accesses + position - start->streams;
    return (struct run){position,       second - start->streams, second,
                        start->streams, start->irregular,        trips,
                        recorded};
}

static inline bool run_leaves_out(const struct run *run, unsigned stream)
{
    return !(run->irregular >> stream % MIXED_RUN_STREAMS_MAX & 1);
}

/* Of a stream that is left out. The trip after the whole ones is number 1. */
static inline uint64_t run_address(const struct run *run, unsigned stream, uint64_t trip)
{
    uint64_t second = run->second[stream].address;
    return second + trip * (second - run->first[stream].address);
}

static inline int64_t run_stride(const struct run *run, unsigned stream)
{
    return (int64_t)(run->second[stream].address - run->first[stream].address);
}

/* Writes out all accesses of one trip. */
static inline void run_unroll(const struct run *run, unsigned trip, struct access *accesses)
{
    const struct access *recorded = run->second + run->streams + (size_t)(trip - 1) * run->recorded;
    for (unsigned i = 0; i < run->streams; i++)
        accesses[i] = run_leaves_out(run, i)
                          ? (struct access){run_address(run, i, trip), run->second[i].tag}
                          : *recorded++;
}

/* The lowest bit of the tag is clear for a masked-off lane. */
enum {
    ACCESS_LIVE = 1,
    ACCESS_KIND_SHIFT = 1,
    ACCESS_ELEMENT_SHIFT = 4, /* log2 of a range's element size */
    ACCESS_COUNTER_SHIFT = 6,
};

static inline uint32_t access_tag(enum access_kind kind, unsigned element_log2, unsigned counter)
{
    return ACCESS_LIVE | kind << ACCESS_KIND_SHIFT | element_log2 << ACCESS_ELEMENT_SHIFT |
           counter << ACCESS_COUNTER_SHIFT;
}

static inline enum access_kind access_kind_of(uint32_t tag)
{
    return (enum access_kind)(tag >> ACCESS_KIND_SHIFT & 7);
}

static inline unsigned access_element_log2(uint32_t tag)
{
    return tag >> ACCESS_ELEMENT_SHIFT & 3;
}

static inline unsigned access_counter(uint32_t tag)
{
    return tag >> ACCESS_COUNTER_SHIFT;
}

/* A run costs as much as recording so many accesses, and so many more for each stream. */
enum {
    RUN_COST = 32,
    RUN_STREAM_COST = 8
};

/* Looks at one of the batch's runs. If it is too short to pay, its loop starts the next ones later,
 * until it comes to one all the same. The first and the last may have been cut short by the batch.
 */
static inline void runs_adapt(struct runs *runs, const struct batch *batch, uint64_t draw)
{
    if (batch->run_count < 3)
        return;
    struct run run = batch_run(batch, 1 + draw % (batch->run_count - 2));
    unsigned left_out = run.streams - run.recorded;
    if (run.trips == 0)
        return;
    int8_t *delay = &runs->delays[access_counter(run.second->tag) % RUN_DELAYS];
    *delay = !*delay && run.trips * left_out < RUN_COST + RUN_STREAM_COST * left_out ? -1 : 0;
}
