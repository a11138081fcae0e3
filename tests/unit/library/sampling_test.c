/* When the cache model runs, and how what it saw is scaled to the whole. */
#include "preload/counters/software/meter.h"
#include "preload/counters/software/traffic.h"
#include "preload/shared/base/clock.h"

#include "tests/unit/test.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MILLION = 1000000,
    LLC_BYTES = 32 << 20,
    ACCESSES_PER_MS = 500000
};

static const struct allowance allowance = {
    .first_ns = 40 * NS_PER_MS, .overdraft_ns = 80 * NS_PER_MS, .ns_per_second = 40 * NS_PER_MS};

struct timeline {
    struct schedule schedule;
    struct moment now;
};

static struct timeline start_run(void)
{
    struct timeline run = {.now = {NS_PER_SECOND, {.llc_bytes = LLC_BYTES}}};
    schedule_init(&run.schedule, allowance, run.now.ns);
    return run;
}

static void pass_millisecond(struct timeline *run, uint64_t accesses, uint64_t fill_bytes)
{
    run->now.ns += NS_PER_MS;
    if (run->schedule.stage != STAGE_SKIPPING) {
        run->now.work.accesses += accesses;
        run->now.work.fill_bytes += fill_bytes;
        run->now.work.window_ns += accesses ? NS_PER_MS : 0;
    }
    schedule_advance(&run->schedule, run->now);
}

/* Returns how many milliseconds the current stage lasts. */
static unsigned finish_stage(struct timeline *run, uint64_t accesses_per_ms,
                             uint64_t fill_bytes_per_ms)
{
    unsigned ms = 0;
    for (enum stage stage = run->schedule.stage; run->schedule.stage == stage; ms++)
        pass_millisecond(run, accesses_per_ms, fill_bytes_per_ms);
    return ms;
}

TEST(warming_lasts_until_the_llc_has_turned_over)
{
    struct timeline run = start_run();
    assert_in_range(finish_stage(&run, ACCESSES_PER_MS, LLC_BYTES / 40), 41, 52);
    finish_stage(&run, ACCESSES_PER_MS, LLC_BYTES / 40);
    assert_true(run.schedule.is_primed);
    finish_stage(&run, ACCESSES_PER_MS, LLC_BYTES / 40);
    assert_true(run.schedule.llc_outdated && !run.schedule.is_primed);
}

TEST(where_warming_gives_up_the_model_is_not_primed_and_keeps_nothing_of_large_data)
{
    struct timeline run = start_run();
    for (int stage = 0; stage < 30; stage++) {
        finish_stage(&run, 4 * ACCESSES_PER_MS, LLC_BYTES / 1000);
        assert_false(run.schedule.is_primed);
    }
    assert_true(run.schedule.llc_outdated);
}

TEST(the_model_keeps_its_contents_once_a_large_set_up_is_long_past)
{
    struct timeline run = start_run();
    finish_stage(&run, ACCESSES_PER_MS, LLC_BYTES / 4);
    for (int stage = 0; stage < 9; stage++)
        finish_stage(&run, ACCESSES_PER_MS, 0);
    assert_false(run.schedule.llc_outdated);
}

TEST(warming_ends_early_when_misses_stop)
{
    struct timeline run = start_run();
    assert_in_range(finish_stage(&run, ACCESSES_PER_MS, 0), 1, 10);
    finish_stage(&run, ACCESSES_PER_MS, 0);
    finish_stage(&run, ACCESSES_PER_MS, 0);
    assert_false(run.schedule.llc_outdated);
}

TEST(warming_goes_on_while_clean_lines_turn_dirty)
{
    struct timeline run = start_run();
    for (int ms = 0; ms < 30; ms++) {
        run.now.ns += NS_PER_MS;
        run.now.work.accesses += ACCESSES_PER_MS;
        run.now.work.dirtied_bytes += LLC_BYTES / 100;
        schedule_advance(&run.schedule, run.now);
    }
    assert_int_equal(run.schedule.stage, STAGE_WARMING);
    assert_in_range(finish_stage(&run, ACCESSES_PER_MS, 0), 1, 12);
}

TEST(a_window_waits_for_threads_that_are_not_running)
{
    struct timeline run = start_run();
    assert_in_range(finish_stage(&run, 0, 0), 100, 999);
}

/* In thousandths of a run of ten minutes. */
static unsigned share_in_windows(bool is_uncertain, uint64_t accesses_per_ms,
                                 uint64_t fill_bytes_per_ms)
{
    struct timeline run = start_run();
    run.schedule.is_uncertain = is_uncertain;
    while (run.now.ns < 600 * NS_PER_SECOND || run.schedule.stage != STAGE_WARMING)
        finish_stage(&run, accesses_per_ms, fill_bytes_per_ms);
    return 1000 * run.now.work.window_ns / (run.now.ns - NS_PER_SECOND);
}

/* The last are windows of 600 ms: the model is slow, and never warm. */
TEST(the_share_of_time_in_windows_is_bounded_however_long_they_are)
{
    assert_in_range(share_in_windows(true, ACCESSES_PER_MS, LLC_BYTES / 4), 35, 40);
    assert_in_range(share_in_windows(true, ACCESSES_PER_MS, LLC_BYTES / 100), 35, 40);
    assert_in_range(share_in_windows(true, 100, 0), 35, 40);
}

TEST(traffic_that_is_certain_is_only_checked_now_and_then)
{
    assert_in_range(share_in_windows(false, ACCESSES_PER_MS, LLC_BYTES / 4), 10, 15);
    assert_in_range(share_in_windows(false, 100, 0), 10, 15);
}

TEST(the_windows_of_ranks_start_on_one_grid)
{
    struct timeline run = start_run();
    run.schedule.allowance.grid_ns = 500 * NS_PER_MS;
    run.schedule.is_uncertain = true;
    for (int window = 0; window < 5; window++) {
        for (int stage = 0; stage < 3; stage++)
            finish_stage(&run, ACCESSES_PER_MS, LLC_BYTES / 20);
        assert_int_equal(run.schedule.stage, STAGE_WARMING);
        assert_int_equal(run.now.ns % (500 * NS_PER_MS), 0);
    }
}

TEST(a_gap_ends_when_traffic_turns_uncertain_but_not_while_a_budget_is_spent)
{
    struct timeline run = start_run();
    finish_stage(&run, ACCESSES_PER_MS, LLC_BYTES / 20);
    finish_stage(&run, ACCESSES_PER_MS, LLC_BYTES / 20);
    run.now.ns += 500 * NS_PER_MS;
    schedule_advance(&run.schedule, run.now);
    assert_int_equal(run.schedule.stage, STAGE_SKIPPING);
    run.schedule.is_uncertain = run.schedule.funds.bar_brief = true;
    schedule_advance(&run.schedule, run.now);
    schedule_ask(&run.schedule, FOR_FIRST_CALL, run.now);
    assert_int_equal(run.schedule.stage, STAGE_SKIPPING);
    run.schedule.funds.bar_brief = false;
    schedule_advance(&run.schedule, run.now);
    assert_int_equal(run.schedule.stage, STAGE_WARMING);
}

/* At the start of the second window, which is one for uncertain traffic, after a minute. */
static struct timeline start_rounds(void)
{
    struct timeline run = start_run();
    finish_stage(&run, ACCESSES_PER_MS, 0);
    finish_stage(&run, ACCESSES_PER_MS, 0);
    run.now.ns += 60 * NS_PER_SECOND;
    run.schedule.is_uncertain = run.schedule.is_in_round = true;
    finish_stage(&run, ACCESSES_PER_MS, 0);
    return run;
}

TEST(a_lull_in_the_misses_ends_no_stage_before_the_round_is_over)
{
    struct timeline run = start_rounds();
    for (enum stage stage = STAGE_WARMING; stage < STAGE_SKIPPING; stage++) {
        run.schedule.is_in_round = true;
        for (int ms = 0; ms < 50; ms++)
            pass_millisecond(&run, ACCESSES_PER_MS, 0);
        assert_int_equal(run.schedule.stage, stage);
        run.schedule.is_in_round = false;
        assert_in_range(finish_stage(&run, ACCESSES_PER_MS, 0), 1, 10);
    }
}

TEST(a_turnover_of_the_llc_ends_warming_in_the_midst_of_a_round)
{
    struct timeline run = start_rounds();
    assert_in_range(finish_stage(&run, ACCESSES_PER_MS, LLC_BYTES / 20), 21, 26);
    assert_true(run.schedule.is_primed);
}

TEST(windows_that_cannot_finish_a_round_grow_longer_and_stay_within_the_allowance)
{
    struct timeline run = start_rounds();
    unsigned longest_ms = 0;
    while (run.now.ns < 1200 * NS_PER_SECOND) {
        unsigned ms = finish_stage(&run, ACCESSES_PER_MS, 0);
        ms += finish_stage(&run, ACCESSES_PER_MS, 0);
        longest_ms = MAX(longest_ms, ms);
        assert_true(run.now.work.window_ns < (run.now.ns - NS_PER_SECOND) / 24);
        finish_stage(&run, ACCESSES_PER_MS, 0);
    }
    assert_in_range(longest_ms, 2000, 4600);
}

TEST(new_work_gets_only_a_brief_window_once_the_allowance_is_overdrawn)
{
    struct timeline run = start_run();
    run.now.work.window_ns = 200 * NS_PER_MS;
    schedule_ask(&run.schedule, FOR_FIRST_CALL, run.now);
    assert_in_range(finish_stage(&run, ACCESSES_PER_MS, LLC_BYTES / 40), 9, 12);
    assert_int_equal(run.schedule.stage, STAGE_SKIPPING);
}

TEST(a_brief_window_measures_a_little_if_its_misses_die_out)
{
    struct timeline run = start_run();
    run.now.work.window_ns = 200 * NS_PER_MS;
    run.now.work.fill_bytes = LLC_BYTES / 2;
    assert_in_range(finish_stage(&run, ACCESSES_PER_MS, LLC_BYTES / 1000), 9, 12);
    assert_int_equal(run.schedule.stage, STAGE_MEASURING);
    assert_in_range(finish_stage(&run, ACCESSES_PER_MS, LLC_BYTES / 1000), 3, 5);
}

static void enter_in(struct traffic_table *table, unsigned scope, unsigned counter,
                     enum stage stage, uint64_t accesses, uint64_t bytes)
{
    struct traffic_entry *entry = table_entry(table, scope, counter);
    entry->accesses += accesses;
    if (stage != STAGE_SKIPPING) {
        entry->simulated[BY_WINDOW][stage] += accesses;
        entry->bytes[TRAFFIC_DRAM][stage] += bytes;
    }
}

static void enter(struct traffic_table *table, unsigned counter, enum stage stage,
                  uint64_t accesses, uint64_t bytes)
{
    enter_in(table, 0, counter, stage, accesses, bytes);
}

static struct traffic_sum sum_of(const struct traffic_table *table, unsigned scope)
{
    struct traffic_sum sum = {0};
    for (unsigned i = 0; i < table->count; i++)
        if (table_at(table, i)->scope == scope)
            traffic_add_entry(&sum, *table_at(table, i));
    return sum;
}

static struct traffic_sum conclude(struct traffic_table *table)
{
    struct traffic_sum sum = sum_of(table, 0);
    free(table);
    return sum;
}

TEST(cold_misses_count_once)
{
    struct traffic_table *table = calloc(1, sizeof *table);
    enter(table, 1, STAGE_WARMING, 100000, 64000);
    enter(table, 1, STAGE_MEASURING, 100000, 0);
    enter(table, 1, STAGE_SKIPPING, 9000000, 0);
    assert_int_equal(conclude(table).bytes[TRAFFIC_DRAM], 64000);
}

TEST(each_block_is_scaled_by_its_own_count)
{
    struct traffic_table *table = calloc(1, sizeof *table);
    enter(table, 1, STAGE_MEASURING, 10000, 80000);
    enter(table, 1, STAGE_SKIPPING, 990000, 0);
    enter(table, 2, STAGE_MEASURING, 900000, 0);
    enter(table, 2, STAGE_SKIPPING, 100000, 0);
    struct traffic_sum sum = conclude(table);
    assert_int_equal(sum.bytes[TRAFFIC_DRAM], 8 * 1000000);
    assert_int_equal(sum.simulated, 910000);
}

/* Each of these windows sees a million accesses, and is followed by a gap. */
static void enter_window(struct traffic_table *table, enum stage stage, uint64_t bytes_per_access,
                         uint64_t gap_millions)
{
    table->window++;
    enter(table, 1, stage, MILLION, bytes_per_access * MILLION);
    enter(table, 1, STAGE_SKIPPING, gap_millions * MILLION, 0);
}

TEST(many_early_windows_do_not_speak_for_the_late_part_of_a_run)
{
    struct traffic_table *table = calloc(1, sizeof *table);
    for (int window = 0; window < 10; window++)
        enter_window(table, STAGE_MEASURING, 8, 10);
    enter_window(table, STAGE_MEASURING, 0, 1000);
    struct traffic_sum sum = conclude(table);
    /* The change lies somewhere in the tenth gap. */
    assert_int_equal(sum.bytes[TRAFFIC_DRAM], 8L * (10 + 9 * 10 + 5) * MILLION);
    assert_true(sum.dram_doubt >= 8L * 5 * MILLION);
}

TEST(windows_that_agree_lessen_the_doubt_and_overrule_a_cold_one)
{
    struct traffic_table *table = calloc(1, sizeof *table);
    enter_window(table, STAGE_WARMING, 9, 100);
    assert_int_equal(sum_of(table, 0).cold_bytes, 9L * 100 * MILLION);
    enter_window(table, STAGE_MEASURING, 1, 0);
    assert_int_equal(sum_of(table, 0).dram_doubt, 4L * 100 * MILLION);
    enter_window(table, STAGE_MEASURING, 1, 0);
    struct traffic_sum sum = conclude(table);
    assert_int_equal(sum.bytes[TRAFFIC_DRAM], (9 + 2 + 100L) * MILLION);
    assert_int_equal(sum.dram_doubt, 1L * 100 * MILLION);
    assert_int_equal(sum.cold_bytes, 0);
}

TEST(an_unprimed_rate_is_all_doubt_and_gives_way_to_a_lower_true_one)
{
    struct traffic_table *table = calloc(1, sizeof *table);
    table->window = 1;
    for (int window = 0; window < 2; window++) {
        enter_window(table, STAGE_MEASURING, 8, 99);
        table_entry(table, 0, 1)->is_unprimed = true;
    }
    assert_int_equal(sum_of(table, 0).cold_bytes, 8L * 200 * MILLION);
    enter_window(table, STAGE_MEASURING, 2, 99);
    /* The first million may have been first touches, and keep their bytes. */
    assert_int_equal(conclude(table).bytes[TRAFFIC_DRAM], (8 + 2 * 299L) * MILLION);
}

TEST(what_was_never_simulated_is_like_the_same_block_at_the_nearest_size_or_else_a_guess)
{
    const struct traffic_sum unseen = {.accesses = 1000};
    const struct traffic_sum region = {.accounted[TRAFFIC_DRAM] = 9000,
                                       .bytes[TRAFFIC_DRAM] = 18000};
    struct traffic_sum by_class[CLASSES] = {0};
    struct traffic_peers peers = {by_class, &unseen, &region, .class = 9, .access_bytes = 8};
    struct traffic_estimate estimate = traffic_conclude(&unseen, &peers);
    assert_int_equal(estimate.guessed_accesses, 1000);
    assert_int_equal(estimate.bytes[TRAFFIC_DRAM], 2000);

    by_class[2].accounted[TRAFFIC_DRAM] = by_class[10].accounted[TRAFFIC_DRAM] = 5000;
    by_class[10].bytes[TRAFFIC_DRAM] = 40000;
    estimate = traffic_conclude(&unseen, &peers);
    assert_int_equal(estimate.guessed_accesses, 0);
    assert_int_equal(estimate.bytes[TRAFFIC_DRAM], 8000);
    peers.class = 3;
    assert_int_equal(traffic_conclude(&unseen, &peers).bytes[TRAFFIC_DRAM], 0);
}

TEST(a_full_table_still_adds_up_and_takes_a_hot_block)
{
    enum {
        ROOM = TABLE_OWN_ENTRIES + TABLE_PROCESS_ENTRIES,
        SET_UP = 1,
        SOLVER = 2,
        COLD_BLOCKS = 1000,
    };
    struct traffic_table *table = calloc(1, sizeof *table);
    for (unsigned counter = 0; counter < ROOM + COLD_BLOCKS; counter++)
        enter_in(table, SET_UP, counter, STAGE_MEASURING, 8, 64);
    assert_int_equal(table->count, ROOM + 1);
    assert_int_equal(sum_of(table, SET_UP).bytes[TRAFFIC_DRAM], (ROOM + COLD_BLOCKS) * 64L);

    assert_int_equal(table_add_executions(table, SOLVER, 7, 1)->counter, TABLE_ANY_COUNTER);
    for (int span = 0; span < 1000; span++)
        table_add_executions(table, SOLVER, 7, 100);
    assert_int_equal(table_entry(table, SOLVER, 7)->counter, 7);
    free(table);
}

TEST(work_moves_to_its_phase_when_that_ends_and_not_from_the_call_around_it)
{
    enum {
        OUTER = 1,
        INNER,
        OUTER_PHASE,
        INNER_PHASE
    };
    struct traffic_table *table = calloc(1, sizeof *table);
    for (int round = 0; round < 2; round++) {
        enter_in(table, OUTER + TABLE_UNASSIGNED, 7, STAGE_MEASURING, 10, 640);
        enter_in(table, INNER + TABLE_UNASSIGNED, 7, STAGE_MEASURING, 1, 64);
        table_assign(table, INNER, INNER_PHASE);
        assert_int_equal(sum_of(table, OUTER + TABLE_UNASSIGNED).accesses, 10);
        table_assign(table, OUTER, OUTER_PHASE);
    }
    assert_int_equal(sum_of(table, INNER_PHASE).bytes[TRAFFIC_DRAM], 128);
    assert_int_equal(sum_of(table, OUTER_PHASE).bytes[TRAFFIC_DRAM], 1280);
    assert_int_equal(sum_of(table, OUTER + TABLE_UNASSIGNED).accesses, 0);
    free(table);
}

/* A machine on which an instruction takes 1 ns, and a look-up of 100 tenths adds so many. */
static uint64_t cost_of_lookups(uint64_t lookup_ns, uint64_t program_ns)
{
    const struct probe_run runs[COST_KINDS] = {
        [COST_CALL] = {1000,
                       {.ns = 1000 + 10 * lookup_ns,
                        .instructions = 1000,
                        .added_tenths[COST_CALL] = 1000}},
    };
    prices_set(runs, 0);
    return prices_cost_ns(&(struct counting_load){
        .ns = program_ns, .instructions = 100000, .added_tenths[COST_CALL] = 100000});
}

TEST(the_cost_of_counting_follows_the_machine_and_hides_in_code_that_waits)
{
    /* Half of the look-ups' share of the work: a sixth, and four ninths. */
    assert_within((double)cost_of_lookups(20, 120000), 10000, 10);
    assert_within((double)cost_of_lookups(80, 180000), 40000, 10);
    assert_within((double)cost_of_lookups(80, 270000), 60000, 10);
    /* No more than at three times the probes' pace, however long the code waits. */
    assert_within((double)cost_of_lookups(80, 1800000), 66667, 10);
    const struct counting_load waiting = {
        .ns = 1800000, .instructions = 100000, .added_tenths[COST_CALL] = 100000};
    assert_within((double)prices_margin_ns(&waiting), 200000, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(warming_lasts_until_the_llc_has_turned_over),
        cmocka_unit_test(warming_ends_early_when_misses_stop),
        cmocka_unit_test(warming_goes_on_while_clean_lines_turn_dirty),
        cmocka_unit_test(a_window_waits_for_threads_that_are_not_running),
        cmocka_unit_test(the_share_of_time_in_windows_is_bounded_however_long_they_are),
        cmocka_unit_test(traffic_that_is_certain_is_only_checked_now_and_then),
        cmocka_unit_test(a_gap_ends_when_traffic_turns_uncertain_but_not_while_a_budget_is_spent),
        cmocka_unit_test(a_lull_in_the_misses_ends_no_stage_before_the_round_is_over),
        cmocka_unit_test(a_turnover_of_the_llc_ends_warming_in_the_midst_of_a_round),
        cmocka_unit_test(
            windows_that_cannot_finish_a_round_grow_longer_and_stay_within_the_allowance),
        cmocka_unit_test(new_work_gets_only_a_brief_window_once_the_allowance_is_overdrawn),
        cmocka_unit_test(the_windows_of_ranks_start_on_one_grid),
        cmocka_unit_test(a_brief_window_measures_a_little_if_its_misses_die_out),
        cmocka_unit_test(cold_misses_count_once),
        cmocka_unit_test(each_block_is_scaled_by_its_own_count),
        cmocka_unit_test(many_early_windows_do_not_speak_for_the_late_part_of_a_run),
        cmocka_unit_test(windows_that_agree_lessen_the_doubt_and_overrule_a_cold_one),
        cmocka_unit_test(
            what_was_never_simulated_is_like_the_same_block_at_the_nearest_size_or_else_a_guess),
        cmocka_unit_test(a_full_table_still_adds_up_and_takes_a_hot_block),
        cmocka_unit_test(work_moves_to_its_phase_when_that_ends_and_not_from_the_call_around_it),
        cmocka_unit_test(the_cost_of_counting_follows_the_machine_and_hides_in_code_that_waits),
        cmocka_unit_test(
            where_warming_gives_up_the_model_is_not_primed_and_keeps_nothing_of_large_data),
        cmocka_unit_test(the_model_keeps_its_contents_once_a_large_set_up_is_long_past),
        cmocka_unit_test(an_unprimed_rate_is_all_doubt_and_gives_way_to_a_lower_true_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
