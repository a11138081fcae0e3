#include "analysis/formats/loops/loop_json.h"

#include "analysis/formats/json_values.h"
#include "analysis/formats/loops/loop_wording.h"

static json_t *stream_json(const struct hot_loop *loop, size_t index)
{
    const struct stream *stream = &loop->streams[index];
    struct stream_place place = hot_loop_stream_place(loop, index);
    json_t *object = json_object();
    set(object, "access", text(stream_access_key(stream)));
    set(object, "accesses", count(stream->accesses));
    set(object, "access_bytes", count(stream->access_bytes));
    set(object, "stride", count(stream_is_regular(stream) ? stream->strides[0] : NAN));
    set(object, "gathered", json_boolean(stream->flags & TRACE_STREAM_GATHERS));
    set(object, "array", count((double)place.array + 1));
    set(object, "offset", count(place.offset));
    set(object, "instruction", count((double)stream->instruction));
    return object;
}

static json_t *condition_json(const struct layer_analysis *layers, size_t index)
{
    const struct layer_condition *condition = &layers->conditions[index];
    json_t *object = json_object(), *fits = json_object();
    for (unsigned cache = 0; cache < CACHE_LEVELS_MAX; cache++)
        set(fits, memory_level_keys[cache], json_boolean(index < layers->caches[cache].holding));
    set(object, "reuse", text(reuse_keys[condition->kind]));
    set(object, "iterations", count(condition->distance));
    set(object, "needed_bytes", count(round(condition->needed_bytes)));
    set(object, "fits", fits);
    return object;
}

static json_t *blocking_json(const struct hot_loop *loop, unsigned cache)
{
    if (!hot_loop_gains_by_blocking(loop, cache))
        return json_null();
    const struct blocking *blocking = &loop->layers->caches[cache].blocking;
    json_t *object = json_object();
    set(object, "loop", text(blocking->level ? "outer" : "inner"));
    set(object, "trips", count(blocking->trips));
    set(object, "elements", count(hot_loop_block_elements(loop, blocking)));
    set(object, "predicted_bytes", real(blocking->traffic));
    return object;
}

static json_t *layers_json(const struct hot_loop *loop)
{
    const struct layer_analysis *layers = loop->layers;
    if (!layers)
        return json_null();
    json_t *conditions = json_array(), *blocking = json_object();
    double sizes[CACHE_LEVELS_MAX], predicted[CACHE_LEVELS_MAX];
    for (size_t i = 0; i < layers->condition_count; i++)
        append(conditions, condition_json(layers, i));
    for (unsigned cache = 0; cache < CACHE_LEVELS_MAX; cache++) {
        sizes[cache] = round(layers->caches[cache].bytes);
        predicted[cache] = layers->caches[cache].traffic;
        set(blocking, memory_level_keys[cache], blocking_json(loop, cache));
    }
    const char *const *beyond = &memory_level_keys[LEVEL_L2];
    json_t *object = json_object();
    set(object, "partial", json_boolean(loop->is_partial));
    set(object, "cache_bytes", keyed(memory_level_keys, sizes, CACHE_LEVELS_MAX, count));
    set(object, "conditions", conditions);
    set(object, "predicted_bytes", keyed(beyond, predicted, CACHE_LEVELS_MAX, real));
    set(object, "simulated_bytes", keyed(beyond, loop->simulated, CACHE_LEVELS_MAX, real));
    set(object, "blocking", blocking);
    return object;
}

static json_t *assembly_json(const struct hot_loop *loop)
{
    json_t *lines = loop->assembly_count ? json_array() : json_null();
    for (size_t i = 0; i < loop->assembly_count; i++)
        append(lines, json_pack("{soso}", "offset", count((double)loop->assembly[i].address),
                                "text", text(loop->assembly[i].text)));
    return lines;
}

static json_t *loop_json(const struct hot_loop *loop)
{
    json_t *object = json_object(), *outer = json_array();
    json_t *streams = loop->stream_count ? json_array() : json_null();
    for (size_t i = 0; i < loop->outer_count; i++)
        append(outer, real(loop->outer_trips[i]));
    for (size_t i = 0; i < loop->stream_count; i++)
        append(streams, stream_json(loop, i));
    set(object, "function", text(loop->function));
    set(object, "file", text(loop->file));
    set(object, "line", count(loop->line ? (double)loop->line : NAN));
    set(object, "module", text(loop->module));
    set(object, "offset", count((double)loop->offset));
    set(object, "blocks", count((double)loop->block_count));
    set(object, "share", real(loop->share));
    set(object, "iterations", count(loop->iterations));
    set(object, "trips", real(loop->trips));
    set(object, "outer_trips", outer);
    set(object, "instructions", real(loop->instructions));
    set(object, "flops", real(loop->flops));
    set(object, "l1_bytes", real(loop->l1_bytes));
    set(object, "width", text(loop->flops > 0 ? width_keys[loop->width] : NULL));
    set(object, "element_bytes", count(hot_loop_element_bytes(loop)));
    set(object, "assembly", assembly_json(loop));
    set(object, "streams", streams);
    set(object, "layers", layers_json(loop));
    return object;
}

json_t *loops_json(const struct report *report, const struct report_region *region)
{
    const struct hot_loops *loops = loop_store_find(&report->loops, region->construct);
    json_t *array = loops ? json_array() : json_null();
    for (size_t i = 0; loops && i < loops->count; i++)
        append(array, loop_json(&loops->items[i]));
    return array;
}

json_t *ecm_json(const struct report *report, const struct report_region *region)
{
    struct region_ecm ecm;
    if (!region_ecm(&ecm, report, region))
        return json_null();
    const struct ecm_rates *stated = &report->machine->ecm;
    json_t *object = json_object();
    json_t *terms = keyed(memory_level_keys, ecm.prediction.transfer_cycles, MEMORY_LEVELS, real);
    set(terms, "core", real(ecm.prediction.core_cycles));
    set(object, "line_iterations", real(ecm.line_iterations));
    set(object, "line_level",
        text(isnan(ecm.line_iterations) ? memory_level_keys[ecm.line_level] : NULL));
    set(object, "terms", terms);
    set(object, "cycles", real(ecm.prediction.cycles));
    set(object, "team_cycles", real(ecm.team_cycles));
    set(object, "measured_cycles", real(ecm.measured_cycles));
    set(object, "saturation_cores", count(ceil(ecm.prediction.saturation_cores)));
    set(object, "domains", count(ecm.rates.domains));
    set(object, "clock_ghz", real(ecm.rates.clock_ghz));
    set(object, "serial_from", text(memory_level_keys[ecm.rates.serial_from]));
    set(object, "bytes_per_cycle",
        keyed(memory_level_keys, ecm.rates.bytes_per_cycle, MEMORY_LEVELS, real));
    set(object, "source",
        json_pack("{ssssss}", "rule", stated->has_rule ? "profile" : "vendor", "rates",
                  ecm_states_rates(stated) ? "profile" : "derived", "clock",
                  stated->clock_ghz ? "profile" : "derived"));
    return object;
}
