#include "analysis/report/process.h"

#include "analysis/memory.h"
#include "analysis/order.h"
#include "analysis/trace/walk.h"
#include "preload/platform/clock.h"
#include "preload/platform/sysfs.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The time that counting adds to nested regions cannot be taken off the region around them. */
static const double tolerable_enclosed_share = 0.1;

struct sources {
    const char *flops, *bytes; /* NULL for none */
    bool by_coverage;          /* each figure is known only where the trace says that it is */
};

static bool is(const char *source, const char *name)
{
    return source && strcmp(source, name) == 0;
}

static const char *keep_source(struct text_list *labels, const char *source)
{
    if (!source)
        return NULL;
    size_t position = text_list_intern(labels, source);
    return labels->items[position];
}

static void take_flops(struct counts *counts, const struct summary_region *region)
{
    const double *counters = region->counters;
    double unsorted = counters[TRACE_UNSORTED_FLOPS];
    const double of_any_width[TRACE_PRECISIONS] = {
        [TRACE_DOUBLE] = counters[TRACE_DOUBLE_FLOPS],
        [TRACE_SINGLE] = counters[TRACE_SINGLE_FLOPS],
    };
    counts->flops = unsorted;
    counts->narrow_flops = unsorted > 0 ? NAN : 0;
    for (size_t precision = 0; precision < TRACE_PRECISIONS; precision++) {
        double sum = of_any_width[precision];
        bool has_widths = unsorted == 0 && sum == 0;
        for (size_t width = 0; width < TRACE_WIDTHS; width++) {
            double flops = counters[trace_flop_counter(precision, width)];
            counts->flops_by[precision][width] = has_widths ? flops : NAN;
            sum += flops;
        }
        counts->flops += sum;
        if (precision == TRACE_SINGLE || precision == TRACE_HALF)
            counts->narrow_flops += sum;
    }
}

/* A PMU counts loads and stores but not their sizes, so L1 stays unknown. */
static void take_pmu_bytes(struct counts *counts, const struct summary_region *region)
{
    if (hardware_covers(region, TRACE_FIGURE_L2))
        counts->bytes[LEVEL_L2] = region->counters[TRACE_L2_BYTES];
    if (hardware_covers(region, TRACE_FIGURE_LLC))
        counts->bytes[LEVEL_LLC] = region->counters[TRACE_LLC_BYTES];
    if (hardware_covers(region, TRACE_FIGURE_DRAM))
        counts->bytes[LEVEL_DRAM] = region->counters[TRACE_DRAM_BYTES];
}

static void take_bytes(struct counts *counts, const struct summary_region *region)
{
    const struct trace_traffic *traffic = &region->traffic;
    counts->bytes[LEVEL_L1] = region->counters[TRACE_L1_BYTES];
    if (is(counts->bytes_source, SOURCE_SIMULATED) && !region->has_traffic &&
        counts->bytes[LEVEL_L1] > 0)
        return;
    counts->bytes[LEVEL_L2] = region->counters[TRACE_L2_BYTES] + (double)traffic->l2_bytes;
    counts->bytes[LEVEL_LLC] = region->counters[TRACE_LLC_BYTES] + (double)traffic->llc_bytes;
    counts->bytes[LEVEL_DRAM] = region->counters[TRACE_DRAM_BYTES] + (double)traffic->dram_bytes;
    counts->accesses = (double)traffic->accesses;
    counts->simulated_accesses = (double)traffic->simulated_accesses;
}

static struct counts counts_of(const struct summary_region *region, const struct sources *sources,
                               const struct hardware_figures *hardware)
{
    struct counts counts = counts_unknown();
    counts.flops_source = sources->flops;
    counts.bytes_source = counts.cache_source = sources->bytes;
    if (sources->by_coverage && !hardware_covers(region, TRACE_FIGURE_FLOPS))
        counts.flops_source = NULL;
    if (counts.flops_source)
        take_flops(&counts, region);
    counts.instructions = is(sources->flops, SOURCE_SOFTWARE) ? region->counters[TRACE_INSTRUCTIONS]
                                                              : hardware->instructions;
    if (sources->bytes)
        (sources->by_coverage ? take_pmu_bytes : take_bytes)(&counts, region);
    if (hardware->controller_seconds > 0) {
        counts.bytes_source = SOURCE_CONTROLLER;
        counts.bytes[LEVEL_DRAM] = hardware->controller_bytes;
    }
    memcpy(counts.misses, &region->counters[TRACE_MISSED_CODE], sizeof counts.misses);
    counts.cut_short = region->unfinished_calls > 0 && counts_known(&counts);
    return counts;
}

static struct native_time native_time_of(const struct summary_region *region)
{
    struct thread_effort *efforts = allocate_zeroed(region->thread_count, sizeof *efforts);
    for (size_t i = 0; i < region->thread_count; i++)
        efforts[i] = region->threads[i].effort;
    struct native_time time = native_time_estimate(region->wall_ns, efforts, region->thread_count);
    free(efforts);
    if (region->enclosed_ns > tolerable_enclosed_share * time.ns)
        time.estimated = false;
    return time;
}

static struct timing timing_of(const struct summary_region *region, bool slowed)
{
    struct native_time time = {.ns = region->wall_ns};
    enum time_source source = TIME_MEASURED;
    if (slowed) {
        time = native_time_of(region);
        source = time.estimated ? TIME_ESTIMATED : TIME_INSTRUMENTED;
    }
    struct timing timing = {
        .top_level_seconds = region->top_level_ns / NS_PER_SECOND,
        .enclosed_seconds = region->enclosed_ns / NS_PER_SECOND,
    };
    timing.seconds_by_source[source] = time.ns / NS_PER_SECOND;
    if (region->wall_ns > 0)
        timing.top_level_seconds *= time.ns / region->wall_ns;
    return timing;
}

static struct figures figures_of(const struct summary_region *region, struct sources sources,
                                 struct hardware_figures hardware)
{
    if (region->entry.flags & TRACE_REGION_UNCOUNTED)
        sources = (struct sources){0};
    bool slowed = is(sources.flops, SOURCE_SOFTWARE) || is(sources.bytes, SOURCE_SIMULATED);
    struct figures figures = {
        .calls = (double)region->calls,
        .unfinished_calls = (double)region->unfinished_calls,
        .threads = region->calls ? region->largest_team : region->thread_count,
        .timing = timing_of(region, slowed),
        .counts = counts_of(region, &sources, &hardware),
        .hardware = hardware,
    };
    for (size_t i = 0; i < region->thread_count; i++) {
        const struct thread_effort *effort = &region->threads[i].effort;
        double ns = slowed ? native_time_estimate(effort->busy_ns, effort, 1).ns : effort->busy_ns;
        *APPEND(figures.by_thread, figures.thread_count) = (struct thread_figures){
            ns / NS_PER_SECOND, figures.counts.flops_source ? region->threads[i].flops : NAN};
    }
    return figures;
}

static char *command_of(const struct trace_summary *summary)
{
    const struct text_list *words = &summary->arguments;
    char *command = copy_text(words->count ? words->items[0] : summary->info[INFO_PROGRAM]);
    for (size_t i = 1; i < words->count && strlen(command) < TRACE_STRING_MAX; i++)
        append_text(&command, " %s", words->items[i]);
    return command;
}

static struct process describe(const struct trace_summary *summary)
{
    char *const *info = summary->info;
    struct process process = {
        .program = copy_text(info[INFO_PROGRAM]),
        .command = command_of(summary),
        .host.cpus = strtoul(info[INFO_CPUS], NULL, 10),
        .allowed_cpus = cpu_list_count(info[INFO_ALLOWED_CPUS]),
        .rank =
            isdigit((unsigned char)*info[INFO_RANK]) ? strtol(info[INFO_RANK], NULL, 10) : NO_RANK,
        .started_ns = strtoull(info[INFO_STARTED], NULL, 10),
    };
    process.ended_ns = process.started_ns + summary->length_ns;
    snprintf(process.host.name, sizeof process.host.name, "%s", info[INFO_HOST]);
    snprintf(process.host.cpu, sizeof process.host.cpu, "%s", info[INFO_CPU]);
    snprintf(process.host.caches, sizeof process.host.caches, "%s", info[INFO_CACHES]);
    snprintf(process.simulated_caches, sizeof process.simulated_caches, "%s",
             info[INFO_MODEL_CACHES]);
    return process;
}

static int compare_constructs(const void *one, const void *other)
{
    const struct process_region *a = one, *b = other;
    return ORDER(a->construct, b->construct);
}

/* Sorts the regions and adds up those of one construct. */
static void merge_regions(struct process *process)
{
    struct process_region *regions = process->regions;
    if (!regions)
        return;
    qsort(regions, process->region_count, sizeof *regions, compare_constructs);
    size_t last = 0;
    for (size_t i = 1; i < process->region_count; i++) {
        if (regions[i].construct == regions[last].construct) {
            figures_add(&regions[last].figures, &regions[i].figures);
            free(regions[i].figures.by_thread);
        } else {
            regions[++last] = regions[i];
        }
    }
    process->region_count = last + 1;
}

void process_from_trace(struct process *process, const struct trace_summary *summary,
                        struct catalog *catalog, struct text_list *labels)
{
    struct sources sources = {keep_source(labels, summary_source(summary, INFO_FLOPS_SOURCE)),
                              keep_source(labels, summary_source(summary, INFO_BYTES_SOURCE)),
                              *summary->info[INFO_PMU_PRESET] != '\0'};
    *process = describe(summary);
    process->counted = sources.flops || sources.bytes || sources.by_coverage;
    for (size_t i = 0; i < summary->notes.count; i++)
        text_list_add(&process->notes, "%s", summary->notes.items[i]);
    double outside_ns = (double)summary->length_ns;
    for (size_t i = 0; i < summary->region_count; i++) {
        const struct summary_region *region = &summary->regions[i];
        if (!summary_region_ran(region))
            continue;
        *APPEND(process->regions, process->region_count) = (struct process_region){
            summary_construct(summary, region, catalog),
            figures_of(region, sources, hardware_figures_of(summary, region, labels))};
        process->counted |= region->counters[TRACE_CONTROLLER_NS] > 0;
        outside_ns -= region->top_level_ns;
    }
    process->seconds_outside = fmax(0, outside_ns) / NS_PER_SECOND;
    merge_regions(process);
}

void process_from_csv(struct process *process, const struct region_csv *csv, const char *path,
                      struct catalog *catalog)
{
    *process = (struct process){
        .program = copy_text(path),
        .command = copy_text(path),
        .rank = NO_RANK,
        .counted = true,
        .seconds_outside = NAN,
    };
    for (const struct csv_region *row = csv->regions; row < csv->regions + csv->count; row++) {
        struct figures figures = {
            .calls = NAN,
            .threads = row->threads,
            .uncore_ghz = row->uncore_ghz,
            .timing = {.seconds_by_source[TIME_FROM_CSV] = row->seconds,
                       .top_level_seconds = row->seconds},
            .counts = counts_unknown(),
            .hardware = hardware_unknown(),
        };
        figures.counts.flops = row->flops;
        figures.counts.flops_source = isnan(row->flops) ? NULL : SOURCE_CSV;
        figures.counts.bytes[LEVEL_LLC] = row->llc_bytes;
        figures.counts.bytes[LEVEL_DRAM] = row->dram_bytes;
        figures.counts.bytes_source = isnan(row->dram_bytes) ? NULL : SOURCE_CSV;
        *APPEND(process->regions, process->region_count) =
            (struct process_region){catalog_add_name(catalog, row->name), figures};
    }
}

struct process_region *process_region(const struct process *process, size_t construct)
{
    struct process_region key = {.construct = construct};
    if (!process->regions)
        return NULL;
    return bsearch(&key, process->regions, process->region_count, sizeof key, compare_constructs);
}

void process_free(struct process *process)
{
    for (size_t i = 0; i < process->region_count; i++)
        free(process->regions[i].figures.by_thread);
    free(process->regions);
    free(process->program);
    free(process->command);
    text_list_free(&process->notes);
}

void processes_free(struct processes *processes)
{
    for (size_t i = 0; i < processes->count; i++)
        process_free(&processes->items[i]);
    free(processes->items);
}
