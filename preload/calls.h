/* What ompt/ tells the preload. A region is a construct, a call is one run of it from fork to join,
 * and a phase is the stretch of a call that a barrier ends. Every function acts on the calling
 * thread, keeps errno, and does nothing when ucprof has stepped aside. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct module;
struct region;

/* What the threads of a team are told of their call, in one word; 0 for none. It stays the same as
 * long as a thread calls a region from one place. */
typedef uint64_t call_ticket;

/* `body` is the outlined function, and `location` libomp's source string; either may be NULL. NULL
 * for a runtime's internal regions, for those that cannot be recorded, and while the profile is
 * paused. */
struct region *region_find(const void *body, const void *call_site, const char *location);

/* The module that holds a body, or NULL. `region` is what region_find has given for it. */
const struct module *region_module(const struct region *region, const void *body);

/* At the fork: suspends the thread's work. Unless it returns 0, call_end must follow. A thread can
 * be in a team without our knowing, while it runs tasks that could not be followed. A runtime may
 * give the fork's return address as that of the closing barrier. */
call_ticket call_begin(struct region *region, bool in_team, const void *fork_address);
void call_set_threads(unsigned threads);
/* Inside a call, outside its work: whether the program has code that defers libgomp tasks. */
bool call_may_have_tasks(void);
/* At the join: resumes the suspended work. */
void call_end(void);

/* Whether work is being counted, and so must end before work_end. */
bool call_is_counted(call_ticket ticket);
/* Says that some of its tasks may run after work_end. */
void call_may_miss_tasks(call_ticket ticket);

/* Around a thread's part in a call. */
void work_begin(call_ticket ticket, unsigned index);
void work_end(void);

/* Around a barrier that ends a phase. Its return address is NULL if only the join follows. Nothing
 * comes of leaving one that was not entered. */
void barrier_enter(const void *address);
void barrier_leave(void);
/* In between: the runtime may run tasks without a word, so the wait is measured as if it were work.
 */
void barrier_await_tasks(void);

/* Around a wait within a phase, and the other way round for a task that is run during any wait. */
void work_pause(void);
void work_resume(void);
bool work_is_paused(void);

/* Remembers which task waits, until the thread leaves its team. A call inside has its own. */
void wait_set_task(const void *task);
const void *wait_task(void);

/* Around a barrier that only the join follows. The first is barrier_enter and wait_set_task in one,
 * and the second ends work that is paused. */
void last_wait_begin(const void *task);
void last_wait_end(void);

/* For the whole process. Other threads take notice at their next region or wait. */
void profile_set_paused(bool is_paused);
