#include <stdio.h>

#include "value.h"

static void print_string(buffer *out, const buffer *string) {
    static const char escaped[] = ESCAPED_BYTES;
    append(out, "\"", 1);
    for (size_t i = 0; i < string->size; i++) {
        uint8_t byte = (uint8_t)string->bytes[i];
        if (byte >= ' ' && byte != '"' && byte != '\\') {
            append(out, &byte, 1);
            continue;
        }
        const char *known = memchr(escaped, byte, sizeof escaped - 1);
        char escape[sizeof "\\u0000"];
        if (known)
            snprintf(escape, sizeof escape, "\\%c", ESCAPE_LETTERS[known - escaped]);
        else
            snprintf(escape, sizeof escape, "\\u%04x", byte);
        append(out, escape, strlen(escape));
    }
    append(out, "\"", 1);
}

// False if `value` is nested too deeply.
static bool print_value(buffer *out, const sjson *value, int depth) {
    if (value->kind == SJSON_STRING) {
        print_string(out, &value->content);
    } else if (!is_container(value)) {
        append(out, value->content.bytes, value->content.size);
    } else {
        if (depth == SJSON_MAX_DEPTH)
            return false;
        bool is_object = value->kind == SJSON_OBJECT;
        append(out, is_object ? "{" : "[", 1);
        for (size_t i = 0; i < child_count(value); i++) {
            if (i > 0)
                append(out, is_object && i % 2 ? ":" : ",", 1);
            if (!print_value(out, children(value)[i], depth + 1))
                return false;
        }
        append(out, is_object ? "}" : "]", 1);
    }
    return true;
}

char *sjson_print(const sjson *value) {
    buffer out = {0};
    if (!value) {
        append(&out, "null", 4);
    } else if (!print_value(&out, value, 0)) {
        free(out.bytes);
        return NULL;
    }
    return out.bytes;
}
