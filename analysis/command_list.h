/* The subcommands that COMMAND has registered. */
#ifndef UCPROF_ANALYSIS_COMMAND_LIST_H
#define UCPROF_ANALYSIS_COMMAND_LIST_H

#include "analysis/commands/command.h"

/* The linker provides the bounds of their section. A unit test may link no command at all. */
extern const struct command *const __start_ucprof_commands[] __attribute__((weak));
extern const struct command *const __stop_ucprof_commands[] __attribute__((weak));

#define FOR_EACH_COMMAND(entry)                                          \
    for (const struct command *const *(entry) = __start_ucprof_commands; \
         (entry) != __stop_ucprof_commands; (entry)++)

/* NULL if there is none of that name. */
const struct command *command_named(const char *name);

/* Prints the command's help to stdout, and returns the exit status. Resets getopt. */
int command_print_help(const struct command *command);

/* The name of the command that a mistyped word resembles, or NULL. */
const char *command_meant_by(const char *word);

/* The long option in the command's help that a mistyped one resembles, without its dashes, or
 * NULL. The caller frees it. Resets getopt. */
char *command_option_meant_by(const struct command *command, const char *word);

#endif
