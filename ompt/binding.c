#include "ompt/binding.h"

#include <assert.h>
#include <dlfcn.h>
#include <stddef.h>

static_assert((int)BINDINGS <= (int)MODULE_NOTES, "a module has a note for each binding");

/* A runtime in the global scope serves every caller. */
static const void *_Atomic global[BINDINGS];

const void *binding_recall(const struct region *region, enum binding binding)
{
    const struct module *module = region ? region->module : NULL;
    if (!module)
        return global[binding];
    if (module->notes[binding])
        return module->notes[binding];
    const struct module *runtime = modules_only_runtime();
    const void *shared =
        runtime && runtime->notes[binding] ? runtime->notes[binding] : global[binding];
    if (shared)
        module->notes[binding] = shared;
    return shared;
}

void binding_remember(const struct region *region, enum binding binding, const char *symbol,
                      const void *value)
{
    if (dlsym(RTLD_NEXT, symbol))
        global[binding] = value;
    dlerror();
    if (!region || !region->module)
        return;
    region->module->notes[binding] = value;
    const struct module *runtime = modules_only_runtime();
    if (runtime)
        runtime->notes[binding] = value;
}

bool binding_can_be_remembered(const struct region *region, const char *symbol)
{
    bool lasts = (region && region->module) || dlsym(RTLD_NEXT, symbol);
    dlerror();
    return lasts;
}
