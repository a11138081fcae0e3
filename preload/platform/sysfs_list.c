#include "preload/platform/sysfs_list.h"

#include "preload/platform/sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int sysfs_list(const char *folder, int (*visit)(const char *name, void *context), void *context)
{
    alignas(struct dirent64) char buffer[PATH_MAX];
    snprintf(buffer, sizeof buffer, "%s/%s", sysfs_root(), folder);
    int fd = syscall(SYS_openat, AT_FDCWD, buffer, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    int result = 0;
    long size;
    while (result >= 0 && (size = syscall(SYS_getdents64, fd, buffer, sizeof buffer)) > 0) {
        for (long at = 0; result >= 0 && at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(buffer + at);
            if (entry->d_name[0] != '.')
                result = visit(entry->d_name, context);
            at += entry->d_reclen;
        }
    }
    syscall(SYS_close, fd);
    return result < 0 ? result : 0;
}

void cpu_list_parse(const char *list, cpu_set_t *cpus)
{
    CPU_ZERO(cpus);
    while (isdigit((unsigned char)*list)) {
        char *end;
        unsigned long first = strtoul(list, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, cpus);
        list = *end == ',' ? end + 1 : end;
    }
}
