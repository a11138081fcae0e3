#include "preload/state/scopes.h"

#include "preload/support/arithmetic.h"
#include "preload/support/log.h"
#include "preload/support/memory.h"

#include <pthread.h>
#include <string.h>

enum {
    HASH_BITS = 13,
    INNER_SCOPES_MAX = TRACE_SCOPES_MAX - TRACE_REGIONS_MAX,
};

/* An entry is complete before it is linked in. The lock is recursive because
 * a program's malloc, which loading a library calls, may itself close a library. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct scope *_Atomic by_hash[1 << HASH_BITS];
static struct region *regions[TRACE_REGIONS_MAX];
static struct scope *scopes[TRACE_SCOPES_MAX];
static atomic_uint regions_used, scopes_used;

unsigned region_count(void)
{
    return regions_used;
}

struct region *region_by_id(unsigned id)
{
    return regions[id];
}

unsigned scope_count(void)
{
    return scopes_used;
}

struct scope *scope_by_id(unsigned id)
{
    return scopes[id];
}

bool scopes_have_room(void)
{
    return scopes_used - regions_used < INNER_SCOPES_MAX;
}

static struct scope *_Atomic *bucket(const struct scope *parent, uintptr_t key)
{
    return &by_hash[mix_key(key ^ (uintptr_t)parent, HASH_BITS)];
}

/* After dlclose another library can put other code at the same address. */
static bool is_loaded(const struct module *module)
{
    return !module || module->loaded;
}

/* A marker goes by a hash of its name. One site can call several of MPI's functions. */
static inline uintptr_t region_key(const struct region_origin *origin)
{
    const uint64_t prime = UINT64_C(0x100000001b3); /* FNV-1a */
    uint64_t key = region_address(origin) ^ (uint64_t)origin->role << 56;
    if (origin->role == TRACE_ROLE_MPI)
        key ^= (uintptr_t)origin->location * prime;
    for (const char *at = origin->location; origin->role == TRACE_ROLE_MARKER && *at; at++)
        key = (key ^ (unsigned char)*at) * prime;
    return key + (uintptr_t)origin->marker * prime;
}

static inline struct region *find_region(const struct region_origin *origin)
{
    uintptr_t key = region_key(origin);
    for (struct scope *scope = *bucket(NULL, key); scope; scope = scope->same_hash)
        if (scope->key == key && !scope->parent && scope->region->marker == origin->marker &&
            is_loaded(scope->region->module))
            return scope->region;
    return NULL;
}

struct region *region_by_origin(const struct region_origin *origin)
{
    return find_region(origin);
}

struct region *region_by_body(const void *body, const struct region *marker)
{
    return find_region(
        &(struct region_origin){body, .role = TRACE_ROLE_PARALLEL, .marker = marker});
}

struct scope *scope_of_phase(const struct scope *call, uintptr_t barrier)
{
    for (struct scope *scope = *bucket(call, barrier); scope; scope = scope->same_hash)
        if (scope->key == barrier && scope->parent == call && scope->kind == TRACE_SCOPE_PHASE &&
            is_loaded(scope->frames->module))
            return scope;
    return NULL;
}

static uintptr_t stack_key(const struct frame *frames, unsigned depth)
{
    uintptr_t key = 0;
    for (unsigned i = 0; i < depth; i++)
        key = key * 31 + frames[i].address;
    return key;
}

struct scope *scope_of_caller(const struct region *region, const struct frame *frames,
                              unsigned depth)
{
    uintptr_t key = stack_key(frames, depth);
    for (struct scope *scope = *bucket(&region->scope, key); scope; scope = scope->same_hash)
        if (scope->parent == &region->scope && scope->kind == TRACE_SCOPE_CALLER &&
            scope->depth == depth && memcmp(scope->frames, frames, depth * sizeof *frames) == 0)
            return scope;
    return NULL;
}

static void link_in(struct scope *scope)
{
    struct scope *_Atomic *first = bucket(scope->parent, scope->key);
    scope->same_hash = *first;
    if (!scope->is_tail) {
        scope->id = scopes_used;
        scopes[scope->id] = scope;
        scopes_used++;
    }
    *first = scope;
}

static uintptr_t elf_address(const struct module *module, const void *address)
{
    if (!address || modules_find((uintptr_t)address) != module)
        return 0;
    return (uintptr_t)address - (module ? module->bias : 0);
}

struct region region_draft(const struct region_origin *origin)
{
    const struct module *module = modules_find(region_address(origin));
    return (struct region){
        .scope = {.key = region_key(origin), .kind = TRACE_SCOPE_REGION},
        .module = module,
        .body = elf_address(module, origin->body),
        .call_site = elf_address(module, origin->call_site),
        .location = origin->location ?: "",
        .role = origin->role,
        .marker = origin->marker,
    };
}

struct region *regions_add(const struct region *draft)
{
    if (regions_used == TRACE_REGIONS_MAX) {
        log_warning("the program has more than %d regions; the rest are not recorded",
                    TRACE_REGIONS_MAX);
        return NULL;
    }
    const char *location =
        *draft->location ? memory_keep_string(draft->location, TRACE_STRING_MAX) : "";
    struct region *region = memory_keep(sizeof *region);
    if (!region || !location) {
        log_out_of_memory();
        return NULL;
    }
    *region = *draft;
    region->scope.region = region;
    region->location = location;
    region->id = regions_used;
    regions[region->id] = region;
    regions_used++;
    link_in(&region->scope);
    return region;
}

struct scope *scopes_add(const struct scope *draft)
{
    if (!scopes_have_room())
        return NULL;
    size_t frame_bytes = draft->depth * sizeof *draft->frames;
    struct scope *scope = memory_keep(sizeof *scope + frame_bytes);
    if (!scope) {
        log_out_of_memory();
        return NULL;
    }
    *scope = *draft;
    scope->region = draft->parent->region;
    scope->frames = memcpy(scope + 1, draft->frames, frame_bytes);
    scope->key = stack_key(scope->frames, scope->depth);
    link_in(scope);
    if (!scopes_have_room())
        log_warning("the program has more than %d phases and callers; the rest count as their "
                    "regions' own",
                    INNER_SCOPES_MAX);
    return scope;
}

/* The holder may be waiting for the dynamic linker, and this thread be in a constructor that the
 * dynamic linker is waiting for. Then only giving up helps. */
bool scopes_lock(void)
{
    enum {
        PATIENCE_SECONDS = 5
    };
    static atomic_bool gave_up;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += gave_up ? 0 : PATIENCE_SECONDS;
    /* ThreadSanitizer does not know the monotonic form, and would report the unlocking. */
    bool locked = pthread_mutex_timedlock(&lock, &deadline) == 0;
    gave_up = !locked;
    if (!locked)
        log_warning(
            "some calls are not recorded: they came while ucprof was waiting to load a library");
    return locked;
}

void scopes_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void scopes_reset_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    for (unsigned id = 0; id < regions_used; id++) {
        regions[id]->called = false;
        regions[id]->calls = (struct union_clock){0};
    }
}
