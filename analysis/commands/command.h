/* A subcommand. Each file in this folder defines one with COMMAND, and main finds them all. */
#ifndef UCPROF_COMMANDS_COMMAND_H
#define UCPROF_COMMANDS_COMMAND_H

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
};

struct command {
    const char *name;
    const char *summary;               /* one line for `ucprof --help` */
    int (*run)(int argc, char **argv); /* argv[0] is the name; returns the exit status */
};

#define COMMAND(name, summary, run)                                     \
    static const struct command name##_command = {#name, summary, run}; \
    static const struct command *const name##_entry                     \
        __attribute__((used, section("ucprof_commands"))) = &name##_command

#endif
