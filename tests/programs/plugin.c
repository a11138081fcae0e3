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

static volatile double step = 0.5;

/* Returns 100, unless the team was started in another runtime than the one that this code asks. */
NOINLINE static int REGION(void)
{
    int iterations = 0;
#pragma omp parallel for reduction(+ : iterations)
    for (int i = 0; i < 100; i++) {
        double sum = 0;
        for (int flop = 0; flop < FLOPS; flop++)
            sum += step;
        iterations += omp_in_parallel() && sum > 0;
    }
    return iterations;
}

int plugin_run(void)
{
    return REGION();
}
