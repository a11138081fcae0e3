/* Usage: loops KERNEL N [BLOCK [SWEEPS]]. Loops whose trips, streams and reuse are known on paper.
 * Each sweep is one call of the kernel's region. A BLOCK of 0 is none. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROWS = 40 /* or planes */
};

static long n, block;
static double *a, *b, *c;
static volatile double result;

static long least(long one, long other)
{
    return one < other ? one : other;
}

static void star5(double *restrict to, const double *restrict from)
{
#pragma omp parallel firstprivate(n, block)
    for (long first = 1; first < n - 1; first += block) {
        long end = least(first + block, n - 1);
#pragma omp for nowait
        for (long y = 1; y < ROWS - 1; y++)
            for (long i = y * n + first; i < y * n + end; i++)
                to[i] = 0.2 * (from[i] + from[i - 1] + from[i + 1] + from[i - n] + from[i + n]);
    }
}

static void star7(double *restrict to, const double *restrict from)
{
#pragma omp parallel firstprivate(n, block)
    for (long first = 1, plane = n * n; first < n - 1; first += block) {
        long end = least(first + block, n - 1);
#pragma omp for nowait
        for (long z = 1; z < ROWS - 1; z++)
            for (long y = first; y < end; y++)
                for (long i = z * plane + y * n + 1; i < z * plane + (y + 1) * n - 1; i++)
                    to[i] = 0.1 * (from[i] + from[i - 1] + from[i + 1] + from[i - n] + from[i + n] +
                                   from[i - plane] + from[i + plane]);
    }
}

static void triad(double *restrict to, const double *restrict from)
{
#pragma omp parallel for firstprivate(n, c)
    for (long i = 0; i < ROWS * n; i++)
        to[i] = from[i] + 3 * c[i]; /* the triad's line */
}

static void copy(double *restrict to, const double *restrict from)
{
#pragma omp parallel for firstprivate(n)
    for (long i = 0; i < ROWS * n; i++)
        to[i] = 2 * from[i];
}

static void update(double *restrict to, const double *restrict from)
{
    (void)from;
#pragma omp parallel for firstprivate(n)
    for (long i = 0; i < ROWS * n; i++)
        to[i] += 1;
}

static void columns(double *restrict to, const double *restrict from)
{
#pragma omp parallel for firstprivate(n)
    for (long x = 0; x < n; x++) {
        double sum = 0;
        for (long y = 0; y < n; y++)
            sum += from[y * n + x];
        to[x] = sum;
    }
}

static void scattered(double *restrict to, const double *restrict from)
{
#pragma omp parallel for firstprivate(n)
    for (long i = 0; i < ROWS * n; i++)
        to[i] = from[i * i % 1009];
}

/* Its loop has several blocks, with a call between the load and the store. */
static void branches(double *restrict to, const double *restrict from)
{
#pragma omp parallel for firstprivate(n)
    for (long y = 0; y < ROWS; y++)
        for (long i = y * n; i < (y + 1) * n; i++) {
            double value = from[i];
            if (i % 16 == 5)
                result = value = cbrt(value);
            to[i] = value;
        }
}

static const struct kernel {
    const char *name;
    void (*sweep)(double *restrict to, const double *restrict from);
} kernels[] = {
    {"star5", star5},   {"star7", star7},     {"triad", triad},         {"copy", copy},
    {"update", update}, {"columns", columns}, {"scattered", scattered}, {"branches", branches},
};

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    n = strtol(argv[2], NULL, 10);
    block = (argc > 3 ? strtol(argv[3], NULL, 10) : 0) ?: n;
    long sweeps = argc > 4 ? strtol(argv[4], NULL, 10) : 1;
    long size = n * (strcmp(argv[1], "columns") == 0 ? n : ROWS);
    size *= strcmp(argv[1], "star7") == 0 ? n : 1;
    /* Arrays that adjoin are the hardest to tell from the rows of one. */
    a = malloc(3 * size * sizeof *a);
    if (!a)
        abort();
    b = a + size;
    c = b + size;
    for (long i = 0; i < 3 * size; i++)
        a[i] = 1;
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        for (long done = 0; done < sweeps && strstr(argv[1], kernels[i].name); done++)
            kernels[i].sweep(done % 2 ? a : b, done % 2 ? b : a);
    free(a);
    return 0;
}
