#include "analysis/model/uncore_sweep.h"

#include "analysis/model/uncore_curves.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define GIGA 1e9

static struct sweep_row row_of(const struct sweep_point *point, const struct sweep_point *top,
                               enum sweep_kernel kernel)
{
    const struct sweep_sample *sample = &point->samples[kernel], *work = &top->samples[kernel];
    bool idle = kernel == SWEEP_IDLE;
    double seconds = idle ? 1 : sweep_sample_rate(work) / sweep_sample_rate(sample);
    return (struct sweep_row){
        .name = sweep_kernels[kernel].name,
        .threads = idle ? 1 : sample->threads,
        .uncore_ghz = point->ghz,
        .seconds = seconds,
        .package_joules = sample->watts * seconds,
        .dram_bytes = work->dram_gbs * GIGA,
        .flops = work->gflops * GIGA,
        .llc_bytes = work->llc_gbs * GIGA,
    };
}

struct sweep uncore_sweep_rows(const struct uncore_sweep *sweep,
                               struct sweep_row rows[SWEEP_ROWS_MAX])
{
    struct sweep runs = {.rows = rows};
    for (unsigned kernel = 0; kernel < SWEEP_KERNELS; kernel++) {
        for (unsigned i = 0; i < sweep->count; i++) {
            struct sweep_row row =
                row_of(&sweep->points[i], &sweep->points[sweep->count - 1], kernel);
            if (row.uncore_ghz > 0 && row.seconds > 0)
                rows[runs.count++] = row;
        }
    }
    return runs;
}

/* SWEEP_KERNELS for any other program. */
static enum sweep_kernel kernel_of(const struct sweep_row *row)
{
    unsigned kernel = 0;
    while (kernel < SWEEP_KERNELS && strcmp(row->name, sweep_kernels[kernel].name) != 0)
        kernel++;
    return kernel;
}

/* Names such as "llc" may be anybody's, but not this one. */
static bool is_from_bench(const struct sweep *runs)
{
    for (size_t i = 0; i < runs->count; i++)
        if (kernel_of(&runs->rows[i]) == SWEEP_DRAM)
            return true;
    return false;
}

static struct sweep_point *point_at(struct uncore_sweep *sweep, double ghz)
{
    for (unsigned i = 0; i < sweep->count; i++)
        if (fabs(sweep->points[i].ghz - ghz) < UNCORE_STEP_GHZ / 2)
            return &sweep->points[i];
    return sweep_add_point(sweep, ghz);
}

void uncore_sweep_collect(struct uncore_sweep *sweep, const struct sweep *runs)
{
    *sweep = (struct uncore_sweep){0};
    if (!is_from_bench(runs))
        return;
    for (const struct sweep_row *row = runs->rows; row < runs->rows + runs->count; row++) {
        enum sweep_kernel kernel = kernel_of(row);
        if (kernel == SWEEP_KERNELS)
            continue;
        struct sweep_point *point = point_at(sweep, row->uncore_ghz);
        if (!point) {
            sweep->count = 0;
            return;
        }
        point->samples[kernel] = (struct sweep_sample){
            .threads = kernel == SWEEP_IDLE ? 0 : row->threads,
            .gflops = row->flops / row->seconds / GIGA,
            .llc_gbs = row->llc_bytes / row->seconds / GIGA,
            .dram_gbs = row->dram_bytes / row->seconds / GIGA,
            .watts = row->package_joules / row->seconds,
        };
    }
}

/* An idle package may power its uncore down, and a chase waits far longer than its traffic says.
 * Neither is like a region, so both would mislead the response. */
static int fit_response(struct machine *machine, const struct sweep *runs, struct failure *failure)
{
    struct sweep kept = {.rows = calloc(runs->count, sizeof *kept.rows)};
    if (!kept.rows)
        return uncore_fit_out_of_memory(failure);
    bool from_bench = is_from_bench(runs);
    for (const struct sweep_row *row = runs->rows; row < runs->rows + runs->count; row++)
        if (!from_bench || (kernel_of(row) != SWEEP_IDLE && kernel_of(row) != SWEEP_CHASE))
            kept.rows[kept.count++] = *row;
    int result = uncore_fit(&kept, machine, &machine->uncore, failure);
    free(kept.rows);
    return result;
}

int uncore_sweep_fit(struct machine *machine, const struct sweep *runs, struct failure *failure)
{
    int result = uncore_curves_fit(&machine->sweep) ? 0 : uncore_fit_out_of_memory(failure);
    if (result == 0 && runs->count)
        result = fit_response(machine, runs, failure);
    if (result < 0 || runs->count == 0)
        machine->uncore = (struct uncore_response){0};
    return result;
}

int uncore_sweep_fit_own(struct machine *machine, struct failure *failure)
{
    struct sweep_row rows[SWEEP_ROWS_MAX];
    struct sweep runs = uncore_sweep_rows(&machine->sweep, rows);
    return uncore_sweep_fit(machine, &runs, failure);
}
