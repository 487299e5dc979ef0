// The conformance guest of ../README.md.
#include <cJSON.h>
#include <stdio.h>
#include <stdlib.h>
#include <stipend.h>
#include <string.h>
#include <time.h>

static const cJSON *get(const cJSON *object, const char *key) { return cJSON_GetObjectItem(object, key); }
static const char *text(const cJSON *object, const char *key) { return cJSON_GetStringValue(get(object, key)); }
static uint64_t number(const cJSON *object, const char *key) { return (uint64_t)get(object, key)->valuedouble; }

static stipend_usage usage_of(const cJSON *input) {
    static uint64_t cost;
    const cJSON *usage = get(input, "usage");
    cost = number(usage, "cost");
    return (stipend_usage){
        .input = number(usage, "input"),
        .cached = number(usage, "cached"),
        .cache_written = number(usage, "cache_written"),
        .output = number(usage, "output"),
        .provider = text(usage, "provider"),
        .model = text(usage, "model"),
        .cost = cJSON_IsNull(get(usage, "cost")) ? NULL : &cost,
        .incomplete = cJSON_IsFalse(get(usage, "complete")),
    };
}

static void sleep_for(uint64_t ms) {
    nanosleep(&(struct timespec){.tv_sec = (time_t)(ms / 1000), .tv_nsec = (long)(ms % 1000) * 1000000}, NULL);
}

static cJSON *receipts(const cJSON *input) {
    cJSON *results = cJSON_CreateArray();
    for (const cJSON *receipt = get(input, "receipts")->child; receipt; receipt = receipt->next) {
        bool added = stipend_report_usage_once(receipt->valuestring, usage_of(input));
        cJSON_AddItemToArray(results, cJSON_CreateBool(added));
    }
    return results;
}

static cJSON *remaining(const cJSON *input) {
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
    cJSON *results = cJSON_CreateArray();
    for (const cJSON *name = get(input, "dimensions")->child; name; name = name->next) {
        stipend_dimension dimension = STIPEND_ATTEMPTS;
        while (strcmp(names[dimension], name->valuestring) != 0)
            dimension++;
        uint64_t left;
        bool limited = stipend_remaining(dimension, &left);
        cJSON_AddItemToArray(results, limited ? cJSON_CreateNumber((double)left) : cJSON_CreateNull());
    }
    return results;
}

static cJSON *context(void) {
    cJSON *output = cJSON_CreateObject();
    cJSON_AddStringToObject(output, "run_id", stipend_run_id());
    cJSON_AddStringToObject(output, "task_key", stipend_task_key());
    cJSON_AddNumberToObject(output, "attempt", stipend_attempt());
    cJSON_AddStringToObject(output, "idempotency_key", stipend_idempotency_key());
    return output;
}

static cJSON *http(const cJSON *input) {
    stipend_header headers[16];
    size_t count = 0;
    for (const cJSON *header = get(input, "headers")->child; header && count < 16; header = header->next)
        headers[count++] = (stipend_header){header->string, header->valuestring};
    stipend_response response = stipend_fetch((stipend_request){
        .method = text(input, "method"),
        .url = text(input, "url"),
        .headers = headers,
        .header_count = count,
        .body = text(input, "body"),
        .body_size = strlen(text(input, "body")),
    });
    cJSON *output = cJSON_CreateObject();
    if (response.error) {
        cJSON_AddStringToObject(output, "error", response.error);
    } else {
        cJSON_AddNumberToObject(output, "status", response.status);
        cJSON_AddStringToObject(output, "content_type", stipend_response_header(&response, "Content-Type"));
        cJSON_AddStringToObject(output, "body", response.body);
    }
    stipend_response_free(&response);
    return output;
}

static cJSON *grow(uint64_t mib) {
    for (uint64_t i = 0; i < mib; i++) {
        volatile char *block = malloc(1 << 20);
        if (!block)
            abort();
        block[0] = 1;
    }
    return cJSON_CreateNumber((double)mib);
}

__attribute__((noinline)) static void explode(const char *message) {
    fprintf(stderr, "%s\n", message);
    abort();
}

const char *stipend_task(const char *json) {
    const cJSON *input = cJSON_Parse(json);
    const char *action = text(input, "action");
    const cJSON *output = cJSON_CreateNull();
    if (!action) {
        return stipend_fail((stipend_failure){.message = "the input needs an action", .code = "invalid-input"});
    } else if (strcmp(action, "echo") == 0) {
        output = get(input, "value");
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
        output = feedback ? cJSON_CreateString(feedback) : output;
    } else if (strcmp(action, "progress") == 0) {
        for (uint64_t i = 0; i < number(input, "times"); i++) {
            stipend_progress(text(input, "message"));
            sleep_for(number(input, "ms"));
        }
    } else if (strcmp(action, "fail") == 0) {
        return stipend_fail((stipend_failure){
            .message = text(input, "message"),
            .code = text(input, "code"),
            .retryable = cJSON_IsTrue(get(input, "retryable")),
            .retry_after_ms = number(input, "retry_after_ms"),
        });
    } else if (strcmp(action, "crash") == 0) {
        explode(text(input, "message"));
    } else if (strcmp(action, "http") == 0) {
        output = http(input);
    } else if (strcmp(action, "random") == 0) {
        char digits[17];
        snprintf(digits, sizeof digits, "%08x%08x", arc4random(), arc4random());
        output = cJSON_CreateString(digits);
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
    return cJSON_PrintUnformatted(output);
}
