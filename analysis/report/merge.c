#include "analysis/report/merge.h"

#include "analysis/base/memory.h"
#include "analysis/base/order.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Gives counted processes the measured times of uncounted runs of the same program and rank. */

struct join {
    struct report *report;
    struct processes *processes;
    bool *has_twin, *used; /* by uncounted process */
    bool *warned;          /* by construct */
    bool warned_of_commands;
};

static const struct construct *construct_of(const struct join *join, const struct process_row *row)
{
    return catalog_construct(join->report->catalog, row->construct);
}

static bool have_a_common_region(const struct join *join, const struct process *one,
                                 const struct process *other)
{
    for (size_t i = 0; i < one->rows.count; i++) {
        size_t construct = one->rows.items[i].construct;
        if (packed_rows_find(&other->rows, construct) &&
            (!one->has_regions ||
             catalog_construct(join->report->catalog, construct)->role == TRACE_ROLE_PARALLEL))
            return true;
    }
    return false;
}

static bool are_twins(const struct join *join, const struct process *counted,
                      const struct process *timed)
{
    return !timed->counted && counted->rank == timed->rank &&
           strcmp(counted->program, timed->program) == 0 &&
           have_a_common_region(join, counted, timed);
}

/* Prefers the same command line, then a run that is not yet taken, then the latest. */
static const struct process *choose_twin(struct join *join, const struct process *counted)
{
    const struct process *all = join->processes->items;
    size_t best = 0;
    int best_fit = -1;
    for (size_t i = 0; i < join->processes->count; i++) {
        if (!are_twins(join, counted, &all[i]))
            continue;
        join->has_twin[i] = true;
        int fit = 2 * (strcmp(counted->command, all[i].command) == 0) + !join->used[i];
        if (fit >= best_fit) {
            best = i;
            best_fit = fit;
        }
    }
    if (best_fit < 0)
        return NULL;
    join->used[best] = true;
    return &all[best];
}

static void warn_if_unlike(struct join *join, size_t construct, const struct figures *counted,
                           const struct figures *timed)
{
    if (join->warned[construct] ||
        catalog_construct(join->report->catalog, construct)->role != TRACE_ROLE_PARALLEL ||
        (counted->calls == timed->calls && counted->threads == timed->threads))
        return;
    join->warned[construct] = true;
    text_list_add(&join->report->warnings,
                  "%s: the runs that are joined differ (calls %.0f, threads %u with counts; calls "
                  "%.0f, threads %u without); repeat both with the same input and threads",
                  catalog_construct(join->report->catalog, construct)->title, counted->calls,
                  counted->threads, timed->calls, timed->threads);
}

static void take_times(struct figures *counted, const struct figures *timed, double factor)
{
    counted->threads = timed->threads;
    counted->timing = timed->timing;
    counted->system =
        (struct system_figures){factor * timed->system.page_faults, factor * timed->system.seconds,
                                timed->system.sampled_seconds};
    counted->hardware.energy = timed->hardware.energy;
    energy_scale(&counted->hardware.energy, factor);
    if (factor != 1) {
        double *seconds = counted->timing.seconds_by_source;
        seconds[TIME_ESTIMATED] += seconds[TIME_MEASURED];
        seconds[TIME_MEASURED] = 0;
        timing_scale(&counted->timing, factor);
    }
    for (size_t i = 0; i < counted->thread_count; i++)
        counted->by_thread[i].busy_seconds =
            i < timed->thread_count ? factor * timed->by_thread[i].busy_seconds : 0;
}

/* What has become of a region's time, and what the timed run has of each kind of its parts. */
struct joined_region {
    double calls_ratio, time_ratio; /* 0 if it is not joined */
    bool has_twins[CONSTRUCT_KINDS];
};

static void join_region(struct join *join, struct process_row *region,
                        const struct process_rows *timed, struct joined_region *joined)
{
    static const struct figures absent;
    const struct process_row *twin = rows_find(timed, region->construct);
    struct figures *figures = &region->figures;
    warn_if_unlike(join, region->construct, figures, twin ? &twin->figures : &absent);
    if (!twin || !(twin->figures.calls > 0 && figures->calls > 0))
        return;
    double seconds = timing_seconds(&figures->timing);
    bool is_parallel = construct_of(join, region)->role == TRACE_ROLE_PARALLEL;
    joined->calls_ratio = is_parallel ? figures->calls / twin->figures.calls : 1;
    take_times(figures, &twin->figures, joined->calls_ratio);
    joined->time_ratio = seconds > 0 ? timing_seconds(&figures->timing) / seconds : 0;
}

/* A part that the timed run lacks took no time to speak of, unless it lacks all of that kind. */
static void join_part(struct figures *figures, const struct process_row *twin,
                      const struct joined_region *region, enum construct_kind kind)
{
    if (twin)
        take_times(figures, &twin->figures, region->calls_ratio);
    else
        timing_scale(&figures->timing, region->has_twins[kind] ? 0 : region->time_ratio);
}

/* Such as a function that only samples have met. */
static struct figures timed_part(const struct figures *region, const struct figures *timed,
                                 enum construct_kind kind, double factor)
{
    bool did_nothing = kind == CONSTRUCT_FUNCTION && counts_are_by_block(&region->counts);
    struct figures figures = figures_of_code(region, did_nothing ? &(struct code_work){0} : NULL,
                                             &(struct code_share){0});
    figures.calls = timed->calls;
    take_times(&figures, timed, factor);
    return figures;
}

static void join_rows(struct join *join, struct process_rows *counted,
                      const struct process_rows *timed)
{
    static const struct figures absent;
    struct joined_region *regions =
        allocate_zeroed(catalog_count(join->report->catalog), sizeof *regions);
    for (size_t i = 0; i < timed->count; i++) {
        const struct construct *construct = construct_of(join, &timed->items[i]);
        if (construct->region)
            regions[construct->region->number].has_twins[construct->kind] = true;
        else if (!rows_find(counted, construct->number))
            warn_if_unlike(join, construct->number, &absent, &timed->items[i].figures);
    }
    /* A region has a lower number than its parts. */
    for (size_t i = 0; i < counted->count; i++) {
        struct process_row *row = &counted->items[i];
        const struct construct *construct = construct_of(join, row);
        if (!construct->region)
            join_region(join, row, timed, &regions[construct->number]);
        else if (regions[construct->region->number].calls_ratio > 0)
            join_part(&row->figures, rows_find(timed, row->construct),
                      &regions[construct->region->number], construct->kind);
    }
    struct process_rows added = {0};
    for (size_t i = 0; i < timed->count; i++) {
        const struct construct *part = construct_of(join, &timed->items[i]);
        double factor = part->region ? regions[part->region->number].calls_ratio : 0;
        if (part->region && factor > 0 && !rows_find(counted, part->number))
            rows_add(&added, part->number,
                     timed_part(&rows_find(counted, part->region->number)->figures,
                                &timed->items[i].figures, part->kind, factor));
    }
    for (size_t i = 0; i < added.count; i++)
        rows_add(counted, added.items[i].construct, added.items[i].figures);
    free(added.items);
    free(regions);
}

static void join_pair(struct join *join, struct process *counted, const struct process *timed)
{
    if (strcmp(counted->command, timed->command) != 0 && !join->warned_of_commands) {
        join->warned_of_commands = true;
        text_list_add(&join->report->warnings,
                      "the counts of '%s' are joined with the times of '%s'; if these do "
                      "different work, report them apart",
                      counted->command, timed->command);
    }
    counted->seconds_outside = timed->seconds_outside;
    counted->is_crowded = false;
    struct process_rows rows = rows_unpack(&counted->rows), timed_rows = rows_unpack(&timed->rows);
    join_rows(join, &rows, &timed_rows);
    process_keep_rows(counted, &rows, join->report->catalog);
    rows_free(&timed_rows);
}

static void remove_twins(struct join *join)
{
    struct processes *processes = join->processes;
    size_t kept = 0, spare = 0;
    for (size_t i = 0; i < processes->count; i++) {
        spare += join->has_twin[i] && !join->used[i];
        if (join->has_twin[i])
            process_free(&processes->items[i]);
        else
            processes->items[kept++] = processes->items[i];
    }
    if (kept < processes->count)
        text_list_add(&join->report->notes, "Two runs are joined: counts are from the counted one, "
                                            "times from the one without counters.");
    if (spare)
        text_list_add(&join->report->notes, "Further traces without counters, left out: %zu.",
                      spare);
    processes->count = kept;
}

/* Takes processes in the order in which they started. Removes the uncounted ones that have a
 * counted twin, so that none is taken for a rank. */
static void join_passes(struct report *report, struct processes *processes)
{
    struct join join = {
        .report = report,
        .processes = processes,
        .has_twin = allocate_zeroed(processes->count, sizeof(bool)),
        .used = allocate_zeroed(processes->count, sizeof(bool)),
        .warned = allocate_zeroed(catalog_count(report->catalog), sizeof(bool)),
    };
    for (size_t i = processes->count; i-- > 0;) {
        struct process *process = &processes->items[i];
        const struct process *twin = process->counted ? choose_twin(&join, process) : NULL;
        if (twin)
            join_pair(&join, process, twin);
    }
    remove_twins(&join);
    free(join.has_twin);
    free(join.used);
    free(join.warned);
}

/* Which processes are ranks. */

static bool ran_together(const struct process *reader, const struct process *rank)
{
    return strcmp(reader->host.name, rank->host.name) == 0 &&
           reader->started_ns <= rank->ended_ns && rank->started_ns <= reader->ended_ns;
}

static void take_rates(struct figures *own, const struct figures *read)
{
    double factor = own->timing.call_seconds / read->timing.call_seconds;
    if (!isfinite(factor))
        return;
    struct hardware_figures *hardware = &own->hardware;
    if (!isnan(read->hardware.energy.package_joules)) {
        hardware->energy = read->hardware.energy;
        energy_scale(&hardware->energy, factor);
    }
    if (read->hardware.controller_seconds == 0)
        return;
    hardware->controller_bytes = round(factor * read->hardware.controller_bytes);
    hardware->controller_seconds = factor * read->hardware.controller_seconds;
    hardware->controller_measured_seconds = factor * read->hardware.controller_measured_seconds;
    hardware->dram_lacks_writes = false;
    hardware->gaps &= ~(1U << TRACE_FIGURE_DRAM);
    own->counts.bytes_source = read->counts.bytes_source;
    own->counts.bytes[LEVEL_DRAM] = hardware->controller_bytes;
    own->counts.dram_margin = read->counts.dram_margin;
}

static void take_rates_of_rows(struct process *rank, const struct process_rows *read,
                               const struct catalog *catalog)
{
    struct process_rows rows = rows_unpack(&rank->rows);
    for (struct process_row *row = rows.items; row < rows.items + rows.count; row++) {
        const struct process_row *same = rows_find(read, row->construct);
        if (same)
            take_rates(&row->figures, &same->figures);
    }
    process_keep_rows(rank, &rows, catalog);
}

/* One rank of a host reads its memory controllers and energy counters. The others get the rates
 * that it saw in the same construct, as if each had read them. */
static void spread_socket_readings(struct processes *processes, const struct catalog *catalog)
{
    struct process *end = processes->items + processes->count;
    for (const struct process *reader = processes->items; reader < end; reader++) {
        if (reader->sockets != SOCKETS_READ_FOR_ALL)
            continue;
        struct process_rows read = rows_unpack(&reader->rows);
        for (struct process *rank = processes->items; rank < end; rank++) {
            if (rank->sockets != SOCKETS_READ_ELSEWHERE || !ran_together(reader, rank))
                continue;
            rank->counted |= reader->counted;
            take_rates_of_rows(rank, &read, catalog);
        }
        rows_free(&read);
    }
}

/* Takes out the processes that are there only because the whole program was covered, and did next
 * to nothing: the commands of a job script, or a child on its way to exec. */
static void drop_bystanders(struct report *report, struct processes *processes)
{
    const double most_bystander_share = 0.05; /* of the work of the busiest process */
    double most = 0;
    for (size_t i = 0; i < processes->count; i++)
        most =
            fmax(most, processes->items[i].working_seconds + processes->items[i].seconds_in_rows);
    size_t kept = 0;
    for (size_t i = 0; i < processes->count; i++) {
        struct process *process = &processes->items[i];
        if (process->is_whole && !process->has_regions && !process->has_own_scopes &&
            process->working_seconds < most_bystander_share * most)
            process_free(process);
        else
            processes->items[kept++] = *process;
    }
    size_t dropped = processes->count - kept;
    if (dropped)
        text_list_add(&report->notes, "Left out: %zu process%s that did next to no work.", dropped,
                      dropped == 1 ? "" : "es");
    processes->count = kept;
}

struct rank {
    long number;
    uint64_t free_from_ns;
};

/* Different numbers are different ranks, even if their hosts' clocks say that they took turns. */
static size_t choose_rank(const struct rank *ranks, size_t count, const struct process *process)
{
    size_t choice = count;
    for (size_t i = 0; i < count; i++) {
        if (ranks[i].free_from_ns > process->started_ns)
            continue;
        if (ranks[i].number == process->rank)
            return i;
        if (choice == count && (ranks[i].number == NO_RANK || process->rank == NO_RANK))
            choice = i;
    }
    return choice;
}

/* Processes that ran one after another count as one rank, and their times add up. Ranks run side by
 * side, and the slowest gives the time. Returns their number. */
static size_t tell_ranks_from_repeats(struct processes *processes)
{
    struct rank *ranks = allocate_zeroed(processes->count, sizeof *ranks);
    size_t count = 0;
    for (size_t i = 0; i < processes->count; i++) {
        struct process *process = &processes->items[i];
        process->rank_index = choose_rank(ranks, count, process);
        struct rank *rank = &ranks[process->rank_index];
        if (process->rank_index == count)
            ranks[count++].number = NO_RANK;
        if (process->rank != NO_RANK)
            rank->number = process->rank;
        rank->free_from_ns = process->ended_ns;
    }
    free(ranks);
    return count;
}

/* Adds the ranks up, one at a time. */

/* One rank's part in a row. */
struct rank_part {
    const struct process *process; /* its first; NULL if the rank never ran the construct */
    double seconds, flops;
    double threads; /* at once */
};

struct rank_time {
    double inside, outside; /* of regions */
};

/* A construct's row, as far as the ranks have been added to it. */
struct row_sum {
    struct report_region row;
    struct rank_part part; /* of the rank at hand */
    bool *has_host;        /* by host */
    double threads;
    bool is_counted_anywhere, has_mixed_sources;
    size_t left_out; /* processes */
    size_t place;    /* a region's index among the finished rows */
};

struct merge {
    struct report *report;
    const struct processes *processes;
    size_t *host_of;         /* by process; equal names have equal numbers */
    struct row_sum *sums;    /* by construct */
    struct report_rows rows; /* finished, of any role */
};

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static void add_row(struct row_sum *sum, const struct process *process,
                    const struct figures *figures)
{
    figures_add(&sum->row.total, figures);
    const struct counts *counts = &sum->row.total.counts;
    sum->has_mixed_sources |= !same_text(counts->flops_source, figures->counts.flops_source) ||
                              !same_text(counts->bytes_source, figures->counts.bytes_source);
    struct rank_part *part = &sum->part;
    part->process = part->process ?: process;
    part->seconds += timing_seconds(&figures->timing);
    part->flops += figures->counts.flops;
    part->threads =
        fmax(part->threads, round(figures->threads * timing_concurrency(&figures->timing)));
}

/* Times without counts would dilute the rates, so such a process gives way to those with counts.
 * What the regions leave out is no part of the run either, or their shares would not add up. */
static void add_process(struct merge *merge, const struct process *process, struct rank_time *time)
{
    struct process_rows rows = rows_unpack(&process->rows);
    bool gave_a_region = false;
    double inside = 0;
    for (const struct process_row *row = rows.items; row < rows.items + rows.count; row++) {
        struct row_sum *sum = &merge->sums[row->construct];
        const struct construct *construct = sum->row.construct;
        size_t whole = (construct->region ?: construct)->number;
        if (construct->role == TRACE_ROLE_MPI)
            continue;
        if (merge->sums[whole].is_counted_anywhere &&
            !packed_rows_find(&process->rows, whole)->has_counts) {
            sum->left_out++;
            continue;
        }
        add_row(sum, process, &row->figures);
        gave_a_region |= construct->role == TRACE_ROLE_PARALLEL;
        inside += construct->region ? 0 : row->figures.timing.top_level_seconds;
    }
    rows_free(&rows);
    if (gave_a_region || !process->has_regions) {
        time->inside += inside;
        time->outside += process->seconds_outside;
    }
}

static void spread_add(struct spread *spread, double value, unsigned count_with_it)
{
    if (count_with_it == 1)
        *spread = (struct spread){value, value, value};
    spread->least = fmin(spread->least, value);
    spread->most = fmax(spread->most, value);
    spread->mean += (value - spread->mean) / count_with_it;
}

static void compare_rank(const struct merge *merge, struct row_sum *sum)
{
    const struct rank_part part = sum->part;
    if (!part.process)
        return;
    sum->part = (struct rank_part){0};
    struct report_ranks *ranks = &sum->row.ranks;
    size_t host = merge->host_of[part.process - merge->processes->items];
    sum->has_host = sum->has_host ?: allocate_zeroed(merge->report->host_count, sizeof(bool));
    ranks->hosts += !sum->has_host[host];
    sum->has_host[host] = true;
    sum->threads += part.threads;
    if (++ranks->count == 1 || part.seconds > sum->row.seconds) {
        sum->row.seconds = part.seconds;
        ranks->slowest_rank = part.process->rank;
        ranks->slowest_host = part.process->host.name;
    }
    spread_add(&ranks->seconds, part.seconds, ranks->count);
    spread_add(&ranks->flops, part.flops, ranks->count);
}

static int by_rank_index(const void *one, const void *other)
{
    const struct process *const *a = one, *const *b = other;
    return ORDER((*a)->rank_index, (*b)->rank_index) ?: ORDER(*a, *b);
}

/* Ends with NULL. To be freed. */
static const struct process **list_by_rank(const struct processes *processes)
{
    const struct process **list = allocate_zeroed(processes->count + 1, sizeof(void *));
    for (size_t i = 0; i < processes->count; i++)
        list[i] = &processes->items[i];
    qsort(list, processes->count, sizeof(void *), by_rank_index);
    return list;
}

/* Takes the processes of one rank from such a list, and moves `next` past them. */
static struct rank_time add_rank(struct merge *merge, const struct process *const *list,
                                 size_t *next)
{
    struct rank_time time = {0};
    for (size_t rank = list[*next]->rank_index; list[*next] && list[*next]->rank_index == rank;)
        add_process(merge, list[(*next)++], &time);
    for (size_t i = 0; i < catalog_count(merge->report->catalog); i++)
        compare_rank(merge, &merge->sums[i]);
    return time;
}

/* The run's time is that of the rank that spent longest in regions. */
static void add_ranks(struct merge *merge)
{
    struct report *report = merge->report;
    for (size_t i = 0; i < catalog_count(report->catalog); i++)
        merge->sums[i].row.construct = catalog_construct(report->catalog, i);
    for (size_t i = 0; i < merge->processes->count; i++) {
        const struct packed_rows *rows = &merge->processes->items[i].rows;
        for (const struct packed_row *row = rows->items; row < rows->items + rows->count; row++)
            merge->sums[row->construct].is_counted_anywhere |= row->has_counts;
    }
    struct rank_time busiest = {0};
    const struct process **list = list_by_rank(merge->processes);
    for (size_t i = 0, next = 0; list[next]; i++) {
        struct rank_time time = add_rank(merge, list, &next);
        if (i == 0 || time.inside > busiest.inside ||
            (busiest.inside == 0 && time.outside > busiest.outside))
            busiest = time;
    }
    free(list);
    report->seconds_outside = busiest.outside;
    report->seconds = busiest.inside + fmax(0, busiest.outside);
}

static void warn_of_unlike_processes(struct report *report, const struct row_sum *sum)
{
    if (sum->left_out)
        text_list_add(&report->warnings,
                      "%s: processes that ran it without counting are left out of its figures: %zu",
                      sum->row.construct->title, sum->left_out);
    if (sum->has_mixed_sources)
        text_list_add(&report->warnings,
                      "%s: its processes have different counter sources, and the label is that of "
                      "the first; set UCPROF_COUNTERS alike for all",
                      sum->row.construct->title);
}

/* Every rank of a host has the figures of the same controllers and energy counters. */
static void count_sockets_once(struct report_region *region)
{
    struct hardware_figures *hardware = &region->total.hardware;
    double share = (double)region->ranks.hosts / region->ranks.count;
    double repeated = round((1 - share) * hardware->controller_bytes);
    region->total.counts.bytes[LEVEL_DRAM] -= repeated;
    hardware->controller_bytes -= repeated;
    energy_scale(&hardware->energy, share);
}

/* A part's time is its share of the region's over all ranks, so that the parts add up. */
static void add_part(struct report_region *region, struct report_region part)
{
    double all = timing_seconds(&region->total.timing);
    part.seconds = all > 0 ? region->seconds * (timing_seconds(&part.total.timing) / all) : NAN;
    if (part.construct->kind >= CONSTRUCT_FUNCTION) {
        if (region->construct->role == TRACE_ROLE_PARALLEL)
            part.host_threads = region->host_threads;
        part.ranks.hosts = region->ranks.hosts;
        /* What no sample has met has no time to tell its source by. */
        if (part.seconds == 0)
            part.time_source = TIME_SAMPLED;
    }
    struct report_rows *parts = &region->parts[part.construct->kind];
    *APPEND(parts->items, parts->count) = part;
}

/* Loops are those of one process, which speaks for all. */
static void add_loops(const struct report *report, struct report_region *region)
{
    const struct hot_loops *loops = loop_store_find(&report->loops, region->construct);
    for (size_t i = 0; loops && i < loops->count; i++) {
        const struct hot_loop *loop = &loops->items[i];
        struct code_work work = {0};
        code_work_add(&work, &loop->work, region->total.counts.instructions / loops->instructions);
        struct report_region row = {
            .construct = &loop->construct,
            .total = figures_of_code(&region->total, &work, &loop->time),
            .ranks = {.count = region->ranks.count, .slowest_rank = NO_RANK},
            .loop = loop,
        };
        row.time_source = timing_source(&row.total.timing);
        add_part(region, row);
    }
}

static void finish_row(struct merge *merge, struct row_sum *sum)
{
    struct report *report = merge->report;
    struct report_region row = sum->row;
    free(sum->has_host);
    if (row.ranks.count == 0)
        return;
    row.host_threads = (unsigned)fmin(ceil(sum->threads / row.ranks.hosts), TRACE_THREADS_MAX);
    count_sockets_once(&row);
    row.ranks.slowest_host = text_list_keep(&report->labels, row.ranks.slowest_host);
    row.time_source = timing_source(&row.total.timing);
    if (row.construct->region) {
        add_part(&merge->rows.items[merge->sums[row.construct->region->number].place], row);
        return;
    }
    if (row.construct->role == TRACE_ROLE_PARALLEL)
        warn_of_unlike_processes(report, sum);
    if (row.total.calls == 0) /* the trace ended before it told of the call */
        row.seconds = NAN;
    add_loops(report, &row);
    sum->place = merge->rows.count;
    *APPEND(merge->rows.items, merge->rows.count) = row;
}

static void number_hosts(struct merge *merge)
{
    struct report *report = merge->report;
    struct text_list names = {0};
    for (size_t i = 0; i < merge->processes->count; i++) {
        const struct host *host = &merge->processes->items[i].host;
        merge->host_of[i] = text_list_intern(&names, host->name);
        if (!*report->host.cpu)
            report->host = *host;
    }
    report->host_count = names.count;
    text_list_free(&names);
}

static void describe_counting(struct report *report, const struct processes *processes)
{
    size_t counted = 0;
    for (size_t i = 0; i < processes->count; i++) {
        const struct process *process = &processes->items[i];
        counted += process->counted;
        if (!*report->simulated_caches)
            memcpy(report->simulated_caches, process->simulated_caches, CACHES_TEXT_SIZE);
    }
    const struct text_list *paths = &report->inputs.paths;
    if (counted > 0 && counted < processes->count)
        text_list_add(&report->gaps, "%zu of %zu processes in %s ran without counters",
                      processes->count - counted, processes->count,
                      paths->count == 1 ? paths->items[0] : "the inputs");
}

static int compare_times(const void *one, const void *other)
{
    const struct report_region *a = one, *b = other;
    int order = ORDER(fmax(0, b->seconds), fmax(0, a->seconds));
    return order ?: strcmp(a->construct->name, b->construct->name);
}

/* Loops are in order already. */
static void sort_parts(struct report_region *region)
{
    for (enum construct_kind kind = CONSTRUCT_PHASE; kind < CONSTRUCT_LOOP; kind++)
        if (region->parts[kind].items)
            qsort(region->parts[kind].items, region->parts[kind].count, sizeof *region,
                  compare_times);
}

static void hand_out_row(struct report *report, const struct report_region *row)
{
    enum trace_role role = row->construct->role;
    if (role == TRACE_ROLE_PARALLEL) {
        *APPEND(report->regions, report->region_count) = *row;
    } else if (role == TRACE_ROLE_MARKER) {
        *APPEND(report->markers.items, report->markers.count) = *row;
    } else {
        struct report_region **place =
            role == TRACE_ROLE_SERIAL ? &report->outside.row : &report->outside.other_threads;
        *place = memcpy(allocate_zeroed(1, sizeof *row), row, sizeof *row);
    }
}

static int compare_starts(const void *one, const void *other)
{
    const struct process *a = one, *b = other;
    return ORDER(a->started_ns, b->started_ns) ?: ORDER(a->rank, b->rank);
}

void merge_processes(struct report *report, struct processes *processes)
{
    qsort(processes->items, processes->count, sizeof *processes->items, compare_starts);
    spread_socket_readings(processes, report->catalog);
    drop_bystanders(report, processes);
    join_passes(report, processes);
    report->rank_count = tell_ranks_from_repeats(processes);
    struct merge merge = {
        .report = report,
        .processes = processes,
        .host_of = allocate_zeroed(processes->count, sizeof *merge.host_of),
        .sums = allocate_zeroed(catalog_count(report->catalog), sizeof *merge.sums),
        .rows.items = grow_array(NULL, 0, 0, sizeof *merge.rows.items),
    };
    number_hosts(&merge);
    report->command = copy_text(processes->items[0].command);
    report->process_count = processes->count;
    describe_counting(report, processes);
    add_ranks(&merge);
    for (size_t construct = 0; construct < catalog_count(report->catalog); construct++)
        finish_row(&merge, &merge.sums[construct]);
    qsort(merge.rows.items, merge.rows.count, sizeof *merge.rows.items, compare_times);
    for (size_t i = 0; i < merge.rows.count; i++) {
        sort_parts(&merge.rows.items[i]);
        hand_out_row(report, &merge.rows.items[i]);
    }
    free(merge.rows.items);
    free(merge.sums);
    free(merge.host_of);
}
