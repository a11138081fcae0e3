/* The hot path. A call reads the clock twice and a share twice; both write only their own thread's
 * memory. Under the software source, what follows `start` and precedes `stop` runs translated. */
#include "preload/region.h"

#include "preload/background.h"
#include "preload/counters/hardware/sockets.h"
#include "preload/lines/sample_table.h"
#include "preload/platform/clock.h"
#include "preload/power/power.h"
#include "preload/process.h"
#include "preload/region_table.h"
#include "preload/support/log.h"
#include "preload/thread.h"
#include "preload/trace/info.h"

#include <errno.h>
#include <sched.h>
#include <sys/param.h>

#define RELAXED_STORE(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)

static const uint64_t checkpoint_interval_ns = 100 * NS_PER_MS;

static struct thread *recording_thread(void)
{
    if (process_state != PROCESS_RECORDING && process_state != PROCESS_EXITED)
        return NULL;
    return this_thread ? this_thread : thread_adopt();
}

static void record(struct thread *thread, const struct event *event)
{
    if (event_ring_put(&thread->events, event))
        background_drain(&thread->events);
}

static void record_share(struct thread *thread, uint64_t now_ns)
{
    record(thread, &(struct event){
                       .region = thread->share.region->id,
                       .flags = TRACE_EVENT_SHARE,
                       .start_ns = thread->share_start_ns - process_origin_ns,
                       .end_ns = now_ns - process_origin_ns,
                       .team = thread->share.index,
                       .counts = &thread->sink.counts,
                   });
    thread->share_start_ns = now_ns;
}

static void checkpoint(struct counter_sink *sink, uint64_t now_ns)
{
    struct thread *thread = (struct thread *)sink;
    if (now_ns - thread->share_start_ns >= checkpoint_interval_ns)
        record_share(thread, now_ns);
}

bool region_is_counting(const struct region *region)
{
    return counter_source && counter_source->start && region->counted;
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
        process_out_of_memory();
    }
    return thread->source_state;
}

void share_begin(struct share share)
{
    struct thread *thread = recording_thread();
    if (!thread || !share.region)
        return;
    share_end();
    int cpu = sched_getcpu();
    if (cpu != thread->cpu) {
        trace_info_note_cpu(thread->cpu = cpu);
        power_note_cpu(cpu);
    }
    if (lines_are_sampled)
        lines_switch(&thread->lines, share.region->counted ? share.region : NULL);
    thread->share = share;
    thread->share_start_ns = clock_now_ns();
    thread->counting = region_is_counting(share.region) && source_state(thread);
    if (thread->counting)
        counter_source->start(thread->source_state, share.region->id, thread->share_start_ns);
}

void share_end(void)
{
    struct thread *thread = this_thread;
    if (!thread || !thread->share.region)
        return;
    if (thread->counting)
        counter_source->stop(thread->source_state);
    record_share(thread, clock_now_ns());
    thread->share.region = NULL;
    if (lines_are_sampled)
        lines_switch(&thread->lines, NULL);
}

void share_may_miss_tasks(void)
{
    struct thread *thread = recording_thread();
    if (thread)
        counts_add(&thread->sink.counts, TRACE_MISSED_TASKS, 1);
}

static void prepare_source(struct region *region)
{
    if (counter_source->met_unknown_code && counter_source->met_unknown_code())
        region_table_refresh();
    if (!region->called) {
        region->called = true;
        if (counter_source->first_call)
            counter_source->first_call(clock_now_ns());
    }
}

bool call_begin(struct region *region)
{
    struct thread *thread = region ? recording_thread() : NULL;
    if (!thread)
        return false;
    unsigned depth = thread->depth;
    if (depth == CALL_DEPTH_MAX) {
        log_warning(
            "regions nest more than %d deep; deeper ones are charged to the one around them",
            CALL_DEPTH_MAX);
        return false;
    }
    struct call *call = &thread->calls[depth];
    call->suspended = thread->share;
    share_end();
    bool outermost = depth == 0 && !call->suspended.region;
    if (outermost)
        power_enter(region);
    if (region_is_counting(region))
        prepare_source(region);
    if (lines_are_sampled && sample_table_met_unknown_code())
        region_table_refresh();
    if (outermost)
        sockets_enter(region->id);
    RELAXED_STORE(call->region, region);
    RELAXED_STORE(call->threads, 1);
    RELAXED_STORE(call->nested, call->suspended.region != NULL);
    RELAXED_STORE(call->start_ns, clock_now_ns() - process_origin_ns);
    atomic_store_explicit(&thread->depth, depth + 1, memory_order_release);
    return true;
}

void call_set_threads(unsigned threads)
{
    struct thread *thread = this_thread;
    if (thread && thread->depth)
        RELAXED_STORE(thread->calls[thread->depth - 1].threads, threads);
}

bool call_may_have_tasks(void)
{
    /* No library loads faster, so short calls are spared the dynamic linker's lock. */
    static const uint64_t shortest_load_ns = 20000;
    static __thread uint64_t asked_ns;
    const struct thread *thread = this_thread;
    if (!thread || thread->depth == 0 || modules_make_tasks())
        return modules_make_tasks();
    uint64_t start_ns = thread->calls[thread->depth - 1].start_ns;
    uint64_t now_ns = MAX(start_ns, thread->events.previous_end_ns);
    if (now_ns - asked_ns >= shortest_load_ns) {
        asked_ns = now_ns;
        if (modules_are_outdated())
            region_table_refresh();
    }
    return modules_make_tasks();
}

void call_end(void)
{
    struct thread *thread = this_thread;
    if (!thread || thread->depth == 0)
        return; /* a child that was forked inside the call */
    share_end();
    unsigned depth = thread->depth - 1;
    const struct call *call = &thread->calls[depth];
    RELAXED_STORE(thread->depth, depth);
    bool outermost = depth == 0 && !call->nested;
    uint64_t end_ns = clock_now_ns() - process_origin_ns;
    record(
        thread,
        &(struct event){
            .region = call->region->id,
            .flags = call->nested ? TRACE_EVENT_NESTED : 0,
            .start_ns = call->start_ns,
            .end_ns = end_ns,
            .team = call->threads,
            .counts = outermost ? sockets_leave(call->region->id, end_ns - call->start_ns) : NULL,
        });
    if (outermost)
        power_leave(call->region);
    if (process_state == PROCESS_EXITED)
        background_complete_trace();
    if (call->suspended.region)
        share_begin(call->suspended);
}
