#include "analysis/commands/command.h"
#include "analysis/memory.h"
#include "analysis/message.h"
#include "analysis/report/deliver.h"
#include "analysis/report/output.h"
#include "analysis/report/view_request.h"
#include "analysis/scale/launcher.h"
#include "analysis/scale/print.h"
#include "analysis/scale/study.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: ucprof scale [OPTION]... -- COMMAND [ARGUMENT]...\n"
    "       ucprof scale [OPTION]... PATH...\n"
    "Runs a command over thread counts or problem sizes, or reads such runs. Shows each region's\n"
    "speed and traffic, where it saturates, and the threads and core clock that take least "
    "energy.\n"
    "\n"
    "  --threads LIST          such as 1-4,8,16 (default: from 1 to the usable cores)\n"
    "  --sizes LIST            each takes the place of " SIZE_SLOT
    " in the command, or belongs to a PATH\n"
    "  --traces DIR            a new folder for the runs (default: ucprof-scale)\n"
    "  --domain-threads N      threads in a NUMA domain (default: fitted)\n"
    "  --watts BASE,THREAD     the package's power without threads, and what each adds\n"
    "  --max-slowdown PERCENT  the most time that saving energy may add (default: 5)\n"
    "  --format FORMAT         text (default), json or html\n"
    "  --top N                 regions in the text and the page; 0 for all (default: "
    "20)\n" VIEW_OPTIONS_HELP "\n"
    "Example: ucprof scale --sizes 100,200,400 -- ./app --grid " SIZE_SLOT "\n";

enum {
    OPTION_THREADS = REPORT_OPTIONS_END,
    OPTION_SIZES,
    OPTION_TRACES,
    OPTION_DOMAIN_THREADS,
    OPTION_WATTS,
    THREADS_MAX = 4096,
};

struct scale_request {
    struct view_request view;
    struct sweep_plan plan;
    struct study_options options;
};

/* 0 unless the text is a thread count. */
static unsigned thread_count(const char *text)
{
    double count;
    bool is_count = parse_amount(text, "", &count) && count <= THREADS_MAX && count == floor(count);
    return is_count ? (unsigned)count : 0;
}

static bool add_threads(struct text_list *threads, char *range)
{
    unsigned first = thread_count(strsep(&range, "-")), last = range ? thread_count(range) : first;
    for (unsigned count = first; first && count <= last; count++) {
        char text[sizeof "4294967295"];
        snprintf(text, sizeof text, "%u", count);
        text_list_intern(threads, text);
    }
    return first && first <= last;
}

static bool add_size(struct text_list *sizes, char *size)
{
    size_t count = sizes->count;
    size += strspn(size, " ");
    return !isnan(size_value(size)) && text_list_intern(sizes, size) == count;
}

static bool take_list(struct text_list *list, bool (*add)(struct text_list *, char *))
{
    char *items = copy_text(optarg);
    bool is_valid = true;
    for (char *rest = items; rest && is_valid;)
        is_valid = add(list, strsep(&rest, ","));
    free(items);
    return is_valid;
}

static bool take_watts(struct study_options *options)
{
    char *base = copy_text(optarg), *thread = base;
    strsep(&thread, ",");
    bool is_valid = thread && parse_amount(base, "W", &options->base_watts) &&
                    parse_amount(thread, "W", &options->thread_watts) &&
                    options->base_watts + options->thread_watts > 0;
    free(base);
    return is_valid;
}

static int expect(bool is_valid, const char *rule)
{
    return is_valid ? EXIT_DONE : message_usage("scale", "%s, not '%s'", rule, optarg);
}

static int take_option(struct scale_request *request, int option, char **argv)
{
    switch (option) {
    case OPTION_THREADS:
        return expect(take_list(&request->plan.threads, add_threads),
                      "--threads takes counts from 1 to 4096 such as 1-4,8");
    case OPTION_SIZES:
        return expect(take_list(&request->plan.sizes, add_size),
                      "--sizes takes different positive numbers such as 100,2k");
    case OPTION_DOMAIN_THREADS:
        request->options.domain_threads = thread_count(optarg);
        return expect(request->options.domain_threads, "--domain-threads takes a thread count");
    case OPTION_WATTS:
        return expect(take_watts(&request->options), "--watts takes two numbers such as 60,4.5");
    case OPTION_TRACES:
        request->plan.folder = optarg;
        return EXIT_DONE;
    default:
        return view_request_take(&request->view, "scale", option, argv);
    }
}

static bool has_slot(char **command)
{
    while (*command && !strstr(*command, SIZE_SLOT))
        command++;
    return *command;
}

/* What is wrong with the request, or NULL. */
static const char *misuse_of(const struct scale_request *request)
{
    const struct sweep_plan *plan = &request->plan;
    size_t paths = request->view.report.inputs.paths.count, sizes = plan->sizes.count;
    if (!plan->command) {
        if (paths == 0 || plan->threads.count || plan->folder)
            return "put a command after --, or name only the runs to read";
        return sizes && sizes != paths ? "give one size for each path, or a command after --"
                                       : NULL;
    }
    if (paths || !*plan->command)
        return "put the whole command after --";
    if (sizes && plan->threads.count > 1)
        return "a sweep is over threads or over sizes; with --sizes give one thread count";
    if (sizes && !has_slot(plan->command))
        return "write " SIZE_SLOT " in the command where the size belongs";
    return (sizes ?: plan->threads.count) < 2 ? "give at least two --threads or --sizes" : NULL;
}

static int gather_runs(const struct scale_request *request, struct sweep_runs *runs)
{
    const struct sweep_plan *plan = &request->plan;
    const struct text_list *paths = &request->view.report.inputs.paths;
    if (plan->command)
        return sweep_launch(plan, runs);
    for (size_t i = 0; i < paths->count; i++) {
        if (plan->sizes.count)
            runs_add(runs, paths->items[i], size_value(plan->sizes.items[i]));
        else
            runs_find(runs, paths->items[i]);
    }
    return EXIT_DONE;
}

static int scale(struct scale_request *request)
{
    static output_writer *const printers[VIEW_FORMATS] = {scale_print_text, scale_print_json,
                                                          scale_print_html};
    const struct report_request *report = &request->view.report;
    if (request->plan.command && !request->plan.threads.count && !request->plan.sizes.count)
        plan_default_threads(&request->plan);
    if (misuse_of(request))
        return message_usage("scale", "%s", misuse_of(request));
    struct sweep_runs runs = {0};
    struct study study = {0};
    int status = report_check_request(report) ?: gather_runs(request, &runs);
    status = status ?: study_build(&study, &runs, report, &request->options);
    if (status == EXIT_DONE) {
        print_warning_list(&study.warnings);
        status = output_stream(report->output, printers[request->view.format], &study);
    }
    study_free(&study);
    runs_free(&runs);
    return status;
}

static int run_scale(int argc, char **argv)
{
    static const struct option options[] = {
        VIEW_OPTIONS,
        {"threads", required_argument, NULL, OPTION_THREADS},
        {"sizes", required_argument, NULL, OPTION_SIZES},
        {"traces", required_argument, NULL, OPTION_TRACES},
        {"domain-threads", required_argument, NULL, OPTION_DOMAIN_THREADS},
        {"watts", required_argument, NULL, OPTION_WATTS},
        {"max-slowdown", required_argument, NULL, OPTION_MAX_SLOWDOWN},
        {"format", required_argument, NULL, OPTION_FORMAT},
        {"top", required_argument, NULL, OPTION_TOP},
        {0},
    };
    struct scale_request request = {.view.report = report_request_defaults(),
                                    .options = {.base_watts = NAN, .thread_watts = NAN}};
    int own = 1;
    while (own < argc && strcmp(argv[own], "--") != 0)
        own++;
    request.plan.command = own < argc ? argv + own + 1 : NULL;
    int status = EXIT_DONE, option = 0;
    while (status == EXIT_DONE && (option = getopt_long(own, argv, ":o:h", options, NULL)) != -1 &&
           option != 'h')
        status = take_option(&request, option, argv);
    request.view.report.inputs.paths = (struct text_list){own - optind, argv + optind};
    if (option == 'h')
        fputs(help, stdout);
    else
        status = status ?: scale(&request);
    text_list_free(&request.plan.threads);
    text_list_free(&request.plan.sizes);
    return status;
}

COMMAND(scale, "sweep threads or sizes: saturation and energy to solution", run_scale);
