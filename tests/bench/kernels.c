/* Usage: kernels NAME once|many STEPS. Prints the seconds that the steps took.
 * `once` runs all steps in one region on large data; `many` calls a region for each step, on data
 * small enough for thousands of calls. */
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROW_ENTRIES = 16,
    SHORT_TRIPS = 5,
    TASK_DEPTH = 8
};

static long n;
static double *a, *b, *c, total;
static int *indices;
static volatile int short_trips = SHORT_TRIPS;

static void stream(void)
{
#pragma omp for
    for (long i = 0; i < n; i++)
        a[i] = b[i] + 0.5 * c[i];
}

static void reduction(void)
{
#pragma omp for simd reduction(+ : total)
    for (long i = 0; i < n; i++)
        total += b[i] * c[i];
}

static void dense(void)
{
#pragma omp for
    for (long i = 0; i < n; i++)
        for (long k = 0; k < n; k++) {
            double factor = b[i * n + k];
            for (long j = 0; j < n; j++)
                a[i * n + j] += factor * c[k * n + j];
        }
}

static void stencil2d(void)
{
#pragma omp for
    for (long y = 1; y < n - 1; y++)
        for (long i = y * n + 1; i < (y + 1) * n - 1; i++)
            a[i] = 0.25 * (b[i - n] + b[i - 1] + b[i + 1] + b[i + n]);
}

static void stencil3d(void)
{
    long plane = n * n;
#pragma omp for
    for (long z = 1; z < n - 1; z++)
        for (long y = 1; y < n - 1; y++)
            for (long i = z * plane + y * n + 1; i < z * plane + (y + 1) * n - 1; i++)
                a[i] = 0.1 * (b[i] + b[i - 1] + b[i + 1] + b[i - n] + b[i + n] + b[i - plane] +
                              b[i + plane]);
}

static void columns(void)
{
#pragma omp for
    for (long x = 0; x < n; x++) {
        double sum = 0;
        for (long y = 0; y < n; y++)
            sum += b[y * n + x];
        a[x] = sum;
    }
}

static void sparse(void)
{
    const int *row_starts = indices + n;
#pragma omp for
    for (long row = 0; row < n / ROW_ENTRIES; row++) {
        double sum = 0;
        for (int entry = row_starts[row]; entry < row_starts[row + 1]; entry++)
            sum += b[entry] * c[indices[entry]];
        a[row] = sum;
    }
}

static void gather(void)
{
#pragma omp for
    for (long i = 0; i < n; i++)
        a[i] += 0.5 * b[indices[i]];
}

static void short_loops(void)
{
    int trips = short_trips;
#pragma omp for
    for (long i = 0; i < n - trips; i++) {
        double sum = 0;
        for (int k = 0; k < trips; k++)
            sum += c[k] * b[i + k];
        a[i] = sum;
    }
}

static void libm(void)
{
#pragma omp for
    for (long i = 0; i < n; i++)
        a[i] = exp(b[i]) + sin(c[i]);
}

static void divide(long start, long end, int depth)
{
    if (depth == 0) {
        for (long i = start; i < end; i++)
            a[i] = sqrt(b[i]) / (c[i] + 1);
        return;
    }
#pragma omp task
    divide(start, (start + end) / 2, depth - 1);
    divide((start + end) / 2, end, depth - 1);
#pragma omp taskwait
}

static void tasks(void)
{
#pragma omp single
    divide(0, n, TASK_DEPTH);
}

static const struct kernel {
    const char *name;
    void (*step)(void);
    int dimensions;
    long large, small;
} kernels[] = {
    {"stream", stream, 1, 12000000, 200000},
    {"reduction", reduction, 1, 12000000, 400000},
    {"dense", dense, 2, 600, 90},
    {"stencil2d", stencil2d, 2, 3500, 450},
    {"stencil3d", stencil3d, 3, 230, 56},
    {"columns", columns, 2, 3000, 512},
    {"sparse", sparse, 1, 12000000, 200000},
    {"gather", gather, 1, 8000000, 100000},
    {"short_loops", short_loops, 1, 8000000, 50000},
    {"libm", libm, 1, 2000000, 10000},
    {"tasks", tasks, 1, 8000000, 100000},
};

static void prepare(const struct kernel *kernel)
{
    long elements = lround(pow(n, kernel->dimensions)), rows = elements / ROW_ENTRIES;
    a = malloc(3 * elements * sizeof *a);
    indices = malloc((elements + rows + 1) * sizeof *indices);
    if (!a || !indices)
        abort();
    b = a + elements, c = b + elements;
    for (long i = 0; i < elements; i++) {
        a[i] = b[i] = c[i] = (double)(i % 1000) / 1000;
        /* A sparse matrix's entries lie in a band around the diagonal. */
        indices[i] =
            kernel->step == sparse ? (i / ROW_ENTRIES + lrand48() % 4096) : lrand48() % elements;
    }
    for (long row = 0; row <= rows; row++)
        indices[elements + row] = row * ROW_ENTRIES;
}

static void run(const struct kernel *kernel, long calls, long steps_in_call)
{
    for (long call = 0; call < calls; call++) {
#pragma omp parallel
        for (long step = 0; step < steps_in_call; step++)
            kernel->step();
    }
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 4 && i < sizeof kernels / sizeof *kernels; i++) {
        if (strcmp(argv[1], kernels[i].name) != 0)
            continue;
        int once = strcmp(argv[2], "once") == 0;
        long steps = strtol(argv[3], NULL, 10);
        n = once ? kernels[i].large : kernels[i].small;
        prepare(&kernels[i]);
        double start = omp_get_wtime();
        run(&kernels[i], once ? 1 : steps, once ? steps : 1);
        printf("%.6f\n", omp_get_wtime() - start);
        return 0;
    }
    fputs("usage: kernels NAME once|many STEPS\n", stderr);
    return 2;
}
