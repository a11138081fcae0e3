/* Fits a machine's response to runs made at several uncore frequencies. */
#ifndef UCPROF_MODEL_UNCORE_FIT_H
#define UCPROF_MODEL_UNCORE_FIT_H

#include "analysis/model/cap.h"
#include "preload/platform/failure.h"

/* Runs that agree in name and threads are a series: the same work at several frequencies. */
struct sweep_row {
    const char *name;
    unsigned threads;
    double uncore_ghz, seconds, package_joules; /* all positive; the last may be NAN */
    double dram_bytes;
    double flops, llc_bytes; /* NAN when unknown */
};

struct sweep {
    struct sweep_row *rows; /* in any order */
    size_t count;
};

bool sweep_same_series(const struct sweep_row *one, const struct sweep_row *other);

/* The row as the model takes it. The machine must have a point. */
struct cap_workload sweep_row_workload(const struct sweep_row *row, const struct machine *machine);

/*
 * The machine gives the roofs at the highest frequency. Unless every row has its energy, power is
 * borrowed from the default reference platform. Returns 0, -ENOMEM, or -EINVAL when no
 * series has three frequencies or the rows make no sense. The failure's text does not name a file.
 */
int uncore_fit(const struct sweep *sweep, const struct machine *machine,
               struct uncore_response *response, struct failure *failure);

/* Returns -ENOMEM. */
int uncore_fit_out_of_memory(struct failure *failure);

bool uncore_fit_is_poor(const struct uncore_response *response);

/* Adds a relative error. The caller divides `rms` by the root of their number in the end. */
void uncore_residual_add(struct uncore_residual *residual, double error);

#endif
