/* Accesses that no prefetcher can foresee: bound by the latency of the level that holds the data.
 */
#include "scripts/classifier/kernels/kernel.h"

enum {
    STEPS = 4096,
    ROW_ENTRIES = 8,
};

/* A kernel that runs a statement STEPS times. It moves the index `at` and may add to `sum`. */
#define WALK(name, ...)                               \
    static size_t name(struct data *data)             \
    {                                                 \
        UNPACK(data);                                 \
        const uint64_t *next = data->next;            \
        uint64_t at = data->cursor, mask = n - 1;     \
        double sum = 0;                               \
        for (size_t step = 0; step < STEPS; step++) { \
            __VA_ARGS__;                              \
        }                                             \
        data->cursor = at & mask;                     \
        data->result += sum;                          \
        return STEPS;                                 \
    }

static uint64_t lower_bound(const double *sorted, size_t n, double key)
{
    size_t first = 0;
    for (size_t half = n / 2; half > 0; half /= 2)
        first += sorted[first + half] <= key ? half : 0;
    return first;
}

static double sparse_row(const double *values, const uint64_t *columns, const double *x)
{
    double sum = 0;
    for (size_t k = 0; k < ROW_ENTRIES; k++)
        sum += values[k] * x[columns[k]];
    return sum;
}

WALK(pointer_chase, at = next[at])
WALK(list_sum, sum += a[at] * b[at]; at = next[at])
WALK(list_update, a[at] = 0.5 * a[at] + s; at = next[at])
WALK(gather, sum += a[next[at++ & mask]])
WALK(scatter_add, a[next[at++ & mask]] += s)
WALK(double_indirection, sum += a[next[next[at++ & mask]]])
WALK(hash_probe, uint64_t slot = next[at++ & mask];
     for (int probe = 0; probe < 4 && a[slot] > 0; probe++) slot = next[slot]; sum += b[slot])
WALK(binary_search, sum += (double)lower_bound(a, n, a[next[at++ & mask]]))
WALK(sparse_product, size_t row = (at += ROW_ENTRIES) & mask & -(size_t)ROW_ENTRIES;
     sum += sparse_row(b + row, next + row, a))
WALK(neighbour_forces, size_t j = next[at++ & mask];
     double r2 = a[j] * a[j] + b[j] * b[j] + c[j] * c[j]; sum += s / (r2 * r2 * r2))

const struct kernel scattered_kernels[] = {
    KERNEL(pointer_chase, 0),
    KERNEL(list_sum, 2),
    KERNEL(list_update, 1),
    KERNEL(gather, 1),
    KERNEL(scatter_add, 1),
    KERNEL(double_indirection, 1),
    KERNEL(hash_probe, 2),
    KERNEL(binary_search, 1),
    KERNEL(sparse_product, 2),
    KERNEL(neighbour_forces, 3),
    {0},
};
