#include "preload/platform/perf/descriptor.h"

#include "preload/platform/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How many of the lowest descriptors stay free for the program. */
enum {
    LEAST_HEADROOM = 64,
    MOST_HEADROOM = 512
};

struct perf_event_attr perf_attributes(const struct perf_code *code, bool user_code_only)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = code->type,
        .config = code->config[0],
        .config1 = code->config[1],
        .config2 = code->config[2],
        .exclude_kernel = user_code_only,
        .exclude_hv = user_code_only,
    };
}

static int move_out_of_the_way(int fd)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    long lowest = MAX(LEAST_HEADROOM, MIN(limit.rlim_cur / 2, MOST_HEADROOM));
    int moved = syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, lowest);
    syscall(SYS_close, fd);
    return moved < 0 ? -EMFILE : moved;
}

int perf_open(struct perf_descriptor *event, const struct perf_event_attr *attributes, int cpu,
              const struct perf_descriptor *leader)
{
    *event = (struct perf_descriptor){0};
    int fd = syscall(SYS_perf_event_open, attributes, cpu == PERF_THIS_THREAD ? 0 : -1, cpu,
                     leader ? leader->fd : -1, PERF_FLAG_FD_CLOEXEC);
    fd = fd < 0 ? -errno : move_out_of_the_way(fd);
    if (fd < 0)
        return fd;
    if (syscall(SYS_ioctl, fd, PERF_EVENT_IOC_ID, &event->id) < 0) {
        int error = errno;
        syscall(SYS_close, fd);
        return -error;
    }
    event->fd = fd;
    return 0;
}

bool perf_is_open(const struct perf_descriptor *event)
{
    uint64_t id = 0;
    return event->fd && syscall(SYS_ioctl, event->fd, PERF_EVENT_IOC_ID, &id) == 0 &&
           id == event->id;
}

void perf_close(struct perf_descriptor *event)
{
    if (perf_is_open(event))
        syscall(SYS_close, event->fd);
    *event = (struct perf_descriptor){0};
}

static int explain_refusal(int error, int cpu, struct failure *failure)
{
    char level[16];
    int needed = cpu == PERF_THIS_THREAD ? 2 : 0;
    read_text_file("/proc/sys/kernel/perf_event_paranoid", level, sizeof level);
    if (error != ENOSYS && strtol(level, NULL, 10) > needed)
        return fail(failure, error,
                    "kernel.perf_event_paranoid is %s ('sudo sysctl "
                    "kernel.perf_event_paranoid=%d' allows it)",
                    level, needed);
    return fail(failure, error,
                "a security policy refuses perf_event_open (in a container, allow the call in the "
                "seccomp profile or run it with --cap-add PERFMON)");
}

int perf_explain(int result, int cpu, struct failure *failure)
{
    switch (-result) {
    case EACCES:
    case EPERM:
    case ENOSYS:
        return explain_refusal(-result, cpu, failure);
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
        return fail(failure, -result,
                    "the kernel has no such counters (a virtual machine needs a virtual PMU, such "
                    "as QEMU's -cpu host)");
    case EMFILE:
        return fail(failure, EMFILE,
                    "too few file descriptors are free ('ulimit -n 4096' allows more)");
    default:
        return fail(failure, -result, "perf_event_open failed: %s", strerrordesc_np(-result));
    }
}
