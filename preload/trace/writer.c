#include "preload/trace/writer.h"

#include "preload/lines/sample_table.h"
#include "preload/platform/clock.h"
#include "preload/power/switches.h"
#include "preload/process.h"
#include "preload/region_table.h"
#include "preload/settings.h"
#include "preload/support/log.h"
#include "preload/support/memory.h"
#include "preload/thread.h"
#include "preload/trace/blocks.h"
#include "preload/trace/file.h"
#include "preload/trace/info.h"
#include "preload/trace/member.h"

#include <errno.h>
#include <string.h>

enum {
    DEFINITION_MAX = 2 * TRACE_STRING_MAX + 8 * VARINT_MAX_BYTES,
    OPEN_CALLS_MAX = 4096,
    OPEN_CALL_BYTES = 4 * VARINT_MAX_BYTES,
};

/* A run that is killed in a long serial phase still shows about how long it ran. */
static const uint64_t idle_progress_ns = 5 * NS_PER_SECOND;
/* Estimates cost a pass over every thread's blocks, which a flush for a full ring skips. */
static const uint64_t traffic_interval_ns = 200 * NS_PER_MS;
/* Blocks are large and change little: after this time, they are written whenever it has doubled. */
static const uint64_t first_blocks_ns = 2 * NS_PER_SECOND;

static struct writer {
    const struct trace_info *last_info;
    unsigned warnings, modules, regions;
    uint64_t progress_ns, traffic_ns, samples_ns, blocks_ns;
    bool traffic_is_stale;
    const struct module *module[TRACE_MODULES_MAX];
    struct region_traffic traffic[TRACE_REGIONS_MAX];
    uint64_t written_accesses_plus_one[TRACE_REGIONS_MAX];
    uint8_t open_calls[OPEN_CALLS_MAX * OPEN_CALL_BYTES];
} * writer;

int trace_writer_open(struct failure *failure)
{
    writer = memory_map(sizeof *writer);
    if (!writer)
        return fail(failure, ENOMEM, "out of memory");
    int result = member_open(failure);
    return result < 0 ? result : trace_file_create(settings.output, failure);
}

static uint8_t *put_bytes(uint8_t *at, const void *bytes, size_t size)
{
    return mempcpy(varint_put(at, size), bytes, size);
}

static uint8_t *put_string(uint8_t *at, const char *text)
{
    return put_bytes(at, text, strnlen(text, TRACE_STRING_MAX));
}

static void write_info(const char *key, const char *value)
{
    uint8_t *at = member_begin_chunk(TRACE_CHUNK_INFO, DEFINITION_MAX);
    member_end_chunk(put_string(put_string(at, key), value));
}

static void write_new_info(void)
{
    for (const struct trace_info *info; (info = trace_info_after(writer->last_info));) {
        write_info(info->key, info->value);
        writer->last_info = info;
    }
    for (const char *warning; (warning = log_warning_at(writer->warnings)); writer->warnings++)
        write_info("warning", warning);
    char cpus[TRACE_STRING_MAX];
    if (trace_info_list_cpus(cpus, sizeof cpus))
        write_info("allowed_cpus", cpus);
}

/* Returns the module's number, and defines it if this is its first use. */
static unsigned write_module(const struct module *module)
{
    static const struct module outside_any = {.path = ""};
    if (!module)
        module = &outside_any;
    for (unsigned number = writer->modules; number-- > 0;)
        if (writer->module[number] == module)
            return number;
    uint8_t *at = member_begin_chunk(TRACE_CHUNK_MODULE, DEFINITION_MAX);
    at = put_string(varint_put(at, writer->modules), module->path);
    member_end_chunk(put_bytes(at, module->build_id, module->build_id_size));
    writer->module[writer->modules] = module;
    return writer->modules++;
}

static void write_new_regions(void)
{
    for (; writer->regions < region_count(); writer->regions++) {
        const struct region *region = region_by_id(writer->regions);
        unsigned module = write_module(region->module);
        uint8_t *at = member_begin_chunk(TRACE_CHUNK_REGION, DEFINITION_MAX);
        at = varint_put(varint_put(at, region->id), module);
        at = varint_put(at, region->counted ? 0 : TRACE_REGION_UNCOUNTED);
        at = varint_put(varint_put(at, region->body), region->call_site);
        member_end_chunk(put_string(at, region->location));
    }
}

static bool write_events(struct thread *thread)
{
    size_t size = thread->events.offered - thread->events.taken;
    if (size == 0)
        return false;
    uint8_t *at = member_begin_chunk(TRACE_CHUNK_EVENTS, VARINT_MAX_BYTES + size);
    at = varint_put(at, thread->id);
    event_ring_take(&thread->events, at);
    member_end_chunk(at + size);
    return true;
}

static void write_traffic(void)
{
    if (!counter_source)
        return;
    counter_source->estimate_traffic(writer->traffic, writer->regions);
    for (unsigned id = 0; id < writer->regions; id++) {
        const struct region_traffic *traffic = &writer->traffic[id];
        /* No estimate moves unless the accesses do. */
        if (!traffic->known || !region_by_id(id)->counted ||
            writer->written_accesses_plus_one[id] == traffic->accesses + 1)
            continue;
        writer->written_accesses_plus_one[id] = traffic->accesses + 1;
        uint8_t *at = varint_put(member_begin_chunk(TRACE_CHUNK_TRAFFIC, DEFINITION_MAX), id);
        at = varint_put(varint_put(at, traffic->l2_bytes), traffic->llc_bytes);
        at = varint_put(varint_put(at, traffic->dram_bytes), traffic->accesses);
        member_end_chunk(varint_put(at, traffic->simulated_accesses));
    }
}

static void write_profile(const struct region_profile *profile)
{
    blocks_write(profile, write_module);
}

static void write_blocks_if_due(bool complete, uint64_t now_ns)
{
    bool is_due = complete || (now_ns >= first_blocks_ns && now_ns >= 2 * writer->blocks_ns);
    if (!is_due || !counter_source || !counter_source->profile_blocks)
        return;
    counter_source->profile_blocks(writer->regions, write_profile);
    writer->blocks_ns = now_ns;
}

static void write_switches(void)
{
    for (struct cap_switch change; switches_take(&change);) {
        uint8_t *at = member_begin_chunk(TRACE_CHUNK_SWITCH, 5 * VARINT_MAX_BYTES);
        at = varint_put(varint_put(at, change.start_ns), change.duration_ns);
        at = varint_put(varint_put(at, change.asked_khz), change.granted.min_khz);
        member_end_chunk(varint_put(at, change.granted.max_khz));
    }
}

static void write_sample_sum(const struct sample_sum *sum)
{
    unsigned module = write_module(sum->module);
    uint8_t *at = member_begin_chunk(TRACE_CHUNK_SAMPLES, DEFINITION_MAX);
    at = varint_put(varint_put(varint_put(at, sum->region), module), sum->address);
    member_end_chunk(varint_put(varint_put(varint_put(at, sum->kind), sum->count), sum->latency));
}

/* Only when the run has grown by half, so that their size follows the logarithm of its length. */
static void write_samples(struct thread *threads, uint64_t now_ns, bool complete)
{
    for (struct thread *thread = threads; thread; thread = thread->older)
        lines_collect(&thread->lines);
    if (complete || now_ns - writer->samples_ns >= writer->samples_ns / 2) {
        sample_table_take(writer->regions, write_sample_sum);
        writer->samples_ns = now_ns;
    }
}

struct progress {
    uint64_t lost_events;
    unsigned open_calls;
    uint8_t *open_calls_end;
};

static void add_progress(struct progress *progress, const struct thread *thread)
{
    progress->lost_events += thread->events.lost_events;
    unsigned depth = thread->depth;
    for (const struct call *call = thread->calls; call < thread->calls + depth; call++) {
        unsigned region = call->region->id;
        if (region >= writer->regions || progress->open_calls == OPEN_CALLS_MAX)
            continue;
        uint8_t *at = varint_put(varint_put(progress->open_calls_end, region), call->start_ns);
        progress->open_calls_end = varint_put(varint_put(at, call->threads), call->nested);
        progress->open_calls++;
    }
}

static void write_progress(const struct progress *progress, uint64_t now_ns)
{
    size_t size = progress->open_calls_end - writer->open_calls;
    uint8_t *at = member_begin_chunk(TRACE_CHUNK_PROGRESS, 3 * VARINT_MAX_BYTES + size);
    at = varint_put(varint_put(at, now_ns), progress->lost_events);
    member_end_chunk(mempcpy(varint_put(at, progress->open_calls), writer->open_calls, size));
    writer->progress_ns = now_ns;
}

static bool traffic_is_due(uint64_t now_ns)
{
    uint64_t since_ns = now_ns - writer->traffic_ns;
    return since_ns >= traffic_interval_ns || since_ns >= writer->traffic_ns / 2;
}

int trace_writer_flush(bool complete)
{
    /* In this order, every event's region is defined, and no call is both joined and open. */
    struct thread *threads = thread_newest();
    for (struct thread *thread = threads; thread; thread = thread->older)
        thread->events.offered = thread->events.written;
    write_new_info();
    write_new_regions();
    write_switches();
    bool active = false;
    struct progress progress = {.open_calls_end = writer->open_calls};
    for (struct thread *thread = threads; thread; thread = thread->older) {
        active |= write_events(thread);
        add_progress(&progress, thread);
    }

    uint64_t now_ns = clock_now_ns() - process_origin_ns;
    writer->traffic_is_stale |= active && counter_source && counter_source->estimate_traffic;
    if (writer->traffic_is_stale && (complete || traffic_is_due(now_ns))) {
        write_traffic();
        writer->traffic_is_stale = false;
        writer->traffic_ns = now_ns;
    }
    write_blocks_if_due(complete, now_ns);
    if (lines_are_sampled)
        write_samples(threads, now_ns, complete);
    if (active || complete || progress.open_calls ||
        now_ns - writer->progress_ns >= idle_progress_ns)
        write_progress(&progress, now_ns);
    if (complete)
        member_end_chunk(member_begin_chunk(TRACE_CHUNK_END, 0));

    int result = member_finish();
    if (result < 0)
        log_warning_later("cannot write %s: %s; profiling stopped there", trace_file_path(),
                          strerrordesc_np(-result));
    return result;
}
