// The grammar of RFC 8259, and nothing more.
#include "value.h"

typedef struct {
    const char *at, *end;
    const char *problem;
} parser;

static bool fail(parser *p, const char *problem) {
    p->problem = problem;
    return false;
}

// Steps over the next byte and gives its place in `set`, or gives -1 if it is not there.
static int next_of(parser *p, const char *set) {
    const char *found = p->at < p->end && *p->at ? strchr(set, *p->at) : NULL;
    if (!found)
        return -1;
    p->at++;
    return (int)(found - set);
}

static bool skip_one(parser *p, const char *set) { return next_of(p, set) >= 0; }

static bool skip_all(parser *p, const char *set) {
    const char *start = p->at;
    while (skip_one(p, set)) {
    }
    return p->at > start;
}

static bool skip_word(parser *p, const char *word) {
    size_t size = strlen(word);
    bool found = (size_t)(p->end - p->at) >= size && memcmp(p->at, word, size) == 0;
    p->at += found ? size : 0;
    return found;
}

static void skip_space(parser *p) { skip_all(p, " \t\r\n"); }

static bool skip_mark(parser *p, const char *mark) {
    skip_space(p);
    return skip_one(p, mark);
}

static bool skip_digits(parser *p) { return skip_all(p, "0123456789") || fail(p, "expected a digit"); }

static bool skip_number(parser *p) {
    skip_one(p, "-");
    if (!skip_one(p, "0") && !skip_digits(p))
        return false;
    if (skip_one(p, ".") && !skip_digits(p))
        return false;
    if (!skip_one(p, "eE"))
        return true;
    skip_one(p, "+-");
    return skip_digits(p);
}

// Reads the `u1234` of an escape.
static bool read_code_unit(parser *p, uint32_t *unit) {
    if (!skip_one(p, "u"))
        return fail(p, "unknown escape");
    *unit = 0;
    for (int i = 0; i < 4; i++) {
        int digit = next_of(p, "0123456789abcdefABCDEF");
        if (digit < 0)
            return fail(p, "expected a hexadecimal digit");
        *unit = *unit << 4 | (uint32_t)(digit < 16 ? digit : digit - 6);
    }
    return true;
}

static void append_character(buffer *to, uint32_t code) {
    static const uint8_t lead[] = {[1] = 0, [2] = 0xC0, [3] = 0xE0, [4] = 0xF0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    uint8_t bytes[4];
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        bytes[i] = (uint8_t)(0x80 | (code & 0x3F));
    bytes[0] = (uint8_t)(lead[size] | code);
    append(to, bytes, size);
}

// Starts after the backslash.
static bool read_escape(parser *p, buffer *to) {
    int letter = next_of(p, ESCAPE_LETTERS);
    if (letter >= 0) {
        append(to, &ESCAPED_BYTES[letter], 1);
        return true;
    }
    uint32_t code, low;
    if (!read_code_unit(p, &code))
        return false;
    parser ahead = *p;
    if ((code & 0xFC00) == 0xD800 && skip_one(&ahead, "\\") && read_code_unit(&ahead, &low) &&
        (low & 0xFC00) == 0xDC00) {
        *p = ahead;
        code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    } else if ((code & 0xF800) == 0xD800) {
        code = 0xFFFD;
    }
    append_character(to, code);
    return true;
}

// Starts after the opening quote.
static bool read_string(parser *p, buffer *to) {
    for (;;) {
        const char *start = p->at;
        while (p->at < p->end && (uint8_t)*p->at >= ' ' && *p->at != '"' && *p->at != '\\') {
            size_t size = character_size(p->at, (size_t)(p->end - p->at));
            if (!size)
                return fail(p, "not UTF-8");
            p->at += size;
        }
        append(to, start, (size_t)(p->at - start));
        if (skip_one(p, "\""))
            return true;
        if (!skip_one(p, "\\"))
            return fail(p, p->at == p->end ? "the string does not end" : "a control character needs an escape");
        if (!read_escape(p, to))
            return false;
    }
}

static bool read_value(parser *p, sjson *value, int depth);

// The child joins its container first, so that after a failure one `sjson_free` releases everything.
static sjson *new_child(sjson *container, sjson_kind kind) {
    sjson *child = new_value(kind, "", 0);
    adopt(container, child);
    return child;
}

static bool read_name(parser *p, sjson *object) {
    if (!skip_mark(p, "\""))
        return fail(p, "expected a name in double quotes");
    return read_string(p, &new_child(object, SJSON_STRING)->content) && (skip_mark(p, ":") || fail(p, "expected `:`"));
}

// Starts after the opening bracket.
static bool read_children(parser *p, sjson *container, int depth) {
    bool is_object = container->kind == SJSON_OBJECT;
    const char *closing = is_object ? "}" : "]";
    if (depth == SJSON_MAX_DEPTH)
        return fail(p, "nested too deeply");
    if (skip_mark(p, closing))
        return true;
    do {
        if ((is_object && !read_name(p, container)) || !read_value(p, new_child(container, SJSON_NULL), depth + 1))
            return false;
    } while (skip_mark(p, ","));
    return skip_mark(p, closing) || fail(p, is_object ? "expected `,` or `}`" : "expected `,` or `]`");
}

// Fills in `value`, which is empty.
static bool read_value(parser *p, sjson *value, int depth) {
    if (skip_mark(p, "\"")) {
        value->kind = SJSON_STRING;
        return read_string(p, &value->content);
    }
    const char *start = p->at;
    if (skip_one(p, "[{")) {
        value->kind = *start == '[' ? SJSON_ARRAY : SJSON_OBJECT;
        return read_children(p, value, depth);
    }
    if (skip_word(p, "null"))
        value->kind = SJSON_NULL;
    else if (skip_word(p, "true") || skip_word(p, "false"))
        value->kind = SJSON_BOOL;
    else if (skip_number(p))
        value->kind = SJSON_NUMBER;
    else
        return p->at == start && fail(p, "expected a value");
    append(&value->content, start, (size_t)(p->at - start));
    return true;
}

static bool read_end(parser *p) {
    skip_space(p);
    return p->at == p->end || fail(p, "more text follows the value");
}

sjson *sjson_parse_bytes(const char *text, size_t size, sjson_error *error) {
    const char *start = text ? text : "";
    parser p = {.at = start, .end = start + (text ? size : 0)};
    sjson *value = new_value(SJSON_NULL, "", 0);
    if (read_value(&p, value, 0) && read_end(&p))
        return value;
    if (error)
        *error = (sjson_error){p.problem, (size_t)(p.at - start)};
    sjson_free(value);
    return NULL;
}

sjson *sjson_parse(const char *text) { return sjson_parse_bytes(text, text ? strlen(text) : 0, NULL); }
