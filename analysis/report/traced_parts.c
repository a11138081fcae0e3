#include "analysis/report/traced_parts.h"

#include "analysis/base/memory.h"
#include "analysis/base/order.h"
#include "analysis/report/traced_figures.h"
#include "analysis/trace/totals.h"
#include "preload/shared/base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A function with less of each of its region's figures is one of the "(other)". */
static const double least_function_share = 0.001;
static const char other_label[] = "(other)";

/* A scope, or a function, and the construct that it is to be added to. */
struct member {
    size_t construct, number;
};

static int by_construct(const void *one, const void *other)
{
    const struct member *a = one, *b = other;
    return ORDER(a->construct, b->construct) ?: ORDER(a->number, b->number);
}

/* Of sorted members: the end of the group that begins at `first`. */
static size_t group_end(const struct member *members, size_t first, size_t count)
{
    size_t end = first;
    while (end < count && members[end].construct == members[first].construct)
        end++;
    return end;
}

static void name_callers(struct scope_constructs *constructs, const struct trace_summary *summary,
                         const struct member *callers, size_t count, struct catalog *catalog)
{
    struct trace_stack *stacks = allocate_zeroed(count, sizeof *stacks);
    size_t *numbers = allocate_zeroed(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        stacks[i] = summary->scopes[callers[i].number].entry.stack;
    catalog_callers(catalog, summary, callers->construct, stacks, count, numbers);
    for (size_t i = 0; i < count; i++)
        constructs[callers[i].number].caller = numbers[i];
    free(stacks);
    free(numbers);
}

struct scope_constructs *scope_constructs_find(const struct trace_summary *summary,
                                               struct catalog *catalog)
{
    struct scope_constructs *constructs = allocate_zeroed(summary->scope_count, sizeof *constructs);
    struct member *callers = allocate_zeroed(summary->scope_count, sizeof *callers);
    size_t count = 0;
    for (size_t i = 0; i < summary->scope_count; i++) {
        const struct trace_scope *scope = &summary->scopes[i].entry;
        constructs[i].region =
            scope->parent == i
                ? summary_construct(summary, &summary->regions[scope->region], catalog)
                : constructs[scope->parent].region;
        if (scope->kind == TRACE_SCOPE_CALLER &&
            summary->regions[scope->region].entry.role == TRACE_ROLE_PARALLEL)
            callers[count++] = (struct member){constructs[i].region, i};
    }
    qsort(callers, count, sizeof *callers, by_construct);
    for (size_t first = 0, end; first < count; first = end) {
        end = group_end(callers, first, count);
        name_callers(constructs, summary, &callers[first], end - first, catalog);
    }
    free(callers);
    for (size_t i = 0; i < summary->scope_count; i++) {
        const struct trace_scope *scope = &summary->scopes[i].entry;
        struct scope_constructs *own = &constructs[i];
        if (summary->regions[scope->region].entry.role != TRACE_ROLE_PARALLEL) {
            own->phase = own->caller = own->region;
            continue;
        }
        struct trace_frame barrier = {summary->regions[scope->region].entry.module, PHASE_TAIL};
        if (scope->kind == TRACE_SCOPE_PHASE) {
            barrier = summary->scopes[summary->scopes[i].same_as].entry.stack.frames[0];
            own->caller = constructs[scope->parent].caller;
        } else if (scope->kind == TRACE_SCOPE_REGION) {
            own->caller = catalog_label(catalog, own->region, CONSTRUCT_CALLER, "(other callers)");
        }
        own->phase = catalog_phase(catalog, summary, own->region, barrier);
    }
    return constructs;
}

struct split {
    struct process_rows *rows;
    const struct trace_summary *summary;
    struct catalog *catalog;
    struct text_list *labels;
};

static void add_scopes(const struct split *split, const struct member *members, size_t count,
                       enum construct_kind kind)
{
    const struct trace_summary *summary = split->summary;
    const struct summary_region *region =
        &summary->regions[summary->scopes[members->number].entry.region];
    if (region->entry.role != TRACE_ROLE_PARALLEL)
        return;
    struct summary_region sum = {0};
    for (size_t i = 0; i < count; i++) {
        const struct summary_scope *scope = &summary->scopes[members[i].number];
        totals_add(&sum, scope, kind == CONSTRUCT_PHASE || scope->entry.kind != TRACE_SCOPE_PHASE);
    }
    /* What covers whole sockets is read around calls, and is booked with their last phase. */
    for (unsigned counter = TRACE_CONTROLLER_BYTES;
         kind == CONSTRUCT_PHASE && region->barriers > 0 && counter <= TRACE_POOLED_NS; counter++)
        sum.counters[counter] = 0;
    sum.union_ns = region->wall_ns > 0 ? sum.wall_ns * (region->union_ns / region->wall_ns) : 0;
    bool is_all = sum.scope_count >= region->scope_count;
    if (summary_region_ran(&sum))
        rows_add(split->rows, members->construct,
                 traced_figures(summary, &sum, !is_all, split->labels));
    free(sum.threads);
}

static void split_scopes(const struct split *split, const struct scope_constructs *constructs,
                         enum construct_kind kind)
{
    size_t count = split->summary->scope_count;
    struct member *members = allocate_zeroed(count, sizeof *members);
    for (size_t i = 0; i < count; i++)
        members[i] = (struct member){
            kind == CONSTRUCT_PHASE ? constructs[i].phase : constructs[i].caller, i};
    qsort(members, count, sizeof *members, by_construct);
    for (size_t first = 0, end; first < count; first = end) {
        end = group_end(members, first, count);
        add_scopes(split, &members[first], end - first, kind);
    }
    free(members);
}

struct functions {
    const struct split *split;
    const struct summary_region *region;
    size_t construct, count;
    struct function_sum *items;
};

static struct function_sum *add_piece(struct functions *functions, size_t construct)
{
    if (functions->count == 0 || functions->items[functions->count - 1].construct != construct)
        APPEND(functions->items, functions->count)->construct = construct;
    return &functions->items[functions->count - 1];
}

static struct function_sum *add_label(struct functions *functions, const char *name)
{
    return add_piece(functions, catalog_label(functions->split->catalog, functions->construct,
                                              CONSTRUCT_FUNCTION, name));
}

static struct function_sum *add_code(struct functions *functions, uint32_t module, uint64_t address)
{
    const struct split *split = functions->split;
    return add_piece(functions,
                     catalog_function(split->catalog, split->summary, functions->construct,
                                      (struct trace_frame){module, address}));
}

static void add_sum(void *total, const void *item)
{
    struct function_sum *sum = total;
    const struct function_sum *part = item;
    code_work_add(&sum->work, &part->work, 1);
    sum->samples += part->samples;
    sum->other_samples += part->other_samples;
    sum->counted_samples += part->counted_samples;
    sum->share += part->share;
}

static int by_function(const void *one, const void *other)
{
    const struct function_sum *a = one, *b = other;
    return ORDER(a->construct, b->construct);
}

static void merge_pieces(struct functions *functions)
{
    functions->count = sort_and_merge(functions->items, functions->count, sizeof *functions->items,
                                      by_function, add_sum);
}

static void add_blocks(struct functions *functions, const struct time_split *time)
{
    const struct trace_blocks *blocks = &functions->region->blocks;
    for (size_t number = 0; number < blocks->count; number++) {
        const struct trace_block *block = &blocks->items[number];
        for (unsigned i = 0; i < block->segment_count; i++) {
            const struct trace_segment *segment = &block->segments[i];
            struct function_sum *sum = add_code(functions, block->module, segment->start);
            code_work_add_segment(&sum->work, block, segment);
            if (!time->is_sampled && blocks->instructions > 0)
                sum->share += time->user * segment->instructions / blocks->instructions;
        }
    }
}

static void add_samples(struct functions *functions, const struct time_split *time)
{
    const struct summary_region *region = functions->region;
    for (size_t i = 0; time->is_sampled && i < region->sample_count; i++) {
        const struct summary_samples *samples = &region->samples[i];
        if (samples->weight == 0)
            continue;
        struct function_sum *sum =
            samples->entry.flags & TRACE_SAMPLE_IN_RUNTIME
                ? add_label(functions, "(OpenMP runtime)")
                : add_code(functions, samples->entry.module, samples->entry.address);
        sum->samples += samples->weight;
        sum->counted_samples += samples->entry.flags & TRACE_SAMPLE_COUNTING ? samples->weight : 0;
        sum->other_samples += samples->entry.flags & SAMPLE_OF_OTHER_THREAD ? samples->weight : 0;
        sum->share += time->user * samples->weight / region->sampled_weight;
    }
}

static void add_other_time(struct functions *functions, const struct time_split *time)
{
    const struct {
        const char *name;
        double share;
    } rows[] = {
        {"(waiting)", time->waiting},
        {"(nested regions)", time->nested},
        {"(kernel)", time->kernel},
        {"(off the CPU)", time->off_cpu},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(rows); i++)
        if (rows[i].share > 0)
            add_label(functions, rows[i].name)->share += rows[i].share;
}

static bool is_slight(const struct function_sum *sum, const struct code_work *all)
{
    return !(sum->share >= least_function_share ||
             sum->work.instructions > least_function_share * all->instructions ||
             sum->work.flops > least_function_share * all->flops ||
             sum->work.bytes[LEVEL_DRAM] > least_function_share * all->bytes[LEVEL_DRAM]);
}

/* Blocks reach the trace less often than sums, so those of a killed run speak for the rest. Levels
 * of traffic are put in order once by block, and once by scope. */
static void fit_to_region(struct functions *functions, const struct counts *whole,
                          const struct code_work *all)
{
    bool is_behind = !functions->split->summary->ending.complete && all->instructions > 0;
    for (size_t i = 0; is_behind && i < functions->count; i++) {
        struct code_work *work = &functions->items[i].work, scaled = {0};
        code_work_add(&scaled, work, whole->instructions / all->instructions);
        scaled.flops = all->flops > 0 ? floor(work->flops * whole->flops / all->flops) : 0;
        *work = scaled;
    }
    struct code_work sum = {0};
    for (size_t i = 0; i < functions->count; i++)
        code_work_add(&sum, &functions->items[i].work, 1);
    for (size_t level = LEVEL_L2; level < MEMORY_LEVELS; level++) {
        double factor = whole->bytes[level] / sum.bytes[level];
        if (strcmp(whole->bytes_source ?: "", SOURCE_SIMULATED) != 0 || !isfinite(factor))
            continue;
        for (size_t i = 0; i < functions->count; i++)
            functions->items[i].work.bytes[level] *= factor;
    }
    struct code_work *rest = &add_label(functions, other_label)->work;
    rest->flops += fmax(0, whole->flops - sum.flops);
    rest->instructions += fmax(0, whole->instructions - sum.instructions);
    rest->bytes[LEVEL_L1] += fmax(0, whole->bytes[LEVEL_L1] - sum.bytes[LEVEL_L1]);
}

struct function_sums traced_functions(const struct trace_summary *summary,
                                      const struct summary_region *region,
                                      const struct time_split *time, const struct counts *whole,
                                      struct catalog *catalog)
{
    const struct split *split = &(struct split){.summary = summary, .catalog = catalog};
    struct functions functions = {split, region, summary_construct(summary, region, catalog), 0,
                                  NULL};
    add_blocks(&functions, time);
    add_samples(&functions, time);
    add_other_time(&functions, time);
    merge_pieces(&functions);
    struct code_work all = {0};
    for (size_t i = 0; i < functions.count; i++)
        code_work_add(&all, &functions.items[i].work, 1);
    size_t other =
        catalog_label(split->catalog, functions.construct, CONSTRUCT_FUNCTION, other_label);
    for (size_t i = 0; i < functions.count; i++)
        if (is_slight(&functions.items[i], &all))
            functions.items[i].construct = other;
    if (region->blocks.count)
        fit_to_region(&functions, whole, &all);
    merge_pieces(&functions);
    return (struct function_sums){functions.count, functions.items};
}

static void split_functions(const struct split *split, const struct summary_region *region,
                            size_t row)
{
    struct time_split time = totals_split_time(region);
    if (!time.is_sampled && region->blocks.count == 0)
        return;
    struct figures whole = split->rows->items[row].figures; /* a copy, since the rows may move */
    struct function_sums functions =
        traced_functions(split->summary, region, &time, &whole.counts, split->catalog);
    for (size_t i = 0; i < functions.count; i++) {
        const struct function_sum *sum = &functions.items[i];
        bool has_work = sum->work.instructions > 0 || sum->work.flops > 0;
        if (sum->share == 0 && !has_work)
            continue;
        struct code_share share = {sum->share, sum->samples,
                                   .is_sampled = time.is_sampled && (has_work || sum->samples > 0),
                                   .is_apportioned = !time.is_sampled && has_work};
        rows_add(split->rows, sum->construct,
                 figures_of_code(&whole, region->blocks.count ? &sum->work : NULL, &share));
    }
    free(functions.items);
}

void traced_parts_add(struct process_rows *rows, const struct trace_summary *summary,
                      const struct scope_constructs *constructs, struct catalog *catalog,
                      struct text_list *labels)
{
    if (summary->scope_count == 0)
        return;
    struct split split = {rows, summary, catalog, labels};
    split_scopes(&split, constructs, CONSTRUCT_PHASE);
    split_scopes(&split, constructs, CONSTRUCT_CALLER);
    for (size_t i = 0, row = 0; i < summary->region_count; i++)
        if (summary_region_ran(&summary->regions[i]) &&
            summary->regions[i].entry.role == TRACE_ROLE_PARALLEL)
            split_functions(&split, &summary->regions[i], row++);
}
