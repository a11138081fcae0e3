#include "microbench/validate/judge.h"

#include <math.h>
#include <stdio.h>

/* Of the FLOPs, or of the bytes that the kernel loads and stores. Real caches prefetch, have
 * replacement policies of their own, and are shared with other processes. */
static const struct tolerance {
    double flops, bytes;
} tolerances[] = {[false] = {0.001, 0.05}, [true] = {0.03, 0.25}};
static const double event_tolerance = 0.2;

static double all_flops(const struct signature *signature, unsigned precisions, unsigned widths)
{
    double sum = 0;
    for (unsigned precision = 0; precision < TRACE_PRECISIONS; precision++)
        for (unsigned width = 0; width < TRACE_WIDTHS; width++)
            if (precisions >> precision & 1 && widths >> width & 1)
                sum += signature->flops[precision][width];
    return sum;
}

struct judgement judge_flops(const struct known_case *known, double counted, double of_the_kind,
                             bool is_hardware)
{
    struct signature signature = case_signature(known);
    struct judgement judgement = {all_flops(&signature, ~0U, ~0U), counted, FINDING_RIGHT};
    double slack = tolerances[is_hardware].flops * judgement.expected;
    if (isnan(counted)) {
        judgement.finding = FINDING_NOT_COUNTED;
    } else if (fabs(counted - judgement.expected) > slack) {
        judgement.finding = FINDING_WRONG;
    } else if (fabs(of_the_kind - judgement.expected) > slack) {
        judgement.counted = of_the_kind;
        judgement.finding = FINDING_WRONG;
    }
    return judgement;
}

struct judgement judge_bytes(const struct known_case *known, enum memory_level level,
                             double counted, bool is_hardware)
{
    struct signature signature = case_signature(known);
    double reads = signature.reads[level];
    double slack =
        tolerances[is_hardware].bytes * (signature.reads[LEVEL_L1] + signature.writes[LEVEL_L1]);
    struct judgement judgement = {reads + signature.writes[level], counted, FINDING_WRONG};
    if (isnan(counted))
        judgement.finding = FINDING_NOT_COUNTED;
    else if (fabs(counted - judgement.expected) <= slack)
        judgement.finding = FINDING_RIGHT;
    else if (is_hardware && fabs(counted - reads) <= slack / (reads > 0 ? 2 : 1))
        judgement.finding = FINDING_READS_ONLY;
    return judgement;
}

struct quantity {
    enum {
        FLOPS,
        READS,
        HITS,
        WRITES,
        TRANSFERS,
        PAGES
    } kind;
    unsigned precisions, widths; /* a bit for each */
    enum memory_level level;
};

static double amount_of(struct quantity quantity, const struct known_case *known)
{
    struct signature signature = case_signature(known);
    double reads = signature.reads[quantity.level] / CACHE_LINE_BYTES;
    double writes = signature.writes[quantity.level] / CACHE_LINE_BYTES;
    switch (quantity.kind) {
    case FLOPS:
        return all_flops(&signature, quantity.precisions, quantity.widths);
    case READS:
        return reads;
    case HITS:
        return reads - signature.reads[quantity.level + 1] / CACHE_LINE_BYTES;
    case WRITES:
        return writes;
    case TRANSFERS:
        return reads + writes;
    default:
        return signature.pages;
    }
}

struct search {
    const struct known_cases *cases;
    const double *counts;
    struct event_match best;
};

/* Least squares through the origin. Of two quantities that fit alike, the earlier one stays. */
static void try_quantity(struct search *search, struct quantity quantity, const char *name,
                         const char *detail)
{
    struct event_match match = {0};
    double products = 0, squares = 0, largest = 0;
    for (unsigned i = 0; i < search->cases->count; i++) {
        double amount = match.expected[i] = amount_of(quantity, &search->cases->items[i]);
        if (isnan(amount + search->counts[i]))
            continue;
        products += amount * search->counts[i];
        squares += amount * amount;
        largest = fmax(largest, search->counts[i]);
    }
    if (products <= 0)
        return;
    match.factor = products / squares;
    for (unsigned i = 0; i < search->cases->count; i++) {
        match.expected[i] *= match.factor;
        match.error = fmax(match.error, fabs(search->counts[i] - match.expected[i]) / largest);
    }
    snprintf(match.quantity, sizeof match.quantity, "%s%s", name, detail);
    if (match.error < search->best.error)
        search->best = match;
}

static void try_flops(struct search *search)
{
    static const char *const names[] = {"double-precision ", "single-precision "};
    static const char *const widths[] = {"scalar FLOP", "128-bit FLOP", "256-bit FLOP",
                                         "512-bit FLOP"};
    try_quantity(search, (struct quantity){FLOPS, ~0U, ~0U, 0}, "", "FLOP");
    for (unsigned precision = TRACE_DOUBLE; precision <= TRACE_SINGLE; precision++) {
        try_quantity(search, (struct quantity){FLOPS, 1U << precision, ~0U, 0}, names[precision],
                     "FLOP");
        for (unsigned width = 0; width < TRACE_WIDTHS; width++)
            try_quantity(search, (struct quantity){FLOPS, 1U << precision, 1U << width, 0},
                         names[precision], widths[width]);
    }
}

struct event_match judge_event(const struct known_cases *cases, const double counts[CASES_MAX])
{
    struct search search = {cases, counts, {.factor = NAN, .error = event_tolerance}};
    for (unsigned i = 0; i < CASES_MAX; i++)
        search.best.expected[i] = NAN;
    try_flops(&search);
    for (int level = 0; level < MEMORY_LEVELS; level++) {
        const char *name = memory_level_keys[level];
        try_quantity(&search, (struct quantity){READS, .level = level}, "line read from ", name);
        try_quantity(&search, (struct quantity){WRITES, .level = level}, "line written to ", name);
        try_quantity(&search, (struct quantity){TRANSFERS, .level = level},
                     "line read from or written to ", name);
        if (level != LEVEL_DRAM)
            try_quantity(&search, (struct quantity){HITS, .level = level}, "line that hits in ",
                         name);
    }
    try_quantity(&search, (struct quantity){.kind = PAGES}, "", "new page");
    if (!*search.best.quantity)
        search.best.error = NAN;
    return search.best;
}
