/* Much independent arithmetic on each element: bound by the core's throughput. */
#include "scripts/classifier/kernels/kernel.h"

#include <math.h>

enum {
    BLOCK = 32,
    TAPS = 24,
    TILE = 4,
};

/* A kernel that takes blocks of values v through `rounds` steps, side by side. */
#define BLOCKWISE(name, type, block, rounds, ...)          \
    static size_t name(struct data *data)                  \
    {                                                      \
        UNPACK(data);                                      \
        for (size_t i = 0; i < n; i += (block)) {          \
            type values[block];                            \
            for (size_t k = 0; k < (block); k++)           \
                values[k] = (type)b[i + k];                \
            for (int round = 0; round < (rounds); round++) \
                for (size_t k = 0; k < (block); k++) {     \
                    type v = values[k];                    \
                    __VA_ARGS__;                           \
                    values[k] = v;                         \
                }                                          \
            for (size_t k = 0; k < (block); k++)           \
                a[i + k] = (double)values[k];              \
        }                                                  \
        return n;                                          \
    }

BLOCKWISE(polynomial, double, BLOCK, 48, v = v * 0.5 + s)
BLOCKWISE(float_fractal, float, 2 * BLOCK, 48, v = v * v - 1.5F)
BLOCKWISE(inverse_root, double, BLOCK, 12, v *= 1.5 - 0.5 * s * v * v)
BLOCKWISE(integer_hash, uint32_t, 2 * BLOCK, 12, v ^= v >> 15U; v += v << 3U; v ^= 0x9e3779b9U)
BLOCKWISE(rational, double, BLOCK, 4, v = (v * v + s) / (v + 2))

ELEMENTWISE(exponential, 0, a[i] = exp(-b[i]))
ELEMENTWISE(trigonometry, 0, a[i] = sin(b[i]) * log(b[i] + s))

static size_t fir_filter(struct data *data)
{
    UNPACK(data);
    for (size_t i = 0; i < n - BLOCK; i += BLOCK) {
        double sums[BLOCK] = {0};
        for (size_t tap = 0; tap < TAPS; tap++)
#pragma omp simd
            for (size_t k = 0; k < BLOCK; k++)
                sums[k] += c[tap] * b[i + k + tap];
        for (size_t k = 0; k < BLOCK; k++)
            a[i + k] = sums[k];
    }
    return n - BLOCK;
}

static inline void multiply_tile(double *restrict out, const double *left, const double *right)
{
    double sums[TILE][2 * TILE] = {0};
    for (size_t k = 0; k < BLOCK; k++)
#pragma GCC unroll 4
        for (size_t i = 0; i < TILE; i++)
#pragma omp simd
            for (size_t j = 0; j < 2 * (size_t)TILE; j++)
                sums[i][j] += left[i * BLOCK + k] * right[k * BLOCK + j];
    for (size_t i = 0; i < TILE; i++)
        for (size_t j = 0; j < 2 * (size_t)TILE; j++)
            out[i * BLOCK + j] = sums[i][j];
}

/* A tall matrix times a small square one, whose eight columns at a time stay in L1. */
static size_t matrix_product(struct data *data)
{
    UNPACK(data);
    static const double square[BLOCK * BLOCK] = {1};
    const double *volatile right = square;
    for (size_t row = 0; row < n; row += (size_t)TILE * BLOCK)
        for (size_t column = 0; column < BLOCK; column += 2 * (size_t)TILE)
            multiply_tile(a + row + column, b + row, right + column);
    return n;
}

/* A kernel that adds a term to a[i] for each of 16 partners, at the squared distance r2. */
#define PAIRWISE(name, ...)                                      \
    static size_t name(struct data *data)                        \
    {                                                            \
        UNPACK(data);                                            \
        for (size_t first = 0; first < n; first += BLOCK)        \
            for (size_t j = 0; j < 16; j++) {                    \
                INDEPENDENT                                      \
                for (size_t i = first; i < first + BLOCK; i++) { \
                    double dx = b[i] - b[j], dy = c[i] - c[j];   \
                    double r2 = dx * dx + dy * dy + s;           \
                    __VA_ARGS__;                                 \
                }                                                \
            }                                                    \
        return n;                                                \
    }

PAIRWISE(gravity, a[i] += dx / (r2 * sqrt(r2)))
PAIRWISE(lennard_jones, double r6 = 1 / (r2 * r2 * r2); a[i] += dx * r6 * (48 * r6 - 24))
PAIRWISE(nearest_centre, a[i] = r2 < a[i] ? r2 : a[i])

const struct kernel arithmetic_kernels[] = {
    KERNEL(polynomial, 2),
    KERNEL(float_fractal, 2),
    KERNEL(inverse_root, 2),
    KERNEL(integer_hash, 2),
    KERNEL(rational, 2),
    KERNEL(exponential, 2),
    KERNEL(trigonometry, 2),
    KERNEL(fir_filter, 3),
    KERNEL(matrix_product, 2),
    KERNEL(gravity, 3),
    KERNEL(lennard_jones, 3),
    KERNEL(nearest_centre, 3),
    {0},
};
