#include "microbench/memory_limit.h"

#include "preload/platform/array.h"
#include "preload/platform/sysfs.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* Versions 2 and 1: what precedes the group in /proc/self/cgroup, and where its limit is. */
static const struct {
    const char *marker, *mount, *file;
} hierarchies[] = {
    {"0::", "fs/cgroup", "memory.max"},
    {":memory:", "fs/cgroup/memory", "memory.limit_in_bytes"},
};

static void lower(uint64_t *limit, uint64_t bytes)
{
    if (bytes < *limit)
        *limit = bytes;
}

/* A batch system sets the limit on the job, some levels above the group of the process. */
static void lower_to_groups(uint64_t *limit)
{
    char groups[4 * PATH_MAX], group[PATH_MAX];
    read_text_file("/proc/self/cgroup", groups, sizeof groups);
    for (size_t i = 0; i < ARRAY_LENGTH(hierarchies); i++) {
        const char *entry = strstr(groups, hierarchies[i].marker);
        entry = entry ? entry + strlen(hierarchies[i].marker) : "";
        snprintf(group, sizeof group, "%.*s/", (int)strcspn(entry, "\n"), entry);
        for (char *slash; (slash = strrchr(group, '/'));) {
            uint64_t bytes;
            *slash = '\0';
            if (sysfs_read_number(&bytes, "%s%s/%s", hierarchies[i].mount, group,
                                  hierarchies[i].file) == 0)
                lower(limit, bytes);
        }
    }
}

uint64_t memory_limit(void)
{
    static const char key[] = "MemAvailable:";
    static const int resources[] = {RLIMIT_AS, RLIMIT_DATA};
    uint64_t limit = UINT64_MAX;

    char meminfo[512];
    read_text_file("/proc/meminfo", meminfo, sizeof meminfo);
    const char *available = strstr(meminfo, key);
    if (available)
        lower(&limit, strtoull(available + strlen(key), NULL, 10) * 1024);

    struct rlimit resource;
    for (size_t i = 0; i < ARRAY_LENGTH(resources); i++)
        if (getrlimit(resources[i], &resource) == 0)
            lower(&limit, resource.rlim_cur);
    lower_to_groups(&limit);
    return limit;
}
