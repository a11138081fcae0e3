/* The hot path of every thread of a team: two readings of the clock for a span, and writes to its
 * own memory. Times are on the monotonic clock; the trace's begins at process_origin_ns. */
#include "preload/spans.h"

#include "preload/background.h"
#include "preload/counters/sockets.h"
#include "preload/lines.h"
#include "preload/power.h"
#include "preload/state/process.h"
#include "preload/support/hot_path.h"
#include "preload/support/isolation.h"
#include "preload/support/log.h"
#include "preload/support/quick_clock.h"
#include "preload/trace/info.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

static pthread_key_t exit_key;

/* The threads whose exit we will see. The main thread is one from the start, so that the
 * background thread lives as long as it does, and never outlives the program's own. */
static atomic_uint watched;

struct sums *task_sums(struct thread *thread, const struct scope *phase)
{
    struct implicit_task *task = &thread->task;
    if (!phase) {
        task->has_unassigned = true;
        return sums_unassigned(&thread->sums, task->sums);
    }
    struct sums *sums =
        phase == task->call ? task->sums : sums_find(&thread->sums, phase, task->index);
    if (task->has_unassigned && task->sums->unassigned)
        sums_assign(task->sums->unassigned, sums);
    task->has_unassigned = false;
    return sums;
}

static void take_dot_products(struct sums *sums, struct counter_sink *sink)
{
    for (unsigned kind = 0; sink->has_dot_products && kind < TRACE_DOT_KINDS; kind++) {
        sums->value[TRACE_DOT_OPERATIONS + kind] += sink->dot_operations[kind];
        sink->dot_operations[kind] = 0;
    }
    sink->has_dot_products = false;
}

static void copy_to_markers(struct thread *thread, uint64_t duration_ns)
{
    const struct open_markers *markers = &thread->markers;
    for (unsigned i = markers->count; i-- > 0 && markers->open[i].is_in_team;) {
        struct sums *sums =
            sums_find(&thread->sums, &markers->open[i].entry->scope, thread->task.index);
        sums->value[TRACE_BUSY_NS] += duration_ns;
        sums_add_counts(sums, &thread->sink.counts);
    }
}

/* A timeline cannot show a brief span, and for a region that is called by the thousand, the events
 * of such spans would be a third of what a call costs. */
static bool needs_event(const struct thread *thread, const struct scope *phase,
                        uint64_t duration_ns)
{
    const struct implicit_task *task = &thread->task;
    if (task->is_initial)
        return false;
    if (duration_ns >= TRACE_BRIEF_NS || !phase)
        return true;
    return phase == task->call &&
           (thread->sink.counts.mask || task->sums->short_spans <= TRACE_BRIEF_SPANS_KEPT);
}

static void book_until(struct thread *thread, const struct scope *phase, uint64_t now_ns)
{
    const struct implicit_task *task = &thread->task;
    struct sums *sums = task_sums(thread, phase);
    struct counts *counts = &thread->sink.counts;
    uint64_t start_ns = thread->span_start_ns, duration_ns = now_ns - start_ns;
    sums->value[TRACE_BUSY_NS] += duration_ns;
    if (thread->is_spared) {
        sums->value[TRACE_NATIVE_NS] += duration_ns;
        thread->sink.native_ns += duration_ns;
    } else if (!thread->counting && counter_source->start) {
        sums->value[TRACE_UNCOUNTED_NS] += duration_ns;
    }
    thread->sink.span_ns += duration_ns;
    sums->value[TRACE_MODEL_MARGIN_NS] += thread->sink.model_margin_ns;
    if (task->may_only_wait)
        counts_add(counts, TRACE_WAITING_NS, duration_ns);
    if (thread->lines.source_ns) {
        /* The program's own instructions may have been running beside that work, or not. */
        uint64_t half_ns = atomic_exchange(&thread->lines.source_ns, 0) / 2;
        counts_add(counts, TRACE_TOOL_NS, half_ns);
        sums->value[TRACE_MODEL_MARGIN_NS] += half_ns;
    }
    sums_add_counts(sums, counts);
    if (thread->markers.count && thread->counting && !thread->task.is_initial)
        copy_to_markers(thread, duration_ns);
    take_dot_products(sums, &thread->sink);
    thread->sink.absent_ns +=
        usage_end(&thread->usage, task->sums, sums, start_ns, now_ns, thread->sink.own_ns);
    thread->sink.own_ns = thread->sink.model_margin_ns = 0;
    thread->span_start_ns = now_ns;
    if (task->is_initial)
        task_add_wall_time(task, duration_ns);
    if (!needs_event(thread, phase, duration_ns)) {
        counts_clear(counts);
        return;
    }
    background_put_event(&thread->events, &(struct event){
                                              .scope = (phase ?: task->call)->id,
                                              .flags = TRACE_EVENT_SPAN,
                                              .start_ns = start_ns - process_origin_ns,
                                              .end_ns = now_ns - process_origin_ns,
                                              .team = task->index,
                                              .counts = counts,
                                          });
}

/* NULL while it is not known. */
static const struct scope *phase_of(const struct implicit_task *task)
{
    return task->is_initial ? task->call : task->barrier;
}

static const uint64_t own_times =
    1 << TRACE_TOOL_NS | 1 << TRACE_SIMULATOR_NS | 1 << TRACE_TRACED_NS;

static bool only_waited(const struct thread *thread)
{
    return thread->task.may_only_wait && thread->counting && counter_source->skips_runtime &&
           !(thread->sink.counts.mask & ~own_times);
}

static void checkpoint(struct counter_sink *sink, uint64_t now_ns, bool leaves)
{
    struct thread *thread = (struct thread *)sink;
    if (leaves || (now_ns - thread->span_start_ns >= LONG_SPAN_NS && !only_waited(thread)))
        book_until(thread, phase_of(&thread->task), now_ns);
    thread->is_spared = leaves;
    if (leaves)
        lines_switch(&thread->lines, thread->lines.place & ~LINE_COUNTING);
}

static void *source_state(struct thread *thread)
{
    if (!thread->source_state) {
        int saved_errno = errno;
        thread->sink.checkpoint = checkpoint;
        thread->source_state = counter_source->attach(&thread->sink);
        errno = saved_errno;
    }
    if (!thread->source_state) {
        counts_add(&thread->sink.counts, TRACE_MISSED_MEMORY, 1);
        log_out_of_memory();
    }
    return thread->source_state;
}

static inline bool is_to_count(const struct implicit_task *task)
{
    if (task->barrier)
        return task->barrier->counted;
    enum forecast next = task->previous->next;
    return next == FORECAST_NONE ? task->call->counted : next == FORECAST_COUNTED;
}

static bool is_budgeted(void)
{
    return settings.budget_ns_per_second && counter_source->draw;
}

static bool draw(struct thread *thread, uint64_t now_ns)
{
    const struct implicit_task *task = &thread->task;
    thread->sink.span_ns = thread->sink.native_ns = thread->sink.absent_ns = 0;
    return counter_source->draw(
        thread->source_state, task->call,
        (struct span_outlook){now_ns, task->previous->next == FORECAST_NONE, task->may_only_wait});
}

static inline unsigned place_of(const struct implicit_task *task, bool is_wanted, bool counting)
{
    const struct region *region = task->call->region;
    return is_wanted || (task->is_initial && region->role != TRACE_ROLE_PAUSED)
               ? line_place(region, counting, task->may_only_wait)
               : LINE_NOWHERE;
}

/* A span is routine if it is only timed, follows many short ones of its call, and meets no sample.
 * All that it does is also done in full, which is due again after about the time that a move to
 * another CPU takes. */
static const uint64_t routine_ns = 20000;

static inline bool is_routine(const struct thread *thread)
{
    return thread->task.sums->short_spans > TRACE_BRIEF_SPANS_KEPT &&
           !lines_have_samples(&thread->lines);
}

static SLOW_PATH void open_in_full(struct thread *thread, uint64_t now_ns)
{
    struct implicit_task *task = &thread->task;
    thread->routine_until_ns = counter_source->start ? 0 : now_ns + routine_ns;
    int cpu = sched_getcpu();
    if (cpu != thread->cpu) {
        trace_info_note_cpu(thread->cpu = cpu);
        power_note_cpu(cpu);
    }
    bool is_wanted = is_to_count(task);
    task->working = true;
    thread->span_start_ns = now_ns;
    thread->interrupted_ns = 0;
    __typeof__(counter_source->start) start = is_wanted ? counter_source->start : NULL;
    void *state = start ? source_state(thread) : NULL;
    thread->is_spared = state && is_budgeted() && !draw(thread, now_ns);
    thread->counting = state && !thread->is_spared;
    lines_switch(&thread->lines, place_of(task, is_wanted, thread->counting));
    usage_begin(&thread->usage, task->sums, now_ns);
    if (state && !thread->is_spared)
        start(state, task->call, now_ns);
}

void span_open(struct thread *thread, uint64_t now_ns)
{
    struct implicit_task *task = &thread->task;
    if (RARELY(now_ns >= thread->routine_until_ns || usage_is_due(task->sums) ||
               !is_routine(thread))) {
        open_in_full(thread, now_ns);
        return;
    }
    task->working = true;
    thread->span_start_ns = now_ns;
    thread->usage.is_fresh = false;
    lines_move(&thread->lines, place_of(task, is_to_count(task), false));
}

/* What has once been followed by counted work is counted from then on. */
static inline void learn(struct scope *previous, const struct scope *phase)
{
    enum forecast next = previous->next;
    if (RARELY(next != FORECAST_COUNTED && (phase->counted || next == FORECAST_NONE)))
        previous->next = phase->counted ? FORECAST_COUNTED : FORECAST_UNCOUNTED;
}

static void end_draw(struct thread *thread, const struct scope *phase)
{
    if ((thread->counting || thread->is_spared) && is_budgeted())
        counter_source->pass(thread->source_state, thread->task.call, phase);
}

static SLOW_PATH void book_in_full(struct thread *thread, const struct scope *phase)
{
    struct implicit_task *task = &thread->task;
    if (thread->counting)
        counter_source->book(thread->source_state, phase);
    lines_switch(&thread->lines, LINE_NOWHERE);
    thread->last_ns = quick_clock_ns();
    if (only_waited(thread))
        counts_clear(&thread->sink.counts);
    else
        book_until(thread, phase, thread->last_ns);
    end_draw(thread, phase);
    if (phase)
        learn(task->previous, phase);
    task->working = thread->counting = false;
}

/* Of a routine span that has ended at last_ns. */
static SLOW_PATH void book_routine(struct thread *thread, const struct scope *phase)
{
    book_until(thread, phase, thread->last_ns);
    thread->task.working = false;
}

static inline void book_brief(struct thread *thread, struct sums *sums, uint64_t duration_ns)
{
    struct implicit_task *task = &thread->task;
    sums->value[TRACE_BUSY_NS] += duration_ns;
    task->sums->short_spans++;
    usage_skip(task->sums, sums, duration_ns);
    if (task->is_initial)
        task_add_wall_time(task, duration_ns);
    task->working = false;
}

static SLOW_PATH void book_brief_phase(struct thread *thread, const struct scope *phase,
                                       uint64_t duration_ns)
{
    book_brief(thread, sums_find(&thread->sums, phase, thread->task.index), duration_ns);
}

void span_book(struct thread *thread, const struct scope *phase)
{
    struct implicit_task *task = &thread->task;
    if (RARELY(!thread->routine_until_ns || !phase || task->has_unassigned ||
               thread->usage.is_fresh || !is_routine(thread) ||
               !quick_clock_try(&thread->last_ns))) {
        book_in_full(thread, phase);
        return;
    }
    lines_move(&thread->lines, LINE_NOWHERE);
    learn(task->previous, phase);
    uint64_t duration_ns = thread->last_ns - thread->span_start_ns;
    if (RARELY(duration_ns >= TRACE_BRIEF_NS || task->may_only_wait))
        book_routine(thread, phase);
    else if (RARELY(phase != task->call))
        book_brief_phase(thread, phase, duration_ns);
    else
        book_brief(thread, task->sums, duration_ns);
}

void span_close(struct thread *thread)
{
    if (!thread->task.working)
        return;
    span_stop(thread);
    span_book(thread, phase_of(&thread->task));
}

bool span_pause(struct thread *thread)
{
    bool pauses = thread && thread->task.working && span_can_stop(thread);
    if (pauses)
        span_close(thread);
    return pauses;
}

void span_resume(bool was_paused)
{
    if (was_paused && this_thread && this_thread->task.call)
        span_open(this_thread, quick_clock_ns());
}

void span_dismiss(struct thread *thread)
{
    struct implicit_task *task = &thread->task;
    struct counts *counts = &thread->sink.counts;
    span_stop(thread);
    if (thread->counting)
        counter_source->book(thread->source_state, phase_of(task));
    lines_discard(&thread->lines);
    uint64_t mask = counts->mask;
    counts->mask &= ~own_times;
    sums_add_counts(task_sums(thread, phase_of(task)), counts);
    counts->mask = mask;
    counts_clear(counts);
    thread->sink.model_margin_ns = 0;
    end_draw(thread, phase_of(task));
    task->working = thread->counting = false;
}

bool span_interrupt(struct thread *thread)
{
    /* A budget draws anew for each span, and so needs many. */
    const uint64_t young_ns = (is_budgeted() ? 8 : 64) * NS_PER_MS;
    struct implicit_task *task = &thread->task;
    if (!task->is_initial || !counter_source->go_on || !(thread->counting || thread->is_spared) ||
        quick_clock_ns() - thread->span_start_ns >= young_ns)
        return false;
    span_stop(thread);
    lines_switch(&thread->lines, LINE_NOWHERE);
    thread->interrupted_ns = thread->last_ns = quick_clock_ns();
    task->working = false;
    return true;
}

bool span_go_on(struct thread *thread, uint64_t now_ns)
{
    struct implicit_task *task = &thread->task;
    if (!thread->interrupted_ns || !task->call)
        return false;
    thread->span_start_ns += now_ns - thread->interrupted_ns;
    thread->interrupted_ns = 0;
    task->working = true;
    lines_switch(&thread->lines, line_place(task->call->region, thread->counting, false));
    if (thread->counting)
        counter_source->go_on(thread->source_state, now_ns);
    return true;
}

void span_checkpoint(void)
{
    struct thread *thread = this_thread;
    if (thread && thread->task.is_initial && thread->task.working &&
        thread->kernel_id == gettid() && span_can_stop(thread)) {
        span_close(thread);
        span_open(thread, quick_clock_ns());
    }
}

void span_end(void)
{
    struct thread *thread = this_thread;
    if (!thread)
        return;
    struct implicit_task *task = &thread->task;
    if (task->working) {
        span_stop(thread);
        span_book(thread, task->barrier ?: task->call);
    }
    task_leave(task);
}

void span_finish(void)
{
    span_end();
    struct thread *thread = this_thread;
    if (thread && thread->markers.count)
        thread_warn_of_markers();
    while (thread && thread->markers.count)
        thread_close_marker(thread, quick_clock_ns() - process_origin_ns);
}

void call_step_shared_clocks(const struct call *call, int step, uint64_t now_ns)
{
    union_clock_step(&call->scope->region->calls, step, now_ns);
    if (!call->nested)
        union_clock_step(&top_level_calls, step, now_ns);
}

static void at_thread_exit(void *unused)
{
    (void)unused;
    span_finish();
    sockets_thread_exit();
    progress_hand_over();
    struct thread *thread = this_thread;
    if (thread) {
        if (thread->source_state && counter_source->detach)
            counter_source->detach(thread->source_state);
        lines_thread_exit(&thread->lines);
        while (thread->depth)
            call_step_clocks(&thread->calls[--thread->depth], -1,
                             quick_clock_ns() - process_origin_ns);
        thread->usage = (struct usage){0};
        thread->task = (struct implicit_task){0};
        thread->kernel_id = 0;
        if (outside.leader == thread) {
            outside.marker = NULL;
            outside.leader = NULL;
        }
        thread->taken = false;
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

void spans_init(void)
{
    pthread_key_create(&exit_key, at_thread_exit);
    if (gettid() == getpid())
        watch_exit();
}

struct thread *thread_adopt(struct thread *claimed)
{
    struct interruptions interruptions;
    interruptions_block(&interruptions);
    this_thread = claimed ?: thread_claim();
    if (this_thread) {
        this_thread->kernel_id = gettid();
        watch_exit();
        lines_adopt(&this_thread->lines, this_thread->id);
        background_start();
    }
    interruptions_restore(&interruptions);
    return this_thread;
}

void spans_reset_after_fork(void)
{
    int saved_errno = errno;
    sockets_reset_after_fork();
    lines_reset_after_fork();
    errno = saved_errno;
    threads_reset_after_fork();
    watched = 0;
    pthread_setspecific(exit_key, NULL);
    watch_exit();
}
