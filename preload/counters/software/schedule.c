#include "preload/counters/software/schedule.h"

#include "preload/counters/software/strata.h"
#include "preload/shared/base/clock.h"
#include "preload/shared/system/caches.h"
#include "preload/support/arithmetic.h"
#include "preload/support/memory.h"

#include <errno.h>
#include <sys/param.h>

/* Windows. */

static const uint64_t shortest_stage_ns = 4 * NS_PER_MS, longest_stage_ns = 300 * NS_PER_MS;
static const uint64_t check_interval_ns = 2 * NS_PER_MS;
/* How long a window that is due waits for uncertain work to begin. */
static const uint64_t aiming_ns = 100 * NS_PER_MS;
static const uint64_t mature_age_ns = 20 * NS_PER_SECOND;
/* The cost of a window that waits for rounds: enough for most programs, and too much for any. */
static const uint64_t ample_ns = 250 * NS_PER_MS, dearest_ns = 2 * NS_PER_SECOND;

enum {
    /* Gaps, in multiples of what the window before has cost. */
    UNCERTAIN_GAP = 6,
    YOUNG_CERTAIN_GAP = 32,
    MATURE_CERTAIN_GAP = 80,
    /* Work, not time, shows that threads have really run. */
    LEAST_STAGE_ACCESSES = 1 << 20,
    LEAST_CHECK_ACCESSES = 1 << 18,
    BRIEF_ACCESSES = 1 << 22,
    /* Misses have stopped when they are rarer than this. */
    QUIET_ACCESSES_PER_TRANSFER = 4096,
    /* Warming gives up after so many accesses for each line of the LLC. */
    YOUNG_PATIENCE = 96,
    MATURE_PATIENCE = 1024,
    LEAST_QUIET_WINDOWS = 2,
    EARLY_ONE_IN = 4, /* the first part of the run so far */
};

static void enter(struct schedule *schedule, enum stage stage, struct moment now, uint64_t accesses)
{
    schedule->stage = stage;
    schedule->stages++;
    schedule->stage_start = schedule->last_check = schedule->halfway = now;
    schedule->least_accesses = now.work.accesses + MAX(accesses, LEAST_STAGE_ACCESSES);
    schedule->next_check_ns = now.ns + shortest_stage_ns;
}

/* Data that outgrows the LLC evicts all of it in a gap, and what an earlier window has loaded would
 * pass for hits. Only a program that did so long ago, as it set up, and has been seen to stop
 * missing since, keeps the model's contents. */
static bool outgrows_llc(const struct schedule *schedule, struct moment now)
{
    uint64_t early_ns = schedule->born_ns + (now.ns - schedule->born_ns) / EARLY_ONE_IN;
    return schedule->turned_over_ns &&
           (schedule->turned_over_ns >= early_ns || schedule->quiet_windows < LEAST_QUIET_WINDOWS);
}

/* What a window that starts now could cost. */
static uint64_t affordable_ns(const struct schedule *schedule, struct moment now)
{
    const struct allowance *allowance = &schedule->allowance;
    if (allowance->is_of_budget)
        return schedule->funds.spare_ns;
    uint64_t age_ns = now.ns - MIN(now.ns, schedule->born_ns);
    uint64_t ns = allowance->first_ns + allowance->overdraft_ns +
                  in_proportion(age_ns + MIN(age_ns, allowance->youth_ns), allowance->ns_per_second,
                                NS_PER_SECOND);
    return ns - MIN(ns, now.work.window_ns);
}

static bool is_barred(const struct schedule *schedule)
{
    bool is_planned = schedule->stage != STAGE_SKIPPING && !schedule->was_asked_for;
    return is_planned ? schedule->funds.are_spent : schedule->funds.bar_brief;
}

static bool can_afford_window(const struct schedule *schedule, struct moment now)
{
    return !is_barred(schedule) && affordable_ns(schedule, now) > schedule->needed_ns;
}

static void open_window(struct schedule *schedule, struct moment now, bool was_asked_for)
{
    schedule->windows++;
    schedule->is_primed = false;
    schedule->llc_outdated = outgrows_llc(schedule, now);
    if (schedule->llc_outdated)
        schedule->turned_over_fill_bytes = now.work.fill_bytes;
    schedule->window_start = now;
    schedule->was_asked_for = was_asked_for;
    schedule->was_cut_short = false;
    schedule->limit_ns = MIN(affordable_ns(schedule, now), MAX(2 * schedule->needed_ns, ample_ns));
    enter(schedule, STAGE_WARMING, now, 0);
}

void schedule_init(struct schedule *schedule, struct allowance allowance, uint64_t now_ns)
{
    *schedule = (struct schedule){.allowance = allowance, .born_ns = now_ns};
    open_window(schedule, (struct moment){.ns = now_ns}, true);
}

/* When the allowance, and so much more, will cover the windows so far. */
static uint64_t paid_for_ns(const struct schedule *schedule, struct moment now, uint64_t more_ns)
{
    uint64_t cost_ns = now.work.window_ns;
    uint64_t debt_ns = cost_ns - MIN(cost_ns, schedule->allowance.first_ns + more_ns);
    uint64_t age_ns = in_proportion(debt_ns, NS_PER_SECOND, schedule->allowance.ns_per_second);
    return schedule->born_ns + age_ns - MIN(age_ns / 2, schedule->allowance.youth_ns);
}

static bool is_overdrawn(const struct schedule *schedule, struct moment now)
{
    return now.ns < paid_for_ns(schedule, now, schedule->allowance.overdraft_ns);
}

void schedule_ask(struct schedule *schedule, enum window_reason reason, struct moment now)
{
    if (is_barred(schedule))
        return;
    if (schedule->stage == STAGE_SKIPPING) {
        /* A budget that has saved enough spends it on rounds, which meet unseen work too. */
        bool can_wait = reason == FOR_UNCERTAIN ||
                        (reason == FOR_UNSEEN && schedule->funds.spare_ns > schedule->needed_ns);
        if (!can_wait || can_afford_window(schedule, now))
            open_window(schedule, now, !can_wait);
    } else if (reason == FOR_FIRST_CALL) {
        schedule->was_asked_for = true;
        enter(schedule, STAGE_WARMING, now, 0);
    } else if (reason == FOR_UNSEEN || !is_overdrawn(schedule, now)) {
        uint64_t more = schedule->is_primed ? BRIEF_ACCESSES : LEAST_STAGE_ACCESSES;
        schedule->least_accesses = MAX(schedule->least_accesses, now.work.accesses + more);
    }
}

static uint64_t with_age(const struct schedule *schedule, uint64_t young, uint64_t mature,
                         struct moment now)
{
    uint64_t age_ns = now.ns - MIN(now.ns, schedule->born_ns);
    return young + in_proportion(mature - young, MIN(age_ns, mature_age_ns), mature_age_ns);
}

static uint64_t accesses_since(struct moment then, struct moment now)
{
    return now.work.accesses - then.work.accesses;
}

static bool turned_over_since(struct moment then, struct moment now)
{
    return now.work.fill_bytes - then.work.fill_bytes > now.work.llc_bytes;
}

static uint64_t patience(const struct schedule *schedule, struct moment now)
{
    return with_age(schedule, YOUNG_PATIENCE, MATURE_PATIENCE, now) *
           (now.work.llc_bytes / CACHE_LINE_BYTES);
}

/* A line's write-back is charged when it becomes dirty, so the first store is a first touch too. */
static uint64_t transfers_since(struct moment then, struct moment now)
{
    return (now.work.fill_bytes - then.work.fill_bytes + now.work.dirtied_bytes -
            then.work.dirtied_bytes) /
           CACHE_LINE_BYTES;
}

static bool is_quiet_since(struct moment then, struct moment now)
{
    uint64_t accesses = accesses_since(then, now);
    return accesses >= LEAST_CHECK_ACCESSES &&
           transfers_since(then, now) * QUIET_ACCESSES_PER_TRANSFER < accesses;
}

/* The rate of a brief window would then be mostly one of first touches. */
static bool misses_are_dying_out(const struct schedule *schedule, struct moment now)
{
    struct moment start = schedule->stage_start, halfway = schedule->halfway;
    return 2 * transfers_since(halfway, now) < in_proportion(transfers_since(start, halfway),
                                                             accesses_since(halfway, now),
                                                             accesses_since(start, halfway));
}

static bool is_warm(const struct schedule *schedule, struct moment now)
{
    return accesses_since(schedule->stage_start, now) >= LEAST_STAGE_ACCESSES &&
           (is_quiet_since(schedule->last_check, now) ||
            turned_over_since(schedule->stage_start, now));
}

static void watch_llc(struct schedule *schedule, struct moment now)
{
    bool was_primed = schedule->is_primed;
    schedule->is_primed = turned_over_since(schedule->window_start, now);
    if (schedule->is_primed > was_primed ||
        now.work.fill_bytes - schedule->turned_over_fill_bytes > now.work.llc_bytes) {
        schedule->turned_over_ns = now.ns;
        schedule->turned_over_fill_bytes = now.work.fill_bytes;
        schedule->quiet_windows = 0;
    }
}

/* By a quarter, so that windows do not fall in step with the program. */
static uint64_t vary(struct schedule *schedule, uint64_t gap_ns)
{
    return gap_ns * 3 / 4 + in_proportion(gap_ns / 2, mix_next(&schedule->random, 1), 1ULL << 32);
}

static void close_window(struct schedule *schedule, struct moment now)
{
    struct moment start = schedule->window_start;
    schedule->quiet_windows +=
        schedule->stage == STAGE_MEASURING && is_quiet_since(schedule->stage_start, now);
    uint64_t cost_ns = now.work.window_ns - start.work.window_ns;
    if (!schedule->was_asked_for)
        schedule->needed_ns = MIN(schedule->was_cut_short ? 2 * cost_ns : cost_ns, dearest_ns);
    uint64_t earliest_ns = MAX(paid_for_ns(schedule, now, 0), 2 * now.ns - start.ns);
    uint64_t certain_gap_ns =
        with_age(schedule, YOUNG_CERTAIN_GAP * cost_ns, MATURE_CERTAIN_GAP * cost_ns, now);
    schedule->ready_ns = MAX(earliest_ns, now.ns + vary(schedule, UNCERTAIN_GAP * cost_ns));
    schedule->certain_ready_ns = MAX(earliest_ns, now.ns + vary(schedule, certain_gap_ns));
    uint64_t grid_ns = schedule->allowance.grid_ns ?: 1;
    schedule->ready_ns = roundup(schedule->ready_ns, grid_ns);
    schedule->certain_ready_ns = roundup(schedule->certain_ready_ns, grid_ns);
    enter(schedule, STAGE_SKIPPING, now, 0);
}

static void advance_gap(struct schedule *schedule, struct moment now)
{
    uint64_t aimed_ns = schedule->ready_ns + (schedule->allowance.grid_ns ? 0 : aiming_ns);
    uint64_t end_ns = schedule->is_uncertain ? aimed_ns : schedule->certain_ready_ns;
    if (now.ns >= end_ns && can_afford_window(schedule, now))
        open_window(schedule, now, false);
    else
        schedule->next_check_ns = now.ns < end_ns ? end_ns : now.ns + aiming_ns;
}

/* Warming may take half of what the window can afford. A program that has fallen idle is not waited
 * for. */
static bool awaits_round(struct schedule *schedule, struct moment now)
{
    bool is_warming = schedule->stage == STAGE_WARMING;
    if (schedule->was_asked_for || !schedule->is_in_round || (is_warming && schedule->is_primed) ||
        now.ns - schedule->stage_start.ns >= longest_stage_ns + schedule->limit_ns)
        return false;
    uint64_t cost_ns = now.work.window_ns - schedule->window_start.work.window_ns;
    bool has_run_out = is_barred(schedule) || cost_ns >= schedule->limit_ns / (is_warming ? 2 : 1);
    schedule->was_cut_short |= has_run_out;
    return !has_run_out;
}

/* A program that is idle or serial is checked less and less often. */
static void check_later(struct schedule *schedule, struct moment now)
{
    uint64_t stage_ns = now.ns - schedule->stage_start.ns;
    schedule->next_check_ns = now.ns + MAX(check_interval_ns, stage_ns / 8);
    if (accesses_since(schedule->last_check, now) >= LEAST_CHECK_ACCESSES)
        schedule->last_check = now;
}

static void advance_window(struct schedule *schedule, struct moment now)
{
    uint64_t stage_ns = now.ns - schedule->stage_start.ns;
    bool overdue = stage_ns >= longest_stage_ns, is_warming = schedule->stage == STAGE_WARMING;
    bool has_enough = now.work.accesses >= schedule->least_accesses;
    bool must_save = schedule->was_asked_for && is_overdrawn(schedule, now);
    uint64_t accesses = accesses_since(schedule->stage_start, now);
    if (accesses_since(schedule->stage_start, schedule->halfway) < BRIEF_ACCESSES / 2)
        schedule->halfway = now;
    bool is_brief = is_warming && must_save && has_enough && accesses >= BRIEF_ACCESSES &&
                    accesses_since(schedule->halfway, now) >= LEAST_CHECK_ACCESSES;
    bool gives_up = overdue || accesses >= MAX(patience(schedule, now), LEAST_STAGE_ACCESSES);
    if (is_warming && !is_barred(schedule) &&
        (gives_up || schedule->was_cut_short || is_warm(schedule, now))) {
        uint64_t length = schedule->is_primed ? accesses : accesses / 2;
        enter(schedule, STAGE_MEASURING, now,
              MAX(must_save ? accesses / 8 : length, BRIEF_ACCESSES));
    } else if (is_brief && !is_barred(schedule) && misses_are_dying_out(schedule, now)) {
        enter(schedule, STAGE_MEASURING, now, accesses / 4);
    } else if (is_barred(schedule) || overdue || is_brief || (has_enough && !is_warming)) {
        close_window(schedule, now);
        advance_gap(schedule, now);
    } else {
        check_later(schedule, now);
    }
}

void schedule_advance(struct schedule *schedule, struct moment now)
{
    if (schedule->stage == STAGE_SKIPPING) {
        advance_gap(schedule, now);
    } else if (now.ns >= schedule->next_check_ns) {
        watch_llc(schedule, now);
        if (awaits_round(schedule, now))
            check_later(schedule, now);
        else
            advance_window(schedule, now);
    }
}

/* The budget. */

/* The budget is for a run of at least so long, and the part for that comes in advance: at first
 * because all code is new, and then for one window that is long enough. */
static const uint64_t shortest_run_ns = 20 * NS_PER_SECOND, advance_ns = 6 * NS_PER_SECOND;
static const uint64_t shortest_burst_ns = 8 * NS_PER_MS;

enum {
    /* Of the budget. The rest is for the hooks, the samples, the trace, and what the model of the
     * cost misses. */
    SPENT_PERCENT = 55,
    WINDOWS_PERCENT = 40,
    COUNTING_PERCENT = 12,
    BRIEF_WINDOWS_PERCENT = 10, /* of the advance */
    /* The rest of the advance comes so many times faster than the run goes. */
    ADVANCE_PACE = 4,
    /* Code that is moved can run slower, however little is added to it. */
    LEAST_COST_PERCENT = 2,
    COST_SAFETY = 2, /* times the modelled cost, which is as far as its margin goes */
    /* Each period has one burst of counting. Long ones cover whole steps of the program. */
    PERIODS_IN_AGE = 8,
    SHORTEST_PERIOD_LOG2 = 25,
    LONGEST_PERIOD_LOG2 = 29,
    DUTY_BITS = 16,
    DUTY_ONE = 1 << DUTY_BITS,
    MOST_DUTY = DUTY_ONE / 3,
};

static struct {
    uint64_t ns_per_second, born_ns, first_advance_ns;
    atomic_uint duty; /* the share of a period that is counted */
    atomic_bool is_spent;
    _Atomic uint64_t burst_end_ns;
    atomic_uint *wanted; /* by a call's scope: a phase plus 1, or 0 */
} budget;

static uint64_t budget_for(uint64_t ns, unsigned percent)
{
    return in_proportion(ns, budget.ns_per_second * percent, 100 * NS_PER_SECOND);
}

int budget_open(uint64_t ns_per_second, bool sees_start_up, uint64_t now_ns)
{
    budget.wanted = memory_map(TRACE_SCOPES_MAX * sizeof *budget.wanted);
    budget.ns_per_second = ns_per_second;
    budget.born_ns = now_ns;
    budget.first_advance_ns = sees_start_up ? advance_ns / 8 : advance_ns;
    budget.duty = MOST_DUTY;
    budget.is_spent = false;
    budget.burst_end_ns = 0;
    return budget.wanted ? 0 : -ENOMEM;
}

struct allowance budget_for_windows(void)
{
    return (struct allowance){
        .first_ns = budget_for(advance_ns, BRIEF_WINDOWS_PERCENT),
        .overdraft_ns = budget_for(advance_ns, BRIEF_WINDOWS_PERCENT),
        .ns_per_second = MAX(1, budget_for(NS_PER_SECOND, WINDOWS_PERCENT)),
        .youth_ns = shortest_run_ns,
        .is_of_budget = true,
    };
}

static uint64_t counting_cost_ns(const struct spending *spending)
{
    return COST_SAFETY * spending->counting_ns + spending->counted_ns * LEAST_COST_PERCENT / 100;
}

uint64_t spending_total_ns(const struct spending *spending)
{
    return spending->window_ns + spending->translating_ns + counting_cost_ns(spending);
}

static uint64_t age_of_budget_ns(uint64_t now_ns)
{
    return now_ns - MIN(now_ns, budget.born_ns);
}

/* The length of the run whose budget may have been spent by now. */
static uint64_t horizon_ns(uint64_t now_ns)
{
    uint64_t age_ns = age_of_budget_ns(now_ns);
    return MAX(age_ns, MIN(shortest_run_ns, budget.first_advance_ns + ADVANCE_PACE * age_ns));
}

static uint64_t allowed_ns(uint64_t now_ns)
{
    return budget_for(horizon_ns(now_ns), SPENT_PERCENT);
}

/* Windows leave what the bursts need up to the horizon. While the advance comes in, they do not
 * fritter it away on brief ones. */
static struct window_funds funds_for_windows(const struct spending *spending, uint64_t now_ns)
{
    uint64_t ahead_ns = horizon_ns(now_ns) - age_of_budget_ns(now_ns);
    uint64_t kept_ns = spending_total_ns(spending) + budget_for(ahead_ns, COUNTING_PERCENT);
    uint64_t in_hand_ns = allowed_ns(now_ns) - MIN(kept_ns, allowed_ns(now_ns));
    uint64_t brief_ns = budget_for(advance_ns, BRIEF_WINDOWS_PERCENT);
    bool is_saving = horizon_ns(now_ns) < shortest_run_ns && in_hand_ns < ample_ns;
    return (struct window_funds){
        .spare_ns = is_saving ? 0 : in_hand_ns,
        .are_spent = in_hand_ns == 0,
        .bar_brief = in_hand_ns < brief_ns || (is_saving && spending->window_ns > brief_ns),
    };
}

struct window_funds budget_review(const struct spending *spending, uint64_t now_ns)
{
    uint64_t cost_ns = counting_cost_ns(spending);
    uint64_t duty =
        in_proportion(DUTY_ONE, budget_for(spending->counted_ns, COUNTING_PERCENT), cost_ns);
    /* Until a burst has been counted, the cost is that of booking the windows, and tells nothing.
     */
    budget.duty = spending->counted_ns >= shortest_burst_ns ? MIN(duty, MOST_DUTY) : MOST_DUTY;
    budget.is_spent = spending_total_ns(spending) > allowed_ns(now_ns);
    return funds_for_windows(spending, now_ns);
}

bool budget_is_overdrawn(const struct spending *spending, bool comes_back, uint64_t now_ns)
{
    if (comes_back)
        return spending_total_ns(spending) >
               allowed_ns(now_ns) + budget_for(budget.first_advance_ns, SPENT_PERCENT / 2);
    return counting_cost_ns(spending) / COST_SAFETY >
           budget_for(advance_ns, SPENT_PERCENT) + budget_for(age_of_budget_ns(now_ns), 100);
}

static unsigned period_log2(uint64_t now_ns)
{
    unsigned log2 = 63 - __builtin_clzll(age_of_budget_ns(now_ns) / PERIODS_IN_AGE | 1);
    return MIN(MAX(log2, (unsigned)SHORTEST_PERIOD_LOG2), (unsigned)LONGEST_PERIOD_LOG2);
}

/* The burst begins at a multiple of the golden ratio, which falls in step with no program. */
static bool is_in_regular_burst(uint64_t now_ns)
{
    unsigned log2 = period_log2(now_ns), start = mix_key(now_ns >> log2, DUTY_BITS);
    return ((now_ns >> (log2 - DUTY_BITS)) - start) % DUTY_ONE < budget.duty;
}

bool budget_draw(unsigned call, bool is_wanted, uint64_t now_ns)
{
    return !budget.is_spent && (is_wanted || budget.wanted[call] || now_ns < budget.burst_end_ns ||
                                is_in_regular_burst(now_ns));
}

void budget_note_counted(unsigned call, unsigned phase)
{
    if (budget.wanted[call] == phase + 1)
        budget.wanted[call] = 0;
}

void budget_want(unsigned call, unsigned phase, uint64_t pass_ns, uint64_t now_ns)
{
    budget.wanted[call] = phase + 1;
    uint64_t end_ns = now_ns + MAX(2 * pass_ns, shortest_burst_ns);
    if (end_ns > budget.burst_end_ns)
        budget.burst_end_ns = end_ns;
}

unsigned budget_group(uint64_t now_ns)
{
    return (now_ns >> period_log2(now_ns)) % SAMPLE_GROUPS;
}
