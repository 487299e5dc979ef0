// Between C strings and the strings of the bindings, which have a length and no NUL.
#ifndef STIPEND_TEXT_H
#define STIPEND_TEXT_H

#include <stdlib.h>
#include <string.h>

#include "../bindings/guest.h"
#include "checked.h"

// Points into `text`.
static inline guest_string_t lend(const char *text) { return (guest_string_t){(uint8_t *)text, strlen(text)}; }

static inline guest_option_string_t lend_optional(const char *text) {
    return (guest_option_string_t){.is_some = text != NULL, .val = lend(text ? text : "")};
}

static inline char *copy(const uint8_t *bytes, size_t size) {
    char *text = checked(calloc(size + 1, 1));
    return size ? memcpy(text, bytes, size) : text;
}

// Frees `received`.
static inline char *take(guest_string_t *received) {
    char *text = copy(received->ptr, received->len);
    guest_string_free(received);
    return text;
}

#endif
