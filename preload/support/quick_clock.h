/* The monotonic clock for the hot path, at a third of the cost. For some microseconds after a true
 * reading it goes by the time-stamp counter, so whatever that does, the error stays as small. One
 * thread's readings never fall; they must not be subtracted from those of clock_now_ns. */
#pragma once

#include "preload/shared/base/clock.h"
#include "preload/support/hot_path.h"

#include <stdbool.h>

enum {
    QUICK_CLOCK_REACH_TICKS = 1 << 16,
    QUICK_CLOCK_SCALE_BITS = 24,
};

struct clock_mark {
    uint64_t ticks, ns;
};

extern __thread struct quick_clock {
    struct clock_mark anchor, calibration;
    uint64_t scale; /* nanoseconds a tick; 0 until it is known */
    uint64_t last_ns;
} quick_clock;

uint64_t quick_clock_anchor(void);

static inline uint64_t quick_clock_ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

static inline uint64_t quick_clock_advance(uint64_t ns)
{
    return quick_clock.last_ns = ns > quick_clock.last_ns ? ns : quick_clock.last_ns;
}

/* Calls nothing. False if a true reading is due. */
static inline bool quick_clock_try(uint64_t *ns)
{
    uint64_t ticks = quick_clock_ticks() - quick_clock.anchor.ticks;
    if (RARELY(ticks >= QUICK_CLOCK_REACH_TICKS || !quick_clock.scale))
        return false;
    *ns = quick_clock_advance(quick_clock.anchor.ns +
                              (ticks * quick_clock.scale >> QUICK_CLOCK_SCALE_BITS));
    return true;
}

static inline uint64_t quick_clock_ns(void)
{
    uint64_t ns;
    return quick_clock_try(&ns) ? ns : quick_clock_anchor();
}
