/* The regions that the process has met, for the life cycle and the trace writer. */
#ifndef UCPROF_REGION_TABLE_H
#define UCPROF_REGION_TABLE_H

#include "preload/region.h"

/* Regions below this number are complete. */
unsigned region_count(void);

/* Catches up with libraries that were loaded or closed. */
void region_table_refresh(void);

void region_table_reset_after_fork(void);

#endif
