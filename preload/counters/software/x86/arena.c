#include "preload/counters/software/x86/arena.h"

#include "preload/support/memory.h"

#include <errno.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

static const uintptr_t gibibyte = 1 << 30, reach = 3 * gibibyte / 2;

static const uintptr_t largest_heap = 1024 * gibibyte;
static const uintptr_t fixed_program_start = 4 << 20; /* of one that is not position-independent */

static struct arena *_Atomic newest;

static void *map_code(uintptr_t place, size_t size)
{
    if (!memory_reserve(size))
        return NULL;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (place ? MAP_FIXED_NOREPLACE : 0);
    void *code = mmap((void *)place, size, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);
    if (code != MAP_FAILED)
        return code;
    memory_release(size);
    return NULL;
}

int arenas_open(void)
{
    newest = NULL;
    void *trial = map_code(0, 1);
    if (!trial)
        return -errno;
    memory_unmap(trial, 1);
    return 0;
}

static bool is_near(const uint8_t *code, uintptr_t address)
{
    return MAX((uintptr_t)code, address) - MIN((uintptr_t)code, address) < reach;
}

static bool leaves_the_stack_room(uintptr_t place)
{
    uintptr_t stack = getauxval(AT_RANDOM);
    struct rlimit limit;
    return place < stack && getrlimit(RLIMIT_STACK, &limit) == 0 &&
           stack - place > MIN(limit.rlim_cur, stack / 2) + gibibyte;
}

static bool leaves_the_heap_room(uintptr_t place)
{
    uintptr_t heap_end = (uintptr_t)sbrk(0);
    return place + ARENA_BYTES <= heap_end || place - MIN(place, heap_end) > largest_heap;
}

static struct arena *create(uintptr_t place, size_t size)
{
    uint8_t *code = map_code(place, size);
    struct arena *arena = code ? memory_keep(sizeof *arena) : NULL;
    struct point *points = arena ? memory_map(ARENA_POINTS * sizeof *points) : NULL;
    if (!points) {
        memory_unmap(code, size);
        return NULL;
    }
    madvise(code, size, MADV_NOHUGEPAGE);
    *arena = (struct arena){
        .code = code, .free = code, .end = code + size, .points = points, .older = newest};
    newest = arena;
    return arena;
}

/* Below the code where there is room, else above it where nothing grows. */
static struct arena *create_near(uintptr_t address)
{
    uintptr_t start = address & -(uintptr_t)ARENA_BYTES;
    struct arena *arena = NULL;
    for (uintptr_t down = 2 * ARENA_BYTES; !arena && down < MIN(gibibyte, start);
         down += 2 * ARENA_BYTES)
        arena = create(start - down, ARENA_BYTES);
    for (uintptr_t up = ARENA_BYTES; !arena && up < reach - ARENA_BYTES; up += 2 * ARENA_BYTES)
        if (leaves_the_heap_room(start + up) && leaves_the_stack_room(start + up))
            arena = create(start + up, ARENA_BYTES);
    if (!arena && address < reach)
        arena = create(fixed_program_start / 2, fixed_program_start / 2);
    return arena;
}

bool arena_has_room(const struct arena *arena)
{
    return arena->free + FRAGMENT_BYTES_MAX <= arena->end &&
           arena->point_count + FRAGMENT_POINTS_MAX <= ARENA_POINTS;
}

bool arenas_exist(void)
{
    return newest != NULL;
}

struct arena *arena_near(uintptr_t address)
{
    static uintptr_t crowded; /* code near which nothing could be mapped */
    struct arena *roomy = NULL;
    bool may_create = crowded != address / gibibyte + 1, any_filled_up = false;
    for (struct arena *arena = newest; arena; arena = arena->older) {
        if (is_near(arena->code, address) && arena_has_room(arena))
            return arena;
        may_create &= !is_near(arena->code, address);
        any_filled_up |= !arena_has_room(arena) && arena->end - arena->code == ARENA_BYTES;
        roomy = arena_has_room(arena) ? arena : roomy;
    }
    /* Code that is rewritten without end must not take memory without end. */
    if (any_filled_up)
        return NULL;
    struct arena *created = may_create ? create_near(address) : NULL;
    if (created)
        return created;
    crowded = address / gibibyte + 1;
    return roomy ? roomy : create(0, ARENA_BYTES);
}

struct arena *arena_holding(uintptr_t address)
{
    struct arena *arena = newest;
    while (arena && (address < (uintptr_t)arena->code || address >= (uintptr_t)arena->end))
        arena = arena->older;
    return arena;
}

struct point arena_find_point(const struct arena *arena, uintptr_t address)
{
    unsigned low = 0, high = arena->point_count;
    while (high - low > 1) {
        unsigned middle = low + (high - low) / 2;
        if (arena->points[middle].offset <= address - (uintptr_t)arena->code)
            low = middle;
        else
            high = middle;
    }
    return arena->points[low];
}
