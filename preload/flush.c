#include "preload/flush.h"

#include "preload/counters/sockets.h"
#include "preload/lines.h"
#include "preload/power.h"
#include "preload/shared/base/array.h"
#include "preload/state/process.h"
#include "preload/support/log.h"
#include "preload/support/memory.h"
#include "preload/trace/file.h"
#include "preload/trace/info.h"
#include "preload/trace/writer.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

/* The sequence is what the trace tells of the order of things: events, switches of the cap, and the
 * gaps in them. Unlike totals they would grow without end, so they have a budget. */

/* Calls and spans each have a part of the trace's allowance for the start of the run, and a
 * reserve. Every later burst takes a part of what is left of that, so it lasts for ever. */
enum {
    START_ONE_IN = 8,
    BUDGETED_START_ONE_IN = 64, /* packing them takes time too */
    RESERVE_ONE_IN = 16,
    BURST_ONE_IN = 32,
    GAPS_IN_AGE = 4,
};

enum {
    SWITCHES_MAX = 1024, /* in one flush */
    SWITCH_BYTES = 28,
    EVENTS_HEAD_BYTES = 4,
};

/* Empty if it has no end. */
struct gap {
    uint64_t start_ns, end_ns;
};

struct quota {
    int64_t reserve_bytes;
    uint64_t burst_ns; /* when the next may begin; 0 while the budget is not spent */
    uint64_t told_ns;  /* the end of the gaps so far */
    /* Before and after the gathered events. An open gap is told of as it grows, so that a killed
     * run has it too. */
    struct gap before, after;
};

static struct sequence {
    struct quota quotas[TRACE_GAP_KINDS];
    bool has_ended;
    struct thread *threads;
    uint64_t gathered_ns, gathered_bytes;
    unsigned switch_count;
    struct cap_switch switches[SWITCHES_MAX];
    struct gap copied[TRACE_GAP_KINDS]; /* that may yet grow */
} * sequence;

/* Once a process, also after fork, when the file exists. Returns 0 or -ENOMEM. */
static int sequence_open(void)
{
    sequence = memory_map(sizeof *sequence);
    if (!sequence)
        return -ENOMEM;
    unsigned start_one_in = settings.budget_ns_per_second ? BUDGETED_START_ONE_IN : START_ONE_IN;
    for (unsigned kind = 0; kind < TRACE_GAP_KINDS; kind++) {
        event_budgets[kind].gap_start_ns = 0;
        event_budgets[kind].bytes = (int64_t)(trace_file_spare_allowance() / start_one_in);
        sequence->quotas[kind].reserve_bytes =
            (int64_t)(trace_file_spare_allowance() / RESERVE_ONE_IN);
    }
    return 0;
}

/* After events were dropped, which later ones would be relative to: keeps none from now on. */
static void sequence_end(void)
{
    sequence->has_ended = true;
    events_open_gap(TRACE_GAP_CALLS, sequence->gathered_ns);
}

static bool is_in_gap(enum trace_gap_kind kind)
{
    return sequence->quotas[kind].after.end_ns != 0;
}

/* Of those in a gap, the last is kept for the gap's end. */
static void gather_switches(void)
{
    struct cap_switch change;
    while (sequence->switch_count < SWITCHES_MAX && power_take_switch(&change)) {
        if (is_in_gap(TRACE_GAP_CALLS))
            sequence->switch_count = 0;
        sequence->switches[sequence->switch_count++] = change;
    }
}

/* A flush gathers what is new, writes that, again if the first file has failed, and releases it. */
static void sequence_gather(struct thread *threads)
{
    /* Read first, so that all events before a gap are gathered with it. */
    uint64_t starts_ns[TRACE_GAP_KINDS];
    for (unsigned kind = 0; kind < TRACE_GAP_KINDS; kind++)
        starts_ns[kind] = event_budgets[kind].gap_start_ns;
    sequence->threads = threads;
    sequence->gathered_bytes = 0;
    for (struct thread *thread = threads; thread; thread = thread->older) {
        thread->events.offered = thread->events.written;
        sequence->gathered_bytes += thread->events.offered - thread->events.taken;
    }
    trace_file_expect(sequence->gathered_bytes);
    if (trace_file_is_crowded() && !sequence->has_ended) {
        sequence_end();
        starts_ns[TRACE_GAP_CALLS] = starts_ns[TRACE_GAP_SPANS] = MAX(sequence->gathered_ns, 1);
    }
    sequence->gathered_ns = process_age_ns();
    for (unsigned kind = 0; kind < TRACE_GAP_KINDS; kind++) {
        struct quota *quota = &sequence->quotas[kind];
        quota->after = (struct gap){MAX(starts_ns[kind], quota->told_ns),
                                    starts_ns[kind] ? sequence->gathered_ns : 0};
    }
    gather_switches();
}

static void write_gap(enum trace_gap_kind kind, struct gap gap)
{
    if (gap.end_ns > gap.start_ns)
        trace_write_numbers(TRACE_CHUNK_GAP,
                            (uint64_t[]){gap.start_ns, gap.end_ns - gap.start_ns, kind}, 3);
}

static void write_switch(const struct cap_switch *change)
{
    uint32_t asked = change->asked.khz[KNOB_UNCORE];
    const uint64_t numbers[] = {change->start_ns,
                                change->duration_ns,
                                asked == UNCORE_UNCAPPED ? 0 : asked,
                                change->granted[KNOB_UNCORE].min_khz,
                                change->granted[KNOB_UNCORE].max_khz,
                                change->granted[KNOB_CORE].max_khz};
    trace_write_numbers(TRACE_CHUNK_SWITCH, numbers, ARRAY_LENGTH(numbers));
}

static void write_events(const struct thread *thread)
{
    size_t size = thread->events.offered - thread->events.taken;
    if (size == 0)
        return;
    uint8_t *at = member_begin_chunk(TRACE_CHUNK_EVENTS, VARINT_MAX_BYTES + size);
    at = varint_put(at, thread->id);
    event_ring_copy(&thread->events, at);
    member_end_chunk(at + size);
}

static void sequence_write(void)
{
    for (unsigned kind = 0; kind < TRACE_GAP_KINDS; kind++)
        write_gap(kind, sequence->quotas[kind].before);
    for (unsigned i = 0; i < sequence->switch_count && !is_in_gap(TRACE_GAP_CALLS); i++)
        write_switch(&sequence->switches[i]);
    if (!sequence->has_ended)
        for (const struct thread *thread = sequence->threads; thread; thread = thread->older)
            write_events(thread);
    for (unsigned kind = 0; kind < TRACE_GAP_KINDS; kind++)
        write_gap(kind, sequence->quotas[kind].after);
}

/* In place of copying and writing: one gap for the whole run so far. */
static void sequence_write_nothing(void)
{
    for (unsigned kind = 0; kind < TRACE_GAP_KINDS; kind++)
        write_gap(kind, (struct gap){0, sequence->gathered_ns});
}

/* Whether events may be kept from now on. */
static bool has_budget(enum trace_gap_kind kind)
{
    struct quota *quota = &sequence->quotas[kind];
    _Atomic int64_t *budget = &event_budgets[kind].bytes;
    uint64_t now_ns = sequence->gathered_ns;
    if (*budget <= 0 && !quota->burst_ns)
        quota->burst_ns = now_ns + MAX(NS_PER_SECOND, now_ns / GAPS_IN_AGE);
    if (quota->burst_ns && now_ns >= quota->burst_ns) {
        int64_t burst_bytes = quota->reserve_bytes / BURST_ONE_IN;
        quota->reserve_bytes -= burst_bytes;
        quota->burst_ns = 0;
        *budget += burst_bytes;
    }
    return *budget > 0;
}

static void pace(enum trace_gap_kind kind)
{
    struct quota *quota = &sequence->quotas[kind];
    quota->before = (struct gap){0};
    if (!is_in_gap(kind) && !sequence->has_ended) {
        /* What the writer takes from the budget can spend it too. */
        if (event_budgets[kind].bytes <= 0)
            events_open_gap(kind, sequence->gathered_ns);
        return;
    }
    quota->told_ns = sequence->gathered_ns;
    if (sequence->has_ended ||
        (kind == TRACE_GAP_SPANS && event_budgets[TRACE_GAP_CALLS].gap_start_ns) ||
        !has_budget(kind))
        return;
    event_budgets[kind].gap_start_ns = 0;
    quota->before = (struct gap){quota->told_ns, process_age_ns()};
    quota->told_ns = quota->before.end_ns;
}

/* Returns about how many bytes it was. */
static uint64_t sequence_release(void)
{
    int64_t head_bytes = 0, switch_bytes = 0;
    for (struct thread *thread = sequence->threads; thread; thread = thread->older) {
        head_bytes += thread->events.taken != thread->events.offered ? EVENTS_HEAD_BYTES : 0;
        thread->events.taken = thread->events.offered;
    }
    if (!is_in_gap(TRACE_GAP_CALLS)) {
        switch_bytes = (int64_t)sequence->switch_count * SWITCH_BYTES;
        sequence->switch_count = 0;
    }
    event_budgets[is_in_gap(TRACE_GAP_SPANS) ? TRACE_GAP_CALLS : TRACE_GAP_SPANS].bytes -=
        head_bytes;
    event_budgets[TRACE_GAP_CALLS].bytes -= switch_bytes;
    for (unsigned kind = 0; kind < TRACE_GAP_KINDS; kind++)
        pace(kind);
    return sequence->has_ended ? 0 : sequence->gathered_bytes + head_bytes + switch_bytes;
}

static void end_copied_gap(enum trace_gap_kind kind)
{
    write_gap(kind, sequence->copied[kind]);
    sequence->copied[kind] = (struct gap){0};
}

static void copy_gap(const uint8_t *at, const uint8_t *end)
{
    uint64_t start_ns, duration_ns, kind;
    if (!(at = varint_get(at, end, &start_ns)) || !(at = varint_get(at, end, &duration_ns)) ||
        !varint_get(at, end, &kind) || kind >= TRACE_GAP_KINDS)
        return;
    struct gap *gap = &sequence->copied[kind];
    if (start_ns != gap->end_ns) {
        end_copied_gap(kind);
        gap->start_ns = start_ns;
    }
    gap->end_ns = start_ns + duration_ns;
}

static void copy_chunk(enum trace_chunk type, const uint8_t *payload, size_t size)
{
    if (type == TRACE_CHUNK_GAP)
        copy_gap(payload, payload + size);
    /* A reader that follows the calls must know of a gap before it goes on. */
    if (type == TRACE_CHUNK_EVENTS)
        end_copied_gap(TRACE_GAP_CALLS);
    if (type == TRACE_CHUNK_EVENTS || type == TRACE_CHUNK_SWITCH)
        member_end_chunk(mempcpy(member_begin_chunk(type, size), payload, size));
}

/* Copies all that is in the file that is being replaced. Returns 0 or -errno. */
static int sequence_copy_replaced(void)
{
    int result = member_read_replaced(copy_chunk);
    for (unsigned kind = 0; kind < TRACE_GAP_KINDS; kind++)
        end_copied_gap(kind);
    return result;
}

/* The totals. */

/* A run that is killed in a long serial phase still shows about how long it ran. */
static const uint64_t idle_progress_ns = 5 * NS_PER_SECOND;
/* Adding up costs a pass over every thread's sums and blocks, which a flush for a full ring skips.
 * A costly pass is made less often, but a killed run is to lose no more than a second. */
static const uint64_t least_pass_interval_ns = 200 * NS_PER_MS,
                      most_pass_interval_ns = 700 * NS_PER_MS;
/* Blocks are large and change little: after this time, they are written whenever it has doubled. */
static const uint64_t first_blocks_ns = 2 * NS_PER_SECOND;
/* A process that has completed its trace is about to go, and would leave half a file behind. */
static const uint64_t leaving_ns = 10 * NS_PER_SECOND;

enum {
    PASS_ONE_IN = 200, /* the part of a core that passes may take */
    BUDGETED_PASS_ONE_IN = 2000,
    /* Totals that later ones have replaced are not worth a rewrite below this. */
    IDLE_BYTES = 1 << 20,
    IDLE_BYTES_WHEN_CROWDED = 16 << 10,
};

/* What is given up when the allowance cannot hold it all. The values are in the order of trying. */
enum omission {
    OMIT_SEQUENCE = 1 << 0,
    OMIT_CODE = 1 << 1, /* blocks and samples */
    OMIT_BOTH = OMIT_SEQUENCE | OMIT_CODE,
};

#define OMISSION "the trace keeps "

static struct flushed {
    uint64_t progress_ns, pass_ns, samples_ns, blocks_ns, complete_ns; /* when last written */
    uint64_t pass_interval_ns;
    uint64_t needed_bytes; /* about what a rewrite would keep of the file */
    unsigned omitted;
    bool must_rewrite; /* an append has been taken back */
    int error;
    struct open_work open_call;     /* its energy and the controllers' bytes */
    struct trace_progress progress; /* too large for a stack */
} * flushed;

struct flush {
    struct thread *threads;
    unsigned scopes, regions; /* that the trace defines */
    unsigned omitted;
    uint64_t now_ns;
    bool complete, has_news;
    bool anew; /* the file has none of the totals yet */
};

int flush_open(struct failure *failure)
{
    flushed = memory_map(sizeof *flushed);
    if (!flushed)
        return fail(failure, ENOMEM, "out of memory");
    sums_writer_open();
    int result = trace_writer_open(settings.output, settings.trace_limit, failure);
    return result == 0 && sequence_open() < 0 ? fail(failure, ENOMEM, "out of memory") : result;
}

static bool holds_nothing_back(const struct flush *flush)
{
    return flush->complete || flush->anew;
}

static void add_open_calls(struct trace_progress *progress, const struct thread *thread,
                           unsigned scopes)
{
    unsigned depth = thread->depth;
    for (const struct call *call = thread->calls; call < thread->calls + depth; call++) {
        unsigned scope = call->scope->id;
        if (scope < scopes && progress->open_call_count < OPEN_CALLS_MAX)
            progress->open_calls[progress->open_call_count++] = (struct open_call){
                call->start_ns, call->phase_start_ns, scope, call->threads, call->nested};
    }
}

/* After the sums, so that no call is both joined and open. */
static void flush_progress(const struct flush *flush)
{
    struct trace_progress *progress = &flushed->progress;
    progress->open_call_count = 0;
    for (struct thread *thread = flush->threads; thread; thread = thread->older)
        add_open_calls(progress, thread, flush->scopes);
    if (!flush->has_news && !holds_nothing_back(flush) && !progress->open_call_count &&
        flush->now_ns - flushed->progress_ns < idle_progress_ns)
        return;
    progress->top_level_ns = sums_top_level_ns();
    flushed->progress_ns = progress->now_ns = process_age_ns();
    trace_write_progress(progress);
}

static void flush_profile(const struct flush *flush)
{
    bool in_detail = !(flush->omitted & OMIT_CODE) &&
                     (holds_nothing_back(flush) ||
                      flush->now_ns >= MAX(first_blocks_ns, 2 * flushed->blocks_ns));
    if (!counter_source || !counter_source->write_profile || !(flush->has_news || in_detail))
        return;
    if (flush->anew)
        counter_source->forget_written();
    counter_source->write_profile(flush->scopes, in_detail);
    if (in_detail)
        flushed->blocks_ns = flush->now_ns;
}

/* What a long span has done so far. The thread goes on meanwhile, so this may be torn. */
static bool find_open_span(const struct flush *flush, const volatile struct thread *thread,
                           struct open_work *work)
{
    const struct scope *call = thread->task.call;
    const struct sums *sums = thread->task.sums;
    uint64_t start_ns = thread->span_start_ns, now_ns = clock_now_ns();
    work->scope = NULL;
    if (!call || !sums || call->id >= flush->scopes || !thread->task.working ||
        now_ns < start_ns + LONG_SPAN_NS)
        return false;
    *work = (struct open_work){.scope = call, .index = sums->index};
    struct counts counts;
    if (thread->source_state && counter_source->watched &&
        counter_source->watched(thread->source_state, &counts))
        memcpy(work->value, counts.value, sizeof counts.value);
    work->value[TRACE_BUSY_NS] = now_ns - start_ns;
    work->value[TRACE_NATIVE_NS] = thread->is_spared ? now_ns - start_ns : 0;
    work->value[TRACE_WAITING_NS] = thread->task.may_only_wait ? now_ns - start_ns : 0;
    return true;
}

/* If the span has ended meanwhile, the sums are read again: it is to be in the trace once. */
static bool flush_sums(const struct flush *flush, struct thread *thread)
{
    struct open_work work;
    bool was_open = find_open_span(flush, thread, &work);
    bool any = sums_write(&thread->sums, flush->scopes, flush->anew);
    if (was_open && !find_open_span(flush, thread, &work))
        any |= sums_write(&thread->sums, flush->scopes, false);
    return sums_write_open_work(&thread->open_span, &work, flush->anew) || any;
}

/* After the sums: a call that is still open is in none of them. */
static bool flush_open_call(const struct flush *flush)
{
    struct open_work work = {0};
    struct counts counts;
    unsigned scope;
    if (sockets_watched(&scope, &counts) && scope < flush->scopes) {
        work.scope = scope_by_id(scope);
        memcpy(work.value, counts.value, sizeof counts.value);
    }
    return sums_write_open_work(&flushed->open_call, &work, flush->anew);
}

static void flush_totals(struct flush *flush)
{
    uint64_t since_ns = flush->now_ns - flushed->pass_ns;
    if (!holds_nothing_back(flush) &&
        since_ns < MIN(flushed->pass_interval_ns, flushed->pass_ns / 2))
        return;
    flushed->pass_ns = flush->now_ns;
    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (struct thread *thread = flush->threads; thread; thread = thread->older)
        flush->has_news |= flush_sums(flush, thread);
    flush->has_news |= flush_open_call(flush);
    sums_write_unions(flush->scopes, flush->anew);
    flush_progress(flush);
    flush_profile(flush);
    uint64_t fair_ns = (settings.budget_ns_per_second ? BUDGETED_PASS_ONE_IN : PASS_ONE_IN) *
                       (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    flushed->pass_interval_ns = MIN(MAX(fair_ns, least_pass_interval_ns), most_pass_interval_ns);
}

/* Only when the run has grown by half, so that their size follows the logarithm of its length. */
static void flush_samples(const struct flush *flush)
{
    if (!lines_are_sampled || flush->omitted & OMIT_CODE)
        return;
    for (struct thread *thread = flush->threads; thread; thread = thread->older)
        lines_collect(&thread->lines);
    unhooked_collect(threads_have_kernel_id);
    if (holds_nothing_back(flush) ||
        flush->now_ns - flushed->samples_ns >= flushed->samples_ns / 2) {
        sample_table_take(flush->regions, flush->anew, trace_write_samples);
        flushed->samples_ns = flush->now_ns;
    }
}

/* A whole flush, appended to the file or in place of it. */

/* The events were gathered before, so all that they and the samples name is defined. */
static int write_flush(struct flush flush)
{
    flush.regions = region_count();
    flush.scopes = trace_write_definitions();
    int result = 0;
    if (flush.anew && flush.omitted & OMIT_SEQUENCE) {
        sequence_write_nothing();
    } else {
        result = flush.anew ? sequence_copy_replaced() : 0;
        sequence_write();
    }
    flush.now_ns = process_age_ns();
    flush_totals(&flush);
    flush_samples(&flush);
    return result ?: trace_writer_commit(flush.complete);
}

static void omit(const struct flush *flush)
{
    unsigned added = flush->omitted & ~flushed->omitted;
    flushed->omitted = flush->omitted;
    if (added & OMIT_SEQUENCE) {
        sequence_end();
        log_warning_later(OMISSION "totals but no single calls, which a plan and a timeline "
                                   "need, to stay under %s",
                          trace_file_allowance_cure());
    }
    if (added & OMIT_CODE)
        log_warning_later(OMISSION "no functions, loops or lines, to stay under %s",
                          trace_file_allowance_cure());
    if (added && flush->complete)
        trace_writer_commit(true); /* for the warnings, if they fit */
}

/* A replacement has been begun. It gets the sequence of the old file, and the rest from memory. */
static int rewrite(struct flush flush)
{
    for (flush.anew = true;;) {
        trace_writer_restart();
        int result = write_flush(flush);
        result = trace_file_end_replacement(result == 0) ?: result;
        if (result == 0) {
            flushed->needed_bytes = trace_file_size();
            omit(&flush);
        }
        if (result != TRACE_OVER_ALLOWANCE || flush.omitted == OMIT_BOTH ||
            trace_file_begin_replacement() < 0)
            return result;
        flush.omitted = (flush.omitted + 1) | flushed->omitted;
    }
}

/* It pays once half of the file is outdated, and is due before the two files outgrow the allowance.
 */
static bool is_worth_rewriting(void)
{
    uint64_t size = trace_file_size(), allowance = trace_file_allowance();
    uint64_t needed = MIN(flushed->needed_bytes, size), outdated = size - needed;
    uint64_t idle = trace_file_is_crowded() ? IDLE_BYTES_WHEN_CROWDED : IDLE_BYTES;
    return outdated > MAX(needed, MIN(idle, trace_file_spare_allowance() / 4)) ||
           (size + needed > allowance - allowance / 8 && outdated > allowance / 16);
}

static bool must_keep_file(const struct flush *flush)
{
    return !flush->complete && flushed->complete_ns &&
           process_age_ns() < flushed->complete_ns + leaving_ns;
}

static int append_or_rewrite(struct flush flush)
{
    if (!flushed->must_rewrite) {
        if (!flush.complete && !must_keep_file(&flush) && is_worth_rewriting() &&
            trace_file_begin_replacement() == 0)
            return rewrite(flush);
        uint64_t size = trace_file_size();
        int result = write_flush(flush);
        if (result != TRACE_OVER_ALLOWANCE)
            return result;
        trace_file_cut(size);
    }
    flushed->must_rewrite = must_keep_file(&flush);
    if (flushed->must_rewrite)
        return 0;
    return trace_file_begin_replacement() == 0 ? rewrite(flush) : TRACE_OVER_ALLOWANCE;
}

int flush_recordings(bool complete)
{
    if (flushed->error)
        return flushed->error;
    struct flush flush = {
        .threads = thread_newest(), .omitted = flushed->omitted, .complete = complete};
    sequence_gather(flush.threads);
    bool in_region = false;
    for (struct thread *thread = flush.threads; thread; thread = thread->older)
        in_region |= thread->depth > 0;
    clocks_observe(in_region, complete);

    int result = flushed->error = append_or_rewrite(flush);
    if (flushed->must_rewrite)
        return 0; /* what was gathered waits for it */
    flushed->needed_bytes += sequence_release();
    if (complete)
        flushed->complete_ns = process_age_ns();
    if (result < 0)
        log_withdraw(OMISSION);
    if (result == TRACE_OVER_ALLOWANCE)
        log_warning_later("profiling stopped where %s would outgrow %s", trace_file_path(),
                          trace_file_allowance_cure());
    else if (result < 0)
        log_warning_later("cannot write %s: %s; profiling stopped there", trace_file_path(),
                          strerrordesc_np(-result));
    return result;
}
