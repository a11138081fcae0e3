#include "preload/platform/ranks.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Slurm's come last: mpirun inside a job can hand one value to many ranks. */
static const char *const rank_variables[] = {
    "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMIX_RANK",    "PMI_RANK",
    "PALS_RANKID",          "FLUX_TASK_RANK",      "SLURM_PROCID", NULL,
};

static const char *const local_size_variables[] = {
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "PALS_LOCAL_SIZE",
    "SLURM_STEP_TASKS_PER_NODE",
    NULL,
};

/* Slurm's list of tasks a node looks like "4(x2),3". Its first entry stands for all. */
static long first_number(const char *const *names, const char *may_follow)
{
    for (; *names; names++) {
        const char *text = getenv(*names);
        if (!text || !isdigit((unsigned char)*text))
            continue;
        char *end;
        long number = strtol(text, &end, 10);
        if (strchr(may_follow, *end) && number <= INT_MAX)
            return number;
    }
    return -1;
}

long ranks_own(void)
{
    return first_number(rank_variables, "");
}

unsigned ranks_on_host(void)
{
    long count = first_number(local_size_variables, "(,");
    return count > 1 ? count : 1;
}
