/* The simulator's shortcuts against the plain ways: runs against the records that they stand for,
 * vectors against loops, and batches against single requests. */
#include "preload/counters/software/simulator.h"

#include "preload/support/memory.h"
#include "tests/unit/test.h"

#include <stdlib.h>

static struct simulator *simulator_of(struct caches caches, bool exact, enum stage burst)
{
    struct simulator *simulator = memory_map(sizeof *simulator);
    simulator->hierarchy.llc = memory_map(sizeof(struct llc));
    assert_int_equal(hierarchy_init_llc(simulator->hierarchy.llc, &caches, 1, exact), 0);
    assert_int_equal(hierarchy_init(&simulator->hierarchy, &caches, exact), 0);
    simulator->stage[BY_WINDOW] = STAGE_MEASURING;
    simulator->stage[BY_BURST] = burst;
    return simulator;
}

static struct simulator *new_simulator(enum stage burst)
{
    return simulator_of((struct caches){3, {{32 << 10, 8}, {512 << 10, 8}, {4 << 20, 16}}, false},
                        false, burst);
}

static struct hierarchy *without_vectors(struct simulator *simulator)
{
    struct hierarchy *caches = &simulator->hierarchy;
    caches->l1.uses_vectors = caches->miniature_l1.uses_vectors = caches->l2.uses_vectors = false;
    caches->llc->cache.uses_vectors = false;
    return caches;
}

static uint64_t bytes_of(struct simulator *simulator, unsigned counter, enum traffic_level level)
{
    return table_entry(&simulator->table, 0, counter)->bytes[level][STAGE_MEASURING];
}

struct loop {
    unsigned streams, trips, irregular;
    struct access first[RUN_STREAMS_MAX];
    int64_t strides[RUN_STREAMS_MAX];
};

/* From `whole_trips` on, only the irregular streams are recorded. Those move by squares. */
static size_t record_trips(struct access *records, const struct loop *loop, unsigned whole_trips)
{
    size_t count = 0;
    for (unsigned trip = 0; trip < loop->trips; trip++)
        for (unsigned i = 0; i < loop->streams; i++) {
            bool is_irregular = i < MIXED_RUN_STREAMS_MAX && loop->irregular >> i & 1;
            int64_t moved = is_irregular ? 8 * (trip * trip % 8191) : trip * loop->strides[i];
            if (trip < whole_trips || is_irregular)
                records[count++] =
                    (struct access){loop->first[i].address + moved, loop->first[i].tag};
        }
    return count;
}

static void simulate_run(struct simulator *simulator, const struct loop *loop)
{
    static struct access records[BATCH_ACCESSES];
    size_t count = record_trips(records, loop, RUN_LEAST_WHOLE_TRIPS);
    int position = RUN_LEAST_WHOLE_TRIPS * (int)loop->streams;
    struct run_start start = {(position - BATCH_ACCESSES) * (int)sizeof *records, 0, loop->streams,
                              loop->irregular};
    simulator_run(simulator,
                  &(struct batch){records, count, &start, 1, loop->trips * loop->streams - count});
}

static void simulate_both(struct simulator *by_accesses, struct simulator *by_runs,
                          const struct loop *loop)
{
    static struct access records[BATCH_ACCESSES];
    simulator_run(by_accesses,
                  &(struct batch){.accesses = records, record_trips(records, loop, loop->trips)});
    simulate_run(by_runs, loop);
}

static void draw_loop(struct loop *loop, unsigned most_streams, uint64_t span)
{
    static const int64_t strides[] = {0, 1, 4, 8, 8, 8, 24, 32, 63, 64, 72, 256, 4096, 8000};
    loop->streams = 1 + lrand48() % most_streams;
    loop->trips = 3 + lrand48() % (lrand48() % 2 ? 20 : BATCH_ACCESSES / loop->streams - 3);
    bool is_mixed = loop->streams > 2 && loop->streams <= MIXED_RUN_STREAMS_MAX && lrand48() % 2;
    loop->irregular = is_mixed ? 1U << lrand48() % loop->streams : 0;
    for (unsigned i = 0; i < loop->streams; i++) {
        int64_t stride = strides[lrand48() % (sizeof strides / sizeof *strides)];
        loop->strides[i] = lrand48() % 4 ? stride : -stride;
        loop->first[i] =
            (struct access){UINT64_C(0x7f0000000000) + lrand48() % span,
                            access_tag(lrand48() % 4 ? ACCESS_READ : ACCESS_WRITE, 0, 0)};
        if (i == 0 || lrand48() % 3)
            continue;
        loop->strides[i] = loop->strides[i - 1];
        loop->first[i].address = loop->first[i - 1].address + lrand48() % 160 - 80;
    }
}

static void assert_alike(struct simulator *by_accesses, struct simulator *by_runs)
{
    for (int level = 0; level < TRAFFIC_LEVELS; level++) {
        uint64_t expected = bytes_of(by_accesses, 0, level);
        assert_true(expected > 0 ||
                    (level == TRAFFIC_L2 && by_runs->stage[BY_BURST] == STAGE_SKIPPING));
        assert_in_range(bytes_of(by_runs, 0, level), expected - expected / 500,
                        expected + expected / 500);
    }
}

TEST(random_runs_move_what_their_accesses_do)
{
    static const unsigned most_streams[] = {2, 8, RUN_STREAMS_MAX};
    srand48(1);
    for (unsigned turn = 0; turn < 18; turn++) {
        enum stage burst = turn % 2 ? STAGE_MEASURING : STAGE_SKIPPING;
        struct simulator *by_accesses = new_simulator(burst), *by_runs = new_simulator(burst);
        for (int i = 0; i < 300; i++) {
            struct loop loop;
            draw_loop(&loop, most_streams[turn / 2 % 3], 32 << 10 << turn / 6 * 4);
            simulate_both(by_accesses, by_runs, &loop);
        }
        assert_alike(by_accesses, by_runs);
    }
}

/* Nine streams in one set of eight ways: every access misses, though most stay in their line. */
TEST(streams_that_conflict_in_l1_miss_on_every_trip)
{
    struct simulator *by_accesses = new_simulator(STAGE_MEASURING),
                     *by_runs = new_simulator(STAGE_MEASURING);
    struct loop loop = {.streams = 9, .trips = 800};
    for (unsigned i = 0; i < loop.streams; i++) {
        loop.first[i] = (struct access){(i + 1) << 20, access_tag(ACCESS_READ, 0, 0)};
        loop.strides[i] = 8;
    }
    simulate_both(by_accesses, by_runs, &loop);
    assert_int_equal(bytes_of(by_runs, 0, TRAFFIC_L2), 9 * 800 * CACHE_LINE_BYTES);
}

/* All of the column is in one of L1's sets, and yet each store finds the line of its load. */
TEST(updating_a_column_fills_each_line_once)
{
    struct simulator *by_accesses = new_simulator(STAGE_SKIPPING),
                     *by_runs = new_simulator(STAGE_SKIPPING);
    struct loop loop = {.streams = 2, .trips = 4000, .strides = {65536, 65536}};
    loop.first[0] = (struct access){1 << 20, access_tag(ACCESS_READ, 0, 0)};
    loop.first[1] = (struct access){1 << 20, access_tag(ACCESS_WRITE, 0, 0)};
    const unsigned sharers[CORE_LEVELS] = {4, 4};
    hierarchy_divide(&by_accesses->hierarchy, sharers);
    hierarchy_divide(&by_runs->hierarchy, sharers);
    simulate_both(by_accesses, by_runs, &loop);
    assert_alike(by_accesses, by_runs);
}

TEST(vectors_pick_the_same_lines_of_a_run)
{
    struct simulator *at_once = new_simulator(STAGE_SKIPPING),
                     *in_turn = new_simulator(STAGE_SKIPPING);
    without_vectors(in_turn);
    srand48(2);
    for (int i = 0; i < 3000; i++) {
        struct loop loop;
        draw_loop(&loop, i % 2 ? 8 : RUN_STREAMS_MAX, 8 << 20);
        simulate_run(at_once, &loop);
        simulate_run(in_turn, &loop);
    }
    for (int level = TRAFFIC_LLC; level < TRAFFIC_LEVELS; level++) {
        assert_true(bytes_of(in_turn, 0, level) > 0);
        assert_int_equal(bytes_of(at_once, 0, level), bytes_of(in_turn, 0, level));
    }
}

enum {
    BLOCKS = 5
};

struct reference {
    struct traffic_observer observer;
    uint64_t bytes[BLOCKS][TRAFFIC_LEVELS];
};

static void add_up(struct traffic_observer *observer, enum traffic_level level,
                   const struct line_request *requests, size_t count, uint64_t transfer_bytes)
{
    for (const struct line_request *at = requests; at < requests + count; at++)
        ((struct reference *)observer)->bytes[access_counter(at->tag)][level] +=
            transfer_bytes * __builtin_popcount(at->tag & (REQUEST_FILLED | REQUEST_WROTE_BACK));
}

/* Most are in the line of a recent one, or at its offset in another page. */
static size_t draw_accesses(struct access *accesses)
{
    static const enum access_kind kinds[] = {ACCESS_READ,  ACCESS_READ,  ACCESS_READ,
                                             ACCESS_READ,  ACCESS_READ,  ACCESS_WRITE,
                                             ACCESS_WRITE, ACCESS_STREAM};
    size_t count = 1 + lrand48() % BATCH_ACCESSES;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = (UINT64_C(0x7f) << 40) + (lrand48() % 4 << 32) + lrand48() % (1 << 20);
        if (i >= 4 && lrand48() % 4)
            address = accesses[i - 1 - lrand48() % 4].address ^ (lrand48() % 4 ? 8 : 4096);
        uint32_t tag = access_tag(kinds[lrand48() % 8], 0, lrand48() % BLOCKS);
        accesses[i] = (struct access){address, lrand48() % 32 ? tag : tag & ~ACCESS_LIVE};
    }
    return count;
}

static void serve_one_by_one(struct hierarchy *hierarchy, const struct batch *batch,
                             struct reference *reference)
{
    for (const struct access *at = batch->accesses; at < batch->accesses + batch->count; at++) {
        struct line_request request = {cache_hash(at->address), at->tag};
        if (at->tag & ACCESS_LIVE && request.hash < hierarchy->l2.hash_limit)
            (hierarchy->exact ? hierarchy_serve : hierarchy_serve_sample)(hierarchy, &request, 1,
                                                                          &reference->observer);
    }
}

static void assert_batches_move_what_single_requests_do(struct caches caches, bool exact)
{
    static struct access accesses[BATCH_ACCESSES];
    enum stage burst = exact ? STAGE_MEASURING : STAGE_SKIPPING;
    struct simulator *simulator = simulator_of(caches, exact, burst);
    struct hierarchy *plain = without_vectors(simulator_of(caches, exact, burst));
    struct reference reference = {.observer.observe = add_up};
    for (int i = 0; i < 100; i++) {
        struct batch batch = {.accesses = accesses, draw_accesses(accesses)};
        simulator_run(simulator, &batch);
        serve_one_by_one(plain, &batch, &reference);
    }
    for (unsigned block = 0; block < BLOCKS; block++) {
        assert_true(reference.bytes[block][TRAFFIC_DRAM] > 0);
        for (int level = 0; level < TRAFFIC_LEVELS; level++)
            assert_int_equal(bytes_of(simulator, block, level), reference.bytes[block][level]);
    }
}

TEST(a_batch_moves_just_what_its_accesses_do_one_by_one)
{
    static const struct caches machines[] = {
        {3, {{32 << 10, 8}, {256 << 10, 4}, {1280 << 10, 20}}, false},
        {3, {{48 << 10, 12}, {1 << 20, 16}, {2 << 20, 8}}, true},
        {2, {{256, 4}, {4 << 20, 16}}, false},
    };
    srand48(3);
    for (size_t i = 0; i < 2 * sizeof machines / sizeof *machines; i++)
        assert_batches_move_what_single_requests_do(machines[i / 2], i % 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_runs_move_what_their_accesses_do),
        cmocka_unit_test(streams_that_conflict_in_l1_miss_on_every_trip),
        cmocka_unit_test(updating_a_column_fills_each_line_once),
        cmocka_unit_test(vectors_pick_the_same_lines_of_a_run),
        cmocka_unit_test(a_batch_moves_just_what_its_accesses_do_one_by_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
