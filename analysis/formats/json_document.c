#include "analysis/formats/json_document.h"

#include "analysis/memory.h"
#include "preload/platform/printable.h"
#include "preload/platform/version.h"

#include <math.h>
#include <stdlib.h>

json_t *json_figure(double value)
{
    if (!isfinite(value))
        return json_null();
    json_int_t whole = fabs(value) < 1e18 ? (json_int_t)value : 0;
    return (double)whole == value ? json_integer(whole) : json_real(value);
}

json_t *json_printable(const char *text)
{
    if (!text)
        return json_null();
    char *printable = copy_text(text);
    make_printable(printable);
    json_t *string = must_have(json_string(printable));
    free(printable);
    return string;
}

json_t *json_printables(const struct text_list *list)
{
    json_t *strings = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(strings, json_printable(list->items[i]));
    return strings;
}

void json_print_document(FILE *out, const char *format, int version, json_t *content)
{
    json_t *document = must_have(
        json_pack("{sssiss}", "format", format, "version", version, "ucprof", UCPROF_VERSION));
    json_object_update_new(document, must_have(content));
    json_dumpf(document, out, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    fputc('\n', out);
    json_decref(document);
}
