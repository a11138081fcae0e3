#include "preload/trace/event_ring.h"

#include "preload/support/hot_path.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* What threads have drawn and not used stays a small part of a budget. */
    DRAWS_IN_BUDGET = 1024,
    LEAST_DRAW_BYTES = 32,
    MOST_DRAW_BYTES = 8192,
};

struct event_budget event_budgets[TRACE_GAP_KINDS];

void events_open_gap(enum trace_gap_kind kind, uint64_t start_ns)
{
    for (; kind < TRACE_GAP_KINDS; kind++)
        atomic_compare_exchange_strong(&event_budgets[kind].gap_start_ns, &(uint64_t){0},
                                       MAX(start_ns, 1));
}

static SLOW_PATH bool draw(struct event_ring *ring, enum trace_gap_kind kind)
{
    _Atomic int64_t *budget = &event_budgets[kind].bytes;
    int64_t wanted = MIN(MAX(*budget / DRAWS_IN_BUDGET, LEAST_DRAW_BYTES), MOST_DRAW_BYTES);
    wanted -= ring->credit[kind];
    if (*budget <= 0)
        return false;
    *budget -= wanted;
    ring->credit[kind] += wanted;
    return true;
}

static uint8_t *put_counts(uint8_t *at, struct counts *counts)
{
    at = varint_put(at, counts->mask);
    for (; counts->mask; counts->mask &= counts->mask - 1) {
        uint64_t *value = &counts->value[__builtin_ctzll(counts->mask)];
        at = varint_put(at, *value);
        *value = 0;
    }
    return at;
}

static ALWAYS_INLINE uint8_t *encode(struct event_ring *ring, uint8_t *at,
                                     const struct event *event)
{
    bool has_counts = event->counts && event->counts->mask,
         is_span = event->flags & TRACE_EVENT_SPAN;
    bool same_index = is_span && event->team == ring->previous_index;
    at = varint_put(at, event->scope << TRACE_EVENT_FLAG_BITS | event->flags |
                            (has_counts ? TRACE_EVENT_COUNTERS : 0) |
                            (same_index ? TRACE_EVENT_SAME_INDEX : 0));
    at = varint_put(at, event->end_ns - ring->previous_end_ns);
    at = varint_put(at, event->end_ns - event->start_ns);
    if (!same_index)
        at = varint_put(at, event->team);
    ring->previous_end_ns = event->end_ns;
    if (is_span)
        ring->previous_index = event->team;
    return has_counts ? put_counts(at, event->counts) : at;
}

static bool is_full(uint64_t used)
{
    return used > EVENT_RING_BYTES - EVENT_MAX_BYTES;
}

static bool put(struct event_ring *ring, const struct event *event)
{
    uint64_t written = ring->written, used = written - ring->taken;
    enum trace_gap_kind kind = event_kind(event);
    if (is_full(used) || (ring->credit[kind] <= 0 && !draw(ring, kind))) {
        if (event->counts)
            counts_clear(event->counts);
        events_open_gap(kind, MAX(event->start_ns, ring->previous_end_ns));
        return false;
    }
    uint8_t *start = ring->bytes + written % EVENT_RING_BYTES;
    uint8_t *end = encode(ring, start, event), *wrap = ring->bytes + EVENT_RING_BYTES;
    if (end > wrap)
        memcpy(ring->bytes, wrap, end - wrap);
    atomic_store_explicit(&ring->written, written + (end - start), memory_order_release);
    ring->credit[kind] -= end - start;
    uint64_t now_used = used + (end - start);
    return (used < EVENT_RING_BYTES / 2 && now_used >= EVENT_RING_BYTES / 2) || is_full(now_used);
}

bool event_ring_put_call(struct event_ring *ring, unsigned scope, unsigned team, uint64_t start_ns,
                         uint64_t end_ns)
{
    uint64_t written = ring->written, offset = written % EVENT_RING_BYTES;
    if (RARELY(ring->held.end_ns || ring->credit[TRACE_GAP_CALLS] <= 0 ||
               written - ring->taken >= EVENT_RING_BYTES / 2 - EVENT_MAX_BYTES ||
               offset >= EVENT_RING_BYTES - EVENT_MAX_BYTES))
        return event_ring_put(ring, &(struct event){scope, 0, team, start_ns, end_ns, NULL});
    uint8_t *start = ring->bytes + offset;
    size_t size =
        encode(ring, start, &(struct event){scope, 0, team, start_ns, end_ns, NULL}) - start;
    atomic_store_explicit(&ring->written, written + size, memory_order_release);
    ring->credit[TRACE_GAP_CALLS] -= (int64_t)size;
    return false;
}

bool event_ring_put(struct event_ring *ring, const struct event *event)
{
    bool is_filling = ring->held.end_ns && event_is_wanted(&ring->held) && put(ring, &ring->held);
    ring->held.end_ns = 0;
    return put(ring, event) || is_filling;
}

void event_ring_copy(const struct event_ring *ring, uint8_t *destination)
{
    size_t size = ring->offered - ring->taken, offset = ring->taken % EVENT_RING_BYTES;
    size_t before_wrap = MIN(size, EVENT_RING_BYTES - offset);
    memcpy(destination, ring->bytes + offset, before_wrap);
    memcpy(destination + before_wrap, ring->bytes, size - before_wrap);
}
