/* Usage: empty CALLS. Prints the seconds a call of an empty region takes, once it is warm. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static void run(long calls)
{
    for (long call = 0; call < calls; call++) {
#pragma omp parallel
        __asm__ volatile("");
    }
}

int main(int argc, char **argv)
{
    long calls = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    run(10);
    double start = omp_get_wtime();
    run(calls);
    printf("%.12f\n", (omp_get_wtime() - start) / (double)calls);
    return 0;
}
