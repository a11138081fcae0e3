#include "analysis/formats/html/history.h"

#include "analysis/memory.h"
#include "analysis/trace/walk.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    struct trace_region region;
    bool looked_up;
    struct call_history *calls; /* NULL when its region is not wanted */
};

/* Of one trace. */
struct reading {
    const struct report *report;
    size_t count;
    struct call_history *regions;
    struct text_list arguments, module_paths, module_build_ids;
    uint64_t started_ns;
    bool slowed;
    size_t entry_count;
    struct entry *entries;
};

static void visit_info(void *context, const char *key, const char *value)
{
    struct reading *reading = context;
    if (strcmp(key, "started") == 0)
        reading->started_ns = strtoull(value, NULL, 10);
    else if (strcmp(key, "argument") == 0 && reading->arguments.count < SUMMARY_REPEATS_MAX)
        text_list_add(&reading->arguments, "%s", value);
    else if (strncmp(key, "source.", strlen("source.")) == 0)
        reading->slowed |=
            strcmp(value, SOURCE_SOFTWARE) == 0 || strcmp(value, SOURCE_SIMULATED) == 0;
}

static void visit_module(void *context, const struct trace_module *module)
{
    struct reading *reading = context;
    text_list_add(&reading->module_paths, "%s", module->path);
    text_list_add(&reading->module_build_ids, "%s", module->build_id);
}

static void visit_region(void *context, const struct trace_region *region)
{
    struct reading *reading = context;
    struct entry *entry = APPEND(reading->entries, reading->entry_count);
    entry->region = *region;
    entry->region.location = copy_text(region->location);
}

static void look_up(struct reading *reading, struct entry *entry)
{
    const struct report *report = reading->report;
    struct trace_module module = {reading->module_paths.items[entry->region.module],
                                  reading->module_build_ids.items[entry->region.module]};
    size_t number = catalog_find(report->catalog, &module, &entry->region, reading->started_ns);
    for (size_t i = 0; i < reading->count; i++) {
        if (report->regions[i].construct == catalog_construct(report->catalog, number)) {
            entry->calls = &reading->regions[i];
            entry->calls->slowed =
                reading->slowed && !(entry->region.flags & TRACE_REGION_UNCOUNTED);
        }
    }
    entry->looked_up = true;
}

static struct call_bin bin_sum(struct call_bin a, struct call_bin b)
{
    if (a.calls == 0 || b.calls == 0)
        return a.calls == 0 ? b : a;
    return (struct call_bin){a.calls + b.calls, a.total_ns + b.total_ns,
                             fmin(a.least_ns, b.least_ns), fmax(a.most_ns, b.most_ns),
                             a.end_sum_ns + b.end_sum_ns};
}

static void double_bin_width(struct call_history *history)
{
    struct call_bin *bins = history->bins;
    for (size_t i = 0; i < HISTORY_BINS; i++)
        bins[i] =
            2 * i < HISTORY_BINS ? bin_sum(bins[2 * i], bins[2 * i + 1]) : (struct call_bin){0};
    history->bin_ns *= 2;
}

static void add_call(struct call_history *history, const struct trace_event *call)
{
    double ns = (double)call->duration_ns;
    history->bin_ns = history->bin_ns ?: 1;
    while (call->end_ns / history->bin_ns >= HISTORY_BINS)
        double_bin_width(history);
    struct call_bin *bin = &history->bins[call->end_ns / history->bin_ns];
    *bin = bin_sum(*bin, (struct call_bin){1, ns, ns, ns, (double)call->end_ns});
    history->calls++;
    history->total_ns += ns;
}

static const char *visit_event(void *context, const struct trace_event *event)
{
    struct reading *reading = context;
    struct entry *entry = &reading->entries[event->region];
    if (event->flags & TRACE_EVENT_SHARE)
        return NULL;
    if (!entry->looked_up)
        look_up(reading, entry);
    if (entry->calls)
        add_call(entry->calls, event);
    return NULL;
}

static bool is_more_telling(const struct call_history *one, const struct call_history *other)
{
    if (one->calls == 0 || other->calls == 0)
        return one->calls > 0;
    return one->slowed == other->slowed ? one->total_ns > other->total_ns : other->slowed;
}

static void keep(struct history *history, const struct reading *reading)
{
    for (size_t i = 0; i < reading->count; i++)
        if (is_more_telling(&reading->regions[i], &history->regions[i]))
            history->regions[i] = reading->regions[i];
    history->has_slowed |= reading->slowed;
    history->has_unslowed |= !reading->slowed;
    for (size_t i = 0; history->arguments.count == i && i < reading->arguments.count; i++)
        text_list_add(&history->arguments, "%s", reading->arguments.items[i]);
}

/* The first reading has told of whatever is wrong with the file. */
static void read_file(struct history *history, const struct report *report, size_t count,
                      const char *path)
{
    static const struct trace_visitor visitor = {
        .info = visit_info, .module = visit_module, .region = visit_region, .event = visit_event};
    FILE *file = trace_open_again(path);
    if (!file)
        return;
    struct reading reading = {.report = report,
                              .count = count,
                              .regions = allocate_zeroed(count, sizeof *reading.regions)};
    struct trace_ending ending;
    struct failure failure;
    if (trace_read(file, path, &visitor, &reading, &ending, &failure) == 0)
        keep(history, &reading);
    fclose(file);
    for (size_t i = 0; i < reading.entry_count; i++)
        free((char *)reading.entries[i].region.location);
    free(reading.entries);
    free(reading.regions);
    text_list_free(&reading.arguments);
    text_list_free(&reading.module_paths);
    text_list_free(&reading.module_build_ids);
}

struct history history_read(const struct report *report, size_t count)
{
    struct history history = {.regions = allocate_zeroed(count, sizeof *history.regions)};
    const struct text_list *named = &report->inputs.paths;
    struct text_list files = {0};
    for (size_t i = 0; i < named->count; i++)
        trace_files_add(&files, named->items[i]);
    for (size_t i = 0; i < files.count; i++)
        read_file(&history, report, count, files.items[i]);
    text_list_free(&files);
    return history;
}

void history_free(struct history *history)
{
    text_list_free(&history->arguments);
    free(history->regions);
}
