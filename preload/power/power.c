#include "preload/power/power.h"

void power_enter(struct region *region)
{
    (void)region;
}

void power_leave(const struct region *region)
{
    (void)region;
}

void power_note_cpu(int cpu)
{
    (void)cpu;
}
