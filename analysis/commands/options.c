#include "analysis/commands/options.h"

#include "analysis/commands/command.h"
#include "analysis/memory.h"
#include "analysis/message.h"

#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool parse_whole_number(const char *text, unsigned long *number)
{
    char *rest;
    *number = strtoul(text, &rest, 10);
    return isdigit((unsigned char)*text) && !*rest;
}

bool parse_amount(const char *text, const char *unit, double *amount)
{
    char *rest;
    *amount = strtod(text, &rest);
    return rest != text && isfinite(*amount) && *amount >= 0 && (!*rest || strcmp(rest, unit) == 0);
}

int take_whole_number(const char *command, const char *option, unsigned least, unsigned most,
                      unsigned *number)
{
    unsigned long value;
    if (!parse_whole_number(optarg, &value) || value < least || value > most)
        return message_usage(command, "%s takes a whole number from %u to %u, not '%s'", option,
                             least, most, optarg);
    *number = value;
    return EXIT_DONE;
}

/* Returns "a, b or c", to be freed. */
static char *list_choices(const char *const *words, size_t count)
{
    char *list = copy_text(words[0]);
    for (size_t i = 1; i < count; i++)
        append_text(&list, "%s%s", i + 1 < count ? ", " : " or ", words[i]);
    return list;
}

int take_choice(const char *command, const char *option, const char *const *words, size_t count,
                unsigned *place)
{
    for (unsigned i = 0; i < count; i++) {
        if (strcasecmp(optarg, words[i]) == 0) {
            *place = i;
            return EXIT_DONE;
        }
    }
    char *list = list_choices(words, count);
    int status = message_usage(command, "%s takes %s, not '%s'", option, list, optarg);
    free(list);
    return status;
}

int take_percentage(const char *command, const char *option, const char *text, double *share)
{
    if (!parse_amount(text, "%", share))
        return message_usage(command, "%s takes a percentage such as 2.5, not '%s'", option, text);
    *share /= 100;
    return EXIT_DONE;
}
