/* Times and counts the calling thread's work, from its first region until it exits. All keep errno.
 */
#pragma once

#include "preload/thread.h"

/* Once, while the process has one thread or holds the scopes' lock. */
void spans_init(void);
void spans_reset_after_fork(void);

/* Sets this_thread to a state that was claimed for it, or else to a free one, and returns that;
 * NULL when there is no room. */
struct thread *thread_adopt(struct thread *claimed);

/* The thread has an implicit task, and does not work. Under the software source this returns into
 * translated code, and span_stop out of it. */
void span_open(struct thread *thread, uint64_t now_ns);

static inline void span_stop(struct thread *thread)
{
    if (thread->counting)
        counter_source->stop(thread->source_state);
}

/* False in a signal handler, which runs natively in the midst of translated code. */
static inline bool span_can_stop(const struct thread *thread)
{
    return !thread->counting || !counter_source->can_stop ||
           counter_source->can_stop(thread->source_state);
}

/* After span_stop. The phase is the call's own scope at the join, and NULL if it is not over. */
void span_book(struct thread *thread, const struct scope *phase);

/* Where the task's work in such a phase is booked. */
struct sums *task_sums(struct thread *thread, const struct scope *phase);

/* Stops and books, if the thread works. The phase goes on, unless it is at its barrier. */
void span_close(struct thread *thread);

/* Around ucprof's own work on the thread, which may be NULL. The first tells if it has closed one.
 */
bool span_pause(struct thread *thread);
void span_resume(bool was_paused);

/* As span_close, for a span that was only a turn of a loop that polls: its time is not booked. */
void span_dismiss(struct thread *thread);

/* Booking goes through every block that has run. So an initial task's span that is still young
 * only stands still during a wait. The first returns false if it is to be closed instead, and the
 * second if there is none to go on with. */
bool span_interrupt(struct thread *thread);
bool span_go_on(struct thread *thread, uint64_t now_ns);

/* Before exec: books what the calling thread has done outside regions. */
void span_checkpoint(void);

/* The calling thread does no more in this process. */
void span_finish(void);

/* An initial task has no call to keep its time, and only the leading thread's counts. */
static inline void task_add_wall_time(const struct implicit_task *task, uint64_t duration_ns)
{
    if (task->sums->index > 0)
        return;
    task->sums->value[TRACE_WALL_NS] += duration_ns;
    task->sums->value[TRACE_TEAM_NS] += duration_ns;
}

/* It must not be working. */
static inline void task_leave(struct implicit_task *task)
{
    task->call = NULL;
    task->waiting = NULL;
    task->is_initial = false;
}

/* As span_close at the end of the calling thread's implicit task. */
void span_end(void);

void call_step_shared_clocks(const struct call *call, int step, uint64_t now_ns);

/* Starts or stops the clocks that run while the call is open, as union_clock_step does. */
static inline void call_step_clocks(const struct call *call, int step, uint64_t now_ns)
{
    if (RARELY(!call->leads)) {
        call_step_shared_clocks(call, step, now_ns);
        return;
    }
    union_clock_step_leader(&call->scope->region->calls, step, now_ns);
    union_clock_step_leader(&top_level_calls, step, now_ns);
}
