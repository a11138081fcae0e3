#include "microbench/validate/workload.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Of zeros, which stay zeros: the chains, then the operand. */
    OPERAND_OFFSET = FLOP_CHAINS_MAX * VECTOR_BYTES_MAX,
    /* Enough for every replacement policy to settle. */
    WARMING_PASSES = 2,
};

struct work {
    struct known_case known;
    char *memory;
};

void workload_describe(const struct known_case *known, char text[WORKLOAD_TEXT_SIZE])
{
    snprintf(text, WORKLOAD_TEXT_SIZE, "%u %u %" PRIu64 " %" PRIu64, known->kind,
             known->kernel ? (unsigned)(known->kernel - flop_kernels) : known->pattern,
             known->bytes, known->repeats);
}

static bool parse(const char *text, struct known_case *known)
{
    char *at;
    uint64_t kind = strtoull(text, &at, 10), choice = strtoull(at, &at, 10);
    known->kind = kind;
    known->bytes = strtoull(at, &at, 10);
    known->repeats = strtoull(at, &at, 10);
    if (kind == CASE_FLOPS && choice < flop_kernel_count)
        known->kernel = &flop_kernels[choice];
    known->pattern = choice;
    if (kind == CASE_SWEEP)
        return choice < PATTERNS && known->bytes && known->repeats;
    return known->kernel ? known->repeats > 0 : kind == CASE_PAGES;
}

static void sweep(const struct work *work, uint64_t passes)
{
    best_memory_kernels()->run[work->known.pattern]((double *)work->memory, work->known.bytes,
                                                    passes);
}

static void warm_up(void *argument)
{
    const struct work *work = argument;
    if (work->known.kind == CASE_SWEEP)
        sweep(work, WARMING_PASSES);
}

static void run_case(void *argument)
{
    const struct work *work = argument;
    const struct known_case *known = &work->known;
    if (known->kind == CASE_FLOPS)
        known->kernel->run(work->memory, work->memory + OPERAND_OFFSET, known->repeats);
    else if (known->kind == CASE_SWEEP)
        sweep(work, known->repeats);
    else
        for (size_t offset = 0, step = getpagesize(); offset < known->bytes; offset += step)
            ((volatile char *)work->memory)[offset] = 1;
}

static void stay_on_this_cpu(void)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
}

enum workload_status workload_run(const char *runtime, const char *description)
{
    struct work work = {0};
    if (!parse(description, &work.known))
        return WORKLOAD_UNKNOWN;
    /* All runtimes have libgomp's entry points. The global scope finds the preload's first. */
    void (*parallel)(void (*body)(void *), void *data, unsigned threads, unsigned flags) =
        dlopen(runtime, RTLD_NOW | RTLD_GLOBAL) ? dlsym(RTLD_DEFAULT, "GOMP_parallel") : NULL;
    if (!parallel)
        return WORKLOAD_NO_RUNTIME;

    stay_on_this_cpu();
    size_t size = work.known.bytes + OPERAND_OFFSET + VECTOR_BYTES_MAX;
    work.memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (work.memory == MAP_FAILED)
        return WORKLOAD_NO_MEMORY;
    /* Huge pages spread evenly over a physically indexed cache. */
    bool stays_fresh = work.known.kind == CASE_PAGES;
    madvise(work.memory, size, stays_fresh ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    if (!stays_fresh)
        memset(work.memory, 0, size);
    parallel(warm_up, &work, 1, 0);
    parallel(run_case, &work, 1, 0);
    return WORKLOAD_DONE;
}
