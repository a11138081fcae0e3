// Unwinding through code that is being counted.
#include "tests/programs/scenario.h"

#include <cstdlib>

namespace
{
struct AddsUpWhenDestroyed {
    ~AddsUpWhenDestroyed()
    {
        add_up(1000);
    }
};

NOINLINE void throw_from_depth(int depth, int value)
{
    AddsUpWhenDestroyed guard;
    if (depth == 1)
        throw value;
    throw_from_depth(depth - 1, value);
}
} // namespace

// An iteration executes 3,000 FLOPs while unwinding and 1,000 in each handler.
SCENARIO(exceptions)
{
    int sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 1; i <= 100; i++) {
        try {
            try {
                throw_from_depth(3, i);
            } catch (...) {
                add_up(1000);
                throw;
            }
        } catch (int value) {
            add_up(1000);
            sum += value;
        }
    }
    REQUIRE(sum == 5050);
}

SCENARIO(uncaught_exception)
{
#pragma omp parallel
#pragma omp master
    throw_from_depth(1, 1);
}
