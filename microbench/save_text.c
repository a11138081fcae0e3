#include "microbench/save_text.h"

#include "preload/platform/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int write_and_close(int file, const char *text)
{
    if (file < 0)
        return -errno;
    int result = dprintf(file, "%s", text) < 0 ? -errno : 0;
    return close(file) < 0 && result == 0 ? -errno : result;
}

int save_text_at(int folder, const char *name, const char *text)
{
    char temporary[PATH_MAX];
    if (snprintf(temporary, sizeof temporary, "%s.%d.%" PRIx64, name, getpid(), clock_now_ns()) >=
        PATH_MAX)
        return -ENAMETOOLONG;
    int file = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return -errno;
    int result = write_and_close(file, text);
    if (result == 0 && renameat(folder, temporary, folder, name) < 0)
        result = -errno;
    if (result < 0)
        unlinkat(folder, temporary, 0);
    return result;
}

int save_text(const char *path, const char *text)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return write_and_close(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), text);
    return save_text_at(AT_FDCWD, path, text);
}

int fail_to_save(struct failure *failure, const char *path, int error)
{
    return fail(failure, error, "cannot write %s: %s; choose another file with -o", path,
                strerror(error));
}
