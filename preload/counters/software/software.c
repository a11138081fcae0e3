#include "preload/counters/software/software.h"

#include "preload/counters/software/block_tables.h"
#include "preload/counters/software/loop_profiler.h"
#include "preload/counters/software/profile.h"
#include "preload/counters/software/translator.h"
#include "preload/shared/base/clock.h"
#include "preload/shared/system/ranks.h"
#include "preload/state/process.h"
#include "preload/support/isolation.h"
#include "preload/support/log.h"
#include "preload/support/memory.h"
#include "preload/support/quick_clock.h"
#include "preload/trace/info.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

/* Measures the prices of counting, by running the translator's probes with and without it. */

enum {
    PROBE_ROUNDS = 1000,
    PROBE_REPEATS = 12, /* the first translates, and the fastest counts */
};

static struct counting_load time_counted(struct meter *meter, void (*probe)(uint64_t),
                                         uint64_t rounds)
{
    static struct region region = {.scope.region = &region};
    meter_start(meter, &region.scope, quick_clock_ns());
    translator_start(meter);
    probe(rounds);
    translator_stop(meter);
    meter_stop(meter);
    return meter_discard(meter);
}

/* In turns, so that both meet the core in the same state. */
static struct probe_run time_probe(struct meter *meter, void (*probe)(uint64_t), uint64_t rounds)
{
    struct probe_run least = {UINT64_MAX, {.ns = UINT64_MAX}};
    for (int repeat = 0; repeat < PROBE_REPEATS; repeat++) {
        uint64_t start_ns = quick_clock_ns();
        probe(rounds);
        uint64_t native_ns = quick_clock_ns() - start_ns;
        struct counting_load load = time_counted(meter, probe, rounds);
        least.native_ns = MIN(least.native_ns, native_ns);
        least.counted = load.ns < least.counted.ns ? load : least.counted;
    }
    return least;
}

/* With interruptions blocked, before any window is open. It takes about a millisecond, and a child
 * of a fork keeps its parent's prices. */
static void calibrate(struct meter *meter)
{
    static bool is_done;
    if (is_done)
        return;
    is_done = true;
    meters_stage = STAGE_SKIPPING;
    translator_set_recording(false);
    struct probe_run runs[COST_KINDS];
    for (int kind = 0; kind < COST_KINDS; kind++)
        runs[kind] = time_probe(meter, translator_probes[kind], PROBE_ROUNDS);
    prices_set(runs, time_probe(meter, translator_probes[COST_BLOCK], 1).counted.ns);
}

/* Switches all threads between recording addresses and only counting, which runs at close to native
 * speed and gives a region's time. They share one schedule, because they share the LLC. */

static pthread_mutex_t lock;
static struct schedule schedule;
static bool stays_open;

static _Atomic uint64_t ready_ns; /* from then on, a target may open a window */
static atomic_uint stage_number;

static void window_open(bool for_ever, struct allowance allowance)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    stays_open = for_ever;
    ready_ns = 0;
    schedule_init(&schedule, allowance, clock_now_ns());
    meters_window = schedule.windows;
    meters_are_primed = for_ever;
    meters_stage = for_ever ? STAGE_MEASURING : schedule.stage;
    translator_set_recording(true);
}

static void follow_schedule(void)
{
    bool was_recording = meters_stage != STAGE_SKIPPING,
         recording = schedule.stage != STAGE_SKIPPING;
    if (recording && !was_recording) {
        meters_window = schedule.windows;
        if (schedule.llc_outdated)
            llc_groups_empty();
    }
    ready_ns = recording ? 0 : schedule.ready_ns;
    if (meters_are_primed != schedule.is_primed)
        meters_are_primed = schedule.is_primed;
    if (stage_number != schedule.stages)
        stage_number = schedule.stages;
    if (meters_stage != schedule.stage)
        meters_stage = schedule.stage;
    if (recording != was_recording)
        translator_set_recording(recording);
}

/* Another thread may have brought a later moment while this one waited for the lock. */
static struct moment moment_of(struct model_work work)
{
    struct model_work known = schedule.last_check.work;
    work.accesses = MAX(work.accesses, known.accesses);
    work.fill_bytes = MAX(work.fill_bytes, known.fill_bytes);
    work.dirtied_bytes = MAX(work.dirtied_bytes, known.dirtied_bytes);
    work.window_ns = MAX(work.window_ns, known.window_ns);
    return (struct moment){clock_now_ns(), work};
}

static void window_ask(enum window_reason reason, struct model_work work)
{
    if (stays_open)
        return;
    struct interruptions interruptions;
    interruptions_block(&interruptions);
    pthread_mutex_lock(&lock);
    uint64_t check_ns = schedule.next_check_ns;
    schedule_ask(&schedule, reason, moment_of(work));
    follow_schedule();
    bool is_sooner = schedule.next_check_ns < check_ns;
    pthread_mutex_unlock(&lock);
    if (is_sooner)
        wakeup_send();
    interruptions_restore(&interruptions);
}

/* Has every thread pass its counts on at its next loop. Changing the version and back leaves all
 * backward jumps unlinked. */
static void window_recall(void)
{
    meters_recalls++;
    pthread_mutex_lock(&lock);
    bool recording = meters_stage != STAGE_SKIPPING;
    translator_set_recording(!recording);
    translator_set_recording(recording);
    pthread_mutex_unlock(&lock);
}

/* Returns when to call it again. */
static uint64_t window_tick(struct model_work work, struct window_funds funds)
{
    if (stays_open)
        return UINT64_MAX;
    pthread_mutex_lock(&lock);
    schedule.is_uncertain = profile_has_targets();
    schedule.is_in_round = profile_awaits_targets(schedule.stages);
    schedule.funds = funds;
    schedule_advance(&schedule, moment_of(work));
    follow_schedule();
    uint64_t next_ns = schedule.next_check_ns;
    pthread_mutex_unlock(&lock);
    return next_ns;
}

/* The counter source. */

static const char assumed_caches[] = "32K:8,1M:16,32M:16";

/* For a small program: the tables and two arenas. Little of it is ever touched. */
static const size_t address_space_needed = 128 << 20;

/* What windows may cost a run that has no budget. */
static const struct allowance usual_allowance = {
    .first_ns = 40 * NS_PER_MS,
    .overdraft_ns = 80 * NS_PER_MS,
    .ns_per_second = 30 * NS_PER_MS,
    .youth_ns = 5 * NS_PER_SECOND,
};

/* The counts of a long span reach the trace within a second, and its cost the budget sooner. */
static const uint64_t longest_unbooked_ns = 400 * NS_PER_MS,
                      longest_unbudgeted_ns = 100 * NS_PER_MS;
static const uint64_t longest_silence_ns = 4 * NS_PER_MS; /* in a window */

static const uint64_t ranks_grid_ns = 500 * NS_PER_MS;

const struct counter_source *counter_source;
atomic_bool source_is_sampled;

static struct caches caches;
static bool is_rank;
static struct meter *_Atomic newest_meter;
static struct meter *_Atomic spare_meter; /* that measured the prices, for the first thread */

static bool is_exact(void)
{
    return settings.sampling == SAMPLING_OFF;
}

static void choose_caches(void)
{
    struct failure unused;
    caches = settings.caches;
    if (caches.count)
        return;
    if (caches_probe(&caches) < 0) {
        caches_parse(&caches, assumed_caches, &unused);
        log_warning("sysfs does not describe the caches, so the model assumes %s; set UCPROF_CACHE",
                    assumed_caches);
    }
    caches.llc_is_victim = caches_llc_is_victim();
    caches_divide_among_ranks(&caches, ranks_on_host());
}

static struct meter *new_meter(struct counter_sink *sink)
{
    struct meter *meter = translator_new_meter();
    if (meter && meter_init(meter, sink, &caches, is_exact()) < 0) {
        translator_free_meter(meter);
        return NULL;
    }
    return meter;
}

static int software_open(struct failure *failure)
{
    /* It stands in front of the translator's lock, and would wait there for one that it holds. */
    if (program_has_thread_sanitizer())
        return fail(failure, ENOTSUP, "the program is built with ThreadSanitizer");
    if (!memory_reserve(address_space_needed))
        return fail(failure, ENOMEM,
                    "it needs %zu MiB of address space, more than a quarter of what the program's "
                    "ulimit leaves",
                    address_space_needed >> 20);
    memory_release(address_space_needed);
    choose_caches();
    is_rank = ranks_in_job() > 1;
    newest_meter = NULL;
    if (weights_open() < 0 || llc_groups_open(&caches, is_exact()) < 0 || shapes_open() < 0 ||
        nests_open() < 0 || profile_open() < 0)
        return fail(failure, ENOMEM, "out of memory");
    int result = translator_open(is_exact(), failure);
    if (result < 0)
        return result;
    static struct counter_sink nowhere;
    spare_meter = new_meter(&nowhere);
    if (!spare_meter)
        return fail(failure, ENOMEM, "out of memory");
    calibrate(spare_meter);
    uint64_t budget = settings.budget_ns_per_second;
    if (budget && budget_open(budget, settings.cover == COVER_PROGRAM, clock_now_ns()) < 0)
        return fail(failure, ENOMEM, "out of memory");
    struct allowance allowance = budget ? budget_for_windows() : usual_allowance;
    if (settings.cover == COVER_PROGRAM && is_rank)
        allowance.grid_ns = ranks_grid_ns;
    window_open(settings.sampling != SAMPLING_TIME, allowance);

    char geometry[CACHES_TEXT_SIZE];
    caches_format(&caches, geometry);
    trace_info_add("source.flops", "software");
    trace_info_add("source.bytes", "simulated");
    trace_info_add("model.caches", geometry);
    trace_info_add("model.sampling", sampling_names[settings.sampling]);
    if (budget)
        trace_info_add("budget", settings.budget);
    return 0;
}

static void *software_attach(struct counter_sink *sink)
{
    struct meter *meter = atomic_exchange(&spare_meter, NULL) ?: new_meter(sink);
    if (!meter)
        return NULL;
    meter->sink = sink;
    meter->is_of_rank = is_rank;
    trace_info_note_affinity();
    meter->older = newest_meter;
    while (!atomic_compare_exchange_weak(&newest_meter, &meter->older, meter))
        continue;
    return meter;
}

static struct model_work model_work(void)
{
    struct model_work work = {.llc_bytes = llc_groups_bytes()};
    for (const struct meter *meter = newest_meter; meter; meter = meter->older) {
        work.accesses += meter->simulated_accesses;
        work.fill_bytes += meter->simulator.hierarchy.llc_fill_bytes;
        work.dirtied_bytes += meter->simulator.hierarchy.llc_dirtied_bytes;
        work.window_ns = MAX(work.window_ns, meter->spending.window_ns);
    }
    return work;
}

static bool software_draw(void *state, const struct scope *call, struct span_outlook outlook)
{
    return meter_draw(state, call, outlook);
}

static void software_pass(void *state, const struct scope *call, const struct scope *phase)
{
    meter_pass(state, call, phase);
}

/* Goes by what this thread last met at that point of a call. */
static void aim_window(struct meter *meter, uint64_t now_ns)
{
    struct stratum *next = strata_forecast(&meter->strata, meter->pass);
    if (next && strata_take_unseen(&meter->strata, next))
        window_ask(FOR_UNSEEN, model_work());
    else if (now_ns >= ready_ns && profile_take_target(next ? next->key : meter->call))
        window_ask(FOR_UNCERTAIN, model_work());
    else
        return;
    meter_resume(meter);
    meter_follow_window(meter);
}

static void software_start(void *state, const struct scope *call, uint64_t now_ns)
{
    struct meter *meter = state;
    meter_start(meter, call, now_ns);
    aim_window(meter, now_ns);
    meter->pass->first_stage = meter->pass->first_stage ?: stage_number;
    translator_start(state);
}

static void software_stop(void *state)
{
    translator_stop(state);
    meter_stop(state);
}

static void software_go_on(void *state, uint64_t now_ns)
{
    struct meter *meter = state;
    if (meter->must_leave)
        return;
    meter->pass->waited_ns += now_ns - meter->mark_ns;
    meter->mark_ns = now_ns;
    translator_start(state);
}

static bool software_can_stop(void *state)
{
    return translator_can_stop(state);
}

static void software_book(void *state, const struct scope *phase)
{
    struct meter *meter = state;
    unsigned first_stage = meter->pass->first_stage;
    meter_book(meter, phase);
    if (phase && meter_is_recording(meter) && first_stage == stage_number)
        profile_note_run(meter->simulator.scope, first_stage);
}

static void software_first_call(uint64_t now_ns)
{
    (void)now_ns;
    window_ask(FOR_FIRST_CALL, model_work());
}

/* When the thread should have told of its work. In a window, the schedule waits for that. One that
 * has not answered the last recall is asleep, and is given as long again. */
static uint64_t recall_due_ns(const struct meter *meter, uint64_t recalled_ns, uint64_t now_ns)
{
    uint64_t since_ns = meter->checkpoint_ns;
    if (since_ns && settings.sampling == SAMPLING_TIME && meters_stage != STAGE_SKIPPING)
        return MAX(meter->mark_ns, recalled_ns) + longest_silence_ns;
    return MAX(since_ns ?: now_ns, recalled_ns) +
           (settings.budget_ns_per_second ? longest_unbudgeted_ns : longest_unbooked_ns);
}

/* Returns when to check again. */
static uint64_t recall_long_spans(uint64_t now_ns)
{
    static uint64_t recalled_ns;
    uint64_t due_ns = now_ns + longest_unbooked_ns;
    for (const struct meter *meter = newest_meter; meter; meter = meter->older) {
        uint64_t own_ns = recall_due_ns(meter, recalled_ns, now_ns);
        due_ns = MIN(due_ns, own_ns);
    }
    if (now_ns < due_ns)
        return due_ns;
    window_recall();
    recalled_ns = now_ns;
    return now_ns + longest_silence_ns;
}

static struct window_funds review_budget(uint64_t now_ns)
{
    if (!settings.budget_ns_per_second)
        return (struct window_funds){0};
    struct spending most = {0};
    for (const struct meter *meter = newest_meter; meter; meter = meter->older)
        if (spending_total_ns(&meter->spending) > spending_total_ns(&most))
            most = meter->spending;
    return budget_review(&most, now_ns);
}

static uint64_t software_tick(uint64_t now_ns)
{
    uint64_t check_ns = window_tick(model_work(), review_budget(now_ns));
    uint64_t recall_ns = recall_long_spans(now_ns);
    return MIN(check_ns, recall_ns);
}

static void software_write_profile(unsigned scopes, bool in_detail)
{
    llc_groups_write_sharing();
    profile_write(newest_meter, scopes, in_detail);
}

const struct counter_source software_source = {
    .skips_runtime = true,
    .open = software_open,
    .attach = software_attach,
    .draw = software_draw,
    .pass = software_pass,
    .start = software_start,
    .stop = software_stop,
    .book = software_book,
    .go_on = software_go_on,
    .can_stop = software_can_stop,
    .locate = translator_locate,
    .first_call = software_first_call,
    .forget_code = translator_forget,
    .met_unknown_code = translator_met_unknown_code,
    .tick = software_tick,
    .write_profile = software_write_profile,
    .forget_written = profile_forget_written,
};
