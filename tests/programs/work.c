#include "tests/programs/scenario.h"

NOINLINE void add_up(long flops)
{
    volatile double step = 0.5;
    double sum = 0;
    for (long i = 0; i < flops; i++)
        sum += step;
    step = sum;
}

void team_adds_up(long flops)
{
#pragma omp parallel
    add_up(flops);
}
