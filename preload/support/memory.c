#include "preload/support/memory.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum {
    SLAB_BYTES = 64 * 1024
};

struct slab {
    _Atomic size_t used;
    alignas(max_align_t) char bytes[SLAB_BYTES];
};

static struct slab *_Atomic current_slab;

void *memory_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    /* Our tables are sparse; a huge page would make all of one resident. */
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

void memory_unmap(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size);
}

void *memory_keep(size_t size)
{
    size = (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if (size > SLAB_BYTES / 4)
        return memory_map(size);
    struct slab *slab = atomic_load(&current_slab);
    if (slab) {
        size_t offset = atomic_fetch_add(&slab->used, size);
        if (offset + size <= SLAB_BYTES)
            return slab->bytes + offset;
    }
    slab = memory_map(sizeof *slab);
    if (!slab)
        return NULL;
    slab->used = size;
    atomic_store(&current_slab, slab);
    return slab->bytes;
}

char *memory_keep_string(const char *text, size_t longest)
{
    size_t length = strnlen(text, longest);
    char *copy = memory_keep(length + 1);
    return copy ? memcpy(copy, text, length) : NULL;
}
