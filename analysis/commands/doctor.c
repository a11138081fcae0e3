#include "analysis/commands/command.h"
#include "analysis/doctor/examination.h"
#include "analysis/message.h"

#include <getopt.h>
#include <string.h>

static const char help[] =
    "Usage: ucprof doctor [--format FORMAT]\n"
    "Says what this machine offers, which source each figure will get with the UCPROF_* variables\n"
    "as they are now, and what would unlock more. It changes nothing, and fails only if no\n"
    "program can be profiled.\n"
    "\n"
    "  --format FORMAT         text (default) or json\n"
    "  -h, --help              print this text\n"
    "\n"
    "Example: ucprof doctor\n";

static int run_doctor(int argc, char **argv)
{
    static const struct option options[] = {
        {"format", required_argument, NULL, 'f'}, {"help", no_argument, NULL, 'h'}, {0}};
    bool as_json = false;
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            return EXIT_DONE;
        }
        if (option != 'f')
            return message_bad_option("doctor", option, argv);
        as_json = strcmp(optarg, "json") == 0;
        if (!as_json && strcmp(optarg, "text") != 0)
            return message_usage("doctor", "--format must be text or json, not '%s'", optarg);
    }
    if (optind < argc)
        return message_usage("doctor", "unexpected argument '%s'", argv[optind]);

    struct examination examination = {0};
    examine_surroundings(&examination);
    examine_hardware(&examination);
    bool can_profile = examine_sources(&examination);
    (as_json ? examination_print_json : examination_print_text)(stdout, &examination);
    examination_free(&examination);
    fflush(stdout);
    return can_profile ? EXIT_DONE
                       : message_failed("no test program could be profiled; the output says why");
}

COMMAND(doctor, "say what this machine offers, and what would unlock more", run_doctor);
