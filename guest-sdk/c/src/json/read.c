#include <errno.h>
#include <math.h>

#include "value.h"

sjson_kind sjson_kind_of(const sjson *value) { return value ? value->kind : SJSON_ABSENT; }

size_t sjson_size(const sjson *value) {
    switch (sjson_kind_of(value)) {
    case SJSON_STRING:
        return value->content.size;
    case SJSON_ARRAY:
        return child_count(value);
    case SJSON_OBJECT:
        return child_count(value) / 2;
    default:
        return 0;
    }
}

const sjson *sjson_get(const sjson *object, const char *key) {
    sjson **member = key && sjson_kind_of(object) == SJSON_OBJECT ? find_member(object, key, strlen(key)) : NULL;
    return member ? *member : NULL;
}

const sjson *sjson_at(const sjson *container, size_t index) {
    if (index >= sjson_size(container) || !is_container(container))
        return NULL;
    return children(container)[container->kind == SJSON_OBJECT ? 2 * index + 1 : index];
}

const char *sjson_key_at(const sjson *object, size_t index) {
    bool exists = sjson_kind_of(object) == SJSON_OBJECT && index < sjson_size(object);
    return exists ? children(object)[2 * index]->content.bytes : NULL;
}

const char *sjson_as_string(const sjson *value) {
    return sjson_kind_of(value) == SJSON_STRING ? value->content.bytes : NULL;
}

bool sjson_as_bool(const sjson *value, bool fallback) {
    return sjson_kind_of(value) == SJSON_BOOL ? value->content.bytes[0] == 't' : fallback;
}

double sjson_as_double(const sjson *value, double fallback) {
    double number = sjson_kind_of(value) == SJSON_NUMBER ? strtod(value->content.bytes, NULL) : (double)NAN;
    return isfinite(number) ? number : fallback;
}

// False unless `value` is a whole number whose magnitude is known exactly and fits.
static bool as_whole(const sjson *value, bool *negative, uint64_t *magnitude) {
    if (sjson_kind_of(value) != SJSON_NUMBER)
        return false;
    const char *text = value->content.bytes;
    *negative = text[0] == '-';
    if (strpbrk(text, ".eE")) {
        double number = fabs(strtod(text, NULL));
        *magnitude = number < 0x1p53 ? (uint64_t)number : 0;
        return (double)*magnitude == number;
    }
    errno = 0;
    *magnitude = strtoull(text + *negative, NULL, 10);
    return errno == 0;
}

int64_t sjson_as_int(const sjson *value, int64_t fallback) {
    bool negative;
    uint64_t magnitude;
    if (!as_whole(value, &negative, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative)
        return fallback;
    return (int64_t)(negative ? 0 - magnitude : magnitude);
}

uint64_t sjson_as_uint(const sjson *value, uint64_t fallback) {
    bool negative;
    uint64_t magnitude;
    return as_whole(value, &negative, &magnitude) && !(negative && magnitude) ? magnitude : fallback;
}
