/* Finds the runtime that a module's calls would have reached without ucprof. A process can hold
 * several, and calling the wrong one corrupts results without a sign. */
#pragma once

#include "preload/state/modules.h"

#include <stdbool.h>
#include <stddef.h>

/* The definition that code at this address would have been bound to. It ends the process as the
 * dynamic linker does if there is none. */
void *binding_find(const void *caller, const char *name);

/* A symbol of the very module that holds `sibling`, or NULL. */
void *binding_find_beside(const void *sibling, const char *name);

/* A module remembers these, so that the dynamic linker is asked once. A worker that asked it would
 * wait for ever in a region that dlopen runs from a constructor. */
enum binding {
    BINDING_GOMP,
    BINDING_FORK_CALL,
    BINDING_FORK_CALL_IF,
    BINDINGS
};

/* From what is remembered of other modules. */
const void *binding_infer(const struct module *module, enum binding binding);

/* NULL when nothing is remembered. The module may be NULL. */
static inline const void *binding_recall(const struct module *module, enum binding binding)
{
    const void *own = module ? module->bindings[binding] : NULL;
    return own ?: binding_infer(module, binding);
}

/* For a thread that may be such a worker: takes over what is known of its team's runtime, which
 * holds `definition`, if all signs are that the module uses that one too. */
bool binding_adopt(const struct module *module, enum binding binding, const void *definition,
                   const void *value);

void binding_remember(const struct module *module, enum binding binding, const char *symbol,
                      const void *definition, const void *value);

/* Every entry point that starts or ends a team, by what follows "GOMP_parallel". */
/* clang-format off */
#define GOMP_ENTRY_POINTS(X)                                                         \
    X() X(_reductions) X(_sections)                                                  \
    X(_loop_static) X(_loop_dynamic) X(_loop_guided) X(_loop_runtime)                \
    X(_loop_nonmonotonic_dynamic) X(_loop_nonmonotonic_guided)                       \
    X(_loop_nonmonotonic_runtime) X(_loop_maybe_nonmonotonic_runtime)                \
    X(_start) X(_sections_start) X(_end) X(_loop_static_start)                       \
    X(_loop_dynamic_start) X(_loop_guided_start) X(_loop_runtime_start)

/* Every one that waits for the whole team, by what follows "GOMP_". */
#define GOMP_WAITS(X)                                                                \
    X(barrier) X(barrier_cancel) X(loop_end) X(loop_end_cancel)                      \
    X(sections_end) X(sections_end_cancel) X(single_copy_start) X(single_copy_end)
/* clang-format on */

struct gomp_runtime {
#define DECLARE(suffix) void *parallel##suffix;
    GOMP_ENTRY_POINTS(DECLARE)
#undef DECLARE
#define DECLARE(name) void *(name);
    GOMP_WAITS(DECLARE)
#undef DECLARE
    int (*thread_num)(void);
    int (*num_threads)(void);
    int (*level)(void);
    bool cancellation;
    bool has_ompt; /* libomp, which reports its regions by itself */
};

/* The module is that of the code, or NULL. An answer that cannot be remembered is put in `scratch`.
 */
const struct gomp_runtime *gomp_runtime_for(const struct module *module, const void *code,
                                            struct gomp_runtime *scratch);
