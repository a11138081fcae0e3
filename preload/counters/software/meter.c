#include "preload/counters/software/meter.h"

#include "preload/state/process.h"
#include "preload/support/arithmetic.h"
#include "preload/support/quick_clock.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

/* The prices of counting. */

enum {
    PRICE_BITS = 16,
    /* Added work may hide in the core's idle slots, or take its full share of the time. */
    PAID_ONE_IN = 2,
    /* Code that is so many times slower than the probes is waiting, for memory or for itself. */
    WAITING_FACTOR = 3,
};

/* In nanoseconds, shifted left by PRICE_BITS. */
static struct prices {
    uint64_t tenth[COST_KINDS];
    uint64_t instruction; /* of code that keeps the core busy */
    uint64_t span;
} prices;

static uint64_t at_price(uint64_t count, uint64_t price)
{
    return (unsigned __int128)count * price >> PRICE_BITS;
}

static uint64_t full_cost_ns(const struct counting_load *load)
{
    uint64_t ns = 0;
    for (int kind = 0; kind < COST_KINDS; kind++)
        ns += at_price(load->added_tenths[kind], prices.tenth[kind]);
    return ns;
}

void prices_set(const struct probe_run runs[COST_KINDS], uint64_t span_ns)
{
    prices = (struct prices){.span = span_ns << PRICE_BITS};
    uint64_t native_ns = 0, instructions = 0;
    for (int kind = 0; kind < COST_KINDS; kind++) {
        const struct counting_load *load = &runs[kind].counted;
        uint64_t known_ns = runs[kind].native_ns + full_cost_ns(load);
        prices.tenth[kind] = in_proportion(load->ns - MIN(load->ns, known_ns), 1 << PRICE_BITS,
                                           load->added_tenths[kind]);
        native_ns += runs[kind].native_ns;
        instructions += load->instructions;
    }
    prices.instruction = in_proportion(native_ns, 1 << PRICE_BITS, instructions);
    /* A probe fits the core's front end with room to spare, as real code does not. */
    for (int kind = 0; kind < COST_KINDS; kind++)
        prices.tenth[kind] = MAX(prices.tenth[kind], prices.instruction / 10);
}

/* A share of the time, since what slows the program's instructions slows the added ones too: a busy
 * SMT sibling, a lower clock, or code that outgrows the front end. */
static uint64_t likely_cost_ns(const struct counting_load *load)
{
    uint64_t added_ns = full_cost_ns(load);
    uint64_t all_ns = added_ns + at_price(load->instructions, prices.instruction);
    return in_proportion(load->ns, added_ns, all_ns) / PAID_ONE_IN;
}

/* Code that waits hides the more of it the longer it waits. */
uint64_t prices_cost_ns(const struct counting_load *load)
{
    uint64_t busy_ns = WAITING_FACTOR * at_price(load->instructions, prices.instruction);
    uint64_t cost_ns = in_proportion(likely_cost_ns(load), MIN(busy_ns, load->ns), load->ns);
    return MIN(cost_ns + at_price(load->spans, prices.span), load->ns);
}

uint64_t prices_margin_ns(const struct counting_load *load)
{
    return MIN(likely_cost_ns(load) / 2 + at_price(load->spans, prices.span), load->ns);
}

/* The meter. */

/* In accesses. L1 fills fast and costs the most to simulate, so it gets a sixteenth of them. */
enum {
    BURST_WARMING = 3 * BATCH_ACCESSES,
    BURST_END = 8 * BATCH_ACCESSES,
    BURST_PERIOD = 16 * BURST_END,
    /* A window that never closes has seen many by then, and does with fewer. */
    MANY_BURSTS = 64 * BURST_PERIOD,
    LATE_BURST_PERIOD = 4 * BURST_PERIOD,
};

enum {
    /* The schedule takes so many for an access, lest code that has none keep a window open. */
    INSTRUCTIONS_PER_ACCESS = 32,
    /* For an instruction. Any more is spent waiting or in the kernel, and no cost of a window. */
    RECORDING_MOST_NS = 1,
    MARKS_AT_ONCE = 64,
    BATCHES_FOR_A_HARVEST = 16,
};

/* A thread is taken to come back soon after so many brief passes in a row, and so long. */
static const unsigned least_brief_passes = 16;
static const uint64_t least_brief_ns = 50 * NS_PER_MS;

/* Only a hook can bring a thread back from native code. */
static bool comes_back_soon(const struct meter *meter)
{
    return meter->is_of_rank ||
           (meter->brief_passes >= least_brief_passes && meter->brief_ns >= least_brief_ns);
}

static const int64_t empty_cursor = -(int64_t)(BATCH_ACCESSES * sizeof(struct access));

_Atomic enum stage meters_stage;
atomic_bool meters_are_primed;
atomic_uint meters_window, meters_recalls;

int meter_init(struct meter *meter, struct counter_sink *sink, const struct caches *caches,
               bool exact)
{
    meter->cursor = empty_cursor;
    meter->sink = sink;
    return hierarchy_init(&meter->simulator.hierarchy, caches, exact);
}

static enum stage burst_stage(const struct meter *meter)
{
    if (meter->simulator.hierarchy.exact || !meter_is_recording(meter))
        return meter->simulator.stage[BY_WINDOW];
    if (meter->burst_position < BURST_WARMING)
        return STAGE_WARMING;
    return meter->burst_position < BURST_END ? STAGE_MEASURING : STAGE_SKIPPING;
}

void meter_follow_window(struct meter *meter)
{
    enum stage stage = meters_stage;
    bool is_late = settings.sampling == SAMPLING_SETS && meter->simulated_accesses > MANY_BURSTS;
    if (meter->burst_position >= (is_late ? LATE_BURST_PERIOD : BURST_PERIOD) ||
        stage == STAGE_SKIPPING)
        meter->burst_position = 0;
    if (stage == STAGE_SKIPPING)
        loop_profiler_break_off(&meter->loop_profiler);
    if (stage != STAGE_SKIPPING)
        meter->simulator.table.window = meters_window;
    meter->recalls = meters_recalls;
    meter->is_primed = meters_are_primed;
    meter->simulator.stage[BY_WINDOW] = stage;
    meter->simulator.stage[BY_BURST] = burst_stage(meter);
}

static void charge_arithmetic(struct counter_sink *sink, const struct weight *weight,
                              uint64_t times)
{
    for (unsigned kinds = weight->flop_kinds; kinds; kinds &= kinds - 1) {
        unsigned kind = __builtin_ctz(kinds);
        counts_add(&sink->counts, TRACE_FLOPS + kind, times * weight->flops[kind]);
    }
    for (unsigned kind = 0; weight->has_dot_products && kind < TRACE_DOT_KINDS; kind++) {
        sink->dot_operations[kind] += times * weight->dot_operations[kind];
        sink->has_dot_products = true;
    }
}

static void note_simulated(const struct meter *meter, struct traffic_entry *entry,
                           uint64_t accesses)
{
    const enum stage *stages = meter->simulator.stage;
    entry->is_unprimed |= stages[BY_WINDOW] == STAGE_MEASURING && !meter->is_primed;
    for (int clock = 0; clock < TRAFFIC_CLOCKS; clock++)
        if (stages[clock] != STAGE_SKIPPING)
            entry->simulated[clock][stages[clock]] += accesses;
}

static void charge_harvested(struct meter *meter)
{
    const struct harvested *end = meter->harvested + meter->harvested_count;
    meter->harvested_count = 0;
    uint64_t instructions = 0, l1_bytes = 0, streamed_bytes = 0;
    for (const struct harvested *at = meter->harvested; at < end; at++) {
        const struct weight *weight = &weights[at->counter];
        instructions += at->times * weight->instructions;
        l1_bytes += at->times * weight->l1_bytes;
        streamed_bytes += at->times * weight->streamed_bytes;
        charge_arithmetic(meter->sink, weight, at->times);
        struct traffic_entry *entry = table_add_executions(
            &meter->simulator.table, meter->simulator.scope, at->counter, at->times);
        entry->accesses += at->times * weight->accesses;
        if (meter_is_recording(meter))
            note_simulated(meter, entry, at->times * weight->accesses);
    }
    struct counts *counts = &meter->sink->counts;
    counts_add(counts, TRACE_INSTRUCTIONS, instructions);
    counts_add(counts, TRACE_L1_BYTES, l1_bytes);
    if (meter_is_recording(meter))
        counts_add(counts, TRACE_TRACED_INSTRUCTIONS, instructions);
    for (int level = TRACE_L2_BYTES; streamed_bytes && level <= TRACE_DRAM_BYTES; level++)
        counts_add(counts, level, streamed_bytes);
}

static inline void collect(struct meter *meter, unsigned counter, uint64_t times)
{
    const struct weight *weight = &weights[counter];
    meter->load.instructions += times * weight->instructions;
    meter->load.flops += times * weight_flops(weight);
    meter->load.accesses += times * weight->accesses;
#pragma GCC unroll 4
    for (int kind = 0; kind < COST_KINDS; kind++)
        meter->load.added_tenths[kind] += times * weight->added_tenths[kind];
    if (weight->is_cost_alone)
        return;
    if (meter->harvested_count == HARVESTED_MAX)
        charge_harvested(meter);
    meter->harvested[meter->harvested_count++] = (struct harvested){counter, times};
}

static void harvest_group(struct meter *meter, unsigned group)
{
    unsigned first = group * COUNTER_GROUP;
    uint64_t *values = meter_counter(meter, first);
    for (unsigned i = 0; i < COUNTER_GROUP; i++) {
        uint64_t value = values[i];
        if (value == 0)
            continue;
        values[i] = 0;
        unsigned counter = first + i;
        if (!weights[counter].stride) {
            collect(meter, counter, value);
            continue;
        }
        if (!weights[counter - 1].stride) {
            value += values[++i];
            values[i] = 0;
        }
        collect(meter, first + i - STRIDE_COUNTERS, (int64_t)value / weights[counter].stride);
    }
}

static inline uint64_t marks_at(const uint8_t *marks)
{
    uint64_t eight;
    memcpy(&eight, marks, sizeof eight);
    return eight;
}

/* Those of the marks that are set, which stand for the numbers from `first` on. */
static inline void harvest_marked(struct meter *meter, uint8_t *marks, unsigned count,
                                  unsigned first, void (*harvest_one)(struct meter *, unsigned))
{
    for (unsigned line = 0; line < count; line += MARKS_AT_ONCE) {
        uint64_t any = 0;
#pragma GCC unroll 8
        for (unsigned i = 0; i < MARKS_AT_ONCE; i += sizeof any)
            any |= marks_at(marks + line + i);
        for (unsigned i = line; any && i < MIN(line + MARKS_AT_ONCE, count); i += sizeof any) {
            for (uint64_t eight = marks_at(marks + i); eight; eight &= eight - 1) {
                unsigned marked = i + __builtin_ctzll(eight) / CHAR_BIT;
                harvest_one(meter, first + marked);
                marks[marked] = 0;
            }
        }
    }
}

static void harvest_section(struct meter *meter, unsigned section)
{
    unsigned first = section * SECTION_GROUPS, groups = howmany(weights_in_use(), COUNTER_GROUP);
    harvest_marked(meter, meter->sections[section].group_touched,
                   MIN(groups - first, (unsigned)SECTION_GROUPS), first, harvest_group);
}

static void harvest(struct meter *meter)
{
    unsigned sections = howmany(weights_in_use(), SECTION_COUNTERS);
    for (unsigned section = 0; section < sections && section < UNMARKED_SECTIONS; section++)
        harvest_section(meter, section);
    harvest_marked(meter, meter->section_touched, sections, 0, harvest_section);
}

/* Returns how long it has been since the last mark. */
static uint64_t move_mark(struct meter *meter)
{
    uint64_t mark_ns = meter->mark_ns;
    meter->mark_ns = quick_clock_ns();
    return meter->mark_ns - mark_ns;
}

/* Returns how long that was. */
static uint64_t account_window_time(struct meter *meter, enum trace_counter counter)
{
    uint64_t ns = move_mark(meter);
    counts_add(&meter->sink->counts, counter, ns);
    meter->pass->work.window_ns += ns;
    return ns;
}

static void account_program_time(struct meter *meter)
{
    meter->load.ns +=
        meter_is_recording(meter) ? account_window_time(meter, TRACE_TRACED_NS) : move_mark(meter);
}

/* Returns how long that was. */
static uint64_t account_own_time(struct meter *meter)
{
    uint64_t ns = move_mark(meter);
    counts_add(&meter->sink->counts, TRACE_TOOL_NS, ns);
    meter->sink->own_ns += ns;
    return ns;
}

static void account_load(struct meter *meter)
{
    const struct counting_load *load = &meter->load;
    struct pass_work *work = &meter->pass->work;
    work->instructions += load->instructions;
    work->flops += load->flops;
    work->accesses += load->accesses;
    if (meter_is_recording(meter)) {
        work->simulated_accesses += load->accesses;
        meter->simulated_accesses += load->instructions / INSTRUCTIONS_PER_ACCESS;
        meter->spending.window_ns += MIN(load->ns, load->instructions * RECORDING_MOST_NS);
    } else {
        uint64_t cost_ns = prices_cost_ns(load);
        counts_add(&meter->sink->counts, TRACE_TOOL_NS, cost_ns);
        meter->sink->model_margin_ns += prices_margin_ns(load);
        work->fast_instructions += load->instructions;
        work->fast_ns += load->ns - cost_ns;
        work->counting_ns += cost_ns;
        meter->spending.counting_ns += cost_ns;
        meter->spending.counted_ns += load->ns;
    }
    meter->load = (struct counting_load){0};
}

/* Once, since its counts and its time must go to the same stratum. */
static void note_length(struct pass *pass)
{
    if (!pass->is_open || pass->length_ns)
        return;
    uint64_t age_ns = quick_clock.last_ns - process_origin_ns;
    pass->length_ns = MAX(1, age_ns - MIN(age_ns, pass->start_age_ns + pass->waited_ns));
}

static unsigned assign_pass(struct meter *meter, const struct scope *phase)
{
    note_length(meter->pass);
    unsigned key = stratum_key(phase->id, pass_size_class(meter->pass));
    table_assign(&meter->simulator.table, meter->call, key);
    return key;
}

static void simulate_batch(struct meter *meter)
{
    size_t count = (meter->cursor - empty_cursor) / sizeof(struct access);
    if (count == 0)
        return;
    struct batch batch = {meter->accesses, count, meter->runs.starts,
                          meter->runs.bytes / sizeof(struct run_start), meter->runs.clock};
    meter->runs.bytes = meter->runs.clock = 0;
    meter->cursor = empty_cursor;
    llc_groups_bind(&meter->simulator.hierarchy, meter->mark_ns);
    simulator_run(&meter->simulator, &batch);
    loop_profiler_add(&meter->loop_profiler, meter->region, &batch);
    runs_adapt(&meter->runs, &batch, meter->simulated_accesses);
    meter->burst_position += count + batch.run_accesses;
    meter->simulated_accesses += count + batch.run_accesses;
    meter->spending.window_ns += account_window_time(meter, TRACE_SIMULATOR_NS);
}

/* The phase is NULL unless the pass is over. */
static void drain(struct meter *meter, const struct scope *phase)
{
    simulate_batch(meter);
    meter->batches_since_harvest = 0;
    harvest(meter);
    account_load(meter);
    if (phase)
        meter->simulator.scope = assign_pass(meter, phase);
    charge_harvested(meter);
    atomic_store_explicit(&meter->region_has_news[meter->region], true, memory_order_release);
    counts_add(&meter->sink->counts, TRACE_MISSED_MEMORY, meter->simulator.table.ran_out);
    meter->simulator.table.ran_out = false;
}

static void enter_call(struct meter *meter, const struct scope *call)
{
    meter->pass = strata_pass(&meter->strata, call->id);
    meter->call = call->id;
    meter->region = call->region->id;
}

static bool is_drawn(const struct meter *meter, const struct scope *call,
                     struct span_outlook outlook)
{
    bool is_slice = call->region->role != TRACE_ROLE_PARALLEL;
    if (is_slice && !comes_back_soon(meter))
        return !budget_is_overdrawn(&meter->spending, false, outlook.now_ns);
    bool is_wanted = (outlook.is_new && !is_slice) || meters_stage != STAGE_SKIPPING;
    return budget_draw(call->id, is_wanted, outlook.now_ns);
}

bool meter_draw(struct meter *meter, const struct scope *call, struct span_outlook outlook)
{
    struct pass *pass = strata_pass(&meter->strata, call->id);
    if (!pass->is_open) {
        pass->is_open = true;
        pass->is_native = !is_drawn(meter, call, outlook);
        pass->is_slice = call->region->role != TRACE_ROLE_PARALLEL;
        pass->group = budget_group(outlook.now_ns);
        pass->start_age_ns = outlook.now_ns - process_origin_ns;
        pass->may_only_wait = outlook.may_only_wait;
    }
    return !pass->is_native;
}

void meter_pass(struct meter *meter, const struct scope *call, const struct scope *phase)
{
    struct counter_sink *sink = meter->sink;
    enter_call(meter, call);
    meter->pass->work.native_ns += sink->native_ns;
    meter->pass->ns += sink->span_ns;
    meter->pass->absent_ns += sink->absent_ns;
    if (!phase)
        return;
    meter->pass->length_ns = meter->pass->length_ns ?: MAX(1, meter->pass->ns);
    bool is_brief = meter->pass->length_ns < BRIEF_PASS_NS;
    meter->brief_passes = is_brief ? MIN(meter->brief_passes + 1, least_brief_passes) : 0;
    meter->brief_ns = is_brief ? meter->brief_ns + meter->pass->length_ns : 0;
    if (meter->pass->is_cut)
        assign_pass(meter, phase);
    if (meter->pass->is_cut || !(meter->pass->is_native || meter->pass->may_only_wait))
        budget_note_counted(call->id, phase->id);
    uint64_t now_ns = quick_clock.last_ns, ns = meter->pass->work.native_ns;
    if (strata_add_timed(&meter->strata, meter->pass, phase->id, now_ns - process_origin_ns))
        budget_want(call->id, phase->id, ns, now_ns);
    atomic_store_explicit(&meter->region_has_news[meter->region], true, memory_order_release);
}

void meter_start(struct meter *meter, const struct scope *call, uint64_t now_ns)
{
    enter_call(meter, call);
    if (!meter->pass->before && meter->pass->work.instructions == 0)
        meter->burst_position = 0;
    meter->simulator.scope = call->id + TABLE_UNASSIGNED;
    meter->mark_ns = meter->checkpoint_ns = now_ns;
    meter->must_leave = meter->wants_checkpoint = false;
    meter->load.spans++;
    meter_follow_window(meter);
}

void meter_stop(struct meter *meter)
{
    if (meter->must_leave)
        move_mark(meter);
    else
        account_program_time(meter);
}

void meter_book(struct meter *meter, const struct scope *phase)
{
    drain(meter, phase);
    if (phase && !settings.budget_ns_per_second)
        strata_add_counted(&meter->strata, meter->pass, phase->id);
    meter->spending.counting_ns += account_own_time(meter);
    meter->checkpoint_ns = 0;
}

struct counting_load meter_discard(struct meter *meter)
{
    harvest(meter);
    struct counting_load load = meter->load;
    meter->load = (struct counting_load){0};
    meter->spending = (struct spending){0};
    meter->harvested_count = 0;
    meter->checkpoint_ns = 0;
    return load;
}

static bool must_leave(const struct meter *meter)
{
    return settings.budget_ns_per_second &&
           budget_is_overdrawn(&meter->spending, comes_back_soon(meter), meter->mark_ns);
}

/* A harvest goes through every block that has run, so it waits while the counts mean the same. */
static bool can_put_harvest_off(struct meter *meter)
{
    return ++meter->batches_since_harvest < BATCHES_FOR_A_HARVEST &&
           meter->simulator.stage[BY_BURST] == burst_stage(meter);
}

void meter_pause(struct meter *meter)
{
    account_program_time(meter);
    meter->wants_checkpoint |= meter->pass->is_slice && must_leave(meter);
    if (meter->simulator.stage[BY_WINDOW] == meters_stage && meter->recalls == meters_recalls) {
        if (meter->cursor < 0 && meter->runs.clock < BATCH_RUN_ACCESSES)
            return;
        simulate_batch(meter);
        if (can_put_harvest_off(meter))
            return;
    }
    drain(meter, NULL);
    meter_follow_window(meter);
    meter->wants_checkpoint |= meter->mark_ns - meter->checkpoint_ns >= LONG_SPAN_NS;
}

bool meter_can_pause_lightly(const struct meter *meter)
{
    return meter->cursor == empty_cursor || llc_groups_know_here();
}

void meter_checkpoint(struct meter *meter)
{
    if (!meter->wants_checkpoint)
        return;
    meter->wants_checkpoint = false;
    meter->must_leave = must_leave(meter);
    meter->pass->is_cut = meter->pass->is_native = meter->must_leave;
    meter->checkpoint_ns = meter->must_leave ? 0 : meter->mark_ns;
    meter->sink->checkpoint(meter->sink, meter->mark_ns, meter->must_leave);
}

void meter_resume(struct meter *meter)
{
    uint64_t ns = account_own_time(meter);
    meter->spending.translating_ns += ns;
    meter->pass->translating_ns += ns;
}
