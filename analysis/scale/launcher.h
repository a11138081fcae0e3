/* Runs a command once for each value of a sweep. */
#ifndef UCPROF_ANALYSIS_SCALE_LAUNCHER_H
#define UCPROF_ANALYSIS_SCALE_LAUNCHER_H

#include "analysis/scale/runs.h"

struct sweep_plan {
    char **command;
    struct text_list threads, sizes; /* as the user typed them; with sizes, one count at most */
    const char *folder;              /* NULL for a new one with a name of ours */
};

/* From 1 to the CPUs that this process may use, in at most 20 steps. */
void plan_default_threads(struct sweep_plan *plan);

/* Stops at the first run that fails. Says what went wrong, and returns an exit status. */
int sweep_launch(const struct sweep_plan *plan, struct sweep_runs *runs);

#endif
