#include "analysis/formats/json_values.h"
#include "analysis/formats/limit.h"

static json_t *fingerprint(const struct opinion *opinion)
{
    const struct known_kernel *kernel = opinion->fingerprint;
    if (!kernel)
        return json_null();
    return json_pack("{ssssssso}", "kernel", kernel->name, "size", kernel->size, "limit",
                     limit_keys[kernel->limit], "distance", real(opinion->distance));
}

static json_t *second_opinion(const struct diagnosis *diagnosis)
{
    const struct opinion *opinion = &diagnosis->opinion;
    if (opinion->limit == LIMIT_UNKNOWN)
        return json_null();
    return json_pack("{sssosbso}", "limit", limit_keys[opinion->limit], "confidence",
                     real(opinion->confidence), "disagrees", diagnosis_is_disputed(diagnosis),
                     "fingerprint", fingerprint(opinion));
}

void limit_add_json(json_t *region_object, const struct diagnosis *diagnosis)
{
    json_t *signs = json_object();
    for (size_t sign = 0; sign < SIGNS; sign++)
        set(signs, sign_names[sign].key, real(diagnosis->signs.value[sign]));
    char *evidence = diagnosis_evidence(diagnosis);
    set(region_object, "limit", text(limit_keys[diagnosis->finding->limit]));
    set(region_object, "limit_evidence", text(evidence));
    set(region_object, "limit_advice", text(diagnosis->finding->advice));
    set(region_object, "limit_signs", signs);
    set(region_object, "second_opinion", second_opinion(diagnosis));
    free(evidence);
}
