#include "preload/power/switches.h"

#include <stdatomic.h>

enum {
    RING_LENGTH = 1024
};

static struct cap_switch ring[RING_LENGTH];
static atomic_uint put, taken;

void switches_put(const struct cap_switch *change)
{
    if (put - taken == RING_LENGTH)
        return;
    ring[put % RING_LENGTH] = *change;
    put++;
}

bool switches_take(struct cap_switch *change)
{
    if (put == taken)
        return false;
    *change = ring[taken % RING_LENGTH];
    taken++;
    return true;
}

void switches_reset_after_fork(void)
{
    put = taken = 0;
}
