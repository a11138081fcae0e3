#include "analysis/commands/command.h"
#include "analysis/message.h"
#include "analysis/report/deliver.h"

static const char help[] =
    "Usage: ucprof report [OPTION]... PATH...\n"
    "Lists the OpenMP regions of traces by time, with their place on the roofline and a cap for\n"
    "the uncore. A PATH is a trace, a folder of traces or a region CSV. Ranks are merged.\n"
    "\n" REPORT_OPTIONS_HELP "  -o, --output FILE       write to FILE instead of standard output\n"
    "  -h, --help              print this text\n"
    "\n"
    "Example: ucprof report --format json ucprof-traces\n";

static int run_report(int argc, char **argv)
{
    static const struct option options[] = {
        REPORT_OPTIONS,
        {"output", required_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct report_request request = report_request_defaults();
    for (int option; (option = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            return EXIT_DONE;
        }
        if (option == 'o')
            request.output = optarg;
        else if (report_request_take(&request, "report", option, argv) != EXIT_DONE)
            return EXIT_USAGE;
    }
    if (optind == argc)
        return message_usage("report", "name a trace or a folder, such as ucprof-traces");
    request.inputs.paths = (struct text_list){argc - optind, argv + optind};
    if (report_check_request(&request) != EXIT_DONE)
        return EXIT_FAILED;
    struct report report;
    int status = report_build(&report, &request) ?: report_publish(&report, &request);
    report_free(&report);
    return status;
}

COMMAND(report, "show the regions of traces, their bounds and caps", run_report);
