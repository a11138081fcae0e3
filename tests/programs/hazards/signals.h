#ifndef UCPROF_TESTS_PROGRAMS_HAZARDS_SIGNALS_H
#define UCPROF_TESTS_PROGRAMS_HAZARDS_SIGNALS_H

#include <signal.h>

typedef void signal_handler(int number, siginfo_t *info, void *context);

void handle(int number, signal_handler *handler, int flags);
void *map_page(int protection);

#endif
