/* Each step needs the one before: bound by the latency of arithmetic. */
#include "scripts/classifier/kernels/kernel.h"

#include <math.h>

enum {
    COPIES = 4
};

/* A kernel whose statement advances x, and perhaps y, by element i. Interleaved, it does the same
 * operations on the same data in COPIES independent chains. */
#define RECURRENCE(name, type, ...)                                                               \
    static inline __attribute__((always_inline)) void name##_in(struct data *data, size_t copies) \
    {                                                                                             \
        UNPACK(data);                                                                             \
        type xs[COPIES], ys[COPIES] = {0};                                                        \
        for (size_t k = 0; k < COPIES; k++)                                                       \
            xs[k] = (type)(a[k] * s);                                                             \
        for (size_t first = 0; first < n; first += copies) {                                      \
            _Pragma("GCC unroll 4") for (size_t k = 0; k < copies; k++)                           \
            {                                                                                     \
                __attribute__((unused)) size_t i = first + k;                                     \
                type x = xs[k], y = ys[k];                                                        \
                __VA_ARGS__;                                                                      \
                xs[k] = x;                                                                        \
                ys[k] = y;                                                                        \
            }                                                                                     \
        }                                                                                         \
        for (size_t k = 0; k < copies; k++)                                                       \
            data->result += (double)xs[k];                                                        \
    }                                                                                             \
    static size_t name(struct data *data)                                                         \
    {                                                                                             \
        if (data->interleaved)                                                                    \
            name##_in(data, COPIES);                                                              \
        else                                                                                      \
            name##_in(data, 1);                                                                   \
        return data->n;                                                                           \
    }

RECURRENCE(serial_sum, double, x += a[i])
RECURRENCE(prefix_sum, double, b[i] = x += a[i])
RECURRENCE(horner, double, x = x * 0.5 + a[i])
RECURRENCE(kahan_sum, double, double term = a[i] - y, sum = x + term; y = (sum - x) - term; x = sum)
RECURRENCE(iir_filter, double, double out = a[i] + 0.5 * x - 0.25 * y; y = x; b[i] = x = out)
RECURRENCE(thomas_sweep, double, c[i] = x = a[i] / (4 - b[i] * x))
RECURRENCE(gauss_seidel, double, b[i] = x = 0.25 * (x + a[i] + c[i] + s))
RECURRENCE(chaotic_map, float, x = 1 - 1.9F * x * x; x *= 0.99F)
RECURRENCE(nested_roots, double, x = sqrt(x + a[i]))
RECURRENCE(oscillator, double, y -= 0.01 * x * x * x; x += 0.01 * y)
RECURRENCE(congruential, uint64_t, x = x * 6364136223846793005U + 1; x ^= x >> 29U)
RECURRENCE(string_hash, uint64_t, x = (x ^ ((const uint8_t *)a)[8 * i]) * 0x9e3779b97f4a7c15U)

const struct kernel recurrence_kernels[] = {
    KERNEL(serial_sum, 1),
    KERNEL(prefix_sum, 2),
    KERNEL(horner, 1),
    KERNEL(kahan_sum, 1),
    KERNEL(iir_filter, 2),
    KERNEL(thomas_sweep, 3),
    KERNEL(gauss_seidel, 3),
    KERNEL(chaotic_map, 1),
    KERNEL(nested_roots, 1),
    KERNEL(oscillator, 1),
    KERNEL(congruential, 1),
    KERNEL(string_hash, 1),
    {0},
};
