/* Reads the values of options. Each take_ function reads optarg, says what is wrong with it, and
 * returns EXIT_DONE or EXIT_USAGE. */
#ifndef UCPROF_ANALYSIS_COMMANDS_OPTIONS_H
#define UCPROF_ANALYSIS_COMMANDS_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

/* Digits and nothing else. */
bool parse_whole_number(const char *text, unsigned long *number);

/* A finite number that is not negative, which `unit` may follow. */
bool parse_amount(const char *text, const char *unit, double *amount);

int take_whole_number(const char *command, const char *option, unsigned least, unsigned most,
                      unsigned *number);

/* Gives the word's place in the list. Letter case does not matter. */
int take_choice(const char *command, const char *option, const char *const *words, size_t count,
                unsigned *place);

/* Reads `text`, which may be a part of optarg. "5" and "5%" give 0.05. */
int take_percentage(const char *command, const char *option, const char *text, double *share);

#endif
