/* An ordinary OpenMP program: a streaming loop, a stencil, and a matrix product from OpenBLAS. */
#include <stdio.h>
#include <stdlib.h>

enum {
    SIDE = 6000,
    POINTS = SIDE * SIDE,
    ORDER = 1500,
    STEPS = 10
};

void dgemm_(const char *transpose_a, const char *transpose_b, const int *m, const int *n,
            const int *k, const double *alpha, const double *a, const int *lda, const double *b,
            const int *ldb, const double *beta, double *c, const int *ldc);

static double *new_grid(double value)
{
    double *grid = malloc(POINTS * sizeof *grid);
    if (!grid) {
        perror("demo");
        exit(EXIT_FAILURE);
    }
#pragma omp parallel for
    for (long i = 0; i < POINTS; i++)
        grid[i] = value;
    return grid;
}

static void triad(double *a, const double *b, const double *c)
{
#pragma omp parallel for
    for (long i = 0; i < POINTS; i++)
        a[i] = b[i] + 0.5 * c[i];
}

static void stencil(double (*to)[SIDE], double (*from)[SIDE])
{
#pragma omp parallel for
    for (long y = 1; y < SIDE - 1; y++)
        for (long x = 1; x < SIDE - 1; x++)
            to[y][x] = 0.25 * (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]);
}

int main(void)
{
    double *a = new_grid(0), *b = new_grid(1), *c = new_grid(2);
    const int order = ORDER;
    const double scale = 1.0 / ORDER, zero = 0;
    for (int step = 0; step < STEPS; step++) {
        triad(a, b, c);
        stencil((void *)b, (void *)a);
        dgemm_("N", "N", &order, &order, &order, &scale, a, &order, b, &order, &zero, c, &order);
    }
    printf("demo: the result is %g\n\n", c[0]);
    free(a);
    free(b);
    free(c);
    return 0;
}
