#include "analysis/command_list.h"
#include "analysis/message.h"
#include "preload/platform/spelling.h"
#include "preload/platform/variable_typos.h"
#include "preload/platform/version.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static bool is(const char *word, const char *name)
{
    return strcmp(word, name) == 0;
}

static int print_help(void)
{
    puts("Usage: ucprof COMMAND [OPTION]...\n"
         "Puts the OpenMP regions of a program on the roofline and recommends uncore caps.\n");
    FOR_EACH_COMMAND (entry)
        printf("  %-9s %s\n", (*entry)->name, (*entry)->summary);
    puts("\nExample: ucprof run -- ./app input.dat\n"
         "'ucprof COMMAND --help' describes a command; 'ucprof --version' prints the version.");
    return EXIT_DONE;
}

static int refuse(const char *word)
{
    const char *kind = word[0] == '-' ? "option" : "command";
    const char *bare = word + strspn(word, "-");
    struct spelling version = {.word = bare, .length = strlen(bare)};
    spelling_offer(&version, "version");
    const char *meant = version.meant ? "--version" : command_meant_by(bare);
    if (meant)
        message("unknown %s '%s'; did you mean '%s'?", kind, word, meant);
    else if (strchr(word, '/'))
        message("unknown %s '%s'; to profile a program, put 'run --' before it", kind, word);
    else
        message_usage("", "unknown %s '%s'", kind, word);
    return EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2)
        return message_usage("", "no command given");
    const char *word = argv[1];
    if (is(word, "--version") || is(word, "-V")) {
        puts("ucprof " UCPROF_VERSION);
        return EXIT_DONE;
    }
    if (is(word, "--help") || is(word, "-h") || is(word, "help")) {
        if (argc == 2 || argv[2][0] == '-' || is(argv[2], "help"))
            return print_help();
        const struct command *topic = command_named(argv[2]);
        return topic ? command_print_help(topic) : refuse(argv[2]);
    }
    const struct command *command = command_named(word);
    if (!command)
        return refuse(word);
    /* In a profiled program the library says it. */
    if (!is(word, "run") && !is(word, "scale"))
        variable_typos_find(message);
    return command->run(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if ((fflush(stdout) == 0 && !ferror(stdout)) || status != EXIT_DONE)
        return status;
    /* Where SIGPIPE is ignored, a reader that has seen enough is no news either. */
    if (errno == EPIPE)
        return EXIT_FAILED;
    return message_failed("cannot write to standard output: %s", strerror(errno));
}
