/* Callers of real threaded libraries. Each prints a hash of every bit of its result. */
#include "tests/programs/kernels/arrays.h"

#include <dlfcn.h>
#include <fftw3.h>
#include <stdint.h>
#include <stdio.h>

typedef void dgemm_function(const char *, const char *, const int *m, const int *n, const int *k,
                            const double *alpha, const double *a, const int *lda, const double *b,
                            const int *ldb, const double *beta, double *c, const int *ldc);
typedef void dgesv_function(const int *n, const int *right_sides, double *a, const int *lda,
                            int *pivots, double *b, const int *ldb, int *info);
typedef void dsyev_function(const char *job, const char *triangle, const int *n, double *a,
                            const int *lda, double *values, double *work, const int *work_length,
                            int *info, size_t job_length, size_t triangle_length);

static void *library_function(const char *name)
{
    void *library = dlopen(arguments[0], RTLD_NOW);
    REQUIRE(library);
    void *function = dlsym(library, name);
    REQUIRE(function);
    return function;
}

static double *random_array(long count)
{
    double *values = NEW_ARRAY(double, count);
    for (long i = 0; i < count; i++)
        values[i] = drand48() - 0.5;
    return values;
}

static void print_hash(const double *values, long count)
{
    const unsigned char *bytes = (const unsigned char *)values;
    uint64_t hash = 0;
    for (size_t i = 0; i < count * sizeof *values; i++)
        hash = hash * 1000003 + bytes[i];
    printf("hash %016llx\n", (unsigned long long)hash);
}

/* Arguments: the BLAS library, m, n, k and the number of calls. */
SCENARIO(dgemm)
{
    dgemm_function *multiply = library_function("dgemm_");
    const int m = number_argument(1), n = number_argument(2), k = number_argument(3);
    const double one = 1;
    double *a = random_array(m * k), *b = random_array(k * n), *c = random_array(m * n);
    for (long calls = number_argument(4); calls > 0; calls--)
        multiply("N", "N", &m, &n, &k, &one, a, &m, b, &k, &one, c, &m);
    print_hash(c, m * n);
    free(a), free(b), free(c);
}

/* Arguments: the LAPACK library and the order. Solves a system, then finds eigenvectors. */
SCENARIO(lapack)
{
    dgesv_function *solve = library_function("dgesv_");
    dsyev_function *diagonalise = library_function("dsyev_");
    const int n = number_argument(1), half = n / 2, work_length = n * n;
    double *a = random_array(n * n), *b = random_array(n * n), *values = random_array(n);
    int *pivots = NEW_ARRAY(int, n), info;
    solve(&n, &n, a, &n, pivots, b, &n, &info);
    REQUIRE(info == 0);
    print_hash(b, n * n);
    diagonalise("V", "U", &half, a, &n, values, b, &work_length, &info, 1, 1);
    REQUIRE(info == 0);
    print_hash(a, n * n);
    free(a), free(b), free(values), free(pivots);
}

/* Arguments: the length, the transforms in a batch, the number of batches, and 1 to allow SIMD.
 * Prints FFTW's own count of the FLOPs. */
SCENARIO(fft)
{
    const int n = number_argument(0), batch = number_argument(1), calls = number_argument(2);
    const unsigned flags = FFTW_ESTIMATE | (number_argument(3) ? 0 : FFTW_NO_SIMD);
    double *in = random_array(2L * n * batch), *out = random_array(2L * n * batch);
    REQUIRE(fftw_init_threads());
    fftw_plan_with_nthreads(2);
    fftw_plan plan = fftw_plan_many_dft(1, &n, batch, (fftw_complex *)in, NULL, 1, n,
                                        (fftw_complex *)out, NULL, 1, n, FFTW_FORWARD, flags);
    REQUIRE(plan);
    for (int call = 0; call < calls; call++)
        fftw_execute(plan);
    double additions, multiplications, fused;
    fftw_flops(plan, &additions, &multiplications, &fused);
    printf("flops %.0f\n", calls * (additions + multiplications + 2 * fused));
    print_hash(out, 2L * n * batch);
    fftw_destroy_plan(plan);
    free(in), free(out);
}
