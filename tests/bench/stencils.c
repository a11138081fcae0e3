/* Usage: stencils star7|box27 N SWEEPS. The stencils of the published Broadwell measurements: the
 * interior of an unpadded grid, from one array into another. The first sweep is a region apart. */
#include <stdlib.h>
#include <string.h>

static long n;

static void star7(double *restrict to, const double *restrict from)
{
    long plane = n * n;
    for (long z = 1; z < n - 1; z++)
        for (long y = 1; y < n - 1; y++)
            for (long i = z * plane + y * n + 1; i < z * plane + (y + 1) * n - 1; i++)
                to[i] = 0.1 * (from[i] + from[i - 1] + from[i + 1] + from[i - n] + from[i + n] +
                               from[i - plane] + from[i + plane]);
}

static void box27(double *restrict to, const double *restrict from)
{
    long plane = n * n;
    for (long z = 1; z < n - 1; z++)
        for (long y = 1; y < n - 1; y++)
            for (long i = z * plane + y * n + 1; i < z * plane + (y + 1) * n - 1; i++) {
                double sum = 0;
#pragma GCC unroll 27
                for (int point = 0; point < 27; point++)
                    sum +=
                        (point + 2) * 0.001 *
                        from[i + (point / 9 - 1) * plane + (point / 3 % 3 - 1) * n + point % 3 - 1];
                to[i] = sum;
            }
}

static void (*stencil)(double *restrict, const double *restrict);

static void warm_up(double *to, const double *from)
{
#pragma omp parallel num_threads(1)
    stencil(to, from);
}

static void sweep(double *to, double *from, long sweeps)
{
#pragma omp parallel num_threads(1)
    for (long done = 0; done < sweeps; done++)
        stencil(done % 2 ? from : to, done % 2 ? to : from);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    stencil = strcmp(argv[1], "star7") == 0 ? star7 : box27;
    n = strtol(argv[2], NULL, 10);
    double *first = calloc(n * n * n, sizeof *first), *second = calloc(n * n * n, sizeof *second);
    if (!first || !second)
        abort();
    warm_up(first, second);
    sweep(second, first, strtol(argv[3], NULL, 10));
    free(first);
    free(second);
    return 0;
}
