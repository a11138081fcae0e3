/* Loops whose traffic is known. The first argument is the length of the arrays. */
#include "tests/programs/kernels/arrays.h"

#include <stdint.h>
#include <stdio.h>

enum {
    CALLS = 2,
    ROW = 2048,
    PAGE_DOUBLES = 512,
    MATRIX_SIDE = 192,
};

NOINLINE static double sum(long n, const double *a)
{
    double s = 0;
#pragma omp parallel for simd reduction(+ : s) firstprivate(a)
    for (long i = 0; i < n; i++)
        s += a[i];
    return s;
}

NOINLINE static double dot(long n, const double *a, const double *b)
{
    double s = 0;
#pragma omp parallel for reduction(+ : s)
    for (long i = 0; i < n; i++)
        s += a[i] * b[i];
    return s;
}

NOINLINE static void triad(long n, float *a, const float *b, float s, const float *c)
{
#pragma omp parallel for firstprivate(a, b, s, c)
    for (long i = 0; i < n; i++)
        a[i] = b[i] + s * c[i];
}

NOINLINE static void scale(long n, double *a, double s)
{
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        a[i] = s * a[i];
}

#define GATHER(name)                                                                              \
    NOINLINE static void name(long n, double *x, double s, const double *v, const int64_t *index) \
    {                                                                                             \
        _Pragma("omp parallel for") for (long i = 0; i < n; i++) x[i] += s * v[index[i]];         \
    }

GATHER(gather_constant)
GATHER(gather_sequential)
GATHER(gather_random)

NOINLINE static void stencil(long rows, double *restrict to, const double *restrict from)
{
#pragma omp parallel for
    for (long row = 1; row < rows - 1; row++)
        for (long i = row * ROW + 1; i < (row + 1) * ROW - 1; i++)
            to[i] = 0.25 * (from[i - ROW] + from[i - 1] + from[i + 1] + from[i + ROW]);
}

NOINLINE static void integers(long n, int64_t *a)
{
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        a[i] += i;
}

NOINLINE static void matrix_product(long n, const double *a, const double *b, double *c)
{
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        for (long k = 0; k < n; k++)
            for (long j = 0; j < n; j++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}

static void gathers(long n, double *x, const double *v)
{
    int64_t *index = NEW_ARRAY(int64_t, n);
    for (int call = 0; call < CALLS; call++)
        integers(n, index);
    for (long i = 0; i < n; i++)
        index[i] = 5 % n;
    for (int call = 0; call < CALLS; call++)
        gather_constant(n, x, 0.3, v, index);
    for (long i = 0; i < n; i++)
        index[i] = i;
    for (int call = 0; call < CALLS; call++)
        gather_sequential(n, x, 0.3, v, index);
    uint64_t state = 1;
    for (long i = 0; i < n; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        index[i] = (state >> 32) * n >> 32;
    }
    gather_random(n, x, 0.3, v, index);
    free(index);
}

SCENARIO(code_balance)
{
    long n = number_argument(0);
    double *a = NEW_ARRAY(double, n), *b = NEW_ARRAY(double, n), total = 0;
    float *u = NEW_ARRAY(float, 3 * n);
    for (int call = 0; call < CALLS; call++)
        total += sum(n, a);
    for (int call = 0; call < CALLS; call++)
        total += dot(n, b, a);
    for (int call = 0; call < CALLS; call++)
        triad(n, u, u + n, 0.3F, u + 2 * n);
    for (int call = 0; call < CALLS; call++)
        scale(n, a, 0.3);
    for (int call = 0; call < CALLS; call++)
        stencil(n / ROW, b, a);
    gathers(n, a, b);
    long side = MATRIX_SIDE;
    while (side * side > n / 2)
        side--;
    matrix_product(side, a, a + n / 2, b);
    printf("%a %a %a\n", total, b[7 % n], u[7 % n]);
    free(a), free(b), free(u);
}

/* The second argument is the number of passes over one array. */
SCENARIO(passes)
{
    long n = number_argument(0);
    double *a = NEW_ARRAY(double, n), total = 0;
    for (long pass = number_argument(1); pass > 0; pass--)
        total += sum(n, a);
    total += dot(n, a, a);
    printf("%a\n", total);
    free(a);
}

#define COLUMN_WALK(name)                                                             \
    NOINLINE static void name(double *a, long rows, long row_length, long columns)    \
    {                                                                                 \
        _Pragma("omp parallel for") for (long column = 0; column < columns; column++) \
        {                                                                             \
            for (long row = 0; row < rows; row++)                                     \
                a[row * row_length + column] += 0.3;                                  \
        }                                                                             \
    }

COLUMN_WALK(page_stride)
COLUMN_WALK(padded_stride)
COLUMN_WALK(wide_stride)
COLUMN_WALK(first_column)

/* A stride that is a power of two meets few of a cache's sets, which a sample may miss. */
SCENARIO(strides)
{
    long n = number_argument(0);
    double *a = NEW_ARRAY(double, n);
    page_stride(a, n / PAGE_DOUBLES, PAGE_DOUBLES, PAGE_DOUBLES);
    padded_stride(a, n / (PAGE_DOUBLES + 8), PAGE_DOUBLES + 8, PAGE_DOUBLES);
    wide_stride(a, n / 16384, 16384, 16384);
    for (int call = 0; call < 200; call++)
        first_column(a, n / PAGE_DOUBLES, PAGE_DOUBLES, 1);
    printf("%a\n", a[0]);
    free(a);
}
