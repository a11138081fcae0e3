#include "analysis/formats/hardware.h"
#include "analysis/formats/json_values.h"
#include "analysis/memory.h"
#include "preload/platform/printable.h"

#include <math.h>
#include <stdlib.h>

static json_t *topdown(const struct hardware_figures *hardware)
{
    static const char *const keys[TOPDOWN_PARTS] = {
        "retiring", "bad_speculation", "frontend_bound", "backend_bound", "smt_contention",
    };
    if (isnan(hardware_slot_share(hardware, 0)))
        return json_null();
    json_t *object = json_object();
    for (unsigned part = 0; part < TOPDOWN_PARTS; part++)
        set(object, keys[part], real(hardware_slot_share(hardware, part)));
    return object;
}

static json_t *events(const struct hardware_figures *hardware)
{
    json_t *object = json_object();
    for (size_t i = 0; i < TRACE_USER_EVENTS && hardware->event_names[i]; i++) {
        char *name = copy_text(hardware->event_names[i]);
        make_printable(name);
        set(object, name, count(hardware->events[i]));
        free(name);
    }
    return object;
}

json_t *hardware_json(const struct report_region *region)
{
    const struct hardware_figures *hardware = &region->total.hardware;
    const struct counts *counts = &region->total.counts;
    if (hardware->pmu_seconds == 0 && hardware->controller_seconds == 0)
        return json_null();
    json_t *object = json_object();
    set(object, "cycles", count(hardware->cycles));
    set(object, "instructions", count(hardware->instructions));
    set(object, "topdown", topdown(hardware));
    set(object, "events", events(hardware));
    set(object, "single_precision_share", real(counts->narrow_flops / counts->flops));
    set(object, "multiplexed", json_boolean(hardware->multiplexed_seconds > 0));
    set(object, "running_share", real(hardware_running_share(hardware)));
    set(object, "cache_bytes_source", text(counts->cache_source));
    set(object, "dram_lacks_writes", json_boolean(hardware->dram_lacks_writes));
    set(object, "controller_share",
        real(hardware->controller_measured_seconds / hardware->controller_seconds));
    return object;
}

json_t *energy_json(const struct report_region *region)
{
    const struct energy_figures *energy = &region->total.hardware.energy;
    if (isnan(energy->package_joules))
        return json_null();
    json_t *object = json_object();
    set(object, "package_joules", real(energy->package_joules));
    set(object, "dram_joules", real(energy->dram_joules));
    set(object, "pooled", json_boolean(energy->pooled_seconds > 0));
    set(object, "source", text("rapl"));
    return object;
}
