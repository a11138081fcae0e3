/* A thread's encoded events on their way to the trace writer: one producer, one consumer. They
 * give the order of things; the totals are in the sums. So a long run keeps only some. */
#pragma once

#include "preload/shared/format/varint.h"
#include "preload/trace/counts.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    EVENT_RING_BYTES = 512 * 1024,
    EVENT_MAX_BYTES = (5 + TRACE_COUNTERS) * VARINT_MAX_BYTES,
};

struct event {
    unsigned scope, flags, team;
    uint64_t start_ns, end_ns;
    struct counts *counts; /* cleared once recorded; may be NULL */
};

/* `written` and `taken` count bytes from the start and never wrap. */
struct event_ring {
    _Atomic uint64_t written;
    int64_t credit[TRACE_GAP_KINDS]; /* bytes that it has drawn from the budgets, and not used */
    uint64_t previous_end_ns;
    unsigned previous_index;
    struct event held; /* the last brief phase, which is put only before another event */
    alignas(64) _Atomic uint64_t taken;
    uint64_t offered; /* the writer's note of `written` */
    alignas(64) uint8_t bytes[EVENT_RING_BYTES + EVENT_MAX_BYTES];
};

/* For the events of one kind of gap. Threads draw on it a few hundred events at a time. The first
 * that finds it empty, or its ring full, opens a gap for all, which only the trace writer ends. */
struct event_budget {
    alignas(64) _Atomic uint64_t gap_start_ns; /* 0 while events are kept */
    alignas(64) _Atomic int64_t bytes;
};

extern struct event_budget event_budgets[TRACE_GAP_KINDS];

static inline enum trace_gap_kind event_kind(const struct event *event)
{
    return event->flags & TRACE_EVENT_SPAN ? TRACE_GAP_SPANS : TRACE_GAP_CALLS;
}

static inline bool events_are_wanted(enum trace_gap_kind kind)
{
    return !atomic_load_explicit(&event_budgets[kind].gap_start_ns, memory_order_relaxed);
}

static inline bool event_is_wanted(const struct event *event)
{
    return events_are_wanted(event_kind(event));
}

/* Does nothing to a gap that is open. */
void events_open_gap(enum trace_gap_kind kind, uint64_t start_ns);

/* Returns true when the ring has just become half full, or full. */
bool event_ring_put(struct event_ring *ring, const struct event *event);

/* The same, but quicker, for a call that is in no other and has no counts. */
bool event_ring_put_call(struct event_ring *ring, unsigned scope, unsigned team, uint64_t start_ns,
                         uint64_t end_ns);

/* Copies the bytes from `taken` up to `offered`. They stay until the writer moves `taken`. */
void event_ring_copy(const struct event_ring *ring, uint8_t *destination);
