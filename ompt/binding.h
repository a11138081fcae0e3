/* Remembers where a module's calls to the runtime go, so that the dynamic linker is asked once.
 * A worker that asked it would wait for ever in a region that dlopen runs from a constructor. */
#ifndef UCPROF_OMPT_BINDING_H
#define UCPROF_OMPT_BINDING_H

#include "preload/region.h"

enum binding {
    BINDING_GOMP,
    BINDING_FORK_CALL,
    BINDING_FORK_CALL_IF,
    BINDINGS
};

/* NULL when nothing is remembered. The region may be NULL. */
const void *binding_recall(const struct region *region, enum binding binding);

/* False if the answer may differ from one call to the next. */
bool binding_can_be_remembered(const struct region *region, const char *symbol);

void binding_remember(const struct region *region, enum binding binding, const char *symbol,
                      const void *value);

#endif
