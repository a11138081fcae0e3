#include "analysis/command_list.h"

#include "preload/platform/spelling.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct command *command_named(const char *name)
{
    FOR_EACH_COMMAND (entry)
        if (strcmp(name, (*entry)->name) == 0)
            return *entry;
    return NULL;
}

int command_print_help(const struct command *command)
{
    char *arguments[] = {(char *)command->name, "--help", NULL};
    optind = 0;
    return command->run(2, arguments);
}

const char *command_meant_by(const char *word)
{
    struct spelling spelling = {.word = word, .length = strlen(word)};
    FOR_EACH_COMMAND (entry)
        spelling_offer(&spelling, (*entry)->name);
    spelling_offer(&spelling, "help");
    return spelling.meant;
}

/* glibc documents stdout as a variable that may be assigned. */
static char *capture_help(const struct command *command)
{
    char *text = NULL;
    size_t size;
    FILE *original = stdout, *memory = open_memstream(&text, &size);
    if (!memory)
        return NULL;
    stdout = memory;
    command_print_help(command);
    stdout = original;
    fclose(memory);
    return text;
}

char *command_option_meant_by(const struct command *command, const char *word)
{
    word += strspn(word, "-");
    struct spelling spelling = {.word = word, .length = strcspn(word, "=")};
    char *help = capture_help(command), *rest = help;
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, "  -", 3) != 0)
            continue;
        /* What follows two spaces describes the options, and may mention others. */
        *(strstr(line + 2, "  ") ?: strchr(line, '\0')) = '\0';
        for (char *token; (token = strsep(&line, " ,=["));)
            if (strncmp(token, "--", 2) == 0)
                spelling_offer(&spelling, token + 2);
    }
    char *meant = spelling.meant ? strdup(spelling.meant) : NULL;
    free(help);
    return meant;
}
