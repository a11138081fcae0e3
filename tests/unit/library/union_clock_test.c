/* For how long any of some overlapping calls was open. */
#include "preload/trace/sums.h"

#include "tests/unit/test.h"

enum {
    LEAVE = -1,
    ENTER = 1
};

static uint64_t reading(const struct union_clock *clock, uint64_t now_ns)
{
    return union_clock_ns(clock->word, clock->leader_word, now_ns) & UNION_TIME_MASK;
}

TEST(the_leaders_calls_add_up_and_an_open_one_counts_until_now)
{
    struct union_clock clock = {0};
    union_clock_step_leader(&clock, ENTER, 10);
    union_clock_step_leader(&clock, LEAVE, 30);
    assert_int_equal(reading(&clock, 40), 20);
    union_clock_step_leader(&clock, ENTER, 50);
    assert_int_equal(reading(&clock, 57), 27);
}

TEST(what_the_leader_shares_with_others_counts_once)
{
    struct union_clock clock = {0};
    union_clock_step(&clock, ENTER, 100);
    union_clock_step_leader(&clock, ENTER, 110);
    assert_int_equal(reading(&clock, 115), 15);
    union_clock_step(&clock, LEAVE, 120);
    assert_int_equal(reading(&clock, 125), 25);
    union_clock_step(&clock, ENTER, 130);
    union_clock_step(&clock, ENTER, 135);
    union_clock_step(&clock, LEAVE, 140);
    union_clock_step_leader(&clock, LEAVE, 150);
    union_clock_step_leader(&clock, ENTER, 155);
    union_clock_step_leader(&clock, LEAVE, 160);
    union_clock_step(&clock, LEAVE, 170);
    assert_int_equal(reading(&clock, 200), 70);
}

TEST(the_time_may_wrap_during_a_call)
{
    struct union_clock clock = {0};
    union_clock_step_leader(&clock, ENTER, UNION_TIME_MASK - 9);
    union_clock_step(&clock, ENTER, UNION_TIME_MASK - 4);
    union_clock_step(&clock, LEAVE, UNION_TIME_MASK + 6);
    union_clock_step_leader(&clock, LEAVE, UNION_TIME_MASK + 11);
    assert_int_equal(reading(&clock, UNION_TIME_MASK + 50), 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_leaders_calls_add_up_and_an_open_one_counts_until_now),
        cmocka_unit_test(what_the_leader_shares_with_others_counts_once),
        cmocka_unit_test(the_time_may_wrap_during_a_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
