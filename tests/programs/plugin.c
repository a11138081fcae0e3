/* Built twice: the plugins have the same layout, but other names and other amounts of work. */
#include "tests/programs/scenario.h"

#include <omp.h>

#ifdef PLUGIN_a
#define REGION plugin_a
#define FLOPS 1000
#else
#define REGION plugin_b
#define FLOPS 3000
#endif

/* Returns 100, unless the team was started in another runtime than the one that this code asks. */
NOINLINE static int REGION(void)
{
    int iterations = 0;
#pragma omp parallel for reduction(+ : iterations)
    for (int i = 0; i < 100; i++) {
        volatile double value = 0.5;
        for (int flop = 0; flop < FLOPS; flop++)
            value = value + 0.25;
        iterations += omp_in_parallel();
    }
    return iterations;
}

int plugin_run(void)
{
    return REGION();
}
