/* Calls libgomp's entry points as a compiler would, since no one compiler emits them all. The Nth
 * region executes N times 12,000 FLOPs. Only GOMP_parallel_reductions is left to the compiler. */
#include "tests/programs/scenario.h"

#include <omp.h>
#include <stdbool.h>
#include <stddef.h>

typedef void body(void *data);
typedef void chunked_loop(body *, void *, unsigned, long, long, long, long chunk, unsigned flags);
typedef void runtime_loop(body *, void *, unsigned, long, long, long, unsigned flags);
typedef void chunked_loop_start(body *, void *, unsigned, long, long, long, long chunk);

void GOMP_parallel(body *, void *, unsigned threads, unsigned flags);
void GOMP_parallel_sections(body *, void *, unsigned threads, unsigned count, unsigned flags);
chunked_loop GOMP_parallel_loop_static, GOMP_parallel_loop_dynamic, GOMP_parallel_loop_guided,
    GOMP_parallel_loop_nonmonotonic_dynamic, GOMP_parallel_loop_nonmonotonic_guided;
runtime_loop GOMP_parallel_loop_runtime, GOMP_parallel_loop_nonmonotonic_runtime,
    GOMP_parallel_loop_maybe_nonmonotonic_runtime;

void GOMP_parallel_start(body *, void *, unsigned threads);
void GOMP_parallel_sections_start(body *, void *, unsigned threads, unsigned count);
void GOMP_parallel_loop_runtime_start(body *, void *, unsigned threads, long, long, long);
chunked_loop_start GOMP_parallel_loop_static_start, GOMP_parallel_loop_dynamic_start,
    GOMP_parallel_loop_guided_start;
void GOMP_parallel_end(void);

bool GOMP_loop_runtime_next(long *start, long *end);
void GOMP_loop_end_nowait(void);
unsigned GOMP_sections_next(void);
void GOMP_sections_end_nowait(void);

/* Twelve iterations or sections. Three threads are not the default, so the argument must arrive. */
enum {
    THREADS = 3,
    START = 5,
    END = 41,
    STEP = 3,
    CHUNK = 2,
    SECTIONS = 12,
};

static char shared_data;

static void run_plain(void *data, long weight)
{
    REQUIRE(data == &shared_data && omp_get_num_threads() == THREADS);
    add_up(weight * 12000 / THREADS);
}

static void run_loop(void *data, long weight)
{
    REQUIRE(data == &shared_data && omp_get_num_threads() == THREADS);
    for (long start, end; GOMP_loop_runtime_next(&start, &end);) {
        REQUIRE((start - START) % STEP == 0);
        for (long i = start; i < end; i += STEP)
            add_up(weight * 1000);
    }
    GOMP_loop_end_nowait();
}

static void run_sections(void *data, long weight)
{
    REQUIRE(data == &shared_data && omp_get_num_threads() == THREADS);
    while (GOMP_sections_next())
        add_up(weight * 1000);
    GOMP_sections_end_nowait();
}

#define BODY(weight, kind)                         \
    NOINLINE static void body_##weight(void *data) \
    {                                              \
        run_##kind(data, weight);                  \
    }

BODY(1, plain)
BODY(2, sections)
BODY(3, loop)
BODY(4, loop)
BODY(5, loop)
BODY(6, loop)
BODY(7, loop)
BODY(8, loop)
BODY(9, loop)
BODY(10, loop)
BODY(11, plain)
BODY(12, sections)
BODY(13, loop)
BODY(14, loop)
BODY(15, loop)
BODY(16, loop)

/* In version 1.0 the caller runs its own share. */
static void take_part_and_join(body *share)
{
    share(&shared_data);
    GOMP_parallel_end();
    add_up(500);
}

SCENARIO(every_entry_point)
{
    void *data = &shared_data;
    GOMP_parallel(body_1, data, THREADS, 0);
    GOMP_parallel_sections(body_2, data, THREADS, SECTIONS, 0);
    GOMP_parallel_loop_static(body_3, data, THREADS, START, END, STEP, CHUNK, 0);
    GOMP_parallel_loop_dynamic(body_4, data, THREADS, START, END, STEP, CHUNK, 0);
    GOMP_parallel_loop_guided(body_5, data, THREADS, START, END, STEP, CHUNK, 0);
    GOMP_parallel_loop_nonmonotonic_dynamic(body_6, data, THREADS, START, END, STEP, CHUNK, 0);
    GOMP_parallel_loop_nonmonotonic_guided(body_7, data, THREADS, START, END, STEP, CHUNK, 0);
    GOMP_parallel_loop_runtime(body_8, data, THREADS, START, END, STEP, 0);
    GOMP_parallel_loop_nonmonotonic_runtime(body_9, data, THREADS, START, END, STEP, 0);
    GOMP_parallel_loop_maybe_nonmonotonic_runtime(body_10, data, THREADS, START, END, STEP, 0);

    GOMP_parallel_start(body_11, data, THREADS);
    take_part_and_join(body_11);
    GOMP_parallel_sections_start(body_12, data, THREADS, SECTIONS);
    take_part_and_join(body_12);
    GOMP_parallel_loop_static_start(body_13, data, THREADS, START, END, STEP, CHUNK);
    take_part_and_join(body_13);
    GOMP_parallel_loop_dynamic_start(body_14, data, THREADS, START, END, STEP, CHUNK);
    take_part_and_join(body_14);
    GOMP_parallel_loop_guided_start(body_15, data, THREADS, START, END, STEP, CHUNK);
    take_part_and_join(body_15);
    GOMP_parallel_loop_runtime_start(body_16, data, THREADS, START, END, STEP);
    take_part_and_join(body_16);
}

static void starts_inner_team(void *data)
{
    REQUIRE(data == NULL);
    GOMP_parallel_start(body_11, &shared_data, THREADS);
    take_part_and_join(body_11);
}

SCENARIO(nested_starts)
{
    GOMP_parallel_start(starts_inner_team, NULL, 2);
    starts_inner_team(NULL);
    GOMP_parallel_end();
}
