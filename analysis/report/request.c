#include "analysis/report/request.h"

#include "analysis/commands/command.h"
#include "analysis/message.h"
#include "preload/platform/array.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct {
    const char *name;
    report_printer *print;
} formats[] = {
    {"text", print_text_report}, {"json", print_json_report}, {"csv", print_csv_report},
    {"html", print_html_report}, {"svg", print_svg_report},
};

static const char *const objectives[] = {
    [CAP_FOR_EDP] = "edp",
    [CAP_FOR_ENERGY] = "energy",
    [CAP_FOR_TIME] = "time",
};

static const char *const models[] = {[CAP_FORM_KNEE] = "knee", [CAP_FORM_POLYUFC] = "polyufc"};

struct report_request report_request_defaults(void)
{
    return (struct report_request){
        .print = print_text_report,
        .print_options.top = 20,
        .policy = {.objective = CAP_FOR_EDP, .max_slowdown = 0.05},
    };
}

static int take_format(struct report_request *request, const char *command, const char *text)
{
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (strcasecmp(text, formats[i].name) == 0) {
            request->print = formats[i].print;
            return EXIT_DONE;
        }
    }
    return message_usage(command, "--format takes text, json, csv, html or svg, not '%s'", text);
}

/* Returns the word's place in the list, or -1. */
static int find_word(const char *const *words, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(text, words[i]) == 0)
            return (int)i;
    return -1;
}

static int take_objective(struct report_request *request, const char *command, const char *text)
{
    int objective = find_word(objectives, ARRAY_LENGTH(objectives), text);
    if (objective < 0)
        return message_usage(command, "--objective takes edp, energy or time, not '%s'", text);
    request->policy.objective = objective;
    return EXIT_DONE;
}

static int take_model(struct report_request *request, const char *command, const char *text)
{
    int form = find_word(models, ARRAY_LENGTH(models), text);
    if (form < 0)
        return message_usage(command, "--model takes knee or polyufc, not '%s'", text);
    request->policy.form = form;
    return EXIT_DONE;
}

static int take_slowdown(struct report_request *request, const char *command, const char *text)
{
    char *end;
    double percent = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(percent) || percent < 0)
        return message_usage(command, "--max-slowdown takes a percentage such as 2.5, not '%s'",
                             text);
    request->policy.max_slowdown = percent / 100;
    return EXIT_DONE;
}

static int take_top(struct report_request *request, const char *command, const char *text)
{
    char *end;
    request->print_options.top = strtoul(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end)
        return message_usage(command, "--top takes a whole number, not '%s'", text);
    return EXIT_DONE;
}

int report_request_take(struct report_request *request, const char *command, int option,
                        char **argv)
{
    switch (option) {
    case OPTION_MACHINE:
        request->machine_name = optarg;
        return EXIT_DONE;
    case OPTION_DEBUG_DIR:
        request->inputs.debug_folder = optarg;
        return EXIT_DONE;
    case OPTION_FORMAT:
        return take_format(request, command, optarg);
    case OPTION_OBJECTIVE:
        return take_objective(request, command, optarg);
    case OPTION_MAX_SLOWDOWN:
        return take_slowdown(request, command, optarg);
    case OPTION_MODEL:
        return take_model(request, command, optarg);
    case OPTION_TOP:
        return take_top(request, command, optarg);
    default:
        return message_bad_option(command, option, argv);
    }
}

int take_whole_number(const char *command, const char *option, unsigned least, unsigned most,
                      unsigned *number)
{
    char *end;
    unsigned long value = strtoul(optarg, &end, 10);
    if (!isdigit((unsigned char)*optarg) || *end || value < least || value > most)
        return message_usage(command, "%s takes a whole number from %u to %u, not '%s'", option,
                             least, most, optarg);
    *number = value;
    return EXIT_DONE;
}

bool report_goes_to_file(const struct report_request *request)
{
    return request->output && strcmp(request->output, "-") != 0 &&
           strcmp(request->output, "/dev/stdout") != 0;
}

bool report_is_text_or_json(const struct report_request *request)
{
    return request->print == print_text_report || request->print == print_json_report;
}
