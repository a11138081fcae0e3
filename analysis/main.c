#include "analysis/commands/command.h"
#include "analysis/message.h"
#include "preload/platform/version.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* The linker provides the bounds of the section that COMMAND fills. */
extern const struct command *const __start_ucprof_commands[];
extern const struct command *const __stop_ucprof_commands[];

#define FOR_EACH_COMMAND(entry)                                          \
    for (const struct command *const *(entry) = __start_ucprof_commands; \
         (entry) != __stop_ucprof_commands; (entry)++)

static void print_help(void)
{
    puts("Usage: ucprof COMMAND [OPTION]...\n"
         "Puts the OpenMP regions of a program on the roofline and recommends uncore caps.\n");
    FOR_EACH_COMMAND (entry)
        printf("  %-9s %s\n", (*entry)->name, (*entry)->summary);
    puts("\nExample: ucprof run -- ./app input.dat\n"
         "'ucprof COMMAND --help' describes a command; 'ucprof --version' prints the version.");
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2)
        return message_usage("", "no command given");
    const char *word = argv[1];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_help();
        return EXIT_DONE;
    }
    if (strcmp(word, "--version") == 0) {
        puts("ucprof " UCPROF_VERSION);
        return EXIT_DONE;
    }
    FOR_EACH_COMMAND (entry)
        if (strcmp(word, (*entry)->name) == 0)
            return (*entry)->run(argc - 1, argv + 1);
    return message_usage("", "unknown %s '%s'", word[0] == '-' ? "option" : "command", word);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_DONE)
        return message_failed("cannot write to standard output: %s", strerror(errno));
    return status;
}
