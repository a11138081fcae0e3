#include "preload/thread.h"

#include "preload/background.h"
#include "preload/counters/hardware/sockets.h"
#include "preload/process.h"
#include "preload/support/log.h"
#include "preload/support/memory.h"
#include "preload/support/shield.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

__thread struct thread *this_thread;

static struct thread *_Atomic newest;
static atomic_uint created;
static pthread_key_t exit_key;

/* The threads whose exit we will see. The main thread is one from the start, so that the
 * background thread lives as long as it does, and never outlives the program's own. */
static atomic_uint watched;

struct thread *thread_newest(void)
{
    return newest;
}

static void at_thread_exit(void *unused)
{
    (void)unused;
    share_end();
    sockets_thread_exit();
    if (this_thread) {
        if (this_thread->source_state && counter_source->detach)
            counter_source->detach(this_thread->source_state);
        lines_thread_exit(&this_thread->lines);
        this_thread->depth = 0;
        this_thread->taken = false;
        this_thread = NULL;
    }
    if (--watched == 0)
        background_stop();
}

static void watch_exit(void)
{
    if (!pthread_getspecific(exit_key) && pthread_setspecific(exit_key, &exit_key) == 0)
        watched++;
}

void threads_init(void)
{
    pthread_key_create(&exit_key, at_thread_exit);
    if (gettid() == getpid())
        watch_exit();
}

static struct thread *reuse_or_create(void)
{
    for (struct thread *thread = newest; thread; thread = thread->older)
        if (!thread->taken && !atomic_exchange(&thread->taken, true))
            return thread;
    if (created >= TRACE_THREADS_MAX) {
        log_warning("more than %d threads run at once; the rest are not recorded",
                    TRACE_THREADS_MAX);
        return NULL;
    }
    struct thread *thread = memory_map(sizeof *thread);
    if (!thread) {
        process_out_of_memory();
        return NULL;
    }
    thread->id = created++;
    thread->cpu = -1;
    thread->taken = true;
    thread->older = newest;
    while (!atomic_compare_exchange_weak(&newest, &thread->older, thread))
        continue;
    return thread;
}

struct thread *thread_adopt(void)
{
    struct shield shield;
    shield_raise(&shield);
    this_thread = reuse_or_create();
    if (this_thread) {
        watch_exit();
        lines_start();
        background_start();
    }
    shield_lower(&shield);
    return this_thread;
}

void threads_reset_after_fork(void)
{
    int saved_errno = errno;
    for (struct thread *thread = newest; thread; thread = thread->older)
        counter_source_abandon(thread->source_state);
    sockets_reset_after_fork();
    lines_reset_after_fork();
    errno = saved_errno;
    this_thread = NULL;
    newest = NULL;
    created = 0;
    watched = 0;
    pthread_setspecific(exit_key, NULL);
    watch_exit();
}
