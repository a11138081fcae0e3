#include "preload/counters/software/x86/edges.h"

#include "preload/counters/software/x86/emitter.h"
#include "preload/support/memory.h"

#include <errno.h>

enum {
    EDGES_MAX = 1 << 19
};

static struct edges {
    unsigned count, backward_count;
    enum version favoured;
    unsigned backward[EDGES_MAX];
    struct edge all[EDGES_MAX];
} * edges;

int edges_open(void)
{
    edges = memory_map(sizeof *edges);
    if (!edges)
        return -ENOMEM;
    edges->count = EXIT_LOOKUP + 1;
    return 0;
}

struct edge *edge_by_number(unsigned number)
{
    return &edges->all[number];
}

unsigned edges_count(void)
{
    return edges->count;
}

bool edges_have_room(unsigned count)
{
    return edges->count + count <= EDGES_MAX;
}

static void aim(const struct edge *edge)
{
    bool recalled = edge->kind == EDGE_BACKWARD && edge->version != edges->favoured;
    jump_aim(edge->displacement, edge->link && !recalled ? edge->link : edge->stub);
}

static void set_link(struct edge *edge, uint8_t *link)
{
    edge->link = link;
    if (link && edge->kind == EDGE_BACKWARD)
        edges->backward[edges->backward_count++] = edge - edges->all;
    aim(edge);
}

void edges_commit(unsigned count)
{
    for (; count > 0; count--) {
        struct edge *edge = &edges->all[edges->count++];
        set_link(edge, edge->link);
    }
}

/* For a destination in another arena. */
static uint8_t *build_bridge(const struct edge *edge, const uint8_t *destination)
{
    struct arena *arena = arena_holding((uintptr_t)edge->displacement);
    if (!arena_has_room(arena))
        return NULL;
    uint8_t *bridge = arena->free;
    struct emitter emitter;
    emitter_begin(&emitter, arena);
    emitter_stand_at(&emitter, POINT_FIXED, edge->target);
    emit_far_jump(&emitter, (uintptr_t)destination);
    return emitter_commit(&emitter) ? bridge : NULL;
}

void edge_link(struct edge *edge, const struct entry *entry)
{
    if (edge->link || edge->kind == EDGE_BATCH_FULL ||
        (edge->version == VERSION_ANY && entry->charged))
        return;
    uint8_t *destination = entry->group == edge->marked_group ? entry->past_mark : entry->code;
    set_link(edge, jump_reaches(edge->displacement, destination) ? destination
                                                                 : build_bridge(edge, destination));
}

void edges_favour(enum version version)
{
    edges->favoured = version;
    for (unsigned i = 0; i < edges->backward_count; i++)
        aim(&edges->all[edges->backward[i]]);
}
