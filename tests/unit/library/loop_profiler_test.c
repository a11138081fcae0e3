/* Finds a loop's streams in addresses that are written out here. */
#include "preload/counters/software/block_tables.h"
#include "preload/counters/software/loop_profiler.h"
#include "tests/unit/test.h"

/* The blocks of: for (i...) { x = from[i]; if (i % 16 == 5) x = rare(x); to[i] = x; } */
enum {
    LOAD,
    FIRST_RARE,
    STORE = FIRST_RARE + 8,
    BLOCKS,
    NEST = BLOCKS /* the inner loop of a nest, with two accesses */
};

enum {
    FROM = 1 << 24,
    TO = 1 << 28,
    TABLE = 1 << 20,
    BATCHES = 24,
    REGIONS = 100
};

static int open_tables(void **unused)
{
    (void)unused;
    if (shapes_open() < 0 || nests_open() < 0)
        return -1;
    for (unsigned block = 0; block < BLOCKS; block++)
        shapes_set_sites(&shapes[block], &(struct access_site){.bytes = 8}, 1, 1);
    const struct access_site sites[] = {{.bytes = 8}, {.bytes = 8, .access = 1}};
    shapes_set_sites(&shapes[NEST], sites, 2, 2);
    return 0;
}

static size_t fill_batch(struct access *accesses, uint64_t *iteration)
{
    size_t count = 0;
    for (; count < BATCH_ACCESSES; ++*iteration) {
        accesses[count++] =
            (struct access){FROM + 8 * *iteration, access_tag(ACCESS_READ, 0, LOAD)};
        for (unsigned block = FIRST_RARE; block < STORE && *iteration % 16 == 5; block++)
            accesses[count++] = (struct access){TABLE, access_tag(ACCESS_READ, 0, block)};
        accesses[count++] =
            (struct access){TO + 8 * *iteration, access_tag(ACCESS_WRITE, 0, STORE)};
    }
    return count;
}

TEST(a_rare_branch_leaves_the_streams_of_one_iteration_together)
{
    static struct loop_profiler profiler;
    static struct access accesses[BATCH_ACCESSES + BLOCK_ACCESSES_MAX];
    static struct nest_sample load, store;
    for (unsigned region = 0; region < REGIONS; region++) {
        profiler = (struct loop_profiler){.random = region};
        uint64_t iteration = region;
        for (unsigned batch = 0; batch < BATCHES; batch++) {
            loop_profiler_add(
                &profiler, region,
                &(struct batch){.accesses = accesses, .count = fill_batch(accesses, &iteration)});
            if (batch % 4 == region % 4)
                loop_profiler_break_off(&profiler);
        }
        assert_true(nests_copy(region, LOAD, &load) && nests_copy(region, STORE, &store));
        assert_int_equal(load.moment, store.moment);
        assert_int_equal(load.streams[0].strides[0], 8);
        assert_int_equal(store.streams[0].strides[0], 8);
        assert_in_range(store.streams[0].address - load.streams[0].address, TO - FROM - 8,
                        TO - FROM);
    }
}

enum {
    COLUMNS = 100,
    ROWS = 70,
    ROW_BYTES = 1024,
    PLANE_BYTES = 1 << 20,
    BATCH_ROWS = 30,
};

enum target {
    STRIDED,
    RECORDED, /* though it is strided too */
    SCATTERED,
    TARGETS
};

/* Some rows of: to[plane][row][column] = from[plane][row][column], each of them a run. */
static void add_rows(struct loop_profiler *profiler, unsigned region, unsigned first_row,
                     enum target target)
{
    static struct access accesses[BATCH_ACCESSES];
    struct run_start starts[BATCH_ROWS];
    struct batch batch = {accesses, 0, starts, 0, 0};
    for (uint64_t row = first_row; row < first_row + BATCH_ROWS; row++)
        for (unsigned column = 0; column < COLUMNS; column++) {
            uint64_t at = row / ROWS * PLANE_BYTES + row % ROWS * ROW_BYTES + 8 * column;
            bool is_whole = column < RUN_LEAST_WHOLE_TRIPS;
            if (column == RUN_LEAST_WHOLE_TRIPS)
                starts[batch.run_count++] =
                    (struct run_start){((int)batch.count - BATCH_ACCESSES) * (int)sizeof *accesses,
                                       (int)batch.run_accesses, 2, target == STRIDED ? 0 : 1 << 1};
            if (is_whole)
                accesses[batch.count++] =
                    (struct access){FROM + at, access_tag(ACCESS_READ, 0, NEST)};
            if (is_whole || target != STRIDED)
                accesses[batch.count++] = (struct access){TO + (target == SCATTERED ? at * at : at),
                                                          access_tag(ACCESS_WRITE, 0, NEST)};
            batch.run_accesses += is_whole ? 0 : 1 + (target == STRIDED);
        }
    loop_profiler_add(profiler, region, &batch);
}

/* A plane is longer than the batch with which an observation begins. */
TEST(a_nest_shows_through_its_runs)
{
    static struct loop_profiler profiler;
    static struct nest_sample nest;
    for (enum target target = STRIDED; target < TARGETS; target++) {
        profiler = (struct loop_profiler){0};
        for (unsigned batch = 0; batch < BATCHES; batch++)
            add_rows(&profiler, target, batch * BATCH_ROWS, target);
        assert_true(nests_copy(target, NEST, &nest));
        assert_int_equal(nest.levels, 3);
        assert_int_equal(nest.trips[0], COLUMNS);
        assert_int_equal(nest.trips[1], ROWS);
        assert_int_equal(nest.streams[1].regular, target != SCATTERED);
        for (unsigned stream = 0; stream <= (target != SCATTERED); stream++) {
            assert_int_equal(nest.streams[stream].strides[0], 8);
            assert_int_equal(nest.streams[stream].strides[1], ROW_BYTES);
            assert_int_equal(nest.streams[stream].strides[2], PLANE_BYTES);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rare_branch_leaves_the_streams_of_one_iteration_together),
        cmocka_unit_test(a_nest_shows_through_its_runs),
    };
    return cmocka_run_group_tests(tests, open_tables, NULL);
}
