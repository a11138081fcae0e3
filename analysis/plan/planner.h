/* Chooses caps for a program's sequence of regions and serial stretches. Free of I/O. */
#ifndef UCPROF_ANALYSIS_PLAN_PLANNER_H
#define UCPROF_ANALYSIS_PLAN_PLANNER_H

#include "analysis/model/cap.h"

#include <stdint.h>

enum {
    POINT_KEEP = -1 /* in place of a point: the cap in force stays */
};

/* What work costs at one frequency. Per second at the highest frequency, or summed. */
struct plan_cost {
    double seconds, joules;
    double seconds_margin, joules_margin;
};

/* What one cap is chosen for: a region, or the serial code after it. */
struct plan_part {
    struct plan_cost cost[CAP_POINTS_MAX]; /* by rising frequency */
    bool uncapped;                         /* no plan can reach it */
    bool starts_run;                       /* each process starts without a cap */
};

struct plan_step {
    uint32_t part;
    float seconds; /* at the highest frequency */
};

struct plan_problem {
    size_t point_count, part_count, step_count;
    struct plan_part *parts;
    struct plan_step *steps;
    double hold_seconds, switch_seconds;
    struct cap_policy policy;
    int single_point; /* the best single cap, which the plan has to beat */
};

/* Ratios are against the highest frequency. */
struct plan_outcome {
    double time_ratio, energy_ratio;
    double time_margin, energy_margin;
    size_t switches; /* in the mean run, rounded up */
};

void plan_cost_add(struct plan_cost *sum, const struct plan_cost *cost, double weight);

/* Plays the steps as the library would, with a point for each part. */
struct plan_outcome plan_replay(const struct plan_problem *problem, const int *points);

/* Fills in a point for each part. */
struct plan_outcome plan_choose(const struct plan_problem *problem, int *points);

#endif
