// JSON for tasks in C. <stipend.h> includes this.
//
// A `sjson *` is yours, until you free it or put it into an array or object. A `const sjson *` or
// `const char *` belongs to the value it came from. Every function takes NULL for a value, so calls
// can be nested and checked once. They abort if memory runs out.
#ifndef STIPEND_JSON_H
#define STIPEND_JSON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How many arrays and objects may lie inside one another, to be parsed, printed or copied.
#define SJSON_MAX_DEPTH 256

typedef struct sjson sjson;

typedef enum {
    SJSON_ABSENT, // The kind of a NULL pointer.
    SJSON_NULL,
    SJSON_BOOL,
    SJSON_NUMBER,
    SJSON_STRING,
    SJSON_ARRAY,
    SJSON_OBJECT,
} sjson_kind;

typedef struct {
    const char *message; // Static.
    size_t offset;       // In bytes from the start of the text.
} sjson_error;

// NULL unless `text` is one JSON value in UTF-8. Numbers keep all their digits. An escape for half
// of a surrogate pair becomes U+FFFD.
sjson *sjson_parse(const char *text);

// The same for `size` bytes. On failure it sets `error`, unless that is NULL.
sjson *sjson_parse_bytes(const char *text, size_t size, sjson_error *error);

// Compact JSON, for the caller to free. NULL if `value` is nested too deeply.
char *sjson_print(const sjson *value);

// NULL if `value` is NULL or nested too deeply.
sjson *sjson_copy(const sjson *value);

// Frees `value` and all that is in it.
void sjson_free(sjson *value);

// Reading

sjson_kind sjson_kind_of(const sjson *value);

// The items of an array, the members of an object or the bytes of a string. Otherwise 0.
size_t sjson_size(const sjson *value);

// The last member of that name, or NULL. Takes time in proportion to the object's size.
const sjson *sjson_get(const sjson *object, const char *key);

// An item of an array or the value of an object's member, in the order written, or NULL.
const sjson *sjson_at(const sjson *container, size_t index);

// The name of an object's member, or NULL.
const char *sjson_key_at(const sjson *object, size_t index);

// NULL unless it is a string. One with `\u0000` in it goes on past that NUL, to `sjson_size`.
const char *sjson_as_string(const sjson *value);

// These give `fallback` for another kind of value, or a number that the type cannot hold. A whole
// number written with a fraction or an exponent, such as `5.0`, counts as an integer below 2^53.
bool sjson_as_bool(const sjson *value, bool fallback);
int64_t sjson_as_int(const sjson *value, int64_t fallback);
uint64_t sjson_as_uint(const sjson *value, uint64_t fallback);
double sjson_as_double(const sjson *value, double fallback);

// Building

sjson *sjson_null(void);
sjson *sjson_bool(bool value);
sjson *sjson_int(int64_t value);
sjson *sjson_uint(uint64_t value);
sjson *sjson_double(double value); // Null for an infinity or NaN.
sjson *sjson_array(void);
sjson *sjson_object(void);

// These copy the text, with U+FFFD for each byte that is not UTF-8. NULL gives null.
sjson *sjson_string(const char *text);
sjson *sjson_string_bytes(const char *text, size_t size);
sjson *sjson_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

// These take over `value`, in which NULL stands for null, and return the container. If that is of
// the wrong kind, or `key` is NULL, they only free `value`. `sjson_set` replaces a member of that name.
sjson *sjson_push(sjson *array, sjson *value);
sjson *sjson_set(sjson *object, const char *key, sjson *value);

#endif
