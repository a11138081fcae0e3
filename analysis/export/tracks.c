#include "analysis/export/tracks.h"

#include "analysis/base/memory.h"
#include "analysis/base/order.h"
#include "analysis/print/json_document.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    TIMELINE_VERSION = 1,
    NS_PER_MICROSECOND = 1000,
};

static char *encode(json_t *value)
{
    char *text = must_have(json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_COMPACT));
    json_decref(value);
    return text;
}

char *events_quote(const char *text)
{
    return encode(json_printable(*text ? text : "?"));
}

struct event_writer events_open(FILE *out, const struct text_list *warnings)
{
    json_t *document = json_document("ucprof-timeline", TIMELINE_VERSION);
    json_put(document, "warnings", json_printables(warnings));
    char *about = encode(document);
    /* Chrome shows the first, and Perfetto the second. */
    fprintf(out, "{\"displayTimeUnit\":\"ns\",\"otherData\":%s,\"metadata\":%s,\"traceEvents\":[",
            about, about);
    free(about);
    return (struct event_writer){.out = out};
}

void events_close(struct event_writer *writer)
{
    fputs("\n]}\n", writer->out);
}

static void begin_event(struct event_writer *writer, char phase, const char *quoted, unsigned track)
{
    fprintf(writer->out, "%s\n{\"ph\":\"%c\",\"name\":%s,\"pid\":%u,\"tid\":%u",
            writer->has_events ? "," : "", phase, quoted, writer->process, track);
    writer->has_events = true;
}

/* Viewers take a track for the same thread in every process, unless its number differs. */
static unsigned track_id(const struct event_writer *writer, unsigned track)
{
    return track * 10000 + writer->process;
}

static void print_name(struct event_writer *writer, const char *kind, unsigned id, const char *name)
{
    char *quoted = events_quote(name);
    begin_event(writer, 'M', kind, id);
    fprintf(writer->out, ",\"args\":{\"name\":%s}}", quoted);
    free(quoted);
}

void events_next_process(struct event_writer *writer, const char *name)
{
    writer->process++;
    print_name(writer, "\"process_name\"", writer->process, name);
}

void events_name_track(struct event_writer *writer, unsigned track, const char *name)
{
    print_name(writer, "\"thread_name\"", track_id(writer, track), name);
}

/* As integers, which print several times faster than doubles. */
static void print_time(FILE *out, const char *key, double ns)
{
    uint64_t whole = (uint64_t)fmin(fmax(0, ns), 0x1p63);
    fprintf(out, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, whole / NS_PER_MICROSECOND,
            whole % NS_PER_MICROSECOND);
}

void events_slice(struct event_writer *writer, unsigned track, const char *category,
                  const char *quoted, struct interval interval,
                  const struct slice_argument *arguments, size_t argument_count)
{
    FILE *out = writer->out;
    begin_event(writer, 'X', quoted, track_id(writer, track));
    print_time(out, "ts", interval.start);
    print_time(out, "dur", interval.end - interval.start);
    fprintf(out, ",\"cat\":\"%s\",\"args\":{", category);
    const char *separator = "";
    for (size_t i = 0; i < argument_count; i++) {
        if (isfinite(arguments[i].value)) {
            fprintf(out, "%s\"%s\":%" PRIu64, separator, arguments[i].key,
                    (uint64_t)fmin(arguments[i].value + 0.5, 0x1p63));
            separator = ",";
        }
    }
    fputs("}}", out);
}

static void events_counter(struct event_writer *writer, const char *quoted, double ns, double value)
{
    begin_event(writer, 'C', quoted, writer->process);
    print_time(writer->out, "ts", ns);
    fprintf(writer->out, ",\"args\":{\"value\":%.6g}}", value);
}

static char *quote_recommendation(const struct report *report)
{
    const char *reference = report_cap_reference(report);
    char *name = format_text("Recommended cap GHz (modelled%s%s)", reference ? " from " : "",
                             reference ?: "");
    char *quoted = events_quote(name);
    free(name);
    return quoted;
}

struct cap_track cap_track_new(struct event_writer *writer, struct interval range,
                               const struct report *report, bool has_applied_caps)
{
    struct cap_track track = {.writer = writer, .range = range};
    if (report->cap && !has_applied_caps)
        track.quoted_recommendation = quote_recommendation(report);
    return track;
}

void cap_track_recommend(struct cap_track *track, double ns, double ghz)
{
    if (track->quoted_recommendation && ghz != track->recommended_ghz)
        events_counter(track->writer, track->quoted_recommendation, ns, ghz);
    track->recommended_ghz = ghz;
}

static void write_applied(struct cap_track *track, double ns)
{
    static const char *const names[KNOBS] = {
        [KNOB_UNCORE] = "\"Uncore cap GHz (applied)\"", [KNOB_CORE] = "\"Core cap GHz (applied)\""};
    for (enum knob knob = 0; knob < KNOBS; knob++) {
        if (track->applied_ghz[knob] && track->applied_ghz[knob] != track->written_ghz[knob])
            events_counter(track->writer, names[knob], ns, track->applied_ghz[knob]);
        track->written_ghz[knob] = track->applied_ghz[knob];
    }
}

void cap_track_apply(struct cap_track *track, double ns, const struct trace_cap *cap)
{
    if (ns >= track->range.end)
        return;
    /* What was applied before the range is still to be written. */
    if (ns >= track->range.start)
        write_applied(track, track->range.start);
    track->applied_ghz[KNOB_UNCORE] = (double)cap->max_khz / 1e6;
    track->applied_ghz[KNOB_CORE] = (double)cap->core_max_khz / 1e6;
    if (ns >= track->range.start)
        write_applied(track, ns);
}

void cap_track_finish(struct cap_track *track)
{
    write_applied(track, track->range.start);
    free(track->quoted_recommendation);
}

enum {
    STEPS_MAX = 20000,
    SHORTEST_STEP_NS = 1000,
};

struct rate_track rate_track_new(struct interval interval)
{
    struct rate_track track = {.start_ns = interval.start, .step_ns = SHORTEST_STEP_NS};
    double length = fmax(0, interval.end - interval.start);
    while (length / track.step_ns > STEPS_MAX)
        track.step_ns *= 10;
    track.step_count = (size_t)ceil(length / track.step_ns);
    track.amounts = allocate_zeroed(track.step_count + 1, sizeof *track.amounts);
    return track;
}

void rate_track_add(struct rate_track *track, struct interval interval, double amount)
{
    double start = (fmin(interval.start, interval.end - 1) - track->start_ns) / track->step_ns;
    double end = (interval.end - track->start_ns) / track->step_ns;
    if (!(amount > 0) || end <= start)
        return;
    for (size_t step = (size_t)fmax(0, start); step < track->step_count && (double)step < end;
         step++) {
        double covered = fmin(end, (double)step + 1) - fmax(start, (double)step);
        track->amounts[step] += amount * covered / (end - start);
    }
}

void rate_track_write(const struct rate_track *track, struct event_writer *writer,
                      const char *name_format, ...)
{
    va_list arguments;
    va_start(arguments, name_format);
    char *name = vformat_text(name_format, arguments), *quoted = events_quote(name);
    va_end(arguments);
    double written = NAN;
    for (size_t step = 0; track->step_count && step <= track->step_count; step++) {
        double rate = track->amounts[step] / track->step_ns;
        if (fabs(rate - written) <= 1e-6 * written)
            continue;
        events_counter(writer, quoted, track->start_ns + (double)step * track->step_ns, rate);
        written = rate;
    }
    free(quoted);
    free(name);
}

void rate_track_free(struct rate_track *track)
{
    free(track->amounts);
}

struct join_call {
    uint32_t scope;
    struct interval interval;
};

/* After a span. */
struct join_pause {
    uint32_t scope, thread;
    struct interval interval; /* without an end until the thread works again */
};

void joins_add_call(struct joins *joins, uint32_t scope, struct interval interval)
{
    *APPEND(joins->calls, joins->call_count) = (struct join_call){scope, interval};
}

void joins_add_span(struct joins *joins, uint32_t scope, uint32_t thread, struct interval interval)
{
    if (thread >= joins->thread_count) {
        joins->open_pause = grow_array(joins->open_pause, joins->thread_count, thread + 1,
                                       sizeof *joins->open_pause);
        joins->thread_count = thread + 1;
    }
    if (joins->open_pause[thread])
        joins->pauses[joins->open_pause[thread] - 1].interval.end = interval.start;
    *APPEND(joins->pauses, joins->pause_count) =
        (struct join_pause){scope, thread, {interval.end, INFINITY}};
    joins->open_pause[thread] = joins->pause_count;
}

static int by_scope_and_end(const void *one, const void *other)
{
    const struct join_call *a = one, *b = other;
    return ORDER(a->scope, b->scope) ?: ORDER(a->interval.end, b->interval.end);
}

/* Comes after the calls of its scope that ended before it began, and before all later ones. */
static int locate_pause(const void *key, const void *item)
{
    const struct join_pause *pause = key;
    const struct join_call *call = item;
    return ORDER(pause->scope, call->scope)
               ?: (pause->interval.start > call->interval.end ? 1 : -1);
}

/* The first of its scope to end after the pause began, if that was open then. */
static const struct join_call *call_around(const struct joins *joins,
                                           const struct join_pause *pause)
{
    size_t place =
        upper_bound(pause, joins->calls, joins->call_count, sizeof *joins->calls, locate_pause);
    const struct join_call *call = place < joins->call_count ? &joins->calls[place] : NULL;
    return call && call->scope == pause->scope && call->interval.start < pause->interval.start
               ? call
               : NULL;
}

/* Returns whether there is no more to learn of it. */
static bool visit_ended_waits(struct joins *joins, const struct join_pause *pause)
{
    const struct join_call *call = call_around(joins, pause);
    if (!call || call->interval.end > joins->settled_ns)
        return pause->interval.end <= joins->settled_ns;
    if (call->interval.end <= pause->interval.end)
        joins->visit(joins->context, pause->thread,
                     (struct interval){pause->interval.start, call->interval.end});
    return true;
}

/* A mark's own events may still be on their way, so it settles only what the one before covers. */
void joins_advance(struct joins *joins, double now_ns)
{
    if (joins->call_count > 0)
        qsort(joins->calls, joins->call_count, sizeof *joins->calls, by_scope_and_end);
    size_t kept = 0;
    for (size_t i = 0; i < joins->pause_count; i++) {
        struct join_pause pause = joins->pauses[i];
        bool is_kept = !visit_ended_waits(joins, &pause);
        if (is_kept)
            joins->pauses[kept++] = pause;
        if (isinf(pause.interval.end))
            joins->open_pause[pause.thread] = is_kept ? kept : 0;
    }
    joins->pause_count = kept;
    kept = 0;
    for (size_t i = 0; i < joins->call_count; i++)
        if (joins->calls[i].interval.end > joins->settled_ns)
            joins->calls[kept++] = joins->calls[i];
    joins->call_count = kept;
    joins->settled_ns = now_ns;
}

void joins_finish(struct joins *joins)
{
    joins->settled_ns = INFINITY;
    joins_advance(joins, INFINITY);
    free(joins->calls);
    free(joins->pauses);
    free(joins->open_pause);
}
