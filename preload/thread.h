/* What ucprof keeps for each thread that has been in a region. A call is one run of a region from
 * fork to join. A span is a stretch of one thread's work in a call, without a wait in it. */
#pragma once

#include "preload/callers.h"
#include "preload/counters/source.h"
#include "preload/counters/usage.h"
#include "preload/lines.h"
#include "preload/trace/event_ring.h"

enum {
    CALL_DEPTH_MAX = 1024,
    MARKER_DEPTH_MAX = 64,
};

/* A thread's part in a call. As in OpenMP, that outside all regions is its initial task. */
struct implicit_task {
    struct scope *call;     /* NULL: the thread is in no team */
    struct scope *previous; /* the last phase, or the call */
    struct scope *barrier;  /* the phase at whose barrier it is, or NULL */
    struct sums *sums;      /* of the call's scope */
    const void *waiting;    /* OMPT's name of the task that waits, or NULL */
    uint32_t index, barriers;
    uint16_t forker, depth; /* the thread that has the call, and its place there */
    bool may_only_wait;     /* in its span */
    bool has_unassigned;
    bool is_initial; /* see outside.h */
    /* A span is open. A whole word, since a copy of the task would wait for a store to part of one.
     */
    uintptr_t working;
};

struct call {
    struct scope *_Atomic scope;
    _Atomic uint64_t start_ns, phase_start_ns;
    atomic_uint threads;
    atomic_bool nested;
    bool leads; /* it is the leading thread's, and in no other */
    const void *fork_address;
    /* The number of the primary thread's barrier and the id of its phase, by the parity of the
     * first. */
    _Atomic uint64_t arrivals[2];
    struct implicit_task suspended;
};

struct open_markers {
    unsigned count;
    struct open_marker {
        struct region *entry;
        unsigned nesting; /* among all that the program has begun, recorded or not */
        bool is_in_team;  /* it began inside a region, whose scopes do not name it */
    } open[MARKER_DEPTH_MAX];
};

/* Never freed. The atomic members are those that other threads read. */
struct thread {
    struct counter_sink sink; /* first, so that a checkpoint finds its thread */
    struct implicit_task task;
    uint64_t span_start_ns, last_ns; /* the second is its latest reading of the clock */
    uint64_t polled_ns;              /* when it came back from a call that polls */
    unsigned changes_seen;           /* of `outside` */
    uint64_t interrupted_ns;         /* when its span was; else 0 */
    bool has_quick_boundaries;       /* see calls.c */
    bool counting;
    bool is_spared; /* the span could be counted, but a budget has it run natively */
    int cpu;
    uint64_t routine_until_ns; /* see spans.c; 0 if there is a counter source */
    void *_Atomic source_state;
    struct usage usage;
    struct line_sampler lines;
    atomic_uint depth;
    struct call calls[CALL_DEPTH_MAX];

    unsigned id;
    atomic_bool taken;
    _Atomic pid_t kernel_id;  /* 0 unless it runs */
    void *(*routine)(void *); /* that it is about to start with */
    void *argument;
    struct open_markers markers;
    struct thread *older;
    struct sums_table sums;
    struct open_work open_span; /* the trace writer's */
    struct caller_cache callers;
    struct event_ring events;
};

/* What all threads go by outside regions. */
extern struct outside {
    struct thread *_Atomic leader;
    const struct region *_Atomic marker; /* the leader's */
    atomic_bool is_paused;
    atomic_uint changes; /* of those two, and of any thread's marker */
} outside;

/* NULL until thread_adopt. */
extern __thread struct thread *this_thread;

/* A free state, that of a thread that has left if there is one. NULL when there is no room. */
struct thread *thread_claim(void);

/* The start of the list of all states. */
struct thread *thread_newest(void);

bool threads_have_kernel_id(pid_t id);

/* Stops the clock of its innermost marker. The time is the trace's. */
void thread_close_marker(struct thread *thread, uint64_t now_ns);
void thread_warn_of_markers(void);

void threads_reset_after_fork(void);
