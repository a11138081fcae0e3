#include "analysis/measure_aloud.h"

#include "analysis/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

struct console {
    bool terminal;
    const char *step;
};

static void show_progress(void *context, double done, const char *step)
{
    struct console *console = context;
    if (console->terminal && done < 1)
        fprintf(stderr, ERASE_LINE "ucprof: measuring %s, %.0f%%", step, 100 * done);
    else if (console->terminal)
        fputs(ERASE_LINE, stderr);
    else if (done < 1 && strcmp(step, console->step) != 0)
        message("measuring %s", step);
    console->step = step;
}

static void show_warning(void *context, const char *line)
{
    (void)context;
    message("%s", line);
}

int measure_aloud(struct machine *machine, struct measure_options options, struct failure *failure)
{
    const char *kind = getenv("TERM");
    struct console console = {isatty(STDERR_FILENO) && kind && strcmp(kind, "dumb") != 0, ""};
    options.progress = show_progress;
    options.warn = show_warning;
    options.context = &console;
    return measure_machine(machine, &options, failure);
}
