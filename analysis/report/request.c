#include "analysis/report/request.h"

#include "analysis/commands/command.h"
#include "analysis/message.h"
#include "preload/platform/array.h"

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

static int take_top(struct report_request *request, const char *command)
{
    unsigned long top;
    if (!parse_whole_number(optarg, &top))
        return message_usage(command, "--top takes a whole number, not '%s'", optarg);
    request->print_options.top = top;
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
        return take_choice(command, "--objective", objectives, ARRAY_LENGTH(objectives),
                           &request->policy.objective);
    case OPTION_MAX_SLOWDOWN:
        return take_percentage(command, "--max-slowdown", optarg, &request->policy.max_slowdown);
    case OPTION_MODEL:
        return take_choice(command, "--model", models, ARRAY_LENGTH(models), &request->policy.form);
    case OPTION_TOP:
        return take_top(request, command);
    default:
        return message_bad_option(command, option, argv);
    }
}

bool report_is_text_or_json(const struct report_request *request)
{
    return request->print == print_text_report || request->print == print_json_report;
}
