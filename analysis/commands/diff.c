#include "analysis/commands/command.h"
#include "analysis/diff/baseline.h"
#include "analysis/diff/print.h"
#include "analysis/diff/wording.h"
#include "analysis/memory.h"
#include "analysis/message.h"
#include "analysis/report/deliver.h"
#include "analysis/report/output.h"
#include "analysis/report/view_request.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_METRICS "flops,instructions,l1"
#define ALL_METRICS "time, flops, instructions, l1, l2, llc and dram"

static const char help[] =
    "Usage: ucprof diff [OPTION]... BEFORE AFTER\n"
    "       ucprof diff --save FILE PATH\n"
    "Shows how each region changed between two runs, also across rebuilds. A run is a trace, a\n"
    "folder of traces, a region CSV, a JSON report or a baseline.\n"
    "\n"
    "  --save FILE             keep a run as a baseline, which needs no binary to name regions\n"
    "  --fail-above PERCENT    exit with 1 if a figure rose by more, or cannot be judged\n"
    "  --metrics LIST          what to judge, of " ALL_METRICS "\n"
    "                          (default: " DEFAULT_METRICS "); dram=10 sets a limit of its own\n"
    "  --min-share PERCENT     judge smaller regions only in the totals (default: 0.1)\n"
    "  --format FORMAT         text (default), json or html\n"
    "  --top N                 regions in the text; 0 for all (default: 20)\n" VIEW_OPTIONS_HELP
    "\n"
    "Example: ucprof diff --fail-above 2 baseline.json ucprof-traces\n";

enum {
    OPTION_SAVE = REPORT_OPTIONS_END,
    OPTION_FAIL_ABOVE,
    OPTION_METRICS,
    OPTION_MIN_SHARE,
};

struct diff_request {
    struct view_request view;
    const char *baseline, *metrics;
    double limit, least_share; /* the limit is NAN when not given */
};

static int take_option(struct diff_request *request, int option, char **argv)
{
    switch (option) {
    case OPTION_SAVE:
        request->baseline = optarg;
        return EXIT_DONE;
    case OPTION_METRICS:
        request->metrics = optarg;
        return EXIT_DONE;
    case OPTION_FAIL_ABOVE:
        return take_percentage("diff", "--fail-above", optarg, &request->limit);
    case OPTION_MIN_SHARE:
        return take_percentage("diff", "--min-share", optarg, &request->least_share);
    default:
        return view_request_take(&request->view, "diff", option, argv);
    }
}

/* Takes NAME or NAME=PERCENT. */
static int take_metric(struct gate *gate, char *item, double common_limit)
{
    const char *name = strsep(&item, "=");
    name += strspn(name, " ");
    for (enum metric metric = 0; metric < METRICS; metric++) {
        if (strcasecmp(name, metric_names[metric].key) != 0)
            continue;
        if (item)
            return take_percentage("diff", "--metrics", item, &gate->limits[metric]);
        gate->limits[metric] = common_limit;
        return isnan(common_limit)
                   ? message_usage("diff", "%s has no limit; add --fail-above PERCENT", name)
                   : EXIT_DONE;
    }
    return message_usage("diff", "--metrics takes a list of " ALL_METRICS ", not '%s'", name);
}

static int make_gate(struct gate *gate, const struct diff_request *request)
{
    gate->is_set = request->metrics || !isnan(request->limit);
    gate->least_share = request->least_share;
    for (enum metric metric = 0; metric < METRICS; metric++)
        gate->limits[metric] = NAN;
    char *list = copy_text(request->metrics ?: DEFAULT_METRICS);
    int status = EXIT_DONE;
    for (char *rest = list; gate->is_set && rest && status == EXIT_DONE;)
        status = take_metric(gate, strsep(&rest, ","), request->limit);
    free(list);
    return status;
}

static int save_baseline(struct diff_request *request)
{
    struct report_request *report = &request->view.report;
    if (report->inputs.paths.count != 1 || report->output || request->metrics ||
        !isnan(request->limit))
        return message_usage("diff", "--save takes a file and one run, and compares nothing");
    report->output = request->baseline;
    struct snapshot snapshot = {0};
    int status = report_check_request(report);
    status = status ?: snapshot_load(&snapshot, report->inputs.paths.items[0], report);
    if (status == EXIT_DONE) {
        print_warning_list(&snapshot.warnings);
        status = output_stream(report->output, baseline_write, &snapshot);
    }
    snapshot_free(&snapshot);
    return status;
}

/* The output may be a file that nobody opens, so the job's log gets the first reason. */
static int report_verdict(const struct comparison *comparison)
{
    if (!comparison->gate.is_set || comparison->verdict == VERDICT_PASS)
        return EXIT_DONE;
    struct text_list lines = {0};
    describe_gate(&lines, comparison);
    size_t others = comparison->excess_count + comparison->obstacles.count - 1;
    if (others)
        message("the gate fails: %s (and %zu more)", lines.items[1], others);
    else
        message("the gate fails: %s", lines.items[1]);
    text_list_free(&lines);
    return EXIT_FAILED;
}

static int compare(const struct diff_request *request)
{
    static output_writer *const printers[VIEW_FORMATS] = {diff_print_text, diff_print_json,
                                                          diff_print_html};
    const struct report_request *report = &request->view.report;
    if (report->inputs.paths.count != SIDES)
        return message_usage("diff", "name two runs: the one before and the one after");
    struct comparison comparison = {.top = report->print_options.top};
    int status = make_gate(&comparison.gate, request) ?: report_check_request(report);
    for (enum side side = BEFORE; side < SIDES && status == EXIT_DONE; side++)
        status = snapshot_load(&comparison.sides[side], report->inputs.paths.items[side], report);
    if (status == EXIT_DONE) {
        comparison_make(&comparison);
        print_warning_list(&comparison.warnings);
        status = output_stream(report->output, printers[request->view.format], &comparison);
        fflush(stdout);
        status = status ?: report_verdict(&comparison);
    }
    comparison_free(&comparison);
    return status;
}

static int run_diff(int argc, char **argv)
{
    static const struct option options[] = {
        VIEW_OPTIONS,
        {"save", required_argument, NULL, OPTION_SAVE},
        {"fail-above", required_argument, NULL, OPTION_FAIL_ABOVE},
        {"metrics", required_argument, NULL, OPTION_METRICS},
        {"min-share", required_argument, NULL, OPTION_MIN_SHARE},
        {"format", required_argument, NULL, OPTION_FORMAT},
        {"top", required_argument, NULL, OPTION_TOP},
        {0},
    };
    struct diff_request request = {
        .view.report = report_request_defaults(), .limit = NAN, .least_share = 0.001};
    for (int option; (option = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            return EXIT_DONE;
        }
        if (take_option(&request, option, argv) != EXIT_DONE)
            return EXIT_USAGE;
    }
    request.view.report.inputs.paths = (struct text_list){argc - optind, argv + optind};
    return request.baseline ? save_baseline(&request) : compare(&request);
}

COMMAND(diff, "compare two runs region by region, or gate a CI job", run_diff);
