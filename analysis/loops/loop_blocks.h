/* The blocks of a loop that are in no loop inside it. */
#ifndef UCPROF_ANALYSIS_LOOPS_LOOP_BLOCKS_H
#define UCPROF_ANALYSIS_LOOPS_LOOP_BLOCKS_H

#include "analysis/trace/blocks.h"

struct loop_blocks {
    const struct trace_block *head;
    size_t count;
    const struct trace_block *items[TRACE_BLOCKS_MAX];
};

#endif
