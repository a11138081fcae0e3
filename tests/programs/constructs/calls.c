/* Ways of reaching a region: often, seldom, by a tail call, alone or inside another. */
#include "tests/programs/scenario.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

/* Arguments: the number of calls, and an exit status other than 0 if one is wanted. */
SCENARIO(repeat)
{
    for (long calls = number_argument(0); calls > 0; calls--)
        team_adds_up(1000);
    if (arguments[1]) {
        puts("leaving");
        exit(number_argument(1));
    }
}

SCENARIO(peak_memory)
{
    for (long calls = number_argument(0); calls > 0; calls--)
        team_adds_up(1);
    struct rusage usage;
    REQUIRE(getrusage(RUSAGE_SELF, &usage) == 0);
    printf("%ld KiB\n", usage.ru_maxrss);
}

/* With nothing shared and nothing after it, the fork is a jump and leaves no return address. */
NOINLINE static void ends_in_region(void)
{
#pragma omp parallel
    add_up(1000);
}

NOINLINE static void also_ends_in_region(void)
{
#pragma omp parallel
    add_up(7000);
}

SCENARIO(tail_calls)
{
    static void (*volatile const from_one_place[])(void) = {ends_in_region, also_ends_in_region};
    ends_in_region();
    add_up(500);
    ends_in_region();
    for (volatile int i = 0; i < 2; i++)
        from_one_place[i]();
}

SCENARIO(two_in_one_function)
{
#pragma omp parallel
    add_up(1000);
#pragma omp parallel
    add_up(3000);
}

NOINLINE static void conditional(int parallel)
{
#pragma omp parallel if (parallel)
    add_up(1000);
}

NOINLINE static void never_parallel(int parallel)
{
#pragma omp parallel if (parallel)
    add_up(5000);
}

NOINLINE static void three_threads(void)
{
#pragma omp parallel num_threads(3)
    add_up(1000);
}

SCENARIO(team_sizes)
{
    static volatile int no = 0;
    conditional(no);
    conditional(!no);
    conditional(no);
    never_parallel(no);
    three_threads();
}

SCENARIO(nested)
{
#pragma omp parallel
    {
        add_up(1000);
        team_adds_up(10000);
        add_up(2000);
        ends_in_region();
    }
}

NOINLINE static void recursive(int depth)
{
#pragma omp parallel
    {
        add_up(1000);
        if (depth > 1 && omp_get_thread_num() == 0)
            recursive(depth - 1);
    }
}

SCENARIO(deeply_nested)
{
    recursive((int)number_argument(0));
}

NOINLINE static void one_thread_sleeps(void)
{
#pragma omp parallel
    if (omp_get_thread_num() == 1)
        sleep_milliseconds(100);
}

/* Prints an upper limit for the time of each region, in milliseconds. */
SCENARIO(idle_between)
{
    long start = milliseconds_now();
    team_adds_up(1000);
    printf("%ld ", milliseconds_now() - start + 1);
    add_up(1000000);
    sleep_milliseconds(300);
    start = milliseconds_now();
    one_thread_sleeps();
    printf("%ld\n", milliseconds_now() - start + 1);
}

/* Of 20,000 calls from one place, only one has work, and only for its second thread. */
SCENARIO(one_long_call_among_brief_ones)
{
    for (int call = 0; call < 20000; call++) {
#pragma omp parallel num_threads(2)
        if (call == 15000 && omp_get_thread_num() == 1)
            sleep_milliseconds(100);
    }
}

/* Lasts long enough for the trace to be written in several pieces. */
SCENARIO(paced)
{
    for (int call = 0; call < 100; call++) {
        team_adds_up(1000);
        sleep_milliseconds(12);
    }
}

SCENARIO(alone_in_teams)
{
#pragma omp teams num_teams(1) thread_limit(1)
#pragma omp parallel
    add_up(1000);
    add_up(500000);
    team_adds_up(1000);
}
