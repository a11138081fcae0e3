#include "analysis/commands/command.h"
#include "analysis/message.h"
#include "analysis/report/deliver.h"
#include "analysis/report/selection.h"

static const char help[] =
    "Usage: ucprof report [OPTION]... PATH...\n"
    "Lists the OpenMP regions of traces by time, with their place on the roofline and a cap for\n"
    "the uncore. A PATH is a trace, a folder of traces or a region CSV. Ranks are merged.\n"
    "\n" REPORT_OPTIONS_HELP
    "  --region NAME           only this region, with its loops and models; NAME can be a shell\n"
    "                          pattern or FILE:LINE, and the option can be repeated\n"
    "  -o, --output FILE       write to FILE instead of standard output\n"
    "  -h, --help              print this text\n"
    "\n"
    "Example: ucprof report --format json ucprof-traces\n";

enum {
    OPTION_REGION = REPORT_OPTIONS_END
};

static int select_regions(struct report *report, const struct text_list *patterns)
{
    struct failure failure;
    return report_select(report, patterns, &failure) < 0 ? message_failed("%s", failure.text)
                                                         : EXIT_DONE;
}

static int make_report(int argc, char **argv, struct text_list *patterns)
{
    static const struct option options[] = {
        REPORT_OPTIONS,
        {"region", required_argument, NULL, OPTION_REGION},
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
        else if (option == OPTION_REGION)
            text_list_add(patterns, "%s", optarg);
        else if (report_request_take(&request, "report", option, argv) != EXIT_DONE)
            return EXIT_USAGE;
    }
    if (optind == argc)
        return message_usage("report", "name a trace or a folder, such as ucprof-traces");
    request.inputs.paths = (struct text_list){argc - optind, argv + optind};
    request.print_options.in_detail = patterns->count > 0;
    if (report_check_request(&request) != EXIT_DONE)
        return EXIT_FAILED;
    struct report report;
    int status = report_build(&report, &request) ?: select_regions(&report, patterns) ?: report_publish(&report, &request);
    report_free(&report);
    return status;
}

static int run_report(int argc, char **argv)
{
    struct text_list patterns = {0};
    int status = make_report(argc, argv, &patterns);
    text_list_free(&patterns);
    return status;
}

COMMAND(report, "show the regions of traces, their bounds and caps", run_report);
