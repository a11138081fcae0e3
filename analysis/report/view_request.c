#include "analysis/report/view_request.h"

#include "analysis/commands/command.h"

int view_request_take(struct view_request *request, const char *command, int option, char **argv)
{
    static const char *const names[VIEW_FORMATS] = {"text", "json", "html"};
    if (option == 'o') {
        request->report.output = optarg;
        return EXIT_DONE;
    }
    if (option != OPTION_FORMAT)
        return report_request_take(&request->report, command, option, argv);
    return take_choice(command, "--format", names, VIEW_FORMATS, &request->format);
}
