/* Rows of very different lengths, which a static schedule deals out unevenly. */
#include "scripts/classifier/kernels/kernel.h"

#include <math.h>

enum {
    ROWS = 64
};

/* A kernel whose team shares out rows, and runs a statement for the first `length` j of each. */
#define ROWWISE(name, length, ...)                                                          \
    static size_t name(struct data *data)                                                   \
    {                                                                                       \
        UNPACK(data);                                                                       \
        double sum = 0;                                                                     \
        _Pragma("omp for schedule(runtime) nowait") for (size_t row = 0; row < ROWS; row++) \
        {                                                                                   \
            for (size_t j = 0, end = (length); j < end; j++) {                              \
                __VA_ARGS__;                                                                \
            }                                                                               \
        }                                                                                   \
        data->result += sum;                                                                \
        return n;                                                                           \
    }

ROWWISE(triangular_product, n / ROWS * row, sum += a[j] * b[j])
ROWWISE(triangular_update, n / ROWS * (ROWS - row), a[j] += s * b[j])
ROWWISE(half_pair_list, n / ROWS * row, double dx = a[j] - a[row]; b[j] += dx / (dx * dx + s))
ROWWISE(refined_patch, row < ROWS / 4 ? n : n / 16, a[j] = 0.5 * (b[j] + c[j]))
ROWWISE(power_law_rows, n / (row / 4 + 1), sum += (double)((uint64_t)(a[j] * 1e6) % 7))
ROWWISE(growing_series, n / ROWS * row * row / ROWS, sum += exp(-a[j]))

const struct kernel uneven_kernels[] = {
    KERNEL(triangular_product, 2),
    KERNEL(triangular_update, 2),
    KERNEL(half_pair_list, 2),
    KERNEL(refined_patch, 3),
    KERNEL(power_law_rows, 1),
    KERNEL(growing_series, 1),
    {0},
};
