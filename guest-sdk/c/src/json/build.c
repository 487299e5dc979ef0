#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "value.h"

// Enough for any 64-bit integer, and for a double of 17 digits.
#define NUMBER_SIZE 32

static sjson *scalar(sjson_kind kind, const char *json) { return new_value(kind, json, strlen(json)); }

sjson *sjson_null(void) { return scalar(SJSON_NULL, "null"); }

sjson *sjson_bool(bool value) { return scalar(SJSON_BOOL, value ? "true" : "false"); }

sjson *sjson_array(void) { return new_value(SJSON_ARRAY, "", 0); }

sjson *sjson_object(void) { return new_value(SJSON_OBJECT, "", 0); }

sjson *sjson_int(int64_t value) {
    char digits[NUMBER_SIZE];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    return scalar(SJSON_NUMBER, digits);
}

sjson *sjson_uint(uint64_t value) {
    char digits[NUMBER_SIZE];
    snprintf(digits, sizeof digits, "%" PRIu64, value);
    return scalar(SJSON_NUMBER, digits);
}

sjson *sjson_double(double value) {
    if (!isfinite(value))
        return sjson_null();
    char digits[NUMBER_SIZE];
    // 17 digits always read back the same, but would show 0.1 as 0.10000000000000001.
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (strtod(digits, NULL) == value)
            break;
    }
    return scalar(SJSON_NUMBER, digits);
}

sjson *sjson_string(const char *text) { return sjson_string_bytes(text, text ? strlen(text) : 0); }

sjson *sjson_string_bytes(const char *text, size_t size) {
    if (!text)
        return sjson_null();
    sjson *string = new_value(SJSON_STRING, "", 0);
    for (size_t at = 0; at < size;) {
        size_t length = character_size(text + at, size - at);
        append(&string->content, length ? text + at : REPLACEMENT_CHARACTER, length ? length : 3);
        at += length ? length : 1;
    }
    return string;
}

sjson *sjson_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = format ? vsnprintf(NULL, 0, format, arguments) : -1;
    va_end(arguments);
    if (size < 0)
        return sjson_null();
    char *text = checked(malloc((size_t)size + 1));
    va_start(arguments, format);
    vsnprintf(text, (size_t)size + 1, format, arguments);
    va_end(arguments);
    sjson *string = sjson_string_bytes(text, (size_t)size);
    free(text);
    return string;
}

sjson *sjson_push(sjson *array, sjson *value) {
    if (sjson_kind_of(array) == SJSON_ARRAY)
        adopt(array, value ? value : sjson_null());
    else
        sjson_free(value);
    return array;
}

sjson *sjson_set(sjson *object, const char *key, sjson *value) {
    if (sjson_kind_of(object) != SJSON_OBJECT || !key) {
        sjson_free(value);
        return object;
    }
    value = value ? value : sjson_null();
    sjson *name = sjson_string(key);
    sjson **member = find_member(object, name->content.bytes, name->content.size);
    if (member) {
        sjson_free(name);
        sjson_free(*member);
        *member = value;
    } else {
        adopt(object, name);
        adopt(object, value);
    }
    return object;
}

sjson *sjson_copy(const sjson *value) {
    char *text = value ? sjson_print(value) : NULL;
    sjson *copy = sjson_parse(text);
    free(text);
    return copy;
}

void sjson_free(sjson *value) {
    while (value) {
        sjson *next = value->next_to_free;
        for (size_t i = 0; i < child_count(value); i++) {
            children(value)[i]->next_to_free = next;
            next = children(value)[i];
        }
        free(value->content.bytes);
        free(value);
        value = next;
    }
}
