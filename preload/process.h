/* The library's life in a process: asleep until the first region, then recording until the end. */
#ifndef UCPROF_PROCESS_H
#define UCPROF_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

enum process_state {
    PROCESS_WAITING, /* no region has run, and nothing has been created */
    PROCESS_RECORDING,
    PROCESS_EXITED, /* the trace is complete; a straggling region completes it again */
    PROCESS_ASIDE,  /* there can be no trace, so the program runs undisturbed */
};

extern _Atomic enum process_state process_state;

/* The monotonic clock at time 0 of the trace. */
extern uint64_t process_origin_ns;

/* Called under the region table's lock. Returns whether regions are being recorded. */
bool process_start_recording(void);

/* Before exec: lifts the cap and completes the trace. Safe in a signal handler and in a vfork
 * child. */
void process_flush(void);

/* The same before the process ends, with the line that says where the trace is. */
void process_finish(void);

void process_out_of_memory(void);

#endif
