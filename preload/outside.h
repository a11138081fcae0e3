/* A thread's work outside regions. There it has an initial task, which a call suspends as it would
 * that of a region around it. The task's scope depends on the thread's marker, and on whether it is
 * the leading thread, whose time is the process's. All act on the calling thread, and keep errno.
 */
#pragma once

#include "preload/thread.h"

/* The marker to which the thread's work now belongs: its own, or else the leading thread's. */
static inline const struct region *outside_marker(const struct thread *thread)
{
    if (thread && thread->task.call && !thread->task.is_initial)
        return thread->task.call->region->marker;
    return thread && thread->markers.count ? thread->markers.open[thread->markers.count - 1].entry
                                           : outside.marker;
}

/* After a change of the thread's marker, or of whether the process is paused. */
void outside_announce_change(struct thread *thread);

void outside_change_scope(struct thread *thread);

static inline bool outside_has_changed(const struct thread *thread)
{
    return thread->changes_seen != outside.changes && thread->task.is_initial;
}

/* Moves to the scope that those changes ask for, if the thread is outside regions. */
static inline void outside_follow(struct thread *thread)
{
    if (outside_has_changed(thread))
        outside_change_scope(thread);
}

/* By default the threads that fork regions are covered, from their first; under
 * UCPROF_COVER=program every thread, from its start. */

/* Gives the calling thread an initial task unless it is one of a runtime's workers, and sees to it
 * that MPI's calls are noticed. The process is being recorded, and the thread has no implicit task.
 */
void cover_thread(struct thread *thread);

/* Starts to record if need be. Returns the calling thread's state, with an implicit task if it can
 * have one, or NULL. */
struct thread *cover_begin(void);
