#include "preload/counters/software/profile.h"

#include "preload/counters/software/block_tables.h"
#include "preload/counters/software/loop_profiler.h"
#include "preload/counters/software/simulator.h"
#include "preload/shared/base/clock.h"
#include "preload/state/process.h"
#include "preload/support/arithmetic.h"
#include "preload/support/log.h"
#include "preload/support/memory.h"
#include "preload/trace/writer.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum {
    FIRST_SUMS = 1024,
    SUMS_MAX = TRACE_WORKS_MAX,
    /* Added to a region's number, in place of a scope: all its scopes together. */
    WHOLE_REGION = TABLE_SCOPES,
    /* A block's streams are written if it has one in so many of its region's instructions. */
    STREAMS_ONE_IN = 512,
    /* Windows are aimed at a scope that has this part of all accesses, while its DRAM bytes may be
     * off by the next part, and by a byte in so many accesses. */
    TARGET_ONE_IN_ALL = 100,
    CERTAIN_ONE_IN = 10,
    ACCESSES_PER_IDLE_BYTE = 64,
};

/* Of one counter in one stratum, over all threads. */
struct block_sum {
    uint32_t scope, counter;
    uint32_t whole; /* the index of the same counter's sum in the whole region */
    uint32_t alike; /* the next of those that make up that sum, from itself on; an index plus one */
    uint32_t next;  /* in its region's list */
    uint64_t executions;
    struct traffic_sum traffic;
    struct block_work written;
};

struct code_counts {
    uint64_t flops, instructions, l1_bytes;
};

/* What a scope has under a budget. */
struct scope_sample {
    struct scope_passes passes;
    struct scope_scale scale;
    struct code_counts counted, scaled;
};

struct scope_sum {
    struct scope_sample *sample;
    struct traffic_sum traffic;
    struct scope_traffic concluded;
    uint64_t largest_doubt; /* of one block's DRAM bytes */
    unsigned doubtful_class;
    uint64_t earlier_accesses, ran_ns; /* when those last changed */
    uint64_t written_state;            /* a sum of all that, which changes when any of it does */
};

struct region_sum {
    struct traffic_sum traffic;
    uint64_t instructions;
    uint32_t first, last; /* of its sums, in the order in which they came; indices plus one */
    bool is_due;          /* in this pass */
    bool lacks_detail;    /* it has run since its blocks were written */
};

static struct workspace {
    unsigned count, room;
    bool met_undefined_scope; /* in the last pass, which left it out */
    bool ran_out, met_shared_entry;
    struct block_sum *sums;
    uint32_t *slots;                     /* twice as many; indices plus one */
    uint32_t code_count, *code_plus_one; /* by counter */
    struct growing code_memory;
    struct scope_sum scopes[TRACE_SCOPES_MAX];
    struct region_sum regions[TRACE_REGIONS_MAX];
    struct nest_sample nest;
    struct traffic_sum by_class[CLASSES]; /* of the block in hand */
} * work;

int profile_open(void)
{
    work = memory_map(sizeof *work);
    if (!work)
        return -ENOMEM;
    work->code_plus_one = growing_open(&work->code_memory, 1, COUNTERS_MAX * sizeof(uint32_t));
    return work->code_plus_one ? 0 : -ENOMEM;
}

static uint32_t *find_slot(unsigned scope, unsigned counter)
{
    for (unsigned i = block_hash(scope, counter);; i += block_hash_step(scope, counter)) {
        uint32_t *slot = &work->slots[i & (2 * work->room - 1)];
        if (!*slot ||
            (work->sums[*slot - 1].scope == scope && work->sums[*slot - 1].counter == counter))
            return slot;
    }
}

static size_t table_bytes(unsigned room)
{
    return room * (sizeof *work->sums + 2 * sizeof *work->slots);
}

static bool grow(void)
{
    unsigned room = MAX(FIRST_SUMS, 2 * work->room);
    struct block_sum *sums = room <= SUMS_MAX ? memory_map(table_bytes(room)) : NULL;
    if (!sums)
        return false;
    if (work->sums)
        memcpy(sums, work->sums, work->count * sizeof *sums);
    memory_unmap(work->sums, table_bytes(work->room));
    work->sums = sums;
    work->slots = (uint32_t *)(sums + room);
    work->room = room;
    for (unsigned i = 0; i < work->count; i++)
        *find_slot(sums[i].scope, sums[i].counter) = i + 1;
    return true;
}

static struct region_sum *region_of(unsigned scope)
{
    return &work->regions[scope_by_id(stratum_scope(scope))->region->id];
}

static struct scope_sum *scope_of(const struct block_sum *sum)
{
    return &work->scopes[stratum_scope(sum->scope)];
}

/* A pass that has not ended is likely to be long. */
static unsigned class_of(const struct block_sum *sum)
{
    return sum->scope >= TABLE_UNASSIGNED ? CLASS_CUT : stratum_class(sum->scope);
}

static struct block_sum *sum_numbered(uint32_t index_plus_one)
{
    return index_plus_one ? &work->sums[index_plus_one - 1] : NULL;
}

#define FOR_EACH_SUM(sum, region)                                         \
    for (struct block_sum * (sum) = sum_numbered((region)->first); (sum); \
         (sum) = sum_numbered((sum)->next))

/* Returns its index. There must be room. */
static unsigned intern(struct region_sum *region, unsigned scope, unsigned counter)
{
    uint32_t *slot = find_slot(scope, counter);
    if (!*slot) {
        work->sums[work->count] = (struct block_sum){.scope = scope, .counter = counter};
        *slot = ++work->count;
        *(region->last ? &sum_numbered(region->last)->next : &region->first) = *slot;
        region->last = *slot;
    }
    return *slot - 1;
}

/* NULL when there is no room for another. */
static struct block_sum *find_sum(unsigned scope, unsigned counter)
{
    uint32_t found = work->room ? *find_slot(scope, counter) : 0;
    if (found)
        return &work->sums[found - 1];
    if ((work->count + 2 > work->room && !grow()) ||
        (counter != TABLE_ANY_COUNTER &&
         !growing_reach(&work->code_memory, (counter + 1) * sizeof(uint32_t))))
        return NULL;
    struct region_sum *region = region_of(scope);
    struct block_sum *sum = &work->sums[intern(region, scope, counter)];
    sum->whole = intern(region, WHOLE_REGION + (region - work->regions), counter);
    sum->alike = work->sums[sum->whole].alike;
    work->sums[sum->whole].alike = sum - work->sums + 1;
    return sum;
}

static void add_entry(unsigned scope, struct traffic_entry entry)
{
    struct block_sum *sum = find_sum(scope, entry.counter);
    if (!sum) {
        work->ran_out = true;
        return;
    }
    work->met_shared_entry |= entry.counter == TABLE_ANY_COUNTER;
    sum->executions += entry.executions;
    traffic_add_entry(&sum->traffic, entry);
}

/* Returns what table.page_region is to say of it. */
static uint32_t add_page(const struct traffic_entry *page, unsigned count, unsigned scopes)
{
    const struct region_sum *first = NULL;
    bool is_mixed = count < TABLE_PAGE_ENTRIES;
    for (unsigned i = 0; i < count; i++) {
        unsigned scope = stratum_scope(page[i].scope);
        if (scope >= scopes) {
            work->met_undefined_scope = is_mixed = true;
            continue;
        }
        const struct region_sum *region = region_of(scope);
        first = first ?: region;
        is_mixed |= region != first;
        if (region->is_due && page[i].executions)
            add_entry(page[i].scope, page[i]);
    }
    return is_mixed ? 0 : first - work->regions + 1;
}

static void add_table(struct traffic_table *table, unsigned scopes)
{
    unsigned count = table->count;
    for (unsigned page = 0; page < howmany(count, TABLE_PAGE_ENTRIES); page++) {
        uint32_t *region = &table->page_region[page];
        unsigned left = count - page * TABLE_PAGE_ENTRIES;
        if (!*region || work->regions[*region - 1].is_due)
            *region = add_page(table->pages[page], MIN(left, (unsigned)TABLE_PAGE_ENTRIES), scopes);
    }
}

static void add_strata(const struct strata *strata, unsigned scopes)
{
    for (const struct stratum *stratum = strata->newest; stratum; stratum = stratum->older) {
        unsigned id = stratum_scope(stratum->key);
        work->met_undefined_scope |= id >= scopes;
        if (id >= scopes || !region_of(id)->is_due)
            continue;
        struct scope_sample **sample = &work->scopes[id].sample;
        if (!*sample && !(*sample = memory_keep(sizeof **sample))) {
            work->ran_out = true;
            continue;
        }
        struct scope_passes *passes = &(*sample)->passes;
        struct pass_sample *sums =
            stratum->key >= STRATUM_BY_LENGTH ? passes->native : passes->counted;
        pass_sample_add(&sums[stratum_class(stratum->key)], &stratum->sample);
    }
}

/* NULL unless the scope is a region's own. */
static struct region_sum *as_region(unsigned scope)
{
    return scope_by_id(scope)->parent ? NULL : region_of(scope);
}

static void begin_region(struct region_sum *region, struct meter *newest_meter, bool in_detail)
{
    bool has_news = work->met_undefined_scope;
    for (struct meter *meter = newest_meter; meter; meter = meter->older) {
        atomic_bool *flag = &meter->region_has_news[region - work->regions];
        has_news |= *flag && atomic_exchange(flag, false);
    }
    region->is_due = has_news || (in_detail && region->lacks_detail);
    if (!region->is_due)
        return;
    region->lacks_detail = !in_detail;
    region->traffic = (struct traffic_sum){0};
    region->instructions = 0;
    FOR_EACH_SUM (sum, region) {
        sum->executions = 0;
        sum->traffic = (struct traffic_sum){0};
    }
}

static void add_up_tables(struct meter *newest_meter, unsigned scopes, bool in_detail)
{
    for (unsigned scope = 0; scope < scopes; scope++) {
        if (as_region(scope))
            begin_region(as_region(scope), newest_meter, in_detail);
        if (region_of(scope)->is_due) {
            work->scopes[scope].traffic = (struct traffic_sum){0};
            work->scopes[scope].concluded = (struct scope_traffic){0};
            work->scopes[scope].largest_doubt = 0;
            if (work->scopes[scope].sample)
                memset(work->scopes[scope].sample, 0, sizeof(struct scope_sample));
        }
    }
    work->met_undefined_scope = false;
    for (struct meter *meter = newest_meter; meter; meter = meter->older) {
        add_table(&meter->simulator.table, scopes);
        if (settings.budget_ns_per_second)
            add_strata(&meter->strata, scopes);
    }
    for (unsigned scope = 0; scope < scopes; scope++) {
        struct scope_sample *sample = work->scopes[scope].sample;
        if (sample && region_of(scope)->is_due)
            sample->scale = scope_by_id(scope)->region->role == TRACE_ROLE_PARALLEL
                                ? strata_scale(&sample->passes)
                                : strata_scale_slices(&sample->passes);
    }
}

/* From what was counted of a stratum to all of it. */
static uint64_t scaled(const struct block_sum *sum, uint64_t value)
{
    const struct scope_sample *sample = scope_of(sum)->sample;
    if (!sample || sum->scope >= TABLE_UNASSIGNED)
        return value;
    return in_proportion(value, sample->scale.factor[class_of(sum)], TRACE_FACTOR_ONE);
}

static void add_counts(struct code_counts *counts, const struct weight *weight, uint64_t executions)
{
    counts->flops += executions * weight_flops(weight);
    counts->instructions += executions * weight->instructions;
    counts->l1_bytes += executions * weight->l1_bytes;
}

static void add_up_region(struct region_sum *region)
{
    FOR_EACH_SUM (sum, region) {
        if (sum->scope >= WHOLE_REGION)
            continue;
        struct scope_sum *scope = scope_of(sum);
        uint64_t executions = scaled(sum, sum->executions);
        work->sums[sum->whole].executions += executions;
        traffic_add(&scope->traffic, &sum->traffic);
        traffic_add(&region->traffic, &sum->traffic);
        if (sum->counter == TABLE_ANY_COUNTER)
            continue;
        region->instructions += executions * weights[sum->counter].instructions;
        if (scope->sample) {
            add_counts(&scope->sample->counted, &weights[sum->counter], sum->executions);
            add_counts(&scope->sample->scaled, &weights[sum->counter], executions);
        }
    }
}

static unsigned main_flop_kind(const struct weight *weight)
{
    unsigned best = 0;
    for (unsigned kind = 1; kind < FLOP_KINDS; kind++)
        best = weight->flops[kind] > weight->flops[best] ? kind : best;
    return best;
}

/* A block's further counters, as for masked lanes, follow its first. */
static unsigned first_counter(unsigned counter)
{
    while (counter > 0 && !shapes[counter].start)
        counter--;
    return counter;
}

/* The counter's number in the trace, where it is defined at its first use. */
static unsigned code_number(unsigned counter)
{
    if (work->code_plus_one[counter])
        return work->code_plus_one[counter] - 1;
    const struct weight *weight = &weights[counter];
    unsigned first = first_counter(counter);
    if (first == counter) {
        trace_write_block(&shapes[counter], main_flop_kind(weight));
    } else {
        unsigned block = code_number(first);
        trace_write_extra(work->code_count - block, shapes[counter].segment_of_extra,
                          main_flop_kind(weight), weight_flops(weight), weight->l1_bytes);
    }
    if (weight->has_dot_products)
        trace_write_dot_products(work->code_count, weight->dot_operations);
    work->code_plus_one[counter] = ++work->code_count;
    return work->code_count - 1;
}

/* The levels are sampled apart, but what crosses one has crossed those nearer the core. */
static void nest_levels(uint64_t *l2_bytes, uint64_t *llc_bytes, uint64_t dram_bytes)
{
    *llc_bytes = MAX(*llc_bytes, dram_bytes);
    *l2_bytes = MAX(*l2_bytes, *llc_bytes);
}

static void write_work(struct block_sum *sum, const uint64_t bytes[TRAFFIC_LEVELS],
                       uint64_t guessed_accesses)
{
    const struct weight *weight = &weights[sum->counter];
    struct block_work now = {
        scaled(sum, sum->executions), guessed_accesses / MAX(1, weight->accesses), {0}};
    for (int level = 0; level < TRAFFIC_LEVELS; level++)
        now.bytes[level] = bytes[level] + now.executions * weight->streamed_bytes;
    nest_levels(&now.bytes[TRAFFIC_L2], &now.bytes[TRAFFIC_LLC], now.bytes[TRAFFIC_DRAM]);
    if (memcmp(&now, &sum->written, sizeof now) != 0)
        trace_write_work(stratum_scope(sum->scope), code_number(sum->counter), &now, &sum->written);
    sum->written = now;
}

static void conclude_stratum(struct block_sum *sum, const struct traffic_peers *peers,
                             bool in_detail)
{
    struct traffic_estimate estimate = traffic_conclude(&sum->traffic, peers);
    /* First touches do not come again in the passes that a budget has run natively. */
    uint64_t once = sum->traffic.once_bytes, maybe_once = sum->traffic.first_bytes - once;
    estimate.bytes[TRAFFIC_DRAM] -= once;
    for (int level = 0; level < TRAFFIC_LEVELS; level++)
        estimate.bytes[level] = scaled(sum, estimate.bytes[level]);
    estimate.bytes[TRAFFIC_DRAM] += once;
    uint64_t guessed = scaled(sum, estimate.guessed_accesses);
    struct scope_sum *scope = scope_of(sum);
    struct scope_traffic *traffic = &scope->concluded;
    traffic->l2_bytes += estimate.bytes[TRAFFIC_L2];
    traffic->llc_bytes += estimate.bytes[TRAFFIC_LLC];
    traffic->dram_bytes += estimate.bytes[TRAFFIC_DRAM];
    uint64_t doubt = scaled(sum, estimate.dram_doubt + maybe_once) - maybe_once;
    traffic->dram_margin += doubt;
    if (doubt > scope->largest_doubt) {
        scope->largest_doubt = doubt;
        scope->doubtful_class = class_of(sum);
    }
    traffic->accesses += scaled(sum, sum->traffic.accesses);
    traffic->guessed_accesses += guessed;
    if (in_detail && sum->counter != TABLE_ANY_COUNTER)
        write_work(sum, estimate.bytes, guessed);
}

static unsigned access_bytes(unsigned counter)
{
    if (counter == TABLE_ANY_COUNTER || weights[counter].accesses == 0)
        return sizeof(double);
    return MIN(weights[counter].l1_bytes / weights[counter].accesses, (unsigned)CACHE_LINE_BYTES);
}

static void conclude_block(const struct block_sum *whole, const struct region_sum *region,
                           bool in_detail)
{
    struct traffic_sum *by_class = work->by_class;
    struct block_sum *first = sum_numbered(whole->alike);
    for (const struct block_sum *sum = first; sum; sum = sum_numbered(sum->alike))
        traffic_add(&by_class[class_of(sum)], &sum->traffic);
    for (struct block_sum *sum = first; sum; sum = sum_numbered(sum->alike))
        conclude_stratum(sum,
                         &(struct traffic_peers){by_class, &scope_of(sum)->traffic,
                                                 &region->traffic, class_of(sum),
                                                 access_bytes(sum->counter)},
                         in_detail);
    for (const struct block_sum *sum = first; sum; sum = sum_numbered(sum->alike))
        by_class[class_of(sum)] = (struct traffic_sum){0};
}

static void write_streams(const struct block_sum *sum)
{
    unsigned region = sum->scope - WHOLE_REGION, counter = sum->counter;
    if (counter == TABLE_ANY_COUNTER || sum->executions == sum->written.executions ||
        sum->executions * weights[counter].instructions <=
            work->regions[region].instructions / STREAMS_ONE_IN ||
        !nests_copy(region, counter, &work->nest))
        return;
    trace_write_streams(region, code_number(counter), llc_groups_bytes(), &shapes[counter],
                        shapes_sites(&shapes[counter]), &work->nest);
}

static uint64_t factor_of(uint64_t scaled_count, uint64_t count)
{
    return count ? in_proportion(TRACE_FACTOR_ONE, scaled_count, count) : TRACE_FACTOR_ONE;
}

static struct scope_factors factors_of(const struct scope_sample *sample)
{
    if (!sample)
        return (struct scope_factors){0};
    return (struct scope_factors){
        factor_of(sample->scaled.flops, sample->counted.flops),
        factor_of(sample->scaled.instructions, sample->counted.instructions),
        factor_of(sample->scaled.l1_bytes, sample->counted.l1_bytes),
        sample->scale.margin,
        sample->scale.unsampled_ns,
    };
}

static void write_traffic(unsigned id)
{
    struct scope_sum *scope = &work->scopes[id];
    struct scope_traffic *traffic = &scope->concluded;
    traffic->simulated_accesses = MIN(scope->traffic.simulated, traffic->accesses);
    traffic->factors = factors_of(scope->sample);
    nest_levels(&traffic->l2_bytes, &traffic->llc_bytes, traffic->dram_bytes);
    uint64_t state = 1 + traffic->accesses + traffic->l2_bytes + traffic->llc_bytes +
                     traffic->dram_bytes + traffic->guessed_accesses + traffic->dram_margin +
                     traffic->factors.instructions + traffic->factors.unsampled_ns;
    if (state != scope->written_state && (scope_by_id(id)->counted || traffic->accesses))
        trace_write_traffic(id, traffic);
    scope->written_state = state;
}

/* Aiming windows. */

enum {
    TARGET_TAKEN = UINT8_MAX,
    RARE_ONE_IN = 8, /* a round need not wait for this part of the targets' accesses */
};

/* For each scope: 0, the class most in doubt plus 1, or that it has had its turn. */
static _Atomic uint8_t targets[TRACE_SCOPES_MAX];
static atomic_uint target_count;

/* The targets that have passes to wait for. One that is read as it changes only misjudges a round.
 */
static struct awaited {
    atomic_uint count;
    struct {
        atomic_uint stratum;
        _Atomic uint64_t accesses;
    } targets[TARGET_ONE_IN_ALL];
} awaited;

/* For each scope: the last stage that a whole pass was in, and the classes of those passes. */
static struct recorded_passes {
    atomic_uint stage, classes;
} recorded_passes[TRACE_SCOPES_MAX];

void profile_note_run(unsigned stratum, unsigned stage)
{
    struct recorded_passes *passes = &recorded_passes[stratum_scope(stratum)];
    unsigned class_bit = 1U << stratum_class(stratum);
    if (passes->stage != stage) {
        passes->classes = class_bit;
        passes->stage = stage;
    } else if (!(passes->classes & class_bit)) {
        passes->classes |= class_bit;
    }
}

bool profile_awaits_targets(unsigned stage)
{
    uint64_t all = 0, missing = 0;
    for (unsigned i = 0; i < awaited.count; i++) {
        unsigned stratum = awaited.targets[i].stratum;
        const struct recorded_passes *passes = &recorded_passes[stratum_scope(stratum)];
        all += awaited.targets[i].accesses;
        if (passes->stage != stage || !(passes->classes >> stratum_class(stratum) & 1))
            missing += awaited.targets[i].accesses;
    }
    return missing > all / RARE_ONE_IN;
}

static void set_target(unsigned stratum, bool wanted)
{
    _Atomic uint8_t *target = &targets[stratum_scope(stratum)];
    uint8_t value = wanted ? stratum_class(stratum) + 1 : 0;
    if (*target != value)
        target_count += wanted - (atomic_exchange(target, value) != 0);
}

bool profile_has_targets(void)
{
    return target_count > 0;
}

/* CLASS_CUT stands for any. */
bool profile_take_target(unsigned stratum)
{
    _Atomic uint8_t *target = &targets[stratum_scope(stratum)];
    uint8_t value = *target;
    return (value == stratum_class(stratum) + 1 || value == CLASS_CUT + 1) &&
           atomic_compare_exchange_strong(target, &value, TARGET_TAKEN);
}

static bool is_uncertain(const struct scope_traffic *traffic)
{
    return traffic->dram_margin >
           traffic->dram_bytes / CERTAIN_ONE_IN + traffic->accesses / ACCESSES_PER_IDLE_BYTE;
}

/* Only the scopes that are still being run are worth waiting for. A long pass tells of its work
 * less often than this is called. */
static void choose_targets(unsigned scopes)
{
    uint64_t all = 0, now_ns = clock_now_ns();
    unsigned count = 0;
    for (unsigned id = 0; id < scopes; id++)
        all += work->scopes[id].concluded.accesses;
    for (unsigned id = 0; id < scopes; id++) {
        struct scope_sum *scope = &work->scopes[id];
        uint64_t accesses = scope->concluded.accesses;
        if (accesses != scope->earlier_accesses)
            scope->ran_ns = now_ns;
        scope->earlier_accesses = accesses;
        unsigned stratum = stratum_key(id, scope->doubtful_class);
        bool is_target = now_ns - scope->ran_ns < NS_PER_SECOND &&
                         accesses > all / TARGET_ONE_IN_ALL && is_uncertain(&scope->concluded);
        set_target(stratum, is_target);
        if (is_target && scope->doubtful_class != CLASS_CUT) {
            awaited.targets[count].stratum = stratum;
            awaited.targets[count++].accesses = accesses;
        }
    }
    /* One alone has no others to wait for. */
    awaited.count = count > 1 ? count : 0;
}

static void conclude_region(struct region_sum *region, bool in_detail)
{
    add_up_region(region);
    /* Defined first, the blocks do not break up the list of their work. */
    if (in_detail)
        FOR_EACH_SUM (sum, region)
            if (sum->counter != TABLE_ANY_COUNTER)
                code_number(sum->counter);
    FOR_EACH_SUM (sum, region)
        if (sum->scope >= WHOLE_REGION)
            conclude_block(sum, region, in_detail);
    if (!in_detail)
        return;
    FOR_EACH_SUM (sum, region) {
        if (sum->scope >= WHOLE_REGION) {
            write_streams(sum);
            sum->written.executions = sum->executions;
        }
    }
}

static void warn_of_limits(void)
{
    if (work->ran_out)
        log_warning_later("traffic is too low: there is no room to add up more than %u blocks of "
                          "phases and callers; raise any ulimit -v or -d, or count fewer regions "
                          "with UCPROF_EXCLUDE",
                          work->room);
    if (work->met_shared_entry)
        log_warning_later(
            "the threads ran more than %d blocks, counted once for each thread, phase "
            "and caller, so functions and loops lack those that ran seldom; count "
            "fewer regions with UCPROF_EXCLUDE",
            TABLE_PROCESS_ENTRIES);
    if (nests_are_full())
        log_warning_later("the memory streams of %d hot blocks have been sampled, and later loops "
                          "lack theirs; count fewer regions with UCPROF_EXCLUDE",
                          NESTS_MAX);
}

void profile_forget_written(void)
{
    for (unsigned i = 0; i < work->count; i++) {
        work->sums[i].written = (struct block_work){0};
        if (work->sums[i].counter != TABLE_ANY_COUNTER)
            work->code_plus_one[work->sums[i].counter] =
                work->code_plus_one[first_counter(work->sums[i].counter)] = 0;
    }
    work->code_count = 0;
    for (unsigned id = 0; id < scope_count(); id++) {
        work->scopes[id].written_state = 0;
        region_of(id)->lacks_detail = true;
    }
}

void profile_write(struct meter *newest_meter, unsigned scopes, bool in_detail)
{
    add_up_tables(newest_meter, scopes, in_detail);
    for (unsigned id = 0; id < scopes; id++)
        if (as_region(id) && region_of(id)->is_due)
            conclude_region(region_of(id), in_detail);
    warn_of_limits();
    for (unsigned id = 0; id < scopes; id++)
        write_traffic(id);
    choose_targets(scopes);
}
