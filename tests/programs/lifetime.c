/* A library with regions in its constructor and destructor. Preloaded after the profiler, it
 * starts before the profiler does and ends after it. */
#include "tests/programs/scenario.h"

#include <errno.h>
#include <stdio.h>

__attribute__((constructor)) static void in_constructor(void)
{
#pragma omp parallel
    add_up(1000);
    puts("constructed");
    /* main expects it, and a runtime that starts up may have changed it. */
    errno = 0;
}

__attribute__((destructor)) static void in_destructor(void)
{
#pragma omp parallel
    add_up(3000);
    puts("destroyed");
}
