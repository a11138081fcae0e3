#include "analysis/report/advice.h"

#include <math.h>

static const double near_the_roof = 0.6;
static const double short_call_seconds = 10e-6;
static const double notable_imbalance = 1.3; /* the busiest thread or rank against the mean */

static double scalar_share(const struct counts *counts)
{
    double flops = 0;
    for (size_t precision = 0; precision < TRACE_PRECISIONS; precision++)
        flops += counts->flops_by[precision][TRACE_SCALAR];
    return flops / counts->flops;
}

double thread_imbalance(const struct figures *figures)
{
    double most = 0, sum = 0;
    for (size_t i = 0; i < figures->thread_count; i++) {
        most = fmax(most, figures->by_thread[i].busy_seconds);
        sum += figures->by_thread[i].busy_seconds;
    }
    return most * (double)figures->thread_count / sum;
}

static const char *remedy(const struct report_region *region)
{
    const struct figures *total = &region->total;
    bool compute = region->position.bound == BOUND_COMPUTE;
    if (region->position.roof_fraction >= near_the_roof)
        return compute ? "only fewer FLOPs or a lower precision will speed it up much"
                       : "to speed it up, move less data (block for the cache, fuse loops, use "
                         "smaller types)";
    if (region->time_source == TIME_INSTRUMENTED)
        return "counting slowed it, so get its true time from 'ucprof run --two-pass'";
    if (timing_seconds(&total->timing) < short_call_seconds * total->calls)
        return "its calls are so short that forking and joining weigh in, so give each more work";
    if (region->ranks.seconds.most > notable_imbalance * region->ranks.seconds.mean)
        return "its ranks are unevenly loaded, so balance them first";
    if (thread_imbalance(total) > notable_imbalance)
        return "its threads are unevenly loaded, so try another schedule";
    if (compute && scalar_share(&total->counts) > 0.5)
        return "most of its FLOPs are scalar, so vectorize it";
    return compute ? "look for chains of dependent operations, narrow vectors and cache traffic"
                   : "look for irregular accesses, and for work other than arithmetic";
}

static void advise_on_time(struct report *report)
{
    const struct report_region *top = report->regions;
    if (report->seconds_outside > 0.5 * report->seconds)
        text_list_add(&report->advice,
                      "%.0f%% of the time is outside parallel regions, where more threads cannot "
                      "help: look there first.",
                      100 * report->seconds_outside / report->seconds);
    if (isnan(top->position.roof_fraction))
        return;
    const char *starter = top->construct->directive.exported_function;
    text_list_add(
        &report->advice, "%s%s%s, the longest region, is %s-bound at %s%.0f%% of its roof: %s.",
        top->construct->name, starter ? " in " : "", starter ?: "", bound_key(top->position.bound),
        report_rates_are_floors(top) ? "no less than " : "", 100 * top->position.roof_fraction,
        remedy(top));
}

static void advise_on_cap(struct report *report)
{
    const struct cap_point *best = &report->cap->best;
    if (report->cap->worth_setting)
        text_list_add(
            &report->advice,
            "Cap the uncore at %.1f GHz for the whole run: the model predicts %.0f%% less "
            "package energy for %.1f%% more time.",
            best->ghz, 100 * (1 - best->energy_ratio), 100 * (best->time_ratio - 1));
    else
        text_list_add(&report->advice,
                      "Leave the uncore uncapped: no single cap gains enough within %g%% slowdown.",
                      100 * report->policy.max_slowdown);
    if (report_cap_reference(report))
        text_list_add(
            &report->advice,
            "The caps are a what-if: they take the response of the reference platform %s, "
            "since no uncore sweep of this machine is known.",
            report_cap_reference(report));
}

static void advise_on_missing_roofs(struct report *report)
{
    if (*report->host.cpu)
        text_list_add(&report->advice,
                      "For bounds and caps, run 'ucprof bench -o machine.json' on %s or a machine "
                      "like it, then add '--machine machine.json' here.",
                      report->host.name);
    else
        text_list_add(&report->advice,
                      "For bounds and caps, run 'ucprof bench -o machine.json' where these figures "
                      "were taken, then add '--machine machine.json' here.");
}

void advice_add(struct report *report)
{
    if (report->region_count == 0) {
        text_list_add(&report->advice,
                      "No call of a region was recorded; 'ucprof run' can say why.");
        return;
    }
    advise_on_time(report);
    if (report->cap)
        advise_on_cap(report);
    if (!report_has_counts(report))
        text_list_add(&report->advice, "Only times were recorded; for FLOPs, traffic and caps, "
                                       "profile with UCPROF_COUNTERS=auto.");
    else if (!report->machine)
        advise_on_missing_roofs(report);
}
