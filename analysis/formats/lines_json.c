#include "analysis/formats/json_values.h"
#include "analysis/formats/lines.h"

static json_t *loads_json(const struct line_profile *profile, const struct sampled_line *line)
{
    if (!profile->load_event)
        return json_null();
    json_t *object = json_object();
    for (int kind = TRACE_SAMPLE_L1; kind < TRACE_SAMPLE_KINDS; kind++)
        set(object, load_level_keys[kind],
            json_pack("{soso}", "samples", count(line->samples[kind]), "latency_cycles",
                      real(line->latency[kind] / line->samples[kind])));
    return object;
}

static json_t *line_json(const struct line_profile *profile, const struct sampled_line *line)
{
    const struct code_place *place = line->place;
    json_t *object = json_object();
    set(object, "file", text(place->file));
    set(object, "line", place->line ? json_integer(place->line) : json_null());
    set(object, "function", text(place->function));
    set(object, "module", text(place->module));
    set(object, "samples", count(line->samples[TRACE_SAMPLE_TIME]));
    set(object, "share", real(line_time_share(profile, line)));
    set(object, "loads", loads_json(profile, line));
    return object;
}

json_t *lines_json(const struct report *report, const struct report_region *region)
{
    const struct line_profile *profile = line_table_find(&report->lines, region->construct);
    if (!profile)
        return json_null();
    json_t *object = json_object(), *places = json_array();
    for (size_t i = 0; i < profile->count; i++)
        json_array_append_new(places, line_json(profile, &profile->lines[i]));
    set(object, "source",
        json_pack("{soso}", "time", text(profile->time_event), "loads", text(profile->load_event)));
    set(object, "samples", count(profile->total.samples[TRACE_SAMPLE_TIME]));
    set(object, "loads", loads_json(profile, &profile->total));
    set(object, "places", places);
    return object;
}
