#include "analysis/model/uncore_roofs.h"

#include <math.h>

/* In billions a second, and NAN outside what a profile can hold. */
static double rate(double count, double seconds)
{
    double giga = count / seconds / 1e9;
    return giga >= 1e-3 && giga <= 1e7 ? giga : NAN;
}

/* Fewer threads reach at least their share of what more did. */
static struct roofs highest_rates(const struct sweep *sweep, unsigned threads)
{
    struct roofs roofs = roofs_unknown(threads);
    double *gflops = &roofs.peak_gflops[TRACE_DOUBLE], *gbs = roofs.bandwidth_gbs;
    for (const struct sweep_row *row = sweep->rows; row < sweep->rows + sweep->count; row++) {
        double seconds = row->seconds * fmax(1, (double)row->threads / threads);
        *gflops = fmax(*gflops, rate(row->flops, seconds));
        gbs[LEVEL_LLC] = fmax(gbs[LEVEL_LLC], rate(row->llc_bytes, seconds));
        gbs[LEVEL_DRAM] = fmax(gbs[LEVEL_DRAM], rate(row->dram_bytes, seconds));
    }
    roofs.peak_gflops[TRACE_SINGLE] = 2 * *gflops;
    return roofs;
}

/* 0 when no row has more. */
static unsigned next_thread_count(const struct sweep *sweep, unsigned after)
{
    unsigned next = 0;
    for (size_t i = 0; i < sweep->count; i++)
        if (sweep->rows[i].threads > after && (next == 0 || sweep->rows[i].threads < next))
            next = sweep->rows[i].threads;
    return next;
}

bool sweep_roofs(const struct sweep *sweep, struct machine *machine)
{
    *machine = (struct machine){.source = "lower bounds from a sweep"};
    for (unsigned level = 0; level < MEMORY_LEVELS; level++)
        machine->latency_ns[level] = NAN;
    for (unsigned threads = 0; (threads = next_thread_count(sweep, threads));) {
        struct roofs roofs = highest_rates(sweep, threads);
        if (isnan(roofs.peak_gflops[TRACE_DOUBLE]) || isnan(roofs.bandwidth_gbs[LEVEL_DRAM]))
            return false;
        /* A full profile gives its last place to the largest count. */
        machine->point_count += machine->point_count < MACHINE_POINTS_MAX;
        machine->points[machine->point_count - 1] = roofs;
    }
    return machine->point_count > 0;
}
