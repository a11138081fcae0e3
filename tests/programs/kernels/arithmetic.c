/* Loops whose FLOPs can be counted on paper, and one whose FLOPs cannot. */
#include "tests/programs/kernels/arrays.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>

NOINLINE static void axpy(long n, double a, const double *x, double *y)
{
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        y[i] += a * x[i];
}

NOINLINE static void horner(long n, const float *x, float *y)
{
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        y[i] = ((0.3F * x[i] + 0.7F) * x[i] - 1.1F) * x[i] + 1.3F;
}

NOINLINE static void root_and_quotient(long n, const double *x, double *y)
{
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        y[i] = sqrt(x[i]) / y[i];
}

/* Compares, a maximum, conversions, a change of sign and moves. */
NOINLINE static void no_arithmetic(long n, const double *x, const double *y, float *larger)
{
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        larger[i] = -(float)(x[i] > y[i] ? x[i] : y[i]);
}

NOINLINE static void triangle(long n, const double *x, double *y)
{
#pragma omp parallel for schedule(dynamic, 16)
    for (long i = 0; i < n; i++)
        for (long j = 0; j < i; j++)
            y[i] += x[j] * x[i];
}

/* Every eighth value is 8, and the loop's length depends on it. */
NOINLINE static void data_dependent(long n, const double *x, double *y)
{
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        for (int step = 7; step < (int)x[i]; step++)
            y[i] = y[i] * 0.3 + 0.1;
}

NOINLINE static void growing(long n, double *y)
{
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        y[i] += 0.3;
}

SCENARIO(paper)
{
    const long n = 1000003;
    double *x = NEW_ARRAY(double, n), *y = NEW_ARRAY(double, n);
    float *u = NEW_ARRAY(float, n), *v = NEW_ARRAY(float, n);
    for (int call = 0; call < 3; call++)
        axpy(n, 0.3, x, y);
    horner(n, u, v);
    root_and_quotient(n, x, y);
    no_arithmetic(n, x, y, u);
    triangle(1000, x, y);
    data_dependent(n, x, y);
    /* A profiler that counts some calls and scales them up gets this one wrong. */
    for (long call = 1; call <= 500; call++)
        growing(call == 377 ? n : 16 * call, y);
    printf("%a %a %a\n", y[7], u[7], v[7]);
    free(x), free(y), free(u), free(v);
}

NOINLINE static void mixed(long n, const double *x, double *y, float *v)
{
#pragma omp parallel
    {
#pragma omp for
        for (long i = 0; i < n; i++)
            y[i] = exp(x[i] / 3) + sin(x[i] * (double)i) * pow(x[i], 0.7) + logf(v[i]);
#pragma omp for
        for (long i = 0; i < 5 * n; i++)
            v[i] = v[i] * v[i] - (float)(y[i] * x[i]);
    }
}

/* SIGWINCH is ignored, and tells a tracer where to start and stop single-stepping. */
SCENARIO(with_libm)
{
    const long n = 37;
    double *x = NEW_ARRAY(double, 5 * n), *y = NEW_ARRAY(double, 5 * n);
    float *v = NEW_ARRAY(float, 5 * n);
    growing(n, y);
    raise(SIGWINCH);
    mixed(n, x, y, v);
    raise(SIGWINCH);
    printf("%a %a\n", y[7], v[7]);
    free(x), free(y), free(v);
}
