/* One region for each form of the directive, each of 100,000 FLOPs. With constant bounds GCC gives
 * most of them an entry point of their own. */
#include "tests/programs/scenario.h"

#define PRAGMA(text) _Pragma(#text)
#define LOOP_REGION(name, ...)                         \
    NOINLINE static void name(void)                    \
    {                                                  \
        PRAGMA(omp parallel for schedule(__VA_ARGS__)) \
        for (long i = 0; i < 100; i++)                 \
            add_up(1000);                              \
    }

LOOP_REGION(static_loop, static)
LOOP_REGION(auto_loop, auto)
LOOP_REGION(dynamic_loop, dynamic, 3)
LOOP_REGION(guided_loop, guided)
LOOP_REGION(runtime_loop, runtime)
LOOP_REGION(monotonic_dynamic_loop, monotonic : dynamic)
LOOP_REGION(monotonic_guided_loop, monotonic : guided)
LOOP_REGION(monotonic_runtime_loop, monotonic : runtime)
LOOP_REGION(nonmonotonic_runtime_loop, nonmonotonic : runtime)

NOINLINE static void sections(void)
{
#pragma omp parallel sections
    {
#pragma omp section
        add_up(30000);
#pragma omp section
        add_up(70000);
    }
}

NOINLINE static void ordered_loop(void)
{
    int next = 0;
#pragma omp parallel for ordered schedule(dynamic)
    for (int i = 0; i < 100; i++) {
        add_up(500);
#pragma omp ordered
        {
            REQUIRE(next == i);
            next++;
            add_up(500);
        }
    }
}

NOINLINE static void barriers(void)
{
#pragma omp parallel
    {
#pragma omp for
        for (int i = 0; i < 10; i++)
            add_up(1000);
#pragma omp single
        add_up(20000);
#pragma omp critical
        add_up(15000);
#pragma omp barrier
        add_up(20000);
    }
}

NOINLINE static void task_reduction(void)
{
    long sum = 0;
#pragma omp parallel reduction(task, + : sum)
#pragma omp single
    for (int i = 1; i <= 100; i++) {
#pragma omp task in_reduction(+ : sum)
        {
            add_up(1000);
            sum += i;
        }
    }
    REQUIRE(sum == 5050);
}

SCENARIO(every_directive)
{
    static_loop();
    auto_loop();
    dynamic_loop();
    guided_loop();
    runtime_loop();
    monotonic_dynamic_loop();
    monotonic_guided_loop();
    monotonic_runtime_loop();
    nonmonotonic_runtime_loop();
    sections();
    ordered_loop();
    barriers();
    task_reduction();
}
