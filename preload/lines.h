/* Samples where a program spends its time. A thread's ring fills all the time; what is in it at the
 * end of a span belongs to that span's region. */
#pragma once

#include "preload/shared/perf/sampler.h"
#include "preload/state/scopes.h"
#include "preload/trace/writer.h"

#include <sys/types.h>

enum {
    LINE_EVENTS = 2 /* time and loads */
};

/* What a thread is doing, in one word: its region, and these. */
enum {
    LINE_NOWHERE = 0,
    LINE_IN_SPAN = 1 << 0,
    LINE_COUNTING = 1 << 1,
    LINE_AT_BARRIER = 1 << 2,
    LINE_REGION_SHIFT = 3,
};

enum sampler_state {
    SAMPLER_CLOSED,
    SAMPLER_AWAITED, /* the writer thread is to open it */
    SAMPLER_OPENING,
    SAMPLER_OPEN,
    SAMPLER_IN_USE, /* by the writer thread */
};

/* All zeros at first. */
struct line_sampler {
    struct sampler samplers[LINE_EVENTS];
    atomic_uint place;
    _Atomic uint64_t source_ns; /* that samples have found in the counter source's untimed work */
    _Atomic enum sampler_state state;
    pid_t thread;
};

extern atomic_bool lines_are_sampled;

/* With interruptions blocked, once the counter source is chosen. */
void lines_start(void);
void lines_reset_after_fork(void);

/* On the sampled thread, the first with interruptions blocked. Threads are numbered from 0. */
void lines_adopt(struct line_sampler *sampler, unsigned thread_number);
void lines_thread_exit(struct line_sampler *sampler);

static inline unsigned line_place(const struct region *region, bool counting, bool at_barrier)
{
    return region->id << LINE_REGION_SHIFT | LINE_IN_SPAN | (counting ? LINE_COUNTING : 0) |
           (at_barrier ? LINE_AT_BARRIER : 0);
}

void lines_drain(struct line_sampler *sampler);

static inline bool lines_have_samples(const struct line_sampler *sampler)
{
    return sampler->state >= SAMPLER_OPEN && (!perf_ring_is_empty(&sampler->samplers[0].ring) ||
                                              !perf_ring_is_empty(&sampler->samplers[1].ring));
}

/* On the sampled thread: its work from now on belongs to this place, as does what the ring holds.
 */
static inline void lines_move(struct line_sampler *sampler, unsigned place)
{
    atomic_store_explicit(&sampler->place, place, memory_order_release);
}

/* The same, but what the ring holds belongs to the place before. Keeps errno. */
static inline void lines_switch(struct line_sampler *sampler, unsigned place)
{
    if (lines_have_samples(sampler))
        lines_drain(sampler);
    lines_move(sampler, place);
}

/* The same for no place, with what the ring holds by now. */
static inline void lines_discard(struct line_sampler *sampler)
{
    lines_move(sampler, LINE_NOWHERE);
    lines_switch(sampler, LINE_NOWHERE);
}

/* For the writer thread: whether to call lines_open_awaited for every thread now. */
bool lines_are_awaited(void);
void lines_open_awaited(struct line_sampler *sampler);

/* For the trace writer, so that no ring overflows in a long span. */
void lines_collect(struct line_sampler *sampler);

/* Whether a new address has been in no known module, since that was last forgotten. */
bool sample_table_has_unknown_code(void);
void sample_table_forget_unknown_code(void);

/* For the trace writer: visits what has been added since it last did, or `anew` all, for the
 * regions below a number, and warns of losses. */
void sample_table_take(unsigned regions, bool anew, void (*visit)(const struct sample_sum *sum));

/* Unhooked threads are those that the library never meets, such as a thread pool's. Any thread may
 * call these two. None is sampled while the entry is NULL. */
void unhooked_book_to(const struct region *entry);
void unhooked_pause(bool is_paused);

/* For the trace writer: takes their samples, and looks for new ones. */
void unhooked_collect(bool (*is_known)(pid_t thread));
