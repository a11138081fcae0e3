#include "analysis/formats/json_document.h"

#include "analysis/formats/json_values.h"
#include "microbench/machine.h"
#include "preload/platform/version.h"

json_t *json_figure(double value)
{
    return count(value);
}

json_t *json_printable(const char *bytes)
{
    return text(bytes);
}

json_t *json_printables(const struct text_list *list)
{
    json_t *strings = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(strings, json_printable(list->items[i]));
    return strings;
}

json_t *json_by_level(const double counts[MEMORY_LEVELS])
{
    return keyed(memory_level_keys, counts, MEMORY_LEVELS, count);
}

void json_print(FILE *out, json_t *value, int digits)
{
    json_dumpf(value, out, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(digits));
    fputc('\n', out);
    json_decref(value);
}

void json_print_document(FILE *out, const char *format, int version, json_t *content)
{
    json_t *document = must_have(
        json_pack("{sssiss}", "format", format, "version", version, "ucprof", UCPROF_VERSION));
    json_object_update_new(document, must_have(content));
    json_print(out, document, 12);
}
