/* Kernels for CPUs with 32 registers of 128 bits, such as AArch64 and POWER.
 * scripts/microbench.mk sets the flags that they depend on. */
#include "microbench/kernels/kernels.h"

#include "preload/platform/array.h"

typedef double double_vector __attribute__((vector_size(16)));
typedef float float_vector __attribute__((vector_size(16)));

/* Unrolling turns the array of chains into registers. */
#define FOR_EACH_CHAIN(i) _Pragma("GCC unroll 24") for (size_t i = 0; (i) < FLOP_CHAINS_MAX; (i)++)

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses */
#define FLOP_LOOP(name, type)                                            \
    static void name(void *chains, const void *operand, uint64_t rounds) \
    {                                                                    \
        const size_t stride = VECTOR_BYTES_MAX / sizeof(type);           \
        type *stored = chains, factor = *(const type *)operand;          \
        type chain[FLOP_CHAINS_MAX];                                     \
        FOR_EACH_CHAIN(i) chain[i] = stored[i * stride];                 \
        while (rounds--)                                                 \
            FOR_EACH_CHAIN(i) chain[i] += chain[i] * factor;             \
        FOR_EACH_CHAIN(i) stored[i * stride] = chain[i];                 \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

FLOP_LOOP(flops_scalar_dp, double)
FLOP_LOOP(flops_scalar_sp, float)
FLOP_LOOP(flops_128_dp, double_vector)
FLOP_LOOP(flops_128_sp, float_vector)

const struct flop_kernel flop_kernels[] = {
    {flops_scalar_dp, 0, TRACE_DOUBLE, TRACE_SCALAR, true, FLOP_CHAINS_MAX},
    {flops_scalar_sp, 0, TRACE_SINGLE, TRACE_SCALAR, true, FLOP_CHAINS_MAX},
    {flops_128_dp, 0, TRACE_DOUBLE, TRACE_128_BITS, true, FLOP_CHAINS_MAX},
    {flops_128_sp, 0, TRACE_SINGLE, TRACE_128_BITS, true, FLOP_CHAINS_MAX},
};
const unsigned flop_kernel_count = ARRAY_LENGTH(flop_kernels);

/* `volatile` keeps the compiler from dropping loads or merging passes. */
#define MEMORY_LOOP(name, statement)                                              \
    static void name(double *arrays, size_t array_bytes, uint64_t passes)         \
    {                                                                             \
        const size_t length = array_bytes / sizeof(double_vector);                \
        volatile double_vector *first = (double_vector *)arrays;                  \
        while (passes--)                                                          \
            for (volatile double_vector *a = first; a < first + length; a += 8)   \
                _Pragma("GCC unroll 8") for (size_t i = 0; i < 8; i++) statement; \
    }

MEMORY_LOOP(memory_load, (void)a[i])
MEMORY_LOOP(memory_load_pair, ((void)a[i], (void)a[length + i]))
MEMORY_LOOP(memory_update, a[i] += 1.0)
MEMORY_LOOP(memory_copy, a[i] += a[length + i])
MEMORY_LOOP(memory_triad, a[i] += a[length + i] + a[2 * length + i])

const struct memory_kernels memory_kernels[] = {
    {0, {memory_load, memory_load_pair, memory_update, memory_copy, memory_triad}},
};
const unsigned memory_kernels_count = ARRAY_LENGTH(memory_kernels);

bool cpu_offers(unsigned needs)
{
    return needs == 0;
}
