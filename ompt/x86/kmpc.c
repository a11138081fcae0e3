/* Tells the OMPT tool which region clang's code is about to fork. */
#include "ompt/binding.h"
#include "ompt/tool.h"
#include "preload/support/hot_path.h"
#include "preload/support/isolation.h"

#include <stddef.h>

/* libomp's ident_t. */
struct source_location {
    int32_t reserved[4];
    const char *text;
};

/* For fork_call.S. Returns the runtime's function. */
const void *kmpc_observe_fork(const struct source_location *location, const void *body,
                              const void *call_site, bool conditional);

static SLOW_PATH const void *look_up(const struct module *module, const void *body,
                                     enum binding binding)
{
    const char *name = binding == BINDING_FORK_CALL_IF ? "__kmpc_fork_call_if" : "__kmpc_fork_call";
    struct interruptions interruptions;
    interruptions_block(&interruptions);
    const void *real = binding_find(body, name);
    binding_remember(module, binding, name, real, real);
    /* Its workers may meet a barrier in GCC's code, and cannot ask the dynamic linker. */
    struct gomp_runtime scratch;
    if (binding_find_beside(real, "GOMP_barrier"))
        gomp_runtime_for(module, body, &scratch);
    interruptions_restore(&interruptions);
    return real;
}

const void *kmpc_observe_fork(const struct source_location *location, const void *body,
                              const void *call_site, bool conditional)
{
    struct region *region = region_find(body, call_site, location ? location->text : NULL);
    enum binding binding = conditional ? BINDING_FORK_CALL_IF : BINDING_FORK_CALL;
    const struct module *module = region_module(region, body);
    const void *real = binding_recall(module, binding) ?: look_up(module, body, binding);
    ompt_announce(region);
    return real;
}
