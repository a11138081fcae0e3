/* Regular accesses and little arithmetic: bound by the bandwidth of the level that holds the data.
 */
#include "scripts/classifier/kernels/kernel.h"

enum {
    ROW = 64,
    PLANE = 16 * 8,
    LANES = 16,
    LINE = 8,
};

ELEMENTWISE(copy, 0, a[i] = -b[i])
ELEMENTWISE(fill, 0, a[i] = s)
ELEMENTWISE(update, 0, a[i] *= s)
ELEMENTWISE(daxpy, 0, a[i] += s * b[i])
ELEMENTWISE(triad, 0, a[i] = b[i] + s * c[i])
ELEMENTWISE(vector_triad, 0, a[i] = b[i] + c[i] * d[i])
ELEMENTWISE(swap, 0, double kept = a[i]; a[i] = b[i]; b[i] = kept)
ELEMENTWISE(reverse, 0, a[i] = b[n - 1 - i])
ELEMENTWISE(leapfrog, 0, b[i] += s * c[i]; a[i] += s * b[i])
ELEMENTWISE(complex_rotation, 0, c[i] = 0.6 * a[i] - 0.8 * b[i]; d[i] = 0.8 * a[i] + 0.6 * b[i])
ELEMENTWISE(wave_1d, LINE, a[i] = 2 * b[i] - c[i] + s * (b[i - 1] + b[i + 1]))
ELEMENTWISE(jacobi_2d, ROW, a[i] = 0.25 * (b[i - ROW] + b[i - 1] + b[i + 1] + b[i + ROW]))
ELEMENTWISE(heat_3d, PLANE,
            a[i] = c[i] * b[i] + s * (b[i - PLANE] + b[i - LANES] + b[i - 1] + b[i + 1] +
                                      b[i + LANES] + b[i + PLANE]))
ELEMENTWISE(banded_product, LINE,
            a[i] = c[i] * b[i - 1] + d[i] * b[i] + data->array[4][i] * b[i + 1])

static size_t float_saxpy(struct data *data)
{
    float *restrict x = (float *)data->array[0], *restrict y = (float *)data->array[1];
    size_t n = 2 * data->n;
    float s = (float)data->one;
    for (size_t i = 0; i < n; i++)
        x[i] += s * y[i];
    return n;
}

static size_t bitmap_xor(struct data *data)
{
    uint64_t *restrict x = (uint64_t *)data->array[0], *restrict y = (uint64_t *)data->array[1];
    size_t n = data->n;
    for (size_t i = 0; i < n; i++)
        x[i] ^= y[i];
    return n;
}

static size_t dot(struct data *data)
{
    UNPACK(data);
    double sums[LANES] = {0};
    for (size_t i = 0; i < n; i += LANES)
#pragma omp simd
        for (size_t k = 0; k < LANES; k++)
            sums[k] += a[i + k] * b[i + k];
    for (size_t k = 0; k < LANES; k++)
        data->result += sums[k];
    return n;
}

static size_t struct_field(struct data *data)
{
    UNPACK(data);
#pragma GCC unroll 4
    for (size_t i = 0; i < n; i += LINE)
        a[i] += s;
    return n;
}

static size_t rank_one_update(struct data *data)
{
    UNPACK(data);
    double x[ROW];
    for (size_t j = 0; j < ROW; j++)
        x[j] = s / (double)(1U << 20U);
    for (size_t i = 0; i < n; i += ROW)
        for (size_t j = 0; j < ROW; j++)
            a[i + j] += (double)i * x[j];
    return n;
}

/* Five populations relax towards their mean and move on. */
static size_t lattice_boltzmann(struct data *data)
{
    double *const *f = data->array;
    size_t n = data->n;
    INDEPENDENT
    for (size_t i = LINE; i < n - LINE; i++) {
        double mean = 0.1 * (f[0][i] + f[1][i] + f[2][i] + f[3][i] + f[4][i]);
        f[5][i] = mean + 0.5 * f[0][i];
        f[6][i - 1] = mean + 0.5 * f[1][i];
        f[7][i + 1] = mean + 0.5 * f[2][i];
        f[8][i - LINE] = mean + 0.5 * f[3][i];
        f[9][i + LINE] = mean + 0.5 * f[4][i];
    }
    return n - 2 * (size_t)LINE;
}

const struct kernel streaming_kernels[] = {
    KERNEL(copy, 2),
    KERNEL(fill, 1),
    KERNEL(update, 1),
    KERNEL(daxpy, 2),
    KERNEL(triad, 3),
    KERNEL(vector_triad, 4),
    KERNEL(swap, 2),
    KERNEL(reverse, 2),
    KERNEL(leapfrog, 3),
    KERNEL(complex_rotation, 4),
    KERNEL(wave_1d, 3),
    KERNEL(jacobi_2d, 2),
    KERNEL(heat_3d, 3),
    KERNEL(banded_product, 5),
    KERNEL(float_saxpy, 2),
    KERNEL(bitmap_xor, 2),
    KERNEL(dot, 2),
    KERNEL(struct_field, 1),
    KERNEL(rank_one_update, 1),
    KERNEL(lattice_boltzmann, 10),
    {0},
};
