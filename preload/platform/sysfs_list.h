/* Walks sysfs folders and CPU lists without allocating. */
#ifndef UCPROF_PLATFORM_SYSFS_LIST_H
#define UCPROF_PLATFORM_SYSFS_LIST_H

#include <sched.h>

/* Calls `visit` with each name in a folder below sysfs_root(), in no particular order. Stops at
 * the first negative result and returns it. A folder that cannot be read is empty. */
int sysfs_list(const char *folder, int (*visit)(const char *name, void *context), void *context);

/* From a list such as "0-3,8". */
void cpu_list_parse(const char *list, cpu_set_t *cpus);

#endif
