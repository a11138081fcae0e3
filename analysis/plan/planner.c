/* The steps are cut into windows no shorter than the hold. For each of several prices of time, the
 * cheapest path through the windows gives each a cap, and each part takes the cap under which it
 * mostly ran. Replaying these candidates tells which is best within the allowed slowdown. */
#include "analysis/plan/planner.h"

#include "analysis/memory.h"
#include "preload/platform/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A part that ran under several caps follows its neighbours, unless one cap had this share. */
static const double majorities[] = {0.999, 0.9, 0};
/* In units of the program's mean power. */
static const double least_price = 1.0 / 16, most_price = 256, price_factor = 1.25;
static const double least_gain = 0.01;
/* Switching is not worth its risks for less than this. */
static const double least_gain_over_single = 0.001;

struct windows {
    size_t count;
    size_t *end; /* the step after the last */
    struct priced {
        float joules, seconds;
    } * cost; /* by window, then point */
    double watts;
};

void plan_cost_add(struct plan_cost *sum, const struct plan_cost *cost, double weight)
{
    sum->seconds += weight * cost->seconds;
    sum->joules += weight * cost->joules;
    sum->seconds_margin += weight * cost->seconds_margin;
    sum->joules_margin += weight * cost->joules_margin;
}

struct replay {
    int wanted, applied;
    double held_until;
    struct plan_cost sum;
    size_t switches;
};

static void replay_step(struct replay *replay, const struct plan_problem *problem,
                        const struct plan_step *step)
{
    const struct plan_cost *cost = problem->parts[step->part].cost;
    double work = step->seconds;
    if (replay->wanted != replay->applied) {
        double waiting =
            fmax(0, replay->held_until - replay->sum.seconds) / cost[replay->applied].seconds;
        if (waiting <= work) {
            plan_cost_add(&replay->sum, &cost[replay->applied], waiting);
            plan_cost_add(&replay->sum, &cost[problem->point_count - 1], problem->switch_seconds);
            work -= waiting;
            replay->applied = replay->wanted;
            replay->held_until = replay->sum.seconds + problem->hold_seconds;
            replay->switches++;
        }
    }
    plan_cost_add(&replay->sum, &cost[replay->applied], work);
}

static struct plan_cost uncapped_cost(const struct plan_problem *problem)
{
    struct plan_cost sum = {0};
    for (size_t i = 0; i < problem->step_count; i++) {
        const struct plan_step *step = &problem->steps[i];
        plan_cost_add(&sum, &problem->parts[step->part].cost[problem->point_count - 1],
                      step->seconds);
    }
    return sum;
}

struct plan_outcome plan_replay(const struct plan_problem *problem, const int *points)
{
    int top = problem->point_count - 1;
    struct replay replay = {.wanted = top, .applied = top};
    size_t runs = 1;
    for (size_t i = 0; i < problem->step_count; i++) {
        const struct plan_step *step = &problem->steps[i];
        if (i > 0 && problem->parts[step->part].starts_run) {
            replay = (struct replay){top, top, 0, replay.sum, replay.switches};
            runs++;
        }
        if (points[step->part] != POINT_KEEP)
            replay.wanted = points[step->part];
        replay_step(&replay, problem, step);
    }
    struct plan_cost base = uncapped_cost(problem);
    return (struct plan_outcome){
        .time_ratio = replay.sum.seconds / base.seconds,
        .energy_ratio = replay.sum.joules / base.joules,
        .time_margin = replay.sum.seconds_margin / base.seconds,
        .energy_margin = replay.sum.joules_margin / base.joules,
        .switches = (replay.switches + runs - 1) / runs,
    };
}

/* A long step starts a window, and the short ones left over before it join the window before. */
static void cut_windows(struct windows *windows, const struct plan_problem *problem)
{
    double seconds = 0;
    for (size_t i = 0; i <= problem->step_count; i++) {
        bool is_last = i == problem->step_count;
        if (is_last || problem->steps[i].seconds >= problem->hold_seconds) {
            if (windows->count == 0)
                APPEND(windows->end, windows->count);
            windows->end[windows->count - 1] = i;
        }
        if (!is_last && (seconds += problem->steps[i].seconds) >= problem->hold_seconds) {
            *APPEND(windows->end, windows->count) = i + 1;
            seconds = 0;
        }
    }
}

static struct windows windows_of(const struct plan_problem *problem)
{
    struct plan_cost base = uncapped_cost(problem);
    struct windows windows = {.watts = base.joules / base.seconds};
    cut_windows(&windows, problem);
    size_t points = problem->point_count;
    windows.cost = allocate_zeroed(windows.count * points, sizeof *windows.cost);
    for (size_t window = 0, i = 0; window < windows.count; window++) {
        for (; i < windows.end[window]; i++) {
            const struct plan_part *part = &problem->parts[problem->steps[i].part];
            for (size_t point = 0; point < points; point++) {
                const struct plan_cost *cost = &part->cost[part->uncapped ? points - 1 : point];
                struct priced *sum = &windows.cost[window * points + point];
                sum->joules += problem->steps[i].seconds * cost->joules;
                sum->seconds += problem->steps[i].seconds * (cost->seconds + cost->seconds_margin);
            }
        }
    }
    return windows;
}

/* Of equals, the highest frequency. */
static int least_of(const double *values, size_t count)
{
    size_t least = 0;
    for (size_t i = 1; i < count; i++)
        if (values[i] <= values[least])
            least = i;
    return least;
}

/* Viterbi's algorithm. The caller frees the path, which has a point for each window. */
static uint8_t *cheapest_path(const struct plan_problem *problem, const struct windows *windows,
                              double price)
{
    size_t points = problem->point_count;
    double switching = problem->switch_seconds * (windows->watts + price);
    double total[CAP_POINTS_MAX] = {0};
    uint8_t *came_from = allocate_zeroed(windows->count, points);
    for (size_t window = 0; window < windows->count; window++) {
        int best = least_of(total, points);
        double switched = total[best] + switching;
        for (size_t point = 0, at = window * points; point < points; point++, at++) {
            came_from[at] = switched < total[point] ? (size_t)best : point;
            total[point] = fmin(total[point], switched) + windows->cost[at].joules +
                           price * windows->cost[at].seconds;
        }
    }
    uint8_t *path = allocate_zeroed(windows->count, 1);
    for (size_t window = windows->count, point = least_of(total, points); window-- > 0;) {
        path[window] = point;
        point = came_from[window * points + point];
    }
    free(came_from);
    return path;
}

/* By part, then point. The caller frees it. */
static double *seconds_on_path(const struct plan_problem *problem, const struct windows *windows,
                               const uint8_t *path)
{
    double *seconds = allocate_zeroed(problem->part_count * problem->point_count, sizeof *seconds);
    for (size_t window = 0, i = 0; window < windows->count; window++)
        for (; i < windows->end[window]; i++)
            seconds[problem->steps[i].part * problem->point_count + path[window]] +=
                problem->steps[i].seconds;
    return seconds;
}

static int elect(const double *seconds, size_t points, double majority)
{
    double sum = 0;
    size_t most = 0;
    for (size_t point = 0; point < points; point++) {
        sum += seconds[point];
        most = seconds[point] >= seconds[most] ? point : most;
    }
    return seconds[most] > majority * sum ? (int)most : POINT_KEEP;
}

static double objective_of(const struct plan_outcome *outcome, enum cap_objective objective)
{
    return (objective == CAP_FOR_ENERGY ? 1 : outcome->time_ratio) *
           (objective == CAP_FOR_TIME ? 1 : outcome->energy_ratio);
}

struct search {
    const struct plan_problem *problem;
    int *best_points, *points;
    struct plan_outcome best;
    double to_beat;
};

static void consider(struct search *search)
{
    const struct plan_problem *problem = search->problem;
    struct plan_outcome outcome = plan_replay(problem, search->points);
    double objective = objective_of(&outcome, problem->policy.objective);
    if (objective < search->to_beat &&
        outcome.time_ratio + outcome.time_margin <= 1 + problem->policy.max_slowdown &&
        outcome.energy_ratio + outcome.energy_margin < 1) {
        search->best = outcome;
        search->to_beat = objective;
        memcpy(search->best_points, search->points, problem->part_count * sizeof *search->points);
    }
}

static void try_price(struct search *search, const struct windows *windows, double price)
{
    const struct plan_problem *problem = search->problem;
    size_t points = problem->point_count;
    uint8_t *path = cheapest_path(problem, windows, price);
    double *seconds = seconds_on_path(problem, windows, path);
    for (size_t i = 0; i < ARRAY_LENGTH(majorities); i++) {
        for (size_t part = 0; part < problem->part_count; part++)
            search->points[part] = problem->parts[part].uncapped
                                       ? (int)points - 1
                                       : elect(seconds + part * points, points, majorities[i]);
        consider(search);
    }
    free(seconds);
    free(path);
}

static struct plan_outcome use_one_cap(const struct plan_problem *problem, int point, int *points)
{
    for (size_t part = 0; part < problem->part_count; part++)
        points[part] = problem->parts[part].uncapped ? (int)problem->point_count - 1 : point;
    return plan_replay(problem, points);
}

struct plan_outcome plan_choose(const struct plan_problem *problem, int *points)
{
    struct search search = {
        .problem = problem,
        .best_points = points,
        .points = allocate_zeroed(problem->part_count, sizeof *points),
        .best = use_one_cap(problem, problem->single_point, points),
    };
    /* In a short run even one switch can cost more than the cap saves. */
    if (objective_of(&search.best, problem->policy.objective) > 1 ||
        search.best.time_ratio > 1 + problem->policy.max_slowdown)
        search.best = use_one_cap(problem, problem->point_count - 1, points);
    search.to_beat = fmin(1 - least_gain, objective_of(&search.best, problem->policy.objective) -
                                              least_gain_over_single);

    struct windows windows = windows_of(problem);
    try_price(&search, &windows, 0);
    for (int i = 0; least_price * pow(price_factor, i) < most_price; i++)
        try_price(&search, &windows, windows.watts * least_price * pow(price_factor, i));
    free(windows.cost);
    free(windows.end);
    free(search.points);
    return search.best;
}
