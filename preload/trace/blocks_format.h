/* The numbers of a trace's block chunks, which docs/trace-format.md describes. */
#ifndef UCPROF_TRACE_BLOCKS_FORMAT_H
#define UCPROF_TRACE_BLOCKS_FORMAT_H

#include <stdint.h>

enum {
    TRACE_BLOCKS_MAX = 512,
    TRACE_SAMPLED_BLOCKS_MAX = 32,
    TRACE_BLOCK_INSTRUCTIONS_MAX = 256,
    TRACE_BLOCK_STREAMS_MAX = 128,
    TRACE_NEST_LEVELS = 5,
    TRACE_TRAFFIC_LEVELS = 3, /* L2, LLC and DRAM */
};

enum trace_successor {
    TRACE_NEXT,
    TRACE_BRANCH_TARGET,
    TRACE_AFTER_CALL, /* where the block's first call returns to */
    TRACE_SUCCESSORS,
};

enum trace_stream_flag {
    TRACE_STREAM_READS = 1 << 0,
    TRACE_STREAM_WRITES = 1 << 1,
    TRACE_STREAM_BYPASSES = 1 << 2, /* a store past the caches */
    TRACE_STREAM_GATHERS = 1 << 3,  /* or scatters */
    TRACE_STREAM_REGULAR = 1 << 4,  /* strides follow */
};

/* Signed numbers are stored as 0, -1, 1, -2 and so on. */
static inline uint64_t trace_fold_sign(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t trace_unfold_sign(uint64_t number)
{
    return (int64_t)(number >> 1 ^ -(number & 1));
}

#endif
