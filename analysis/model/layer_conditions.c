#include "analysis/model/layer_conditions.h"

#include <math.h>

/* Real caches lose data well before they are full, so a block gets half. */
static const double usable_share = 0.5;
/* Distances that differ less than this are one condition: planes, with or without some rows. */
static const double same_condition_ratio = 1.5;

enum {
    LEAST_BLOCK_TRIPS = 4,
    LEAST_BLOCK_LINES = 4,
};

struct model {
    const struct loop_pattern *loop;
    struct stream_reuse reuse[LAYER_STREAMS_MAX];
};

/* The share of a stream's lines that miss when data stays for so many iterations. */
static double miss_share(const struct stream_reuse *reuse, double kept)
{
    double share = 1;
    for (unsigned level = 0; level < TRACE_NEST_LEVELS; level++)
        if (reuse->by_level[level].distance <= kept)
            share *= reuse->by_level[level].misses;
    return share;
}

/* Its distance is INFINITY if there is no later one. */
static struct reuse next_reuse(const struct stream_reuse *reuses, size_t count, double after)
{
    struct reuse next = {.distance = INFINITY};
    for (size_t i = 0; i < count; i++) {
        for (unsigned level = 0; level < TRACE_NEST_LEVELS; level++) {
            struct reuse reuse = reuses[i].by_level[level];
            if (reuse.distance > after && reuse.distance < next.distance &&
                miss_share(&reuses[i], after) > 0)
                next = reuse;
        }
    }
    return next;
}

/* The bytes of all the distinct lines that so many iterations touch. */
static double footprint(const struct model *model, double iterations)
{
    double bytes = 0;
    for (size_t i = 0; i < model->loop->stream_count; i++) {
        const struct stream *stream = &model->loop->streams[i];
        double from = 0;
        while (from < iterations && !(stream->flags & TRACE_STREAM_BYPASSES)) {
            double to = fmin(iterations, next_reuse(&model->reuse[i], 1, from).distance);
            bytes += (to - from) * miss_share(&model->reuse[i], from) * stream_line_bytes(stream);
            from = to;
        }
    }
    return bytes;
}

/* Follows the leaders whose data stays long enough. Returns how many there are. */
static size_t follow_leaders(const struct model *model, size_t *stream, double kept)
{
    size_t steps = 0;
    for (; steps < model->loop->stream_count && model->reuse[*stream].leader != *stream &&
           model->reuse[*stream].by_level[0].distance <= kept;
         steps++)
        *stream = model->reuse[*stream].leader;
    return steps;
}

/* A line is fetched by the first stream to reach it, and written back if any of them wrote it. */
static double traffic(const struct model *model, double kept)
{
    const struct loop_pattern *loop = model->loop;
    bool dirty[LAYER_STREAMS_MAX] = {0};
    for (size_t i = 0; i < loop->stream_count; i++) {
        size_t first = i;
        unsigned flags = loop->streams[i].flags;
        follow_leaders(model, &first, kept);
        dirty[first] |= (flags & TRACE_STREAM_WRITES) && !(flags & TRACE_STREAM_BYPASSES);
    }
    double bytes = 0;
    for (size_t i = 0; i < loop->stream_count; i++)
        bytes += stream_line_bytes(&loop->streams[i]) * miss_share(&model->reuse[i], kept) *
                 (1 + dirty[i]);
    return bytes;
}

static void find_conditions(const struct model *model, struct layer_analysis *analysis)
{
    size_t streams = model->loop->stream_count;
    struct reuse next = next_reuse(model->reuse, streams, 0);
    while (isfinite(next.distance) && analysis->condition_count < LAYER_CONDITIONS_MAX) {
        struct reuse first = next, last;
        do {
            last = next;
            next = next_reuse(model->reuse, streams, last.distance);
        } while (next.distance < same_condition_ratio * first.distance);
        analysis->conditions[analysis->condition_count++] =
            (struct layer_condition){first.kind, last.distance, footprint(model, last.distance),
                                     traffic(model, last.distance)};
    }
}

/* The rows beyond a block's own that its stencil reaches, which the next block loads again. */
static double edge_rows(const struct model *model, double below_distance)
{
    size_t most = 0;
    for (size_t i = 0; i < model->loop->stream_count; i++) {
        size_t first = i, rows = follow_leaders(model, &first, below_distance);
        most = rows > most ? rows : most;
    }
    return (double)most;
}

static struct blocking blocking_for(const struct model *model, const struct layer_condition *broken,
                                    double cache_bytes)
{
    double run = model->loop->nest.trips[0];
    double step = streams_widest_step(model->loop->streams, model->loop->stream_count);
    double shrink = usable_share * cache_bytes / broken->needed_bytes;
    if (broken->kind == REUSE_PLANES) {
        double edge = edge_rows(model, broken->distance / same_condition_ratio);
        double rows = floor(shrink * broken->distance / run - edge);
        if (rows >= LEAST_BLOCK_TRIPS)
            return (struct blocking){1, rows, broken->traffic + step * edge / rows};
    } else if (broken->kind != REUSE_AHEAD && broken->distance <= run * LAYER_STREAMS_MAX &&
               (broken->kind != REUSE_REPEAT || broken->traffic > 0)) {
        double trips = floor(shrink * run), lines = trips * step / CACHE_LINE_BYTES;
        if (trips >= LEAST_BLOCK_TRIPS && lines >= LEAST_BLOCK_LINES)
            return (struct blocking){0, trips, broken->traffic * (1 + 1 / lines)};
    }
    return (struct blocking){0, NAN, NAN};
}

static struct cache_verdict judge(const struct model *model, const struct layer_analysis *analysis,
                                  double cache_bytes)
{
    struct cache_verdict verdict = {cache_bytes, 0, traffic(model, 0), {0, NAN, NAN}};
    for (; verdict.holding < analysis->condition_count; verdict.holding++) {
        const struct layer_condition *condition = &analysis->conditions[verdict.holding];
        if (condition->needed_bytes > cache_bytes) {
            verdict.blocking = blocking_for(model, condition, cache_bytes);
            break;
        }
        verdict.traffic = condition->traffic;
    }
    if (!(verdict.blocking.traffic < verdict.traffic))
        verdict.blocking = (struct blocking){0, NAN, NAN};
    return verdict;
}

struct layer_analysis layer_conditions(const struct loop_pattern *loop,
                                       const double cache_bytes[CACHE_LEVELS_MAX])
{
    struct model model = {.loop = loop};
    struct layer_analysis analysis = {0};
    for (size_t i = 0; i < loop->stream_count; i++)
        model.reuse[i] = reuse_of(loop, i);
    for (size_t i = 0; i < loop->stream_count; i++) {
        analysis.first_of_array[i] = i;
        follow_leaders(&model, &analysis.first_of_array[i], INFINITY);
    }
    find_conditions(&model, &analysis);
    for (unsigned level = 0; level < CACHE_LEVELS_MAX; level++)
        analysis.caches[level] = judge(&model, &analysis, cache_bytes[level]);
    return analysis;
}
