#include "analysis/message.h"

#include "analysis/commands/command.h"
#include "preload/platform/printable.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    LINE_SIZE = 8192
};

static void print_line(const char *command, const char *format, va_list arguments)
{
    char line[LINE_SIZE];
    vsnprintf(line, sizeof line, format, arguments);
    make_printable(line);
    if (command)
        fprintf(stderr, "ucprof: %s; see 'ucprof %s%s--help'\n", line, command,
                *command ? " " : "");
    else
        fprintf(stderr, "ucprof: %s\n", line);
}

void message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(NULL, format, arguments);
    va_end(arguments);
}

int message_failed(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(NULL, format, arguments);
    va_end(arguments);
    return EXIT_FAILED;
}

int message_usage(const char *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(command, format, arguments);
    va_end(arguments);
    return EXIT_USAGE;
}

int message_bad_option(const char *command, int option, char **argv)
{
    const char *word = argv[optind - 1];
    if (option == ':')
        return message_usage(command, "option '%s' needs a value", word);
    if (optopt && strncmp(word, "--", 2) != 0)
        return message_usage(command, "unknown option '-%c'", optopt);
    return message_usage(command, "unknown option '%s'", word);
}
