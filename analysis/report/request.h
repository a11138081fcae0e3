/* The options that every command with a report shares. */
#ifndef UCPROF_ANALYSIS_REPORT_REQUEST_H
#define UCPROF_ANALYSIS_REPORT_REQUEST_H

#include "analysis/commands/options.h"
#include "analysis/formats/formats.h"

#include <getopt.h>

struct report_request {
    struct report_inputs inputs;
    const char *machine_name; /* NULL when not given */
    const char *output;       /* NULL for standard output */
    report_printer *print;
    struct print_options print_options;
    struct cap_policy policy;
};

enum report_option {
    OPTION_MACHINE = 256,
    OPTION_FORMAT,
    OPTION_OBJECTIVE,
    OPTION_MAX_SLOWDOWN,
    OPTION_MODEL,
    OPTION_TOP,
    OPTION_DEBUG_DIR,
    REPORT_OPTIONS_END, /* a command's own long options can start here */
};

/* clang-format off */
#define REPORT_OPTIONS                                              \
    {"machine", required_argument, NULL, OPTION_MACHINE},           \
    {"format", required_argument, NULL, OPTION_FORMAT},             \
    {"objective", required_argument, NULL, OPTION_OBJECTIVE},       \
    {"max-slowdown", required_argument, NULL, OPTION_MAX_SLOWDOWN}, \
    {"model", required_argument, NULL, OPTION_MODEL},               \
    {"top", required_argument, NULL, OPTION_TOP},                   \
    {"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR}
/* clang-format on */

#define REPORT_OPTIONS_HELP                                                                      \
    "  --machine FILE|NAME     a profile from 'ucprof bench', or a reference platform such as\n" \
    "                          icelake-sp (default: the cached profile, else a quick bench)\n"   \
    "  --format FORMAT         text (default), json, csv, html, or svg for the roofline alone\n" \
    "  --objective GOAL        what a cap should minimize: edp (default), energy or time\n"      \
    "  --max-slowdown PERCENT  the most time that a cap may add (default: 5)\n"                  \
    "  --model MODEL           knee (default), or polyufc for that published baseline\n"         \
    "  --top N                 regions in the text report; 0 for all (default: 20)\n"            \
    "  --debug-dir DIR         also look for debug files in DIR/.build-id\n"

struct report_request report_request_defaults(void);

/* Takes what getopt_long returned, and reports any option that is not one of the above.
 * Returns EXIT_DONE or EXIT_USAGE. */
int report_request_take(struct report_request *request, const char *command, int option,
                        char **argv);

bool report_is_text_or_json(const struct report_request *request);

#endif
