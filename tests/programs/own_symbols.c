/* A program that exports functions under names that zlib and the C library also use. */
#include "tests/programs/scenario.h"

#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static int checksums, compressions;

NOINLINE int crc32(void)
{
    return ++checksums;
}

NOINLINE int deflate(void)
{
    return ++compressions;
}

/* Like most allocators this one cannot be entered again by the thread that is inside it. It also
 * executes 10 FLOPs there, so that a profiler has new code to look at while the lock is held. */
static pthread_mutex_t heap_lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static char heap[256 << 20];
static size_t heap_used;

NOINLINE static void *allocate(size_t alignment, size_t size)
{
    REQUIRE(pthread_mutex_lock(&heap_lock) == 0);
    add_up(10);
    char *block = heap + heap_used + sizeof size;
    block += -(uintptr_t)block & (alignment < 16 ? 15 : alignment - 1);
    REQUIRE(size < sizeof heap && block + size <= heap + sizeof heap);
    memcpy(block - sizeof size, &size, sizeof size);
    heap_used = block + size - heap;
    pthread_mutex_unlock(&heap_lock);
    return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved. */
void *malloc(size_t size)
{
    return allocate(16, size);
}

void *calloc(size_t count, size_t size)
{
    return allocate(16, count * size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return allocate(alignment, size);
}

void *memalign(size_t alignment, size_t size)
{
    return allocate(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = allocate(alignment, size);
    return 0;
}

void free(void *block)
{
    REQUIRE(!block || ((char *)block > heap && (char *)block <= heap + sizeof heap));
}

void *realloc(void *block, size_t size)
{
    void *moved = allocate(16, size);
    if (block) {
        size_t old_size = ((size_t *)block)[-1];
        memcpy(moved, block, old_size < size ? old_size : size);
    }
    return moved;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

SCENARIO(own_functions)
{
#pragma omp parallel for
    for (int i = 0; i < 1000; i++) {
        add_up(990);
        char *volatile block = malloc(100);
        free(block);
    }
    /* Long enough for a piece of the trace to be compressed. */
    sleep_milliseconds(400);
    team_adds_up(1000);
    REQUIRE(crc32() == 1 && deflate() == 1);
}
