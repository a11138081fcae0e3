/* Brings the first tasks into its process. Its constructor runs while the dynamic linker is busy.
 */
#include "tests/programs/scenario.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int plugin_run(void);

void make_tasks(void)
{
    for (int task = 0; task < 8; task++) {
#pragma omp task
        add_up(1000);
    }
}

__attribute__((constructor)) static void construct(void)
{
    const char *mode = getenv("CONSTRUCTOR");
    if (!mode)
        return;
    if (strcmp(mode, "waits") == 0)
        usleep(300000);
        /* The worker is the first to start the other library's region. */
#pragma omp parallel for schedule(static)
    for (int thread = 0; thread < 2; thread++)
        if (thread == 1)
            plugin_run();
}
