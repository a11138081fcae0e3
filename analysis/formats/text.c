#include "analysis/formats/formats.h"
#include "analysis/formats/layout.h"
#include "analysis/formats/text_tables.h"
#include "analysis/memory.h"
#include "analysis/model/uncore_reference.h"
#include "preload/platform/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const time_meanings[TIME_SOURCES] = {
    [TIME_MEASURED] = "measured",
    [TIME_FROM_CSV] = "csv (as the file gives them)",
    [TIME_ESTIMATED] = "estimated (~): measured, less the cost of counting",
    [TIME_INSTRUMENTED] = "instrumented (<): slowed by counting, so rates are lower bounds (>)",
};

static const struct {
    const char *source, *meaning;
} count_meanings[] = {
    {"software", "counted from the instructions that ran"},
    {"simulated", "by a model of the caches"},
    {"pmu", "the cores' hardware counters"},
    {"memory-controller", "hardware counters of the whole socket"},
    {SOURCE_CSV, "as the file gives them"},
};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void print_machine(FILE *out, const struct report *report)
{
    const struct host *host = &report->host;
    if (*host->name)
        layout_paragraph(out, "Host", "%s%s: %s, %u CPU%s", host->name,
                         report->host_count > 1 ? " and others" : "", host->cpu, host->cpus,
                         plural(host->cpus));
    if (!report->machine || report->region_count == 0)
        return;
    const struct roofs *roofs = &report->regions[0].roofs;
    double peak = roofs->peak_gflops[TRACE_DOUBLE], bandwidth = roofs->bandwidth_gbs[LEVEL_DRAM];
    layout_paragraph(
        out, "Roofs", "%s GFLOP/s DP, %s SP, %s GB/s DRAM with %u thread%s%s; balance %s FLOP/B",
        cell_number("", peak).text, cell_number("", roofs->peak_gflops[TRACE_SINGLE]).text,
        cell_number("", bandwidth).text, roofs->threads, plural(roofs->threads),
        report->rank_count > 1 ? " a host" : "", cell_number("", peak / bandwidth).text);
}

static void print_heading(FILE *out, const struct report *report)
{
    layout_paragraph(out, "Program", "%.250s%s", report->command,
                     strlen(report->command) > 250 ? " ..." : "");
    if (report->rank_count > 1)
        layout_paragraph(out, "Ranks",
                         "%u on %u host%s; counts are their sums, times those of the slowest",
                         report->rank_count, report->host_count, plural(report->host_count));
    print_machine(out, report);
    if (!isnan(report->seconds_outside))
        layout_paragraph(out, "Time", "%s s: %s s in %zu region%s, %s s (%s) outside regions",
                         cell_number("", report->seconds).text,
                         cell_number("", report->seconds - report->seconds_outside).text,
                         report->region_count, plural(report->region_count),
                         cell_number("", report->seconds_outside).text,
                         cell_percent("", report->seconds_outside / report->seconds).text);
}

static void add_count_source(struct text_list *lines, const char *figure, const char *source)
{
    if (!source)
        return;
    const char *meaning = "unknown to this version";
    for (size_t i = 0; i < ARRAY_LENGTH(count_meanings); i++)
        if (strcmp(source, count_meanings[i].source) == 0)
            meaning = count_meanings[i].meaning;
    char *line = format_text("%s: %s (%s)", figure, source, meaning);
    text_list_intern(lines, line);
    free(line);
}

static void add_roof_source(struct text_list *lines, const struct machine *machine)
{
    const struct uncore_reference *reference = uncore_reference_find(machine->host.name);
    if (reference && strcmp(machine->source, reference->machine.source) == 0)
        text_list_add(lines, "Roofs: of %s, not of this machine; %s", reference->name,
                      reference->assumed);
    else if (strcmp(machine->source, MACHINE_STATED) == 0)
        text_list_add(lines, "Roofs: as the machine profile states them");
    else
        text_list_add(lines, "Roofs: %s%s", machine->source,
                      machine->quick ? " (quick bench)" : "");
}

static void print_list(FILE *out, const char *label, const struct text_list *list)
{
    if (list->count)
        fputc('\n', out);
    for (size_t i = 0; i < list->count; i++)
        layout_paragraph(out, i ? "" : label, "%s", list->items[i]);
}

static void print_sources(FILE *out, const struct report *report)
{
    struct text_list lines = {0};
    bool used[TIME_SOURCES] = {0};
    for (size_t i = 0; i < report->region_count; i++)
        used[report->regions[i].time_source] = true;
    for (size_t source = 0; source < TIME_SOURCES; source++)
        if (used[source])
            text_list_add(&lines, "Seconds: %s", time_meanings[source]);
    for (size_t i = 0; i < report->region_count; i++) {
        add_count_source(&lines, "FLOPs", report->regions[i].total.counts.flops_source);
        add_count_source(&lines, "Bytes", report->regions[i].total.counts.bytes_source);
    }
    if (report->machine)
        add_roof_source(&lines, report->machine);
    if (report_cap_reference(report))
        text_list_add(&lines, "Caps: modelled, a what-if from the reference platform %s",
                      report_cap_reference(report));
    else if (report->cap)
        text_list_add(&lines, "Caps: modelled from a measured sweep of this machine");
    print_list(out, "Sources", &lines);
    text_list_free(&lines);
}

void print_text_report(FILE *out, const struct report *report, const struct print_options *options)
{
    print_heading(out, report);
    print_tables(out, report, options->top);
    print_sources(out, report);
    print_list(out, "Notes", &report->notes);
    print_list(out, "Advice", &report->advice);
}
