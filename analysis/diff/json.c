#include "analysis/diff/baseline.h"
#include "analysis/diff/comparison.h"
#include "analysis/diff/print.h"

#include <math.h>

enum {
    DIFF_FORMAT_VERSION = 1
};

static json_t *by_metric(const double values[METRICS], double factor)
{
    json_t *object = json_object();
    for (enum metric metric = 0; metric < METRICS; metric++)
        json_object_set_new(object, metric_names[metric].key, json_figure(factor * values[metric]));
    return object;
}

static json_t *changes(const struct comparison *comparison, const struct region_pair *pair)
{
    double values[METRICS];
    for (enum metric metric = 0; metric < METRICS; metric++)
        values[metric] = comparison_change(comparison, pair, metric);
    return by_metric(values, 100);
}

static json_t *side_object(const struct snapshot *side)
{
    double totals[METRICS];
    for (enum metric metric = 0; metric < METRICS; metric++)
        totals[metric] = snapshot_total(side, metric);
    return json_pack("{so ss? so}", "path", json_printable(side->path), "command", side->command,
                     "totals", by_metric(totals, 1));
}

static json_t *pair_object(const struct comparison *comparison, const struct region_pair *pair)
{
    /* clang-format off */
    return json_pack("{ss ss? so so so}",
        "name", pair_latest(pair)->name,
        "matched_by", pair->matched_by,
        "change_percent", changes(comparison, pair),
        "before", baseline_region_json(pair->regions[BEFORE]),
        "after", baseline_region_json(pair->regions[AFTER]));
    /* clang-format on */
}

static json_t *excess_object(const struct comparison *comparison, const struct excess *excess)
{
    const struct region_pair *pair = excess->pair;
    /* clang-format off */
    return json_pack("{ss? so ss so so}",
        "name", pair ? pair_latest(pair)->name : NULL,
        "region", json_figure(pair ? (double)(pair - comparison->pairs.items) : NAN),
        "metric", metric_names[excess->metric].key,
        "before", json_figure(comparison_value(comparison, pair, BEFORE, excess->metric)),
        "after", json_figure(comparison_value(comparison, pair, AFTER, excess->metric)));
    /* clang-format on */
}

static json_t *gate_object(const struct comparison *comparison)
{
    static const char *const verdicts[] = {
        [VERDICT_PASS] = "pass", [VERDICT_FAIL] = "fail", [VERDICT_UNKNOWN] = "unknown"};
    if (!comparison->gate.is_set)
        return json_null();
    json_t *excesses = json_array();
    for (size_t i = 0; i < comparison->excess_count; i++)
        json_array_append_new(excesses, excess_object(comparison, &comparison->excesses[i]));
    /* clang-format off */
    return json_pack("{ss so so so so}",
        "verdict", verdicts[comparison->verdict],
        "limit_percent", by_metric(comparison->gate.limits, 100),
        "min_share_percent", json_figure(100 * comparison->gate.least_share),
        "above", excesses,
        "not_judged", json_printables(&comparison->obstacles));
    /* clang-format on */
}

int diff_print_json(FILE *out, const void *subject, struct failure *failure)
{
    (void)failure;
    const struct comparison *comparison = subject;
    json_t *regions = json_array();
    for (size_t i = 0; i < comparison->pairs.count; i++)
        json_array_append_new(regions, pair_object(comparison, &comparison->pairs.items[i]));
    /* clang-format off */
    json_print_document(out, "ucprof-diff", DIFF_FORMAT_VERSION, json_pack("{so so so so so so}",
        "before", side_object(&comparison->sides[BEFORE]),
        "after", side_object(&comparison->sides[AFTER]),
        "change_percent", changes(comparison, NULL),
        "gate", gate_object(comparison),
        "warnings", json_printables(&comparison->warnings),
        "regions", regions));
    /* clang-format on */
    return 0;
}
