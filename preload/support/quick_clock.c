#include "preload/support/quick_clock.h"

enum {
    /* A reading that took longer was interrupted, and marks no moment. */
    READING_TICKS_MAX = 1000,
    /* Any counter runs at 0.5 to 16 GHz. One that seems not to has jumped. */
    LEAST_SCALE = (1 << QUICK_CLOCK_SCALE_BITS) / 16,
    MOST_SCALE = (1 << QUICK_CLOCK_SCALE_BITS) * 2,
};

__thread struct quick_clock quick_clock;

static void calibrate(struct clock_mark now)
{
    struct clock_mark *before = &quick_clock.calibration;
    uint64_t ns = now.ns - before->ns, ticks = now.ticks - before->ticks;
    if (ns < NS_PER_MS)
        return;
    uint64_t scale = ticks && ns < NS_PER_SECOND ? (ns << QUICK_CLOCK_SCALE_BITS) / ticks : 0;
    quick_clock.scale = scale >= LEAST_SCALE && scale <= MOST_SCALE ? scale : 0;
    *before = now;
}

uint64_t quick_clock_anchor(void)
{
    uint64_t before = quick_clock_ticks(), ns = clock_now_ns();
    uint64_t ticks = quick_clock_ticks() - before;
    if (ticks < READING_TICKS_MAX) {
        quick_clock.anchor = (struct clock_mark){before + ticks / 2, ns};
        calibrate(quick_clock.anchor);
    }
    return quick_clock_advance(ns);
}
