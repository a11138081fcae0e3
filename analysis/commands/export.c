#include "analysis/commands/command.h"
#include "analysis/export/timeline.h"
#include "analysis/message.h"
#include "analysis/report/deliver.h"
#include "analysis/report/view_request.h"
#include "preload/platform/clock.h"

#include <math.h>

static const char help[] =
    "Usage: ucprof export [OPTION]... PATH...\n"
    "Writes traces as a timeline in Chrome's trace-event format, which Perfetto opens: tracks for\n"
    "each rank and thread, a slice for each call, and counters for GFLOP/s, GB/s and the cap.\n"
    "\n"
    "  --from SECONDS          leave out what ends earlier; the first process starts at 0\n"
    "  --to SECONDS            leave out what starts later\n"
    "  --calls-only            leave out each thread's work, for a much smaller file\n"
    "  --objective GOAL, --max-slowdown PERCENT\n"
    "                          choose the recommended cap, as for 'ucprof "
    "report'\n" VIEW_OPTIONS_HELP "\n"
    "Example: ucprof export --from 10 --to 12 -o timeline.json ucprof-traces\n";

enum {
    OPTION_FROM = REPORT_OPTIONS_END,
    OPTION_TO,
    OPTION_CALLS_ONLY,
};

static int take_time(const char *option, double *ns)
{
    double seconds;
    if (!parse_amount(optarg, "s", &seconds))
        return message_usage("export", "%s takes seconds such as 1.5, not '%s'", option, optarg);
    *ns = round(seconds * NS_PER_SECOND);
    return EXIT_DONE;
}

static int run_export(int argc, char **argv)
{
    static const struct option options[] = {
        VIEW_OPTIONS,
        {"from", required_argument, NULL, OPTION_FROM},
        {"to", required_argument, NULL, OPTION_TO},
        {"calls-only", no_argument, NULL, OPTION_CALLS_ONLY},
        {"objective", required_argument, NULL, OPTION_OBJECTIVE},
        {"max-slowdown", required_argument, NULL, OPTION_MAX_SLOWDOWN},
        {0},
    };
    struct view_request request = {.report = report_request_defaults()};
    struct timeline_options timeline = {.range = {0, INFINITY}};
    for (int option; (option = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
        int status = EXIT_DONE;
        if (option == 'h') {
            fputs(help, stdout);
            return EXIT_DONE;
        }
        if (option == OPTION_FROM)
            status = take_time("--from", &timeline.range.start);
        else if (option == OPTION_TO)
            status = take_time("--to", &timeline.range.end);
        else if (option == OPTION_CALLS_ONLY)
            timeline.calls_only = true;
        else
            status = view_request_take(&request, "export", option, argv);
        if (status != EXIT_DONE)
            return status;
    }
    if (timeline.range.end <= timeline.range.start)
        return message_usage("export", "--to must be later than --from");
    if (optind == argc)
        return message_usage("export", "name the traces to export, such as ucprof-traces");
    request.report.inputs.paths = (struct text_list){argc - optind, argv + optind};
    return report_check_request(&request.report) ?: timeline_export(&request.report, &timeline);
}

COMMAND(export, "write traces as a timeline for Perfetto", run_export);
