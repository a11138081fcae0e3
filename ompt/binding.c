#include "ompt/binding.h"

#include <assert.h>
#include <dlfcn.h>
#include <stddef.h>

static_assert((int)BINDINGS <= (int)MODULE_NOTES, "a module has a note for each binding");

/* For callers of no known module, where the runtime is in the global scope. */
static const void *_Atomic global[BINDINGS];

const void *binding_recall(const struct region *region, enum binding binding)
{
    return region && region->module ? region->module->notes[binding] : global[binding];
}

const void *_Atomic *binding_place(const struct region *region, enum binding binding,
                                   const char *symbol)
{
    if (region && region->module)
        return &region->module->notes[binding];
    bool is_global = dlsym(RTLD_NEXT, symbol) != NULL;
    dlerror();
    return is_global ? &global[binding] : NULL;
}
