/* The way of a call from its fork, through its barriers, to its join. */
#include "preload/calls.h"

#include "preload/background.h"
#include "preload/counters/sockets.h"
#include "preload/discovery.h"
#include "preload/lines.h"
#include "preload/outside.h"
#include "preload/power.h"
#include "preload/spans.h"
#include "preload/state/process.h"
#include "preload/support/hot_path.h"
#include "preload/support/log.h"
#include "preload/support/quick_clock.h"

#include <sys/param.h>

#define RELAXED_STORE(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)

enum {
    TICKET_FORKER_SHIFT = 32,
    TICKET_DEPTH_SHIFT = 48,
};

static struct scope *scope_of(call_ticket ticket)
{
    return scope_by_id((uint32_t)ticket - 1);
}

static inline struct thread *recording_thread(void)
{
    enum process_state state = process_state;
    if (RARELY(state != PROCESS_RECORDING && state != PROCESS_EXITED))
        return NULL;
    return RARELY(!this_thread) ? thread_adopt(NULL) : this_thread;
}

static bool is_counted(const struct scope *call)
{
    return counter_source && counter_source->start && call->counted;
}

bool call_is_counted(call_ticket ticket)
{
    return is_counted(scope_of(ticket));
}

void profile_set_paused(bool is_paused)
{
    struct thread *thread = is_paused || outside.is_paused ? cover_begin() : NULL;
    outside.is_paused = is_paused;
    if (thread)
        outside_announce_change(thread);
}

/* The fork. */

static inline bool is_sure(const struct region *region)
{
    return region && !(region->module && region->module->closing);
}

static SLOW_PATH struct region *search_region(const void *body, const void *call_site,
                                              const char *location)
{
    if (this_thread)
        outside_follow(this_thread);
    if (!(body || call_site) || outside.is_paused)
        return NULL;
    struct region_origin origin = {body, call_site, location, TRACE_ROLE_PARALLEL,
                                   outside_marker(this_thread)};
    struct region *region = region_by_origin(&origin);
    if ((is_sure(region) && process_state != PROCESS_WAITING) || process_state == PROCESS_ASIDE)
        return region;
    /* The search is no work of a region around this one. */
    bool was_working = this_thread && this_thread->task.working;
    work_pause();
    region = discover_region(&origin);
    if (was_working)
        work_resume();
    return region;
}

struct region *region_find(const void *body, const void *call_site, const char *location)
{
    const struct thread *thread = this_thread;
    if (RARELY(!body || !thread || outside_has_changed(thread) || outside.is_paused))
        return search_region(body, call_site, location);
    struct region *region = region_by_body(body, outside_marker(thread));
    if (RARELY(!is_sure(region) || process_state != PROCESS_RECORDING))
        return search_region(body, call_site, location);
    return region;
}

const struct module *region_module(const struct region *region, const void *body)
{
    return region ? region->module : discover_module(body);
}

static SLOW_PATH struct scope *unwind_caller(struct thread *thread, struct region *region,
                                             const void *stack)
{
    if (!callers_may_unwind(&thread->callers, region))
        return &region->scope;
    if (modules_are_outdated())
        discover_modules();
    return callers_unwind(&thread->callers, region, stack, discover_caller);
}

static void prepare_source(struct region *region)
{
    if (counter_source->met_unknown_code && counter_source->met_unknown_code())
        discover_modules();
    if (!region->called) {
        region->called = true;
        if (counter_source->first_call)
            counter_source->first_call(clock_now_ns());
    }
}

/* Whether a fork and a join only add to the thread's sums, so that one reading of the clock can end
 * the work on one side and begin that on the other. */
static bool are_boundaries_quick(void)
{
    return !counter_source->start && !power_is_wanted() && !sockets_are_read();
}

static void suspend(struct thread *thread, struct implicit_task *suspended)
{
    *suspended = thread->task;
    span_close(thread);
    suspended->has_unassigned = thread->task.has_unassigned;
    task_leave(&thread->task);
}

static SLOW_PATH void prepare_call(struct scope *scope, bool outermost)
{
    if (outermost)
        power_enter(scope->region);
    if (is_counted(scope))
        prepare_source(scope->region);
    if (sample_table_has_unknown_code()) {
        sample_table_forget_unknown_code();
        discover_modules();
    }
    if (outermost)
        sockets_enter(scope->id);
}

call_ticket call_begin(struct region *region, bool in_team, const void *fork_address)
{
    struct thread *thread = region ? recording_thread() : NULL;
    if (!thread)
        return 0;
    unsigned depth = thread->depth;
    if (RARELY(depth == CALL_DEPTH_MAX)) {
        log_warning(
            "regions nest more than %d deep; deeper ones are charged to the one around them",
            CALL_DEPTH_MAX);
        return 0;
    }
    struct call *call = &thread->calls[depth];
    if (RARELY(!thread->task.call && depth == 0 && !in_team))
        cover_thread(thread);
    bool outermost = depth == 0 && (!thread->task.call || thread->task.is_initial) && !in_team;
    suspend(thread, &call->suspended);

    const void *stack = __builtin_frame_address(0);
    struct scope *scope = callers_recall(&thread->callers, region, stack);
    bool has_read_usage = thread->usage.read_ns == thread->last_ns;
    if (RARELY(!scope || !call->suspended.working || has_read_usage ||
               !thread->has_quick_boundaries || sample_table_has_unknown_code())) {
        thread->has_quick_boundaries = are_boundaries_quick();
        scope = scope ?: unwind_caller(thread, region, stack);
        prepare_call(scope, outermost);
        thread->last_ns = quick_clock_ns();
    }
    uint64_t start_ns = thread->last_ns - process_origin_ns;
    call->fork_address = fork_address;
    RELAXED_STORE(call->scope, scope);
    RELAXED_STORE(call->threads, 1);
    RELAXED_STORE(call->nested, !outermost);
    RELAXED_STORE(call->start_ns, start_ns);
    RELAXED_STORE(call->phase_start_ns, start_ns);
    call->leads = outermost && thread == outside.leader;
    call_step_clocks(call, 1, start_ns);
    if (outermost && !thread->has_quick_boundaries)
        power_start_call(scope, start_ns);
    atomic_store_explicit(&thread->depth, depth + 1, memory_order_release);
    return (scope->id + 1) | (uint64_t)thread->id << TICKET_FORKER_SHIFT |
           (uint64_t)depth << TICKET_DEPTH_SHIFT;
}

void call_set_threads(unsigned threads)
{
    struct thread *thread = this_thread;
    if (thread && thread->depth)
        RELAXED_STORE(thread->calls[thread->depth - 1].threads, threads);
}

/* libgomp's deferred tasks. */

static void note_missed_tasks(struct thread *thread, const struct scope *call)
{
    struct sums *sums = sums_find(&thread->sums, call, 0);
    sums->mask |= 1 << TRACE_MISSED_TASKS;
    sums->value[TRACE_MISSED_TASKS]++;
}

void call_may_miss_tasks(call_ticket ticket)
{
    struct thread *thread = recording_thread();
    if (thread)
        note_missed_tasks(thread, scope_of(ticket));
}

/* Libraries announce themselves, unless they lack start files or the program takes that call for
 * gprof. For those the dynamic linker is asked now and then, since that takes its lock. */
bool call_may_have_tasks(void)
{
    static const uint64_t asking_interval_ns = 10 * NS_PER_MS;
    static __thread uint64_t asked_ns;
    static __thread bool has_guessed;
    struct thread *thread = this_thread;
    if (!thread || thread->depth == 0 || modules_make_tasks())
        return modules_make_tasks();
    if (modules_were_announced()) {
        discover_modules();
    } else if (thread->last_ns - asked_ns < asking_interval_ns) {
        has_guessed = true;
    } else {
        asked_ns = thread->last_ns;
        if (modules_are_outdated())
            discover_modules();
        const struct scope *call = thread->calls[thread->depth - 1].scope;
        if (has_guessed && modules_make_tasks() && is_counted(call))
            note_missed_tasks(thread, call);
        has_guessed = false;
    }
    return modules_make_tasks();
}

/* Each thread's work. */

void work_begin(call_ticket ticket, unsigned index)
{
    struct thread *thread = recording_thread();
    if (!thread)
        return;
    if (RARELY(thread->task.working))
        span_end();
    struct scope *call = scope_of(ticket);
    /* One by one: without vector registers, GCC clears a struct with a slow string instruction. */
    struct implicit_task *task = &thread->task;
    task->sums = sums_find(&thread->sums, call, index);
    task->call = task->previous = call;
    task->barrier = NULL;
    task->waiting = NULL;
    task->index = index;
    task->barriers = 0;
    task->forker = ticket >> TICKET_FORKER_SHIFT;
    task->depth = ticket >> TICKET_DEPTH_SHIFT;
    task->may_only_wait = task->has_unassigned = task->is_initial = false;
    span_open(thread, quick_clock_ns());
}

void work_end(void)
{
    span_end();
}

void work_pause(void)
{
    if (this_thread)
        span_close(this_thread);
}

bool work_is_paused(void)
{
    return this_thread && this_thread->task.call && !this_thread->task.working;
}

void work_resume(void)
{
    if (work_is_paused())
        span_open(this_thread, quick_clock_ns());
}

void wait_set_task(const void *task)
{
    if (this_thread)
        this_thread->task.waiting = task;
}

const void *wait_task(void)
{
    return this_thread ? this_thread->task.waiting : NULL;
}

/* Barriers. */

/* The primary thread keeps a call's time. The last stretch is booked at the join. */
static inline struct sums *book_wall_time(struct thread *thread, struct call *call,
                                          const struct scope *phase, uint64_t end_ns)
{
    struct sums *sums = sums_find(&thread->sums, phase, 0);
    uint64_t duration_ns = end_ns - call->phase_start_ns;
    unsigned threads = call->threads;
    RELAXED_STORE(call->phase_start_ns, end_ns);
    sums->largest_team = MAX(sums->largest_team, threads);
    sums->value[TRACE_WALL_NS] += duration_ns;
    sums->value[TRACE_TOP_LEVEL_NS] += call->nested ? 0 : duration_ns;
    sums->value[TRACE_TEAM_NS] += duration_ns * threads;
    return sums;
}

static void end_phase(struct thread *thread, struct call *call, struct scope *phase,
                      uint64_t end_ns)
{
    uint64_t start_ns = call->phase_start_ns;
    struct sums *sums = book_wall_time(thread, call, phase, end_ns);
    if (phase == call->scope)
        return;
    sums->value[TRACE_CALLS]++;
    struct event event = {
        .scope = phase->id,
        .flags = call->nested ? TRACE_EVENT_NESTED : 0,
        .start_ns = start_ns,
        .end_ns = end_ns,
        .team = call->threads,
    };
    if (end_ns - start_ns < TRACE_BRIEF_NS)
        thread->events.held = event;
    else
        background_put_event(&thread->events, &event);
    if (!call->nested)
        power_pass_barrier(phase, end_ns);
}

static inline void arrive(struct thread *thread, struct call *call, struct scope *phase)
{
    struct implicit_task *task = &thread->task;
    task->barriers++;
    if (call)
        RELAXED_STORE(call->arrivals[task->barriers % 2],
                      (uint64_t)task->barriers << 32 | phase->id);
    task->barrier = phase;
    span_book(thread, phase);
}

static SLOW_PATH void stop_and_arrive(struct thread *thread, struct call *call, const void *address)
{
    span_stop(thread);
    struct scope *scope = thread->task.call, *phase = scope;
    if (address)
        phase = scope_of_phase(scope, (uintptr_t)address) ?: discover_phase(scope, address);
    arrive(thread, call, phase->is_tail ? scope : phase);
}

void barrier_enter(const void *address)
{
    struct thread *thread = this_thread;
    if (RARELY(!thread || !thread->task.working || thread->task.barrier || thread->task.is_initial))
        return;
    struct call *call = thread->task.index == 0 ? &thread->calls[thread->task.depth] : NULL;
    if (call && address == call->fork_address)
        address = NULL;
    if (address || thread->counting)
        stop_and_arrive(thread, call, address);
    else
        arrive(thread, call, thread->task.call);
}

void last_wait_begin(const void *task)
{
    wait_set_task(task);
    barrier_enter(NULL);
}

void last_wait_end(void)
{
    if (work_is_paused())
        task_leave(&this_thread->task);
}

void barrier_await_tasks(void)
{
    if (!work_is_paused() || !this_thread->task.barrier)
        return;
    this_thread->task.may_only_wait = true;
    work_resume();
}

/* Compilers copy a barrier's call into several branches, and threads take different ones. */
static __attribute__((noinline, cold)) void compare_with_primary(const struct implicit_task *task)
{
    const struct thread *forker = thread_newest();
    while (forker && forker->id != task->forker)
        forker = forker->older;
    uint64_t arrival = forker ? forker->calls[task->depth].arrivals[task->barriers % 2] : 0;
    if (arrival >> 32 != task->barriers)
        return;
    struct scope *own = task->barrier, *other = scope_by_id((uint32_t)arrival);
    if (other == own || other->parent != task->call || own->same_as == other)
        return;
    if (!own->same_as)
        own->same_as = other;
    else if (!other->same_as)
        other->same_as = own;
}

void barrier_leave(void)
{
    struct thread *thread = this_thread;
    if (!thread || !thread->task.call || !thread->task.barrier)
        return;
    span_close(thread);
    struct implicit_task *task = &thread->task;
    uint64_t now_ns = quick_clock_ns();
    if (task->index == 0) {
        end_phase(thread, &thread->calls[task->depth], task->barrier, now_ns - process_origin_ns);
    } else if (task->barrier != task->call) {
        /* Reading the primary's memory would slow every barrier, so it is done ever less often. */
        uint64_t arrivals = ++sums_find(&thread->sums, task->barrier, task->index)->arrivals;
        if (arrivals < 64 || powerof2(arrivals) || powerof2(arrivals - 1))
            compare_with_primary(task);
    }
    task->previous = task->barrier;
    task->barrier = NULL;
    task->may_only_wait = false;
    span_open(thread, now_ns);
}

/* The join. */

static inline void resume(struct thread *thread, const struct call *call, uint64_t end_ns)
{
    struct implicit_task *task = &thread->task;
    *task = call->suspended;
    if (RARELY(!task->call))
        return;
    if (RARELY(!task->is_initial))
        task_sums(thread, task->barrier)->value[TRACE_ENCLOSED_NS] += end_ns - call->start_ns;
    bool is_quick = thread->has_quick_boundaries && process_state == PROCESS_RECORDING;
    if (task->working)
        span_open(thread, is_quick ? process_origin_ns + end_ns : quick_clock_ns());
    outside_follow(thread);
}

static SLOW_PATH void tell_of_join(struct thread *thread, const struct call *call,
                                   struct sums *sums, uint64_t end_ns)
{
    struct scope *scope = call->scope;
    bool outermost = !call->nested;
    struct counts *counts = outermost ? sockets_leave(scope->id, end_ns - call->start_ns) : NULL;
    if (counts)
        sums_add_counts(sums, counts);
    background_put_event(&thread->events, &(struct event){
                                              .scope = scope->id,
                                              .flags = outermost ? 0 : TRACE_EVENT_NESTED,
                                              .start_ns = call->start_ns,
                                              .end_ns = end_ns,
                                              .team = call->threads,
                                              .counts = counts,
                                          });
    if (outermost)
        power_leave(scope, end_ns);
}

void call_end(void)
{
    struct thread *thread = this_thread;
    if (RARELY(!thread || thread->depth == 0))
        return; /* a child that was forked inside the call */
    if (RARELY(thread->task.working))
        span_end();
    unsigned depth = thread->depth - 1;
    struct call *call = &thread->calls[depth];
    RELAXED_STORE(thread->depth, depth);
    uint64_t end_ns = quick_clock_ns() - process_origin_ns;
    call_step_clocks(call, -1, end_ns);
    struct sums *sums = book_wall_time(thread, call, call->scope, end_ns);
    sums->value[TRACE_CALLS]++;
    if (RARELY(call->nested || !thread->has_quick_boundaries))
        tell_of_join(thread, call, sums, end_ns);
    else if (events_are_wanted(TRACE_GAP_CALLS) &&
             event_ring_put_call(&thread->events, call->scope->id, call->threads, call->start_ns,
                                 end_ns))
        background_drain();
    if (RARELY(process_state == PROCESS_EXITED))
        background_complete_trace(EXIT_PATIENCE_NS);
    resume(thread, call, end_ns);
}
