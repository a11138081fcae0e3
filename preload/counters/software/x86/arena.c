#include "preload/counters/software/x86/arena.h"

#include "preload/support/memory.h"

#include <errno.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

static const uintptr_t gibibyte = 1 << 30, reach = 3 * gibibyte / 2;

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

/* Below the code where there is room. The heap grows up from a program, so above it only far off.
 */
static void *map_near(uintptr_t address)
{
    uintptr_t start = address & -(uintptr_t)ARENA_BYTES;
    void *code = NULL;
    for (uintptr_t down = 2 * ARENA_BYTES; !code && down < MIN(gibibyte, start);
         down += 2 * ARENA_BYTES)
        code = map_code(start - down, ARENA_BYTES);
    for (uintptr_t up = gibibyte; !code && up < reach - ARENA_BYTES; up += 2 * ARENA_BYTES)
        if (leaves_the_stack_room(start + up))
            code = map_code(start + up, ARENA_BYTES);
    return code;
}

static struct arena *create(uint8_t *code)
{
    struct arena *arena = code ? memory_keep(sizeof *arena) : NULL;
    struct point *points = arena ? memory_map(ARENA_POINTS * sizeof *points) : NULL;
    if (!points) {
        memory_unmap(code, ARENA_BYTES);
        return NULL;
    }
    madvise(code, ARENA_BYTES, MADV_NOHUGEPAGE);
    *arena = (struct arena){.code = code, .free = code, .points = points, .older = newest};
    newest = arena;
    return arena;
}

static bool has_room(const struct arena *arena)
{
    return arena->free + FRAGMENT_BYTES_MAX <= arena->code + ARENA_BYTES &&
           arena->point_count + FRAGMENT_POINTS_MAX <= ARENA_POINTS;
}

struct arena *arena_near(uintptr_t address)
{
    static uintptr_t crowded; /* code near which nothing could be mapped */
    struct arena *roomy = NULL;
    for (struct arena *arena = newest; arena; arena = arena->older) {
        if (is_near(arena->code, address))
            return has_room(arena) ? arena : NULL;
        if (has_room(arena))
            roomy = arena;
    }
    struct arena *created = crowded == address / gibibyte + 1 ? NULL : create(map_near(address));
    if (created)
        return created;
    crowded = address / gibibyte + 1;
    return roomy ? roomy : create(map_code(0, ARENA_BYTES));
}

struct arena *arena_holding(uintptr_t address)
{
    struct arena *arena = newest;
    while (arena && address - (uintptr_t)arena->code >= ARENA_BYTES)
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
