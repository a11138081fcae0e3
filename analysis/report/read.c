/* Reads traces, folders of traces and region CSVs into a report, and notes what its figures may get
 * wrong. */
#include "analysis/base/memory.h"
#include "analysis/base/text.h"
#include "analysis/csv/region_csv.h"
#include "analysis/report/caps.h"
#include "analysis/report/governor.h"
#include "analysis/report/merge.h"
#include "analysis/report/outside.h"
#include "analysis/report/process.h"
#include "analysis/report/report.h"
#include "analysis/report/traced_outside.h"
#include "analysis/report/traced_parts.h"
#include "analysis/trace/load.h"
#include "microbench/profile/machine_cache.h"
#include "preload/shared/base/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Notes and warnings about what the merged processes may get wrong. */

static void warn_of_gap(struct report *report, const struct report_region *region)
{
    unsigned gaps = region->total.hardware.gaps;
    bool lacks_flops = gaps >> TRACE_FIGURE_FLOPS & 1;
    const char *cause =
        region->total.hardware.multiplexed_seconds > 0
            ? "waiting for their turn, or cut off); UCPROF_FIGURES=flops,dram needs fewer "
              "counters, and UCPROF_COUNTERS=software none"
            : "on an E-core, cut off, or as another warning says); UCPROF_COUNTERS=software needs "
              "no counters";
    if (gaps && report_region_is_notable(report, region))
        text_list_add(
            &report->warnings, "%s: %s unknown, because the counters missed a part of it (%s",
            region->construct->title, lacks_flops ? "its FLOPs are" : "some figures are", cause);
}

static void note_once(struct report *report, bool applies, const char *text)
{
    if (applies)
        text_list_intern(&report->notes, text);
}

static void note_methods(struct report *report, const struct report_region *region)
{
    const struct hardware_figures *hardware = &region->total.hardware;
    const double least_flops_per_instruction = 0.05;
    const struct counts *counts = &region->total.counts;
    const char *cache_source = counts->cache_source;
    bool from_controllers = hardware->controller_seconds > 0;
    note_once(report, hardware->multiplexed_seconds > 0,
              "Hardware counters were multiplexed: their counts are scaled up from the time that "
              "they ran. UCPROF_FIGURES=flops,dram needs fewer of them.");
    note_once(report,
              strcmp(counts->flops_source ?: "", SOURCE_PMU) == 0 &&
                  counts->flops <= least_flops_per_instruction * fmax(0, counts->instructions) &&
                  report_region_is_notable(report, region),
              "Some regions have next to no FLOPs. The PMU's events miss integer dot products and "
              "AMX, which UCPROF_COUNTERS=software counts.");
    note_once(report, hardware->dram_lacks_writes,
              "DRAM bytes from the cores' counters are an estimate that lacks write-backs, so "
              "intensities are too high.");
    note_once(
        report, hardware->controller_measured_seconds < hardware->controller_seconds,
        "The memory controllers counted for a part of the time only, and their bytes are scaled "
        "up to the rest.");
    note_once(report,
              from_controllers && cache_source && strcmp(cache_source, SOURCE_SIMULATED) == 0,
              "The memory controllers' bytes include the software source's own traffic; the bytes "
              "of the caches are simulated.");
    note_once(report, from_controllers && cache_source && strcmp(cache_source, SOURCE_PMU) == 0,
              "DRAM bytes are the memory controllers'; the bytes of the caches are from the cores' "
              "counters.");
    note_once(
        report, !isnan(hardware->energy.package_joules),
        "Energy is measured by RAPL, for whole packages. Calls of less than 5 ms are pooled (~) "
        "and share it by their times.");
    note_once(report,
              (from_controllers || !isnan(hardware->energy.package_joules)) &&
                  region->ranks.count > region->ranks.hosts,
              "Ranks share their host's memory controllers and energy counters, which count once a "
              "host, with whatever the other ranks did meanwhile.");
}

/* Says which hardware counts are scaled, shared with other work, incomplete or missing. */
static void hardware_caveats_add(struct report *report)
{
    for (size_t i = 0; i < report->region_count; i++) {
        warn_of_gap(report, &report->regions[i]);
        note_methods(report, &report->regions[i]);
    }
}

static const char *const miss_reasons[TRACE_COUNTERS] = {
    [TRACE_MISSED_CODE] = "it reached code that cannot be translated",
    [TRACE_MISSED_JUMP] = "a signal handler left by a jump",
    [TRACE_MISSED_TASKS] = "tasks may have run after counting ended",
    [TRACE_MISSED_MEMORY] = "ucprof ran out of memory",
};

static void warn_of_gaps(struct text_list *warnings, const struct report_region *region)
{
    const char *name = region->construct->title;
    if (region->total.counts.misses[MISS_FILTERED] > 0)
        text_list_add(warnings,
                      "%s is only partly counted, so its FLOPs and bytes are too low: a filter "
                      "leaves out some of its phases or callers",
                      name);
    if (region->total.counts.misses[MISS_UNSAMPLED] > 0)
        text_list_add(
            warnings,
            "%s is only partly counted, so its FLOPs and bytes are too low: the budget "
            "ran out where counting could not begin again; raise --budget or leave it out",
            name);
    if (counts_have_tiles(&region->total.counts))
        text_list_add(warnings,
                      "%s is only partly counted, so its FLOPs and bytes are too low: AMX's "
                      "products are shown apart, and what its tiles load and store is not counted",
                      name);
    for (size_t kind = 0; kind < MISS_FILTERED; kind++) {
        double count = region->total.counts.misses[kind];
        if (count > 0)
            text_list_add(warnings,
                          "%s is only partly counted, so its FLOPs and bytes are too low: %s (%.0f "
                          "time%s)",
                          name, miss_reasons[TRACE_MISSED_CODE + kind], count, plural(count));
    }
    double unfinished = region->total.unfinished_calls;
    if (unfinished > 0)
        text_list_add(warnings, "%s has %.0f unfinished call%s, counted up to the end of the trace",
                      name, unfinished, plural(unfinished));
}

static void warn_of_unlike_hosts(struct report *report, const struct processes *processes)
{
    for (size_t i = 0; i < processes->count; i++) {
        const struct host *host = &processes->items[i].host;
        if (*host->cpu && !same_kind_of_machine(host, &report->host)) {
            text_list_add(&report->warnings,
                          "%s and %s are different kinds of machine, but share one set of roofs "
                          "here; report their traces apart",
                          report->host.name, host->name);
            return;
        }
    }
}

/* In a short run, even threads that are free to move may all stay on one CPU. */
static void warn_of_crowded_ranks(struct report *report, const struct processes *processes)
{
    for (size_t i = 0; i < processes->count; i++) {
        const struct process *process = &processes->items[i];
        unsigned cpus = process->allowed_cpus, threads = process->largest_team;
        bool is_long = process->ended_ns - process->started_ns >= NS_PER_SECOND;
        if (process->rank != NO_RANK && is_long && cpus > 0 && cpus < threads &&
            cpus < process->host.cpus) {
            text_list_add(&report->warnings,
                          "rank %ld ran %u threads on %u CPU%s; give each rank a core a thread "
                          "(mpirun --map-by slot:PE=%u, srun --cpus-per-task=%u)",
                          process->rank, threads, cpus, plural(cpus), threads, threads);
            return;
        }
    }
}

static void warn_of_crowded_counting(struct report *report, const struct processes *processes)
{
    for (size_t i = 0; i < processes->count; i++) {
        if (processes->items[i].is_crowded) {
            text_list_add(
                &report->warnings,
                "regions ran on more threads than CPUs, so the cost of counting cannot be "
                "taken off, and their times are upper bounds; use fewer threads, or "
                "'ucprof run --two-pass'");
            return;
        }
    }
}

/* Once for each reason, with the longest region that has it. */
static void note_missing_counts(struct report *report)
{
    for (enum count_gap gap = GAP_NONE + 1; gap < COUNT_GAPS; gap++) {
        const struct report_region *first = NULL;
        size_t count = 0;
        for (size_t i = 0; i < report->region_count; i++)
            if (report->regions[i].total.counts.gap == gap && !count++)
                first = &report->regions[i];
        if (first)
            text_list_add(&report->notes, "%s has no %s: %s. Regions like it: %zu.",
                          first->construct->title, gap == GAP_UNSAMPLED ? "counts" : "traffic",
                          count_gap_reasons[gap], count - 1);
    }
}

static void warn_of_repeats(struct report *report, const struct processes *processes)
{
    const struct process *first = processes->items, *other_program = NULL, *other_team = NULL;
    text_list_add(&report->notes,
                  "Of the %u processes, some ran one after another: their calls, times and counts "
                  "are added up. Name single traces to see one run.",
                  report->process_count);
    for (const struct process *other = first; other < first + processes->count; other++) {
        if (other->rank_index != first->rank_index)
            continue;
        if (strcmp(other->program, first->program) != 0)
            other_program = other_program ?: other;
        else if (other->largest_team != first->largest_team)
            other_team = other_team ?: other;
    }
    if (other_program)
        text_list_add(&report->warnings,
                      "runs of different programs are added up, such as %s and %s; to see one, "
                      "name its trace, or give each its own folder with 'ucprof run -o DIR'",
                      first->program, other_program->program);
    if (other_team)
        text_list_add(&report->warnings,
                      "runs with %u and with %u threads are added up; report their traces apart",
                      first->largest_team, other_team->largest_team);
}

/* A process whose launcher does not tell it of its neighbours takes the LLC for its own. */
static void warn_of_shared_llc(struct report *report, const struct process *process)
{
    unsigned sharers = (report->rank_count + report->host_count - 1) / report->host_count;
    struct caches caches, real;
    struct failure ignored;
    if (sharers < 2 || caches_parse(&caches, process->simulated_caches, &ignored) < 0 ||
        caches_parse(&real, process->host.caches, &ignored) < 0 || caches.count != real.count ||
        caches.level[caches.count - 1].bytes != real.level[real.count - 1].bytes)
        return;
    caches_share_llc(&caches, sharers);
    char setting[CACHES_TEXT_SIZE];
    caches_format(&caches, setting);
    text_list_add(&report->warnings,
                  "%u processes shared a host, but each simulated a whole LLC, so DRAM bytes may "
                  "be too low; if they share one, UCPROF_CACHE=%s gives each its part",
                  sharers, setting);
}

static void pass_on_notes(struct report *report, const struct processes *processes)
{
    for (size_t i = 0; i < processes->count; i++) {
        const struct text_list *notes = &processes->items[i].notes;
        for (size_t j = 0; j < notes->count && report->notes.count < SUMMARY_REPEATS_MAX; j++)
            text_list_intern(&report->notes, notes->items[j]);
    }
}

static void caveats_add(struct report *report, const struct processes *processes)
{
    for (size_t i = 0; i < report->region_count; i++)
        warn_of_gaps(&report->warnings, &report->regions[i]);
    hardware_caveats_add(report);
    pass_on_notes(report, processes);
    warn_of_unlike_hosts(report, processes);
    warn_of_crowded_ranks(report, processes);
    warn_of_crowded_counting(report, processes);
    note_missing_counts(report);
    warn_of_shared_llc(report, processes->items);
    if (report->process_count > report->rank_count && !isnan(report->seconds_outside))
        warn_of_repeats(report, processes);
}

/* Reading. */

static const char gzip_magic[] = "\x1f\x8b";

enum {
    READ_AHEAD = 3, /* traces */
    FEWEST_TO_READ_AHEAD = 16,
};

struct inputs {
    struct report *report;
    struct processes *processes;
    void *seen_files, *seen_warnings; /* trees for tsearch */
};

static int compare_texts(const void *one, const void *other)
{
    return strcmp(one, other);
}

static bool is_new(void **seen, const char *text)
{
    if (tfind(text, seen, compare_texts))
        return false;
    must_have(tsearch(copy_text(text), seen, compare_texts));
    return true;
}

static bool is_new_file(struct inputs *inputs, const char *path)
{
    char real_path[PATH_MAX];
    return !realpath(path, real_path) || is_new(&inputs->seen_files, real_path);
}

static void note_truncation(struct report *report, const char *path, const char *fault)
{
    report->truncated = true;
    text_list_add(&report->gaps, "%s %s", path, fault);
}

static void pass_on_warnings(struct inputs *inputs, const struct trace_summary *summary,
                             const char *path)
{
    struct text_list *warnings = &inputs->report->warnings;
    double seconds = (double)summary->length_ns / NS_PER_SECOND;
    if (summary->ending.damage)
        text_list_add(warnings, "%s is damaged: %s; only its first %.3f s are reported", path,
                      summary->ending.damage, seconds);
    else if (!summary->ending.complete)
        text_list_add(warnings,
                      "%s is incomplete: its process was killed or still runs, or the file was "
                      "cut; only its first %.3f s are reported",
                      path, seconds);
    if (summary->lost_events)
        text_list_add(warnings, "%s lost %" PRIu64 " events, so its totals are too low", path,
                      summary->lost_events);
    if (!summary->ending.complete || summary->lost_events)
        note_truncation(inputs->report, path, "holds only a part of its run");
    for (size_t i = 0; i < summary->warnings.count; i++)
        if (is_new(&inputs->seen_warnings, summary->warnings.items[i]))
            text_list_add(warnings, "%s: %s", path, summary->warnings.items[i]);
}

/* Frees the summary. */
static void add_trace(struct inputs *inputs, struct trace_summary *summary, const char *path)
{
    struct report *report = inputs->report;
    struct catalog *catalog = report->catalog;
    struct process *process = APPEND(inputs->processes->items, inputs->processes->count);
    struct process_rows rows = {0};
    pass_on_warnings(inputs, summary, path);
    process_from_trace(process, &rows, summary, catalog, &report->labels);
    traced_outside_add(process, &rows, summary, catalog, &report->labels);
    struct scope_constructs *constructs = scope_constructs_find(summary, catalog);
    traced_parts_add(&rows, summary, constructs, catalog, &report->labels);
    process_keep_rows(process, &rows, catalog);
    loop_store_add(&report->loops, summary, constructs, catalog);
    governor_report_add(&report->governor, summary, constructs, catalog);
    free(constructs);
    caps_note_clocks(report, summary);
    line_table_add(&report->lines, summary, catalog);
    trace_summary_free(summary);
}

static int read_trace(struct inputs *inputs, FILE *file, const char *path, struct failure *failure)
{
    struct trace_summary summary;
    int result =
        trace_summarize_within(&summary, file, path, inputs->report->inputs.within, failure);
    if (result == 0)
        add_trace(inputs, &summary, path);
    return result;
}

static int read_csv(struct inputs *inputs, const char *path, struct failure *failure)
{
    struct region_csv csv;
    int result = region_csv_load(&csv, path, failure);
    if (result < 0)
        return result;
    struct processes *processes = inputs->processes;
    process_from_csv(APPEND(processes->items, processes->count), &csv, path,
                     inputs->report->catalog);
    region_csv_free(&csv);
    return 0;
}

/* A pipe cannot be looked into and then read again, so it holds a trace only if it is named so. */
static bool is_for_trace_reader(FILE *file, const char *path)
{
    char start[sizeof TRACE_MAGIC] = "";
    if (has_trace_suffix(path))
        return true;
    return pread(fileno(file), start, sizeof start - 1, 0) > 0 &&
           (strncmp(start, gzip_magic, strlen(gzip_magic)) == 0 || strcmp(start, TRACE_MAGIC) == 0);
}

static int fail_to_read(struct failure *failure, const char *path, int error)
{
    return fail(failure, error, "cannot read %s: %s; %s", path, strerror(error),
                error == EACCES ? "ask its owner for access"
                                : "name a trace, a folder of traces or a region CSV");
}

static int read_file(struct inputs *inputs, const char *path, struct failure *failure)
{
    if (!is_new_file(inputs, path))
        return 0;
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_to_read(failure, path, errno);
    int result = is_for_trace_reader(file, path) ? read_trace(inputs, file, path, failure)
                                                 : read_csv(inputs, path, failure);
    fclose(file);
    return result;
}

/* Opening a pipe that nobody asked for could block for ever. */
static int read_listed_file(struct inputs *inputs, const char *path, struct failure *failure)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(failure, EINVAL, "%s: not a regular file; move it out of the folder", path);
    return read_file(inputs, path, failure);
}

/* Half of the time of a report on many ranks goes into unpacking their traces, which threads can do
 * ahead. What they leave, or fail at, is read in its turn. */
struct read_ahead {
    const char *path, *within;
    pthread_t thread;
    bool is_started, has_summary;
    struct trace_summary summary;
};

static void *summarize_ahead(void *argument)
{
    struct read_ahead *ahead = argument;
    struct failure ignored;
    FILE *file = fopen(ahead->path, "re");
    if (!file)
        return NULL;
    ahead->has_summary =
        trace_summarize_within(&ahead->summary, file, ahead->path, ahead->within, &ignored) == 0;
    fclose(file);
    return NULL;
}

static void start_reading(struct read_ahead *ahead, const struct text_list *paths, size_t number,
                          const char *within)
{
    /* Several summaries of larger traces would take much memory. */
    const off_t largest_bytes = 4 << 20;
    const char *path = paths->items[number];
    struct stat status;
    *ahead = (struct read_ahead){.path = path, .within = within};
    ahead->is_started = paths->count >= FEWEST_TO_READ_AHEAD && has_trace_suffix(path) &&
                        stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                        status.st_size <= largest_bytes &&
                        pthread_create(&ahead->thread, NULL, summarize_ahead, ahead) == 0;
}

static int finish_reading(struct inputs *inputs, struct read_ahead *ahead, struct failure *failure)
{
    if (ahead->is_started)
        pthread_join(ahead->thread, NULL);
    if (!ahead->has_summary)
        return read_listed_file(inputs, ahead->path, failure);
    if (is_new_file(inputs, ahead->path))
        add_trace(inputs, &ahead->summary, ahead->path);
    else
        trace_summary_free(&ahead->summary);
    return 0;
}

static int read_listed_files(struct inputs *inputs, const struct text_list *paths,
                             struct failure *failure)
{
    struct report *report = inputs->report;
    struct read_ahead ahead[READ_AHEAD];
    int result = -ENOENT;
    for (size_t i = 0, started = 0; i < paths->count; i++) {
        for (; started < paths->count && started < i + READ_AHEAD; started++)
            start_reading(&ahead[started % READ_AHEAD], paths, started, report->inputs.within);
        if (finish_reading(inputs, &ahead[i % READ_AHEAD], failure) == 0) {
            result = 0;
        } else {
            text_list_add(&report->warnings, "left out of the totals: %s", failure->text);
            note_truncation(report, paths->items[i], "cannot be read");
        }
    }
    return result;
}

static int read_folder(struct inputs *inputs, const char *folder, struct failure *failure)
{
    struct text_list paths = {0};
    int result = trace_folder_list(folder, &paths);
    if (result < 0)
        result = fail_to_read(failure, folder, -result);
    else if (paths.count > 0)
        result = read_listed_files(inputs, &paths, failure);
    else
        result = fail(failure, ENOENT,
                      "%s holds no traces (*" TRACE_SUFFIX "); make one with 'ucprof run -- "
                      "PROGRAM'",
                      folder);
    text_list_free(&paths);
    return result;
}

static int read_named(struct inputs *inputs, const struct text_list *paths, struct failure *failure)
{
    int result = 0;
    for (size_t i = 0; i < paths->count && result == 0; i++) {
        struct stat status;
        if (stat(paths->items[i], &status) == 0 && S_ISDIR(status.st_mode))
            result = read_folder(inputs, paths->items[i], failure);
        else
            result = read_file(inputs, paths->items[i], failure);
    }
    return result;
}

/* Returns 0 or -errno. */
static int inputs_read(struct report *report, const struct report_inputs *wanted,
                       struct processes *processes, struct failure *failure)
{
    struct inputs inputs = {.report = report, .processes = processes};
    int result = wanted->are_listed ? read_listed_files(&inputs, &wanted->paths, failure)
                                    : read_named(&inputs, &wanted->paths, failure);
    tdestroy(inputs.seen_files, free);
    tdestroy(inputs.seen_warnings, free);
    return result;
}

int report_read(struct report *report, const struct report_inputs *inputs, struct failure *failure)
{
    *report = (struct report){.inputs = *inputs};
    report->catalog = catalog_new(inputs->debug_folder, &report->warnings);
    struct processes processes = {0};
    int result = inputs_read(report, inputs, &processes, failure);
    if (result == 0 && processes.count > 0) {
        merge_processes(report, &processes);
        result = outside_conclude(report, &processes, failure);
        caveats_add(report, &processes);
        line_table_warn(&report->lines, &report->warnings);
    }
    processes_free(&processes);
    return result;
}
