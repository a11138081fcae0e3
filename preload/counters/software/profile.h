/* Adds up the threads' tables by scope and block, and writes that to the trace. Regions that have
 * not run since the last time are not added up again. */
#pragma once

#include "preload/counters/software/meter.h"

/* Returns 0 or -ENOMEM. */
int profile_open(void);

/* The traffic of the scopes below this number; `in_detail` also their blocks. */
void profile_write(struct meter *newest_meter, unsigned scopes, bool in_detail);

/* The next trace has none of it yet. */
void profile_forget_written(void);

/* A target is a stratum whose traffic was uncertain at the last writing. Any thread may take one,
 * and so has it served until the next. */
bool profile_has_targets(void);
bool profile_take_target(unsigned stratum);

/* A pass has been recorded from its start to its end in the stage with this number. The second
 * tells whether a good part of the targets' work has not. Any thread may call them. */
void profile_note_run(unsigned stratum, unsigned stage);
bool profile_awaits_targets(unsigned stage);
