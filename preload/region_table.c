#include "preload/region_table.h"

#include "preload/counters/source.h"
#include "preload/filter.h"
#include "preload/process.h"
#include "preload/support/log.h"
#include "preload/support/memory.h"
#include "preload/support/roomy_stack.h"
#include "preload/support/shield.h"
#include "preload/trace/format.h"
#include "preload/trace/info.h"

#include <pthread.h>

enum {
    HASH_BITS = 12
};

/* Readers take no lock: an entry is complete before it is linked in. The lock is recursive because
 * a program's malloc, which loading a library calls, may itself close a library. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct region *_Atomic by_hash[1 << HASH_BITS];
static struct region *by_id[TRACE_REGIONS_MAX];
static atomic_uint count;

unsigned region_count(void)
{
    return count;
}

struct region *region_by_id(unsigned id)
{
    return by_id[id];
}

static struct region *_Atomic *bucket(uintptr_t key)
{
    return &by_hash[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HASH_BITS)];
}

/* After dlclose another library can put a different region at the same address. */
static struct region *look_up(uintptr_t key)
{
    for (struct region *region = *bucket(key); region; region = region->same_hash)
        if (region->key == key && (!region->module || region->module->loaded))
            return region;
    return NULL;
}

static void module_changed(const struct module *module)
{
    if (counter_source && counter_source->forget_code)
        counter_source->forget_code(module->code_start, module->code_end);
}

static uintptr_t elf_address(const struct module *module, const void *address)
{
    if (!address || modules_find((uintptr_t)address) != module)
        return 0;
    return (uintptr_t)address - (module ? module->bias : 0);
}

static struct region *add(uintptr_t key, const struct region_origin *origin)
{
    if (count == TRACE_REGIONS_MAX) {
        log_warning("the program has more than %d regions; the rest are not recorded",
                    TRACE_REGIONS_MAX);
        return NULL;
    }
    const struct module *module = modules_find(key);
    const char *location =
        origin->location ? memory_keep_string(origin->location, TRACE_STRING_MAX) : "";
    struct region *region = memory_keep(sizeof *region);
    if (!region || !location) {
        process_out_of_memory();
        return NULL;
    }
    *region = (struct region){
        .id = count,
        .module = module,
        .body = elf_address(module, origin->body),
        .call_site = elf_address(module, origin->call_site),
        .location = location,
        .key = key,
        .same_hash = *bucket(key),
    };
    region->counted = filter_accepts(region);
    by_id[count] = region;
    count++;
    *bucket(key) = region;
    return region;
}

static bool is_runtime(const struct module *module)
{
    return module && (module->is_runtime || module->is_ucprof);
}

struct search {
    uintptr_t key;
    const struct region_origin *origin; /* NULL: only catch up with the modules */
    struct region *found;
};

static void search_locked(void *argument)
{
    struct search *search = argument;
    modules_refresh(module_changed);
    if (!search->origin)
        return;
    search->found = look_up(search->key);
    if (!is_runtime(modules_find(search->key)) && process_start_recording() && !search->found)
        search->found = add(search->key, search->origin);
}

/* The holder may be waiting for the dynamic linker, and this thread be in a constructor that the
 * dynamic linker is waiting for. Then only giving up helps. */
static bool lock_or_give_up(void)
{
    enum {
        PATIENCE_SECONDS = 5
    };
    static atomic_bool gave_up;
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += gave_up ? 0 : PATIENCE_SECONDS;
    bool locked = pthread_mutex_clocklock(&lock, CLOCK_MONOTONIC, &deadline) == 0;
    gave_up = !locked;
    if (!locked)
        log_warning(
            "some calls are not recorded: they came while ucprof was waiting to load a library");
    return locked;
}

static __attribute__((noinline)) struct region *search_slowly(struct search search)
{
    struct shield shield;
    shield_raise(&shield);
    if (lock_or_give_up()) {
        roomy_stack_call(search_locked, &search);
        pthread_mutex_unlock(&lock);
    }
    shield_lower(&shield);
    return search.found;
}

struct region *region_find(const struct region_origin *origin)
{
    uintptr_t key = (uintptr_t)(origin->body ? origin->body : origin->call_site);
    if (!key)
        return NULL;
    struct region *region = look_up(key);
    if ((region && process_state != PROCESS_WAITING) || process_state == PROCESS_ASIDE)
        return region;
    return search_slowly((struct search){key, origin, NULL});
}

void region_note_runtime(const void *address)
{
    const struct module *module = modules_find((uintptr_t)address);
    if (module)
        trace_info_add_once("runtime", module->path);
}

void region_table_refresh(void)
{
    if (count > 0)
        search_slowly((struct search){0});
}

void region_table_reset_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    for (unsigned id = 0; id < count; id++)
        by_id[id]->called = false;
}
