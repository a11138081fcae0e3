#include "analysis/commands/command.h"
#include "analysis/memory.h"
#include "analysis/message.h"
#include "analysis/report/deliver.h"
#include "analysis/run/diagnosis.h"
#include "analysis/run/environment.h"
#include "analysis/run/launch.h"
#include "analysis/run/run_folder.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: ucprof run [OPTION]... [--] COMMAND [ARGUMENT]...\n"
    "Runs the command with libucprof.so preloaded, then reports on the traces of that run.\n"
    "Exits with the command's status.\n"
    "\n"
    "  -o, --output DIR        the folder for traces (default: $UCPROF_OUTPUT or ucprof-traces)\n"
    "  --two-pass              run twice: once for measured times, once for counts\n"
    "  --report FILE           write the report to FILE instead of standard "
    "output\n" REPORT_OPTIONS_HELP "  -h, --help              print this text\n"
    "\n"
    "Example: ucprof run -- ./app input.dat\n";

enum {
    OPTION_TWO_PASS = REPORT_OPTIONS_END,
    OPTION_REPORT,
};

struct run_request {
    struct report_request report;
    const char *output;
    bool two_pass, help;
    char **command;
};

static const char *setting_or(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}

static int parse_request(struct run_request *request, int argc, char **argv)
{
    static const struct option options[] = {
        REPORT_OPTIONS,
        {"output", required_argument, NULL, 'o'},
        {"two-pass", no_argument, NULL, OPTION_TWO_PASS},
        {"report", required_argument, NULL, OPTION_REPORT},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    *request = (struct run_request){
        .report = report_request_defaults(),
        .output = setting_or("UCPROF_OUTPUT", "ucprof-traces"),
    };
    for (int option; (option = getopt_long(argc, argv, "+:o:h", options, NULL)) != -1;) {
        if (option == 'h')
            request->help = true;
        else if (option == 'o')
            request->output = optarg;
        else if (option == OPTION_TWO_PASS)
            request->two_pass = true;
        else if (option == OPTION_REPORT)
            request->report.output = optarg;
        else if (report_request_take(&request->report, "run", option, argv) != EXIT_DONE)
            return EXIT_USAGE;
    }
    request->command = argv + optind;
    if (optind == argc && !request->help)
        return message_usage("run", "name a command to profile");
    return EXIT_DONE;
}

static struct launch_result run_twice(char **command, const struct run_folder *folder)
{
    const char *wanted = setting_or("UCPROF_COUNTERS", "none");
    char *counters = copy_text(strcmp(wanted, "none") == 0 ? "auto" : wanted);
    off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    message("pass 1 of 2: timing");
    environment_set("UCPROF_COUNTERS", "none");
    struct launch_result result = launch(command);
    if (!result.interrupted && run_folder_has_traces(folder)) {
        message("pass 2 of 2: counting");
        if (input_start >= 0)
            lseek(STDIN_FILENO, input_start, SEEK_SET);
        environment_set("UCPROF_COUNTERS", counters);
        if (!setting_or("UCPROF_SAMPLING", NULL))
            environment_set("UCPROF_SAMPLING", "sets");
        int first_status = result.status;
        result = launch(command);
        result.status = result.status ?: first_status;
    }
    free(counters);
    return result;
}

static void explain_no_regions(const char *program)
{
    message("no region was seen: %s %s", program, diagnose_no_regions(program));
}

static void report_on(const struct run_request *request, const struct text_list *traces)
{
    struct report_request wanted = request->report;
    wanted.inputs.paths = *traces;
    wanted.inputs.are_listed = true;
    struct report report;
    bool built = report_build(&report, &wanted) == EXIT_DONE;
    if (built && report.region_count == 0) {
        explain_no_regions(request->command[0]);
    } else if (built) {
        if (traces->count == 1)
            message("the trace is %s", traces->items[0]);
        else
            message("%zu traces are in %s", traces->count, request->output);
        report_publish(&report, &wanted);
    }
    report_free(&report);
}

static int profile(const struct run_request *request, const char *library)
{
    struct run_folder folder;
    int error = -run_folder_open(&folder, request->output);
    if (error) {
        message("cannot write to %s: %s; running without a profile (choose a folder with -o)",
                request->output, strerror(error));
        return launch(request->command).status;
    }
    environment_preload(library);
    environment_set("UCPROF_OUTPUT", folder.gathering);
    /* The library's last line would point to the subfolder and ask for a report. */
    if (!setting_or("UCPROF_QUIET", NULL))
        environment_set("UCPROF_QUIET", "1");
    struct launch_result result =
        request->two_pass ? run_twice(request->command, &folder) : launch(request->command);

    struct text_list traces = {0};
    run_folder_close(&folder, &traces);
    if (traces.count > 0)
        report_on(request, &traces);
    else if (result.started)
        explain_no_regions(request->command[0]);
    text_list_free(&traces);
    return result.status;
}

static int run_run(int argc, char **argv)
{
    struct run_request request;
    int status = parse_request(&request, argc, argv);
    if (status == EXIT_DONE && request.help)
        fputs(help, stdout);
    if (status != EXIT_DONE || request.help)
        return status;
    if (report_check_request(&request.report) != EXIT_DONE)
        return EXIT_FAILED;

    char *library;
    struct failure failure;
    if (environment_find_library(&library, &failure) < 0)
        return message_failed("%s", failure.text);
    /* It may point into UCPROF_OUTPUT, which is about to change. */
    char *output = copy_text(request.output);
    request.output = output;
    status = profile(&request, library);
    free(output);
    free(library);
    return status;
}

COMMAND(run, "profile a command, then report", run_run);
