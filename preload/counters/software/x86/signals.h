/* Shows signal handlers the program's own state. Any thread may call these. */
#ifndef UCPROF_X86_SIGNALS_H
#define UCPROF_X86_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

/* What to give the kernel in place of this handler. */
sighandler_t signal_thunk_for(sighandler_t handler);

/* Whether any code has been translated. */
bool signal_can_meet_translation(void);

#endif
