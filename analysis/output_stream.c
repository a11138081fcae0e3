#include "analysis/output_stream.h"

#include "analysis/commands/command.h"
#include "analysis/memory.h"
#include "analysis/message.h"
#include "microbench/save_text.h"
#include "preload/platform/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct output {
    const char *path;
    output_writer *write;
    const void *subject;
    struct failure failure;
};

static int write_to(struct output *output, const char *path, const char *mode)
{
    FILE *out = fopen(path, mode);
    if (!out)
        return fail_to_save(&output->failure, output->path, errno);
    int result = output->write(out, output->subject, &output->failure);
    bool is_whole = !ferror(out);
    if ((fclose(out) != 0 || !is_whole) && result == 0)
        result = fail_to_save(&output->failure, output->path, errno ?: EIO);
    return result;
}

static int replace(struct output *output, const struct stat *old)
{
    char *target = realpath(output->path, NULL) ?: copy_text(output->path);
    char *temporary = format_text("%s.%d.%" PRIx64, target, getpid(), clock_now_ns());
    int result = write_to(output, temporary, "wxe");
    if (result == 0 && old)
        chmod(temporary, old->st_mode & ACCESSPERMS);
    if (result == 0 && rename(temporary, target) != 0)
        result = fail_to_save(&output->failure, output->path, errno);
    if (result < 0)
        unlink(temporary);
    free(temporary);
    free(target);
    return result;
}

static int deliver(struct output *output)
{
    const char *path = output->path;
    struct stat old;
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return output->write(stdout, output->subject, &output->failure);
    if (stat(path, &old) != 0)
        return replace(output, NULL);
    bool names_descriptor = strstr(path, "/dev/std") == path || strstr(path, "/dev/fd/") == path ||
                            strstr(path, "/proc/") == path;
    return S_ISREG(old.st_mode) && !names_descriptor ? replace(output, &old)
                                                     : write_to(output, path, "ae");
}

int output_stream(const char *path, output_writer *write, const void *subject)
{
    struct output output = {.path = path, .write = write, .subject = subject};
    return deliver(&output) < 0 ? message_failed("%s", output.failure.text) : EXIT_DONE;
}
