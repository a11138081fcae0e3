/* The values of the JSON report. An unknown one is null. */
#ifndef UCPROF_ANALYSIS_FORMATS_JSON_VALUES_H
#define UCPROF_ANALYSIS_FORMATS_JSON_VALUES_H

#include "analysis/memory.h"
#include "preload/platform/printable.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

static inline void set(json_t *object, const char *key, json_t *value)
{
    must_have(json_object_set_new(object, key, value) == 0 ? object : NULL);
}

static inline json_t *real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

/* Keeps every digit of a count. */
static inline json_t *count(double value)
{
    return fabs(value) < 0x1p63 && value == floor(value) ? json_integer((json_int_t)value)
                                                         : real(value);
}

/* JSON cannot hold bytes that are not UTF-8, so each becomes '?'. */
static inline json_t *text(const char *bytes)
{
    if (!bytes || !*bytes)
        return json_null();
    char *valid = copy_text(bytes);
    for (char *at = valid; *at;) {
        uint32_t character;
        size_t length = utf8_decode(at, &character);
        if (length == 0)
            *at++ = '?';
        at += length;
    }
    json_t *string = json_string(valid);
    free(valid);
    return string;
}

static inline void append(json_t *array, json_t *value)
{
    must_have(json_array_append_new(array, value) == 0 ? array : NULL);
}

static inline json_t *keyed(const char *const *keys, const double *values, size_t length,
                            json_t *(*number)(double))
{
    json_t *object = json_object();
    for (size_t i = 0; i < length; i++)
        set(object, keys[i], number(values[i]));
    return object;
}

#endif
