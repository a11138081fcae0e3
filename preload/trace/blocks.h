/* Writes the chunks that tell of a region's hot code. */
#ifndef UCPROF_TRACE_BLOCKS_H
#define UCPROF_TRACE_BLOCKS_H

#include "preload/counters/blocks.h"

/* `number_module` may write a chunk the first time that it is given a module. */
void blocks_write(const struct region_profile *profile,
                  unsigned (*number_module)(const struct module *module));

#endif
