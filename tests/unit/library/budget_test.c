/* How a budget is kept, and how what it has counted is scaled. */
#include "preload/counters/software/schedule.h"
#include "preload/counters/software/strata.h"
#include "preload/shared/base/clock.h"

#include "tests/unit/test.h"

static struct scope_passes passes;

/* Each group gets so many. */
static void add_counted(unsigned class, uint64_t count, uint64_t instructions, uint64_t ns)
{
    struct pass_sample *sample = &passes.counted[class];
    for (unsigned group = 0; group < SAMPLE_GROUPS; group++) {
        sample->passes[group] += count;
        sample->instructions[group] += count * instructions;
        sample->work.fast_instructions = sample->work.instructions += count * instructions;
        sample->work.fast_ns += count * ns;
    }
}

static void add_native(unsigned class, uint64_t count, uint64_t ns)
{
    passes.native[class].passes[0] += count;
    passes.native[class].work.native_ns += count * ns;
}

static double share_of(uint64_t factor)
{
    return (double)factor / TRACE_FACTOR_ONE;
}

static struct scope_scale scale_and_clear(void)
{
    struct scope_scale scale = strata_scale(&passes);
    passes = (struct scope_passes){0};
    return scale;
}

TEST(equal_passes_are_scaled_by_number_although_counting_slows_them)
{
    add_counted(5, 10, 400000, 130000);
    add_native(7, 720, 100000);
    struct scope_scale scale = scale_and_clear();
    assert_within(share_of(scale.factor[5]), 10, 0.001);
    assert_true(share_of(scale.margin) < 0.005);
}

TEST(large_and_small_passes_are_scaled_apart)
{
    add_counted(2, 1000, 50000, 10000);
    add_counted(12, 1, 50000000, 30000000);
    add_native(4, 24000, 10000);
    add_native(15, 792, 30000000);
    struct scope_scale scale = scale_and_clear();
    assert_within(share_of(scale.factor[2]), 4, 0.001);
    assert_within(share_of(scale.factor[12]), 100, 0.01);
}

TEST(a_few_disturbed_passes_count_once_but_much_time_of_unknown_length_counts_as_work)
{
    add_counted(2, 1000, 50000, 10000);
    add_native(4, 71990, 10000);
    add_native(10, 10, 1000000);
    assert_within(share_of(scale_and_clear().factor[2]), 10, 0.001);

    add_counted(2, 1000, 50000, 10000);
    add_native(10, 720, 1000000);
    struct scope_scale scale = scale_and_clear();
    assert_within(share_of(scale.factor[2]), 10, 0.001);
    assert_true(share_of(scale.margin) > 0.5);
}

TEST(what_was_never_counted_is_not_scaled_from_nothing)
{
    add_native(10, 7, 1000000);
    assert_int_equal(scale_and_clear().unsampled_ns, 7000000);
}

/* Of one epoch, in each group a millisecond with so many FLOPs. */
static void add_slices(unsigned epoch, uint64_t flops, uint64_t native_ms)
{
    add_counted(epoch, 1, NS_PER_MS, NS_PER_MS);
    struct pass_sample *sample = &passes.counted[epoch];
    for (unsigned group = 0; group < SAMPLE_GROUPS; group++) {
        sample->fast_instructions[group] = sample->fast_ns[group] = NS_PER_MS;
        sample->work.flops += sample->flops[group] = flops;
    }
    add_native(epoch, native_ms, NS_PER_MS);
}

static struct scope_scale scale_slices_and_clear(void)
{
    struct scope_scale scale = strata_scale_slices(&passes);
    passes = (struct scope_passes){0};
    return scale;
}

TEST(a_start_up_that_was_counted_whole_does_not_speak_for_the_rest)
{
    add_slices(0, 0, 0);
    add_native(1, 80, NS_PER_MS);
    add_slices(2, 1000, 712);
    struct scope_scale scale = scale_slices_and_clear();
    assert_within(share_of(scale.factor[0]), 1, 0.001);
    assert_within(share_of(scale.factor[2]), 100, 0.001);
    assert_int_equal(scale.unsampled_ns, 0);
}

TEST(slices_whose_flops_disagree_widen_the_margin_although_their_instructions_agree)
{
    add_slices(2, 1000, 792);
    assert_true(share_of(scale_slices_and_clear().margin) < 0.35);
    add_slices(2, 0, 792);
    passes.counted[2].work.flops = passes.counted[2].flops[3] = 8000;
    assert_true(share_of(scale_slices_and_clear().margin) > 1);
}

TEST(slices_that_were_long_off_the_cpu_widen_the_margin)
{
    add_slices(2, 1000, 792);
    passes.native[2].work.absent_ns = 2000 * NS_PER_MS;
    assert_true(share_of(scale_slices_and_clear().margin) > 1);
}

TEST(slices_that_were_counted_only_in_windows_are_not_scaled)
{
    add_native(2, 300, NS_PER_MS);
    struct pass_sample *counted = &passes.counted[2];
    counted->passes[0] = 1;
    counted->instructions[0] = counted->work.instructions = 1000000;
    counted->work.window_ns = 20 * NS_PER_MS;
    assert_int_equal(scale_slices_and_clear().unsampled_ns, 300 * NS_PER_MS);
}

TEST(what_lies_far_from_every_counted_slice_is_not_scaled)
{
    add_slices(0, 0, 8);
    add_native(1, 16, NS_PER_MS);
    add_native(2, 300, NS_PER_MS);
    add_native(CLASS_LONG, 1, 5000 * NS_PER_MS);
    struct scope_scale scale = scale_slices_and_clear();
    assert_within(share_of(scale.factor[0]), 4, 0.001);
    assert_int_equal(scale.unsampled_ns, 5300 * NS_PER_MS);
}

TEST(the_rest_of_a_cut_pass_is_scaled_only_beside_whole_ones_of_its_length)
{
    for (uint64_t whole_ms = 1; whole_ms <= 1000; whole_ms *= 1000) {
        add_counted(9, 1, whole_ms * NS_PER_MS, whole_ms * NS_PER_MS);
        add_counted(CLASS_CUT, 1, 100 * NS_PER_MS, 100 * NS_PER_MS);
        passes.counted[CLASS_CUT].work.native_ns = 900 * NS_PER_MS * SAMPLE_GROUPS;
        struct scope_scale scale = scale_and_clear();
        assert_within(share_of(scale.factor[CLASS_CUT]), whole_ms == 1 ? 1 : 10, 0.001);
        assert_int_equal(scale.unsampled_ns, whole_ms == 1 ? 7200 * NS_PER_MS : 0);
    }
}

TEST(a_thread_that_may_not_come_back_does_not_leave_for_the_cost_of_translating)
{
    assert_int_equal(budget_open(20 * NS_PER_MS, true, 0), 0);
    const struct spending translating = {.translating_ns = 500 * NS_PER_MS},
                          counting = {.counting_ns = 500 * NS_PER_MS};
    assert_true(budget_is_overdrawn(&translating, true, NS_PER_SECOND));
    assert_false(budget_is_overdrawn(&translating, false, NS_PER_SECOND));
    assert_true(budget_is_overdrawn(&counting, false, NS_PER_SECOND));
}

/* Returns the share of a minute that is lost, where counting adds so much. */
static double lost_share(double cost)
{
    const uint64_t start_ns = NS_PER_SECOND, pass_ns = NS_PER_MS, length_ns = 60 * NS_PER_SECOND;
    struct spending spending = {0};
    assert_int_equal(budget_open(20 * NS_PER_MS, false, start_ns), 0);
    for (uint64_t now_ns = start_ns; now_ns < start_ns + length_ns; now_ns += pass_ns) {
        if (now_ns % (100 * NS_PER_MS) == 0)
            budget_review(&spending, now_ns);
        if (budget_draw(0, false, now_ns)) {
            spending.counted_ns += pass_ns;
            spending.counting_ns += (uint64_t)(cost / (1 + cost) * (double)pass_ns);
        }
    }
    return (double)spending.counting_ns / (double)length_ns;
}

TEST(a_budget_is_kept_and_used_whatever_counting_costs)
{
    assert_between(lost_share(0.05), 0.001, 0.01);
    assert_between(lost_share(0.5), 0.001, 0.01);
    assert_between(lost_share(5), 0.001, 0.01);
}

TEST(the_advance_is_saved_for_one_long_window_and_stays_within_the_budget_for_twenty_seconds)
{
    assert_int_equal(budget_open(20 * NS_PER_MS, false, 0), 0);
    const struct spending start_up = {.window_ns = 15 * NS_PER_MS};
    struct window_funds funds = budget_review(&start_up, NS_PER_SECOND);
    assert_true(funds.bar_brief && funds.spare_ns == 0);
    for (uint64_t seconds = 4; seconds <= 20; seconds++) {
        funds = budget_review(&start_up, seconds * NS_PER_SECOND);
        assert_false(funds.bar_brief);
        assert_in_range(funds.spare_ns / NS_PER_MS, 150, 250);
    }
}

TEST(bursts_come_although_all_counting_so_far_was_in_windows)
{
    assert_int_equal(budget_open(20 * NS_PER_MS, false, 0), 0);
    budget_review(&(struct spending){.window_ns = NS_PER_MS, .counting_ns = 1000}, 0);
    unsigned counted = 0;
    for (uint64_t now_ns = 0; now_ns < NS_PER_SECOND; now_ns += NS_PER_MS)
        counted += budget_draw(0, false, now_ns);
    assert_in_range(counted, 250, 400);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_passes_are_scaled_by_number_although_counting_slows_them),
        cmocka_unit_test(large_and_small_passes_are_scaled_apart),
        cmocka_unit_test(
            a_few_disturbed_passes_count_once_but_much_time_of_unknown_length_counts_as_work),
        cmocka_unit_test(what_was_never_counted_is_not_scaled_from_nothing),
        cmocka_unit_test(a_start_up_that_was_counted_whole_does_not_speak_for_the_rest),
        cmocka_unit_test(
            slices_whose_flops_disagree_widen_the_margin_although_their_instructions_agree),
        cmocka_unit_test(what_lies_far_from_every_counted_slice_is_not_scaled),
        cmocka_unit_test(the_rest_of_a_cut_pass_is_scaled_only_beside_whole_ones_of_its_length),
        cmocka_unit_test(
            a_thread_that_may_not_come_back_does_not_leave_for_the_cost_of_translating),
        cmocka_unit_test(
            the_advance_is_saved_for_one_long_window_and_stays_within_the_budget_for_twenty_seconds),
        cmocka_unit_test(bursts_come_although_all_counting_so_far_was_in_windows),
        cmocka_unit_test(slices_that_were_long_off_the_cpu_widen_the_margin),
        cmocka_unit_test(slices_that_were_counted_only_in_windows_are_not_scaled),
        cmocka_unit_test(a_budget_is_kept_and_used_whatever_counting_costs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
