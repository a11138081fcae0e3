#include "preload/counters/software/llc_groups.h"

#include "preload/cache/hierarchy.h"
#include "preload/support/memory.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>

enum {
    CPUS_MAX = 8192
};

static struct groups {
    struct caches caches;
    bool exact;
    struct cache first; /* CPU 0's, and that of any CPU about which nothing is known */
    const struct cache *_Atomic of_cpu[CPUS_MAX];
} * groups;

int llc_groups_open(const struct caches *caches, bool exact)
{
    groups = memory_map(sizeof *groups);
    if (!groups)
        return -ENOMEM;
    groups->caches = *caches;
    groups->exact = exact;
    groups->of_cpu[0] = &groups->first;
    return hierarchy_init_llc(&groups->first, caches, exact);
}

static const struct cache *led_by(int leader)
{
    if (leader < 0 || leader >= CPUS_MAX)
        return &groups->first;
    if (!groups->of_cpu[leader]) {
        struct cache *llc = memory_keep(sizeof *llc);
        const struct cache *none = NULL;
        if (!llc || hierarchy_init_llc(llc, &groups->caches, groups->exact) < 0)
            return &groups->first;
        atomic_compare_exchange_strong(&groups->of_cpu[leader], &none, llc);
    }
    return groups->of_cpu[leader];
}

const struct cache *llc_groups_here(void)
{
    int cpu = sched_getcpu();
    if (cpu < 0 || cpu >= CPUS_MAX)
        return &groups->first;
    if (!groups->of_cpu[cpu]) {
        int saved_errno = errno;
        groups->of_cpu[cpu] = led_by(caches_llc_leader(cpu));
        errno = saved_errno;
    }
    return groups->of_cpu[cpu];
}
