// How a JSON value is stored.
#ifndef STIPEND_JSON_VALUE_H
#define STIPEND_JSON_VALUE_H

#include <string.h>

#include "../checked.h"
#include "stipend_json.h"

#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

// The letters of the short escapes, and what each stands for.
#define ESCAPE_LETTERS "\"\\bfnrt/"
#define ESCAPED_BYTES "\"\\\b\f\n\r\t/"

// Bytes that grow. A NUL follows them from the first `append` on.
typedef struct {
    char *bytes;
    size_t size, capacity;
} buffer;

struct sjson {
    sjson_kind kind;
    // A string's UTF-8, the JSON text of another scalar, or a container's pointers to its children.
    // In an object, names and values take turns.
    buffer content;
    // Lets `sjson_free` work through any depth with no recursion.
    sjson *next_to_free;
};

static inline void append(buffer *to, const void *bytes, size_t size) {
    if (size >= SIZE_MAX / 2 - to->size)
        abort();
    if (to->size + size >= to->capacity) {
        to->capacity = 2 * to->size + size + 1;
        to->bytes = checked(realloc(to->bytes, to->capacity));
    }
    memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
    to->bytes[to->size] = '\0';
}

static inline sjson *new_value(sjson_kind kind, const char *content, size_t size) {
    sjson *value = checked(calloc(1, sizeof *value));
    value->kind = kind;
    append(&value->content, content, size);
    return value;
}

static inline bool is_container(const sjson *value) { return value->kind >= SJSON_ARRAY; }

static inline size_t child_count(const sjson *value) {
    return is_container(value) ? value->content.size / sizeof(sjson *) : 0;
}

static inline sjson **children(const sjson *container) { return (void *)container->content.bytes; }

static inline void adopt(sjson *container, sjson *child) { append(&container->content, &child, sizeof child); }

// Where the value of the last member of that name is kept, or NULL.
static inline sjson **find_member(const sjson *object, const char *key, size_t size) {
    for (size_t i = child_count(object); i > 0; i -= 2) {
        const buffer *name = &children(object)[i - 2]->content;
        if (name->size == size && memcmp(name->bytes, key, size) == 0)
            return &children(object)[i - 1];
    }
    return NULL;
}

// The length of the UTF-8 character that starts `text`, which is not empty, or 0 if there is none.
static inline size_t character_size(const char *text, size_t size) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    uint8_t first = (uint8_t)text[0];
    if (first < 0x80)
        return 1;
    size_t length = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : 2;
    if (first < 0xC0 || first > 0xF4 || length > size)
        return 0;
    uint32_t code = first & (0x7Fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3F);
    }
    return code >= least[length] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length : 0;
}

#endif
