// The conformance guest of ../README.md.
#include <stdio.h>
#include <stdlib.h>
#include <stipend.h>
#include <string.h>
#include <time.h>

static const char *text(const sjson *object, const char *key) { return sjson_as_string(sjson_get(object, key)); }
static uint64_t number(const sjson *object, const char *key) { return sjson_as_uint(sjson_get(object, key), 0); }
static bool flag(const sjson *object, const char *key) { return sjson_as_bool(sjson_get(object, key), false); }

static stipend_usage usage_of(const sjson *input) {
    static uint64_t cost;
    const sjson *usage = sjson_get(input, "usage");
    cost = number(usage, "cost");
    return (stipend_usage){
        .input = number(usage, "input"),
        .cached = number(usage, "cached"),
        .cache_written = number(usage, "cache_written"),
        .output = number(usage, "output"),
        .provider = text(usage, "provider"),
        .model = text(usage, "model"),
        .cost = sjson_kind_of(sjson_get(usage, "cost")) == SJSON_NULL ? NULL : &cost,
        .incomplete = !flag(usage, "complete"),
    };
}

static void sleep_for(uint64_t ms) {
    nanosleep(&(struct timespec){.tv_sec = (time_t)(ms / 1000), .tv_nsec = (long)(ms % 1000) * 1000000}, NULL);
}

static sjson *receipts(const sjson *input) {
    sjson *results = sjson_array();
    const sjson *list = sjson_get(input, "receipts");
    for (size_t i = 0; i < sjson_size(list); i++) {
        bool added = stipend_report_usage_once(sjson_as_string(sjson_at(list, i)), usage_of(input));
        sjson_push(results, sjson_bool(added));
    }
    return results;
}

static sjson *remaining(const sjson *input) {
    static const char *const names[] = {
        [STIPEND_ATTEMPTS] = "attempts",
        [STIPEND_REQUESTS] = "requests",
        [STIPEND_TOOL_CALLS] = "tool_calls",
        [STIPEND_RESUMES] = "resumes",
        [STIPEND_INPUT] = "input",
        [STIPEND_CACHED] = "cached",
        [STIPEND_CACHE_WRITTEN] = "cache_written",
        [STIPEND_OUTPUT] = "output",
        [STIPEND_TOKENS] = "tokens",
        [STIPEND_COST] = "cost",
        [STIPEND_TIME] = "time",
        [STIPEND_CPU] = "cpu",
    };
    sjson *results = sjson_array();
    const sjson *list = sjson_get(input, "dimensions");
    for (size_t i = 0; i < sjson_size(list); i++) {
        stipend_dimension dimension = STIPEND_ATTEMPTS;
        while (strcmp(names[dimension], sjson_as_string(sjson_at(list, i))) != 0)
            dimension++;
        uint64_t left;
        bool limited = stipend_remaining(dimension, &left);
        sjson_push(results, limited ? sjson_uint(left) : sjson_null());
    }
    return results;
}

static sjson *context(void) {
    sjson *output = sjson_object();
    sjson_set(output, "run_id", sjson_string(stipend_run_id()));
    sjson_set(output, "task_key", sjson_string(stipend_task_key()));
    sjson_set(output, "attempt", sjson_uint(stipend_attempt()));
    sjson_set(output, "idempotency_key", sjson_string(stipend_idempotency_key()));
    return output;
}

static sjson *http(const sjson *input) {
    stipend_header headers[16];
    size_t count = 0;
    const sjson *given = sjson_get(input, "headers");
    for (; count < sjson_size(given) && count < 16; count++)
        headers[count] = (stipend_header){sjson_key_at(given, count), sjson_as_string(sjson_at(given, count))};
    stipend_response response = stipend_fetch((stipend_request){
        .method = text(input, "method"),
        .url = text(input, "url"),
        .headers = headers,
        .header_count = count,
        .body = text(input, "body"),
        .body_size = strlen(text(input, "body")),
    });
    sjson *output = sjson_object();
    if (response.error) {
        sjson_set(output, "error", sjson_string(response.error));
    } else {
        sjson_set(output, "status", sjson_uint(response.status));
        sjson_set(output, "content_type", sjson_string(stipend_response_header(&response, "Content-Type")));
        sjson_set(output, "body", sjson_string(response.body));
    }
    stipend_response_free(&response);
    return output;
}

static sjson *grow(uint64_t mib) {
    for (uint64_t i = 0; i < mib; i++) {
        volatile char *block = malloc(1 << 20);
        if (!block)
            abort();
        block[0] = 1;
    }
    return sjson_uint(mib);
}

__attribute__((noinline)) static void explode(const char *message) {
    fprintf(stderr, "%s\n", message);
    abort();
}

const char *stipend_task(const char *json) {
    const sjson *input = sjson_parse(json);
    const char *action = text(input, "action");
    const sjson *output = sjson_null();
    if (!action) {
        return stipend_fail((stipend_failure){.message = "the input needs an action", .code = "invalid-input"});
    } else if (strcmp(action, "echo") == 0) {
        output = sjson_get(input, "value");
    } else if (strcmp(action, "report") == 0) {
        stipend_report_usage(usage_of(input));
    } else if (strcmp(action, "receipts") == 0) {
        output = receipts(input);
    } else if (strcmp(action, "remaining") == 0) {
        output = remaining(input);
    } else if (strcmp(action, "context") == 0) {
        output = context();
    } else if (strcmp(action, "output_of") == 0) {
        const char *other = stipend_output_of(text(input, "task"));
        return other ? other : "null";
    } else if (strcmp(action, "feedback") == 0) {
        const char *feedback = stipend_feedback();
        output = sjson_string(feedback);
    } else if (strcmp(action, "progress") == 0) {
        for (uint64_t i = 0; i < number(input, "times"); i++) {
            stipend_progress(text(input, "message"));
            sleep_for(number(input, "ms"));
        }
    } else if (strcmp(action, "fail") == 0) {
        return stipend_fail((stipend_failure){
            .message = text(input, "message"),
            .code = text(input, "code"),
            .retryable = flag(input, "retryable"),
            .retry_after_ms = number(input, "retry_after_ms"),
        });
    } else if (strcmp(action, "crash") == 0) {
        explode(text(input, "message"));
    } else if (strcmp(action, "http") == 0) {
        output = http(input);
    } else if (strcmp(action, "random") == 0) {
        output = sjson_format("%08x%08x", arc4random(), arc4random());
    } else if (strcmp(action, "spin") == 0) {
        stipend_progress("spinning");
        for (;;) {
        }
    } else if (strcmp(action, "sleep") == 0) {
        stipend_progress("sleeping");
        sleep_for(number(input, "ms"));
    } else if (strcmp(action, "grow") == 0) {
        output = grow(number(input, "mib"));
    } else {
        return stipend_fail((stipend_failure){.message = "unknown action"});
    }
    return sjson_print(output);
}
