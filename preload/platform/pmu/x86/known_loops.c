#include "preload/platform/pmu/known_loops.h"

#include <sys/platform/x86.h>

#define DEFINE_LOOP(name, addition, ending)                         \
    static void name(uint64_t rounds)                               \
    {                                                               \
        __asm__ volatile(ending "; xorps %%xmm0, %%xmm0\n"          \
                                "1: .rept 4\n" addition "\n.endr\n" \
                                "dec %0; jnz 1b; " ending           \
                         : "+r"(rounds)::"cc");                     \
    }

DEFINE_LOOP(double_scalar, "addsd %%xmm0, %%xmm0", "")
DEFINE_LOOP(single_scalar, "addss %%xmm0, %%xmm0", "")
DEFINE_LOOP(double_128, "addpd %%xmm0, %%xmm0", "")
DEFINE_LOOP(single_128, "addps %%xmm0, %%xmm0", "")
DEFINE_LOOP(double_256, "vaddpd %%ymm0, %%ymm0, %%ymm0", "vzeroupper")
DEFINE_LOOP(single_256, "vaddps %%ymm0, %%ymm0, %%ymm0", "vzeroupper")
DEFINE_LOOP(double_512, "vaddpd %%zmm0, %%zmm0, %%zmm0", "vzeroupper")
DEFINE_LOOP(single_512, "vaddps %%zmm0, %%zmm0, %%zmm0", "vzeroupper")

unsigned known_loops(struct known_loop loops[KNOWN_LOOPS_MAX])
{
    static void (*const run[TRACE_WIDTHS][2])(uint64_t) = {
        {double_scalar, single_scalar},
        {double_128, single_128},
        {double_256, single_256},
        {double_512, single_512},
    };
    int widest = CPU_FEATURE_ACTIVE(AVX512F) ? TRACE_512_BITS
                 : CPU_FEATURE_ACTIVE(AVX)   ? TRACE_256_BITS
                                             : TRACE_128_BITS;
    unsigned count = 0;
    for (int width = TRACE_SCALAR; width <= widest; width++)
        for (int precision = TRACE_DOUBLE; precision <= TRACE_SINGLE; precision++)
            loops[count++] =
                (struct known_loop){run[width][precision], trace_flop_counter(precision, width),
                                    width == TRACE_SCALAR ? 1 : 1U << (width + precision)};
    return count;
}

void evict_line(const volatile void *address)
{
    __asm__ volatile("clflush (%0)" ::"r"(address) : "memory");
}
