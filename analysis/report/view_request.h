/* The options of the commands that build on reports. */
#ifndef UCPROF_ANALYSIS_REPORT_VIEW_REQUEST_H
#define UCPROF_ANALYSIS_REPORT_VIEW_REQUEST_H

#include "analysis/report/request.h"

enum view_format {
    VIEW_TEXT,
    VIEW_JSON,
    VIEW_HTML,
    VIEW_FORMATS,
};

struct view_request {
    struct report_request report;
    enum view_format format;
};

/* clang-format off */
#define VIEW_OPTIONS                                          \
    {"machine", required_argument, NULL, OPTION_MACHINE},     \
    {"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR}, \
    {"output", required_argument, NULL, 'o'},                 \
    {"help", no_argument, NULL, 'h'}
/* clang-format on */

#define VIEW_OPTIONS_HELP                                                     \
    "  --machine FILE|NAME     the machine profile, as for 'ucprof report'\n" \
    "  --debug-dir DIR         also look for debug files in DIR/.build-id\n"  \
    "  -o, --output FILE       write to FILE instead of standard output\n"    \
    "  -h, --help              print this text\n"

/* As report_request_take, with -o and the formats above. */
int view_request_take(struct view_request *request, const char *command, int option, char **argv);

#endif
