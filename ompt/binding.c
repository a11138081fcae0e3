#include "ompt/binding.h"

#include "preload/discovery.h"
#include "preload/shared/base/array.h"
#include "preload/support/hot_path.h"
#include "preload/support/isolation.h"
#include "preload/support/log.h"
#include "preload/support/memory.h"

#include <assert.h>
#include <dlfcn.h>
#include <link.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

/* Where the dynamic linker has sent a module's calls so far. Reading that takes no lock. */

enum {
    RELATIVES_MAX = 64
};

struct import_signs {
    const struct module *runtime;
    bool is_mixed;
    bool is_pending; /* some call to the runtime is still to be bound */
    bool is_lazy;    /* so is some call to whatever library */
    bool uses_plt;   /* other calls to the runtime are bound at once in any case */
};

static bool is_runtime_name(const char *name)
{
    static const char *const prefixes[] = {"omp_", "GOMP_", "__kmpc_"};
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static void judge_import(const struct module *module, const struct import *import, void *context)
{
    struct import_signs *signs = context;
    bool leads_to_own_stub = module_holds(module, import->target);
    signs->is_lazy |= leads_to_own_stub;
    if (!is_runtime_name(import->name))
        return;
    signs->is_pending |= leads_to_own_stub;
    signs->uses_plt |= import->is_in_plt;
    const struct module *target = modules_find(import->target);
    if (target && target->is_runtime) {
        signs->is_mixed |= signs->runtime && signs->runtime != target;
        signs->runtime = target;
    }
}

static struct import_signs read_imports(const struct module *module)
{
    struct import_signs signs = {0};
    module_visit_imports(module, judge_import, &signs);
    return signs;
}

static bool is_readable(const struct module *module)
{
    return module->dynamic && module->loaded && !module->closing;
}

static bool needs(const struct module *module, const struct module *library)
{
    const char *names = module_dynamic_table(module, DT_STRTAB);
    for (const ElfW(Dyn) *entry = module->dynamic; entry->d_tag; entry++)
        if (entry->d_tag == DT_NEEDED &&
            strcmp(basename(names + entry->d_un.d_val), library->soname) == 0)
            return true;
    return false;
}

/* A module and the libraries that it needs, in the order in which the dynamic linker searches. */
struct family {
    const struct module *members[RELATIVES_MAX];
    unsigned count;
};

static void add_member(struct family *family, const struct module *module)
{
    for (unsigned i = 0; i < family->count; i++)
        if (family->members[i] == module)
            return;
    if (family->count < RELATIVES_MAX)
        family->members[family->count++] = module;
}

static const struct module *gather_family(const struct module *module, struct family *family)
{
    *family = (struct family){{module}, 1};
    for (unsigned i = 0; i < family->count; i++)
        for (const struct module *other = modules_newest(); other; other = other->older)
            if (is_readable(other) && needs(family->members[i], other))
                add_member(family, other);
    for (unsigned i = 0; i < family->count; i++)
        if (family->members[i]->is_runtime)
            return family->members[i];
    return NULL;
}

/* A library that is linked to none has that of the older one which brought it in. */
static const struct module *linked_runtime(const struct module *module, struct family *family)
{
    const struct module *runtime = gather_family(module, family);
    for (const struct module *older = module->older; older && !runtime; older = older->older)
        if (is_readable(older) && needs(older, module))
            runtime = gather_family(module = older, family);
    return runtime;
}

static bool came_before(const struct module *first, const struct module *second)
{
    while (second && second != first)
        second = second->older;
    return second;
}

/* Only GCC's code counts: clang's finds its symbols in libomp even where libgomp is global. */
static const struct module *witnessed_runtime(const struct module *module)
{
    if (!module->names_gomp || module->is_runtime || !is_readable(module))
        return NULL;
    struct import_signs signs = read_imports(module);
    return signs.is_mixed ? NULL : signs.runtime;
}

/* A module that only starts teams and waits at barriers calls nothing but ucprof. Its own runtime
 * is meant unless `global` had joined the global scope when it was loaded. The libraries that came
 * with it or after it show whether that was so. */
static const struct module *runtime_at_load(const struct module *module,
                                            const struct module *global)
{
    struct family family;
    const struct module *linked = linked_runtime(module, &family);
    if (!linked || linked == global || !global->is_runtime)
        return NULL;
    if (came_before(module, global) && came_before(linked, global))
        return linked;
    for (unsigned i = 0; i < family.count; i++) {
        const struct module *runtime = witnessed_runtime(family.members[i]);
        if (runtime)
            return runtime;
    }
    const struct module *witness = modules_newest();
    while (witness && witnessed_runtime(witness) != linked)
        witness = witness->older;
    if (witness && came_before(module, witness))
        return linked;
    if (witness)
        log_warning("%s may use %s or %s; ucprof takes the first, and if that is wrong, so are the "
                    "program's results. To be sure, name one of them in LD_PRELOAD after ucprof",
                    module->path, global->path, linked->path);
    return NULL;
}

/* The runtime that the module is bound to, which does not change when `global` enters the global
 * scope later. NULL if it is not bound yet or cannot be told. Either may be NULL. Takes no lock. */
static const struct module *bound_runtime(const struct module *module, const struct module *global)
{
    if (!module || !module->dynamic)
        return NULL;
    if (module->is_runtime)
        return module;
    struct import_signs signs = read_imports(module);
    if (signs.is_mixed || signs.is_pending)
        return NULL;
    if (signs.runtime || !global || (signs.is_lazy && signs.uses_plt))
        return signs.runtime;
    return runtime_at_load(module, global);
}

/* The one that its calls have gone to so far, or else the one that it is linked to, or NULL. */
static const struct module *likely_runtime(const struct module *module)
{
    struct family family;
    return witnessed_runtime(module) ?: linked_runtime(module, &family);
}

/* The dynamic linker's search for a symbol, repeated without ucprof's own. */

enum {
    UNDEFINED_SYMBOL_STATUS = 127
};

static struct link_map *module_of(const void *address)
{
    Dl_info info;
    struct link_map *module = NULL;
    return dladdr1(address, &info, (void **)&module, RTLD_DL_LINKMAP) ? module : NULL;
}

/* Searches the module and its dependencies. Our own dlclose would rescan the modules in vain. */
static void *find_below(const struct link_map *module, const char *name)
{
    void *handle = module ? dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle)
        return NULL;
    void *address = dlsym(handle, name);
    ((__typeof__(&dlclose))dlsym(RTLD_NEXT, "dlclose"))(handle);
    return address && module_of(address) != module_of((void *)module_of) ? address : NULL;
}

/* The global scope's definition, or NULL. If the caller is bound to a runtime, that one's comes
 * before any other runtime's. */
static void *find_global(const void *caller, const char *name)
{
    void *address = dlsym(RTLD_NEXT, name);
    const struct module *holder = modules_find((uintptr_t)address);
    const struct module *bound = bound_runtime(modules_find((uintptr_t)caller), holder);
    bool is_rival = holder && holder->is_runtime && holder != bound;
    if (bound && (!address || is_rival))
        return binding_find_beside((void *)bound->code_start, name) ?: address;
    return address;
}

void *binding_find(const void *caller, const char *name)
{
    void *address = find_global(caller, name);
    if (!address)
        address = find_below(module_of(caller), name);
    /* A library that is not linked to a runtime uses that of whatever loaded it, which came
     * earlier in the list. */
    struct link_map *module = module_of(caller);
    if (!module)
        for (module = module_of((void *)module_of); module && module->l_next;)
            module = module->l_next;
    for (; !address && module; module = module->l_prev)
        address = find_below(module, name);
    dlerror();
    if (!address) {
        log_line("the program calls %s, but has loaded no OpenMP runtime that defines it", name);
        _exit(UNDEFINED_SYMBOL_STATUS);
    }
    return address;
}

void *binding_find_beside(const void *sibling, const char *name)
{
    const struct link_map *module = module_of(sibling);
    void *address = find_below(module, name);
    dlerror();
    return address && module_of(address) == module ? address : NULL;
}

/* What modules remember. */

static_assert((int)BINDINGS <= (int)MODULE_BINDINGS, "a module has room for each binding");

/* A runtime in the global scope serves every caller that is not bound to another already. */
static struct {
    const struct module *_Atomic runtime;
    const void *_Atomic value;
} global[BINDINGS];

/* A runtime's bindings go when it does. */
static const void *global_value(enum binding binding)
{
    const struct module *runtime = global[binding].runtime;
    const void *value = global[binding].value;
    return runtime && runtime->bindings[binding] == value ? value : NULL;
}

const void *binding_infer(const struct module *module, enum binding binding)
{
    if (!module)
        return global_value(binding);
    const struct module *bound = bound_runtime(module, global[binding].runtime),
                        *runtime = bound ?: modules_only_runtime();
    const void *shared = runtime ? runtime->bindings[binding] : NULL;
    if (!shared && (!bound || bound == modules_only_runtime()))
        shared = global_value(binding);
    if (shared)
        module->bindings[binding] = shared;
    return shared;
}

bool binding_adopt(const struct module *module, enum binding binding, const void *definition,
                   const void *value)
{
    const struct module *runtime = modules_find((uintptr_t)definition);
    if (!runtime || runtime->bindings[binding] != value || global_value(binding) ||
        likely_runtime(module) != runtime)
        return false;
    module->bindings[binding] = value;
    return true;
}

static bool is_global(const char *symbol, const void *definition)
{
    const void *next = dlsym(RTLD_NEXT, symbol);
    dlerror();
    return next == definition;
}

/* `definition` is what the module was found to mean by the symbol. False if that may differ from
 * one call to the next. */
static bool can_be_remembered(const struct module *module, const char *symbol,
                              const void *definition)
{
    return module || (modules_find((uintptr_t)definition) && is_global(symbol, definition));
}

void binding_remember(const struct module *module, enum binding binding, const char *symbol,
                      const void *definition, const void *value)
{
    const struct module *holder = modules_find((uintptr_t)definition);
    if (holder && is_global(symbol, definition)) {
        holder->bindings[binding] = value;
        global[binding].runtime = holder;
        global[binding].value = value;
    }
    if (!module)
        return;
    module->bindings[binding] = value;
    const struct module *runtime = holder && holder->is_runtime ? holder : modules_only_runtime();
    if (runtime)
        runtime->bindings[binding] = value;
}

/* A runtime's GOMP_* functions. */

/* Another tool may stand between us and the runtime, so an entry point need not be beside the
 * barrier, which tools leave alone or forward. */
static void *find_entry(const void *body, const void *barrier, const char *name)
{
    return find_global(body, name) ?: binding_find_beside(barrier, name);
}

static void resolve(struct gomp_runtime *runtime, const void *body)
{
    void *barrier = binding_find(body, "GOMP_barrier");
    void *thread_num = binding_find(body, "omp_get_thread_num");
    runtime->thread_num = thread_num;
    runtime->num_threads = binding_find(body, "omp_get_num_threads");
    runtime->level = binding_find_beside(thread_num, "omp_get_level");
#define RESOLVE(suffix) \
    runtime->parallel##suffix = find_entry(body, barrier, "GOMP_parallel" #suffix);
    GOMP_ENTRY_POINTS(RESOLVE)
#undef RESOLVE
#define RESOLVE(name) runtime->name = find_entry(body, barrier, "GOMP_" #name);
    GOMP_WAITS(RESOLVE)
#undef RESOLVE
    runtime->barrier = barrier;
    runtime->has_ompt = binding_find_beside(thread_num, "__kmpc_fork_call") != NULL;
    int (*cancellation)(void) = binding_find_beside(thread_num, "omp_get_cancellation");
    runtime->cancellation = !runtime->has_ompt && cancellation && cancellation();
    discover_runtime(thread_num);
}

static SLOW_PATH const struct gomp_runtime *
find_gomp_runtime(const struct module *module, const void *code, struct gomp_runtime *scratch)
{
    struct interruptions interruptions;
    interruptions_block(&interruptions);
    resolve(scratch, code);
    struct gomp_runtime *kept = can_be_remembered(module, "GOMP_barrier", scratch->barrier)
                                    ? memory_keep(sizeof *kept)
                                    : NULL;
    if (kept) {
        *kept = *scratch;
        binding_remember(module, BINDING_GOMP, "GOMP_barrier", kept->barrier, kept);
    }
    interruptions_restore(&interruptions);
    return kept ? kept : scratch;
}

const struct gomp_runtime *gomp_runtime_for(const struct module *module, const void *code,
                                            struct gomp_runtime *scratch)
{
    return binding_recall(module, BINDING_GOMP) ?: find_gomp_runtime(module, code, scratch);
}
