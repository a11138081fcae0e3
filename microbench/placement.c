#include "microbench/placement.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Sorts by the rank within the core, then by the core's rank within its cache, and so on up to the
 * socket. The socket thus changes fastest and the hardware thread slowest. */
static int compare_seats(const void *left, const void *right)
{
    hwloc_obj_t one = ((const struct seat *)left)->cpu, other = ((const struct seat *)right)->cpu;
    for (; one && other; one = one->parent, other = other->parent)
        if (one->sibling_rank != other->sibling_rank)
            return one->sibling_rank < other->sibling_rank ? -1 : 1;
    return (one != NULL) - (other != NULL);
}

/* Where hwloc knows no such cache, a socket stands for the last level and a core for the rest. */
static hwloc_obj_t find_cache(hwloc_topology_t topology, hwloc_obj_t cpu, unsigned level,
                              unsigned levels)
{
    static const hwloc_obj_type_t types[] = {HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L2CACHE,
                                             HWLOC_OBJ_L3CACHE};
    hwloc_obj_t cache = hwloc_get_ancestor_obj_by_type(topology, types[level], cpu);
    if (!cache && level + 1 == levels)
        cache = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PACKAGE, cpu);
    return cache ? cache : cpu->parent;
}

int placement_adopt(struct placement *placement, hwloc_topology_t topology, unsigned cache_levels)
{
    unsigned count = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    *placement = (struct placement){topology, count, 0, calloc(count, sizeof(struct seat))};
    if (!placement->seats) {
        placement_close(placement);
        return -ENOMEM;
    }
    for (unsigned i = 0; i < count; i++) {
        struct seat *seat = &placement->seats[i];
        seat->cpu = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, i);
        placement->cores +=
            seat->cpu->sibling_rank == 0 || seat->cpu->parent->type != HWLOC_OBJ_CORE;
        for (unsigned level = 0; level < cache_levels; level++)
            seat->caches[level] = find_cache(topology, seat->cpu, level, cache_levels);
    }
    qsort(placement->seats, count, sizeof(struct seat), compare_seats);
    return 0;
}

static int load_allowed_cpus(hwloc_topology_t topology)
{
    /* Without the flag, a topology from HWLOC_XMLFILE would make pinning do nothing. */
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    int failed = !allowed ||
                 hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM) < 0 ||
                 hwloc_topology_load(topology) < 0 ||
                 hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) < 0 ||
                 hwloc_topology_restrict(topology, allowed, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS) < 0;
    int result = failed ? -errno : 0;
    hwloc_bitmap_free(allowed);
    return result;
}

int placement_open(struct placement *placement, unsigned cache_levels, struct failure *failure)
{
    hwloc_topology_t topology;
    int result = -ENOMEM;
    if (hwloc_topology_init(&topology) == 0) {
        result = load_allowed_cpus(topology);
        if (result == 0)
            result = placement_adopt(placement, topology, cache_levels);
        else
            hwloc_topology_destroy(topology);
    }
    if (result < 0)
        return fail(failure, -result,
                    "hwloc cannot list this machine's CPUs: %s; unset any HWLOC_ variables",
                    strerror(-result));
    return 0;
}

void placement_close(struct placement *placement)
{
    free(placement->seats);
    hwloc_topology_destroy(placement->topology);
}

unsigned placement_sharers(const struct placement *placement, unsigned threads, unsigned seat,
                           unsigned level)
{
    unsigned sharers = 0;
    for (unsigned other = 0; other < threads; other++)
        sharers += placement->seats[other].caches[level] == placement->seats[seat].caches[level];
    return sharers;
}

int placement_pin(const struct placement *placement, unsigned seat)
{
    hwloc_const_cpuset_t cpu = placement->seats[seat].cpu->cpuset;
    return hwloc_set_cpubind(placement->topology, cpu, HWLOC_CPUBIND_THREAD) < 0 ? -errno : 0;
}
