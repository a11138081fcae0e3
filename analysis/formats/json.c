#include "analysis/formats/formats.h"
#include "analysis/formats/hardware.h"
#include "analysis/formats/json_document.h"
#include "analysis/formats/json_values.h"
#include "analysis/formats/limit.h"
#include "analysis/formats/lines.h"
#include "analysis/formats/loops/loop_json.h"
#include "analysis/memory.h"
#include "analysis/model/uncore_reference.h"
#include "preload/platform/version.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    REPORT_FORMAT_VERSION = 1,
    SIGNIFICANT_DIGITS = 10,
};

static json_t *flops_by(const struct counts *counts)
{
    static const char *const keys[TRACE_PRECISIONS] = {"dp", "sp", "half", "x87"};
    json_t *object = json_object();
    for (size_t precision = 0; precision < TRACE_PRECISIONS; precision++)
        set(object, keys[precision],
            keyed(width_keys, counts->flops_by[precision], TRACE_WIDTHS, count));
    return object;
}

static json_t *cap_point(const struct cap_point *point)
{
    return json_pack("{sososo}", "ghz", real(point->ghz), "time_ratio", real(point->time_ratio),
                     "energy_ratio", real(point->energy_ratio));
}

static json_t *cap(const struct report *report, const struct cap_advice *advice)
{
    if (!advice)
        return json_null();
    json_t *object = cap_point(&advice->best), *curve = json_array();
    set(object, "basis", text(uncore_basis(report->response)));
    set(object, "reference", text(report_cap_reference(report)));
    set(object, "power_reference", text(report_power_reference(report)));
    set(object, "worth_setting", json_boolean(advice->worth_setting));
    set(object, "time_margin", real(advice->best.time_margin));
    set(object, "energy_margin", real(advice->best.energy_margin));
    for (size_t i = 0; i < advice->point_count; i++)
        append(curve, cap_point(&advice->curve[i]));
    set(object, "curve", curve);
    return object;
}

static json_t *spread(const struct spread *values)
{
    return json_pack("{sososo}", "min", real(values->least), "mean", real(values->mean), "max",
                     real(values->most));
}

static json_t *ranks(const struct report_ranks *all)
{
    json_t *object = json_object();
    set(object, "count", json_integer(all->count));
    set(object, "hosts", json_integer(all->hosts));
    set(object, "seconds", spread(&all->seconds));
    set(object, "flops", spread(&all->flops));
    set(object, "slowest_rank",
        all->slowest_rank < 0 ? json_null() : json_integer(all->slowest_rank));
    set(object, "slowest_host", text(all->slowest_host));
    return object;
}

static json_t *per_thread(const struct figures *figures)
{
    json_t *array = json_array();
    for (size_t i = 0; i < figures->thread_count; i++)
        append(array, json_pack("{soso}", "busy_seconds", real(figures->by_thread[i].busy_seconds),
                                "flops", count(figures->by_thread[i].flops)));
    return array;
}

static json_t *roofs(const struct report_region *region)
{
    if (isnan(region->position.peak_gflops))
        return json_null();
    return json_pack("{sisoso}", "threads_per_host", (int)region->host_threads, "peak_gflops",
                     real(region->position.peak_gflops), "dram_gbs",
                     real(region->ranks.hosts * region->roofs.bandwidth_gbs[LEVEL_DRAM]));
}

static json_t *identify(const struct construct *construct)
{
    const struct directive *directive = &construct->directive;
    json_t *object = json_object();
    set(object, "name", text(construct->name));
    set(object, "file", text(directive->file));
    set(object, "line", directive->line ? json_integer(directive->line) : json_null());
    set(object, "module", text(construct->module));
    set(object, "build_id", text(construct->build_id));
    set(object, "offset", construct->offset ? count((double)construct->offset) : json_null());
    set(object, "exported_function", text(directive->exported_function));
    return object;
}

static json_t *region_object(const struct report *report, const struct report_region *region)
{
    const struct figures *total = &region->total;
    const struct counts *counts = &total->counts;
    json_t *object = identify(region->construct);
    set(object, "calls", count(total->calls));
    set(object, "threads", total->threads ? json_integer(total->threads) : json_null());
    set(object, "seconds", real(region->seconds));
    set(object, "flops", count(counts->flops));
    set(object, "flops_by", flops_by(counts));
    set(object, "instructions", count(counts_instructions(counts)));
    set(object, "bytes", json_by_level(counts->bytes));
    set(object, "simulated_share", real(counts->simulated_accesses / counts->accesses));
    set(object, "partial", json_boolean(counts_partial(counts)));
    set(object, "intensity", real(region->position.intensity));
    set(object, "gflops", real(region->position.gflops));
    set(object, "dram_gbs", real(region->position.dram_gbs));
    set(object, "roof_fraction", real(region->position.roof_fraction));
    set(object, "bound", text(bound_key(region->position.bound)));
    limit_add_json(object, &region->diagnosis);
    set(object, "roofs", roofs(region));
    set(object, "source",
        json_pack("{sososo}", "seconds", text(time_source_keys[region->time_source]), "flops",
                  text(counts->flops_source), "bytes", text(counts->bytes_source)));
    set(object, "hardware", hardware_json(region));
    set(object, "energy", energy_json(region));
    set(object, "lines", lines_json(report, region));
    set(object, "per_thread", per_thread(total));
    set(object, "ranks", ranks(&region->ranks));
    set(object, "cap", cap(report, region->cap));
    set(object, "ecm", ecm_json(report, region));
    set(object, "loops", loops_json(report, region));
    return object;
}

static json_t *machine_object(const struct machine *machine)
{
    if (!machine)
        return json_null();
    const struct roofs *all = &machine->points[machine->point_count - 1];
    json_t *object = json_object();
    set(object, "cpu", text(machine->host.cpu));
    set(object, "source", text(machine->source));
    set(object, "quick", json_boolean(machine->quick));
    set(object, "threads", json_integer(all->threads));
    set(object, "peak_gflops", keyed(precision_keys, all->peak_gflops, MACHINE_PRECISIONS, real));
    set(object, "bandwidth_gbs", keyed(memory_level_keys, all->bandwidth_gbs, MEMORY_LEVELS, real));
    return object;
}

static json_t *program_object(const struct report *report)
{
    json_t *object = json_object();
    set(object, "format", text("ucprof-report"));
    set(object, "version", json_integer(REPORT_FORMAT_VERSION));
    set(object, "ucprof", text(UCPROF_VERSION));
    set(object, "command", text(report->command));
    set(object, "processes", json_integer(report->process_count));
    set(object, "ranks", json_integer(report->rank_count));
    set(object, "hosts", json_integer(report->host_count));
    set(object, "seconds", real(report->seconds));
    set(object, "seconds_outside_regions", real(report->seconds_outside));
    set(object, "truncated", json_boolean(report->truncated));
    set(object, "gaps", json_printables(&report->gaps));
    set(object, "simulated_caches", text(report->simulated_caches));
    set(object, "machine", machine_object(report->machine));
    set(object, "cap", cap(report, report->cap));
    set(object, "advice", json_printables(&report->advice));
    set(object, "notes", json_printables(&report->notes));
    set(object, "warnings", json_printables(&report->warnings));
    return object;
}

/* Prints and frees a value, with `indent` before each line after the first. As ASCII, no character
 * of a name can act on a terminal. */
static void print_value(FILE *out, json_t *value, size_t flags, const char *indent)
{
    flags |= JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS);
    char *lines = must_have(json_dumps(value, flags)), *rest = lines;
    fputs(strsep(&rest, "\n"), out);
    while (rest && *rest)
        fprintf(out, "\n%s%s", indent, strsep(&rest, "\n"));
    free(lines);
    json_decref(value);
}

/* One region at a time, since a tree of thousands would take gigabytes. */
void print_json_report(FILE *out, const struct report *report, const struct print_options *options)
{
    (void)options;
    fputc('{', out);
    print_value(out, program_object(report), JSON_EMBED, "");
    fputs(",\n  \"regions\": [", out);
    for (size_t i = 0; i < report->region_count; i++) {
        fputs(i ? ",\n    " : "\n    ", out);
        print_value(out, region_object(report, &report->regions[i]), 0, "    ");
    }
    fputs("\n  ]\n}\n", out);
}
