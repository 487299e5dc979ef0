// Run natively, under the sanitizers, by guest-sdk/lint-native.sh.
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stipend_json.h"

#define EACH(item, list)                                                                                               \
    for (__typeof__(&(list)[0]) item = (list); item < (list) + sizeof(list) / sizeof *(list); item++)
#define FFFD "\xEF\xBF\xBD"

static uint64_t draw(void) {
    static uint64_t state = 6;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state ^ state >> 32;
}

// Frees `value`.
static void assert_prints(sjson *value, const char *expected) {
    char *printed = sjson_print(value);
    if (!value || strcmp(printed, expected) != 0) {
        fprintf(stderr, "expected %s, got %s\n", expected, value ? printed : "nothing");
        abort();
    }
    free(printed);
    sjson_free(value);
}

static void valid_text_is_read(void) {
    static const char *const cases[][2] = {
        {" {\t\"a\" :\r\n[ 1 , true,false , null, { } ,[ ]] } ", "{\"a\":[1,true,false,null,{},[]]}"},
        {"[-0,1.50E+400,123456789012345678901234567890]", "[-0,1.50E+400,123456789012345678901234567890]"},
        {"\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u0000\\u001F\"", "\"\\\"\\\\/\\b\\f\\n\\r\\t\\u0000\\u001f\""},
        {"\"\\u0041\\u00e9\\u65E5\\ud83e\\uDD80\\udbff\\udfff\"", "\"Aé日🦀\xF4\x8F\xBF\xBF\""},
        {"\"\\udd80\\ud83e\\ud83e\\udd80\\ud83e\\n\\ud83e\"", "\"" FFFD FFFD "🦀" FFFD "\\n" FFFD "\""},
    };
    EACH(pair, cases) { assert_prints(sjson_parse((*pair)[0]), (*pair)[1]); }
}

static void invalid_text_is_refused_with_its_place(void) {
    static const struct {
        const char *text;
        size_t offset;
    } cases[] = {
        {"", 0},
        {"nul", 0},
        {"1 2", 2},
        {"01", 1},
        {"-", 1},
        {"+1", 0},
        {"1.", 2},
        {".5", 0},
        {"1e+", 3},
        {"NaN", 0},
        {"[1,]", 3},
        {"[1}", 2},
        {"{a:1}", 1},
        {"{\"a\" 1}", 5},
        {"{\"a\":}", 5},
        {"{\"a\":1,}", 7},
        {"\"a", 2},
        {"\"\n\"", 1},
        {"\"\\x\"", 2},
        {"\"\\u12g4\"", 5},
        {"\"\x80\"", 1},
        {"\"\xC0\xAF\"", 1},
        {"\"\xE0\x9F\xBF\"", 1},
        {"\"\xED\xA0\x80\"", 1},
        {"\"\xF4\x90\x80\x80\"", 1},
        {"\"\xE6\x97\"", 1},
    };
    EACH(bad, cases) {
        sjson_error error = {0};
        assert(!sjson_parse_bytes(bad->text, strlen(bad->text), &error));
        assert(error.message && error.offset == bad->offset);
    }
    assert(!sjson_parse(NULL) && !sjson_parse_bytes("1\0", 2, NULL));
}

static void numbers_are_exact_or_fall_back(void) {
    static const struct {
        const char *text;
        int64_t as_int;
        uint64_t as_uint;
    } cases[] = {
        {"9223372036854775807", INT64_MAX, INT64_MAX},
        {"9223372036854775808", 7, 1ull << 63},
        {"-9223372036854775808", INT64_MIN, 7},
        {"-9223372036854775809", 7, 7},
        {"18446744073709551615", 7, UINT64_MAX},
        {"18446744073709551616", 7, 7},
        {"-0", 0, 0},
        {"-5.0", -5, 7},
        {"1e3", 1000, 1000},
        {"1.5", 7, 7},
        {"9007199254740993.0", 7, 7},
        {"1e999", 7, 7},
        {"\"1\"", 7, 7},
    };
    EACH(number, cases) {
        sjson *value = sjson_parse(number->text);
        assert(value && sjson_as_int(value, 7) == number->as_int && sjson_as_uint(value, 7) == number->as_uint);
        sjson_free(value);
    }
    assert_prints(sjson_double(0.1), "0.1");
    assert_prints(sjson_double((double)NAN), "null");
}

static void what_is_missing_or_mistaken_does_no_harm(void) {
    sjson *object = sjson_parse("{\"a\":1,\"a\":\"two\",\"a\\u0000b\":3}");
    const sjson *two = sjson_get(object, "a");
    assert(strcmp(sjson_as_string(two), "two") == 0 && !sjson_at(two, 0) && sjson_as_bool(two, true));
    assert(!sjson_get(sjson_get(object, "A"), "a") && !sjson_get(object, NULL) && !sjson_copy(NULL));
    assert(!sjson_at(object, 3) && !sjson_key_at(object, 3) && !sjson_at(NULL, 0));
    sjson_set(sjson_push(object, sjson_int(1)), NULL, sjson_int(1));
    sjson_set(sjson_set(object, "a", NULL), "\xFF", sjson_format("%d \xC3", 5));
    assert_prints(object, "{\"a\":1,\"a\":null,\"a\\u0000b\":3,\"" FFFD "\":\"5 " FFFD "\"}");
}

static void depth_is_bounded(void) {
    sjson *nested = NULL;
    for (int depth = 1; depth <= 200000; depth++) {
        nested = sjson_push(sjson_array(), nested);
        if (depth == SJSON_MAX_DEPTH || depth == SJSON_MAX_DEPTH + 1) {
            sjson *copy = sjson_copy(nested);
            assert((copy != NULL) == (depth == SJSON_MAX_DEPTH));
            sjson_free(copy);
        }
    }
    assert(!sjson_print(nested));
    sjson_free(nested);
    static char brackets[1 << 20];
    sjson_error error;
    assert(!sjson_parse_bytes(memset(brackets, '[', sizeof brackets), sizeof brackets, &error));
    assert(error.offset == SJSON_MAX_DEPTH + 1);
}

static sjson *any_string(void) {
    static const char *const characters[] = {"é", "日", "🦀", "\"", "\\"};
    char text[32];
    size_t size = 0;
    for (uint64_t left = draw() % 8; left > 0; left--) {
        if (draw() % 2)
            text[size++] = (char)draw();
        else
            size += (size_t)sprintf(text + size, "%s", characters[draw() % 5]);
    }
    return sjson_string_bytes(text, size);
}

static sjson *any_value(int depth) {
    uint64_t bits = draw();
    double real;
    memcpy(&real, &bits, sizeof real);
    sjson *value;
    switch (draw() % (depth ? 9 : 5)) {
    case 0:
        return bits % 3 ? sjson_bool(bits & 8) : sjson_null();
    case 1:
        value = sjson_int((int64_t)bits);
        assert(sjson_as_int(value, 0) == (int64_t)bits);
        return value;
    case 2:
        value = sjson_uint(bits);
        assert(sjson_as_uint(value, 0) == bits);
        return value;
    case 3:
        value = sjson_double(real);
        assert(!isfinite(real) || sjson_as_double(value, 0) == real);
        return value;
    case 4:
        return any_string();
    }
    bool is_array = draw() % 2;
    value = is_array ? sjson_array() : sjson_object();
    for (uint64_t left = draw() % 5; left > 0; left--) {
        sjson *key = any_string(), *child = any_value(depth - 1);
        value = is_array ? sjson_push(value, child) : sjson_set(value, sjson_as_string(key), child);
        sjson_free(key);
    }
    return value;
}

static void assert_same(const sjson *a, const sjson *b) {
    assert(sjson_kind_of(a) == sjson_kind_of(b) && sjson_size(a) == sjson_size(b));
    assert(sjson_as_bool(a, false) == sjson_as_bool(b, false) && sjson_as_double(a, 0) == sjson_as_double(b, 0));
    assert(sjson_as_int(a, 0) == sjson_as_int(b, 0) && sjson_as_uint(a, 0) == sjson_as_uint(b, 0));
    assert(!sjson_as_string(a) || memcmp(sjson_as_string(a), sjson_as_string(b), sjson_size(a)) == 0);
    for (size_t i = 0; sjson_at(a, i); i++) {
        assert(!sjson_key_at(a, i) || strcmp(sjson_key_at(a, i), sjson_key_at(b, i)) == 0);
        assert_same(sjson_at(a, i), sjson_at(b, i));
    }
}

// Frees `value`.
static void assert_survives_printing(sjson *value) {
    char *text = sjson_print(value);
    sjson *parsed = sjson_parse(text);
    assert_same(value, parsed);
    assert_prints(parsed, text);
    free(text);
    sjson_free(value);
}

// The damaged copy has no NUL after it, so the sanitizer sees any read past its end.
static bool survives_damage(const char *text) {
    static const char marks[] = "\"\\u{}[],:-.e0d8 ";
    size_t size = draw() % 2 ? strlen(text) : 1 + draw() % strlen(text);
    char *damaged = memcpy(malloc(size), text, size);
    for (uint64_t left = draw() % 3; left > 0; left--)
        damaged[draw() % size] = draw() % 2 ? (char)draw() : marks[draw() % sizeof marks];
    sjson_error error;
    sjson *value = sjson_parse_bytes(damaged, size, &error);
    free(damaged);
    if (!value) {
        assert(error.message && error.offset <= size);
        return false;
    }
    assert_survives_printing(value);
    return true;
}

static void random_values_come_back_and_damage_is_safe(void) {
    int survivors = 0, rounds = 10000;
    for (int round = 0; round < rounds; round++) {
        sjson *value = any_value(4);
        char *text = sjson_print(value);
        assert_survives_printing(value);
        survivors += survives_damage(text) + survives_damage("[\"\\ud83e\\udd80\\ud83e\\u00e9\",-1.5e+3]");
        free(text);
    }
    assert(survivors > rounds / 10 && survivors < rounds);
}

int main(void) {
    valid_text_is_read();
    invalid_text_is_refused_with_its_place();
    numbers_are_exact_or_fall_back();
    what_is_missing_or_mistaken_does_no_harm();
    depth_is_bounded();
    random_values_come_back_and_damage_is_safe();
}
