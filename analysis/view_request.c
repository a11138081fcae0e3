#include "analysis/view_request.h"

#include "analysis/commands/command.h"

#include "analysis/message.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

int view_request_take(struct view_request *request, const char *command, int option, char **argv)
{
    static const char *const names[VIEW_FORMATS] = {"text", "json", "html"};
    if (option == 'o') {
        request->report.output = optarg;
        return EXIT_DONE;
    }
    if (option != OPTION_FORMAT)
        return report_request_take(&request->report, command, option, argv);
    for (request->format = 0; request->format < VIEW_FORMATS; request->format++)
        if (strcasecmp(optarg, names[request->format]) == 0)
            return EXIT_DONE;
    return message_usage(command, "--format takes text, json or html, not '%s'", optarg);
}

bool parse_amount(const char *text, const char *unit, double *amount)
{
    char *rest;
    *amount = strtod(text, &rest);
    return rest != text && isfinite(*amount) && *amount >= 0 && (!*rest || strcmp(rest, unit) == 0);
}

void print_warning_list(const struct text_list *warnings)
{
    const size_t most = 20;
    for (size_t i = 0; i < warnings->count && i < most; i++)
        message("warning: %s", warnings->items[i]);
    if (warnings->count > most)
        message("and %zu more warnings, which the JSON output lists", warnings->count - most);
}
