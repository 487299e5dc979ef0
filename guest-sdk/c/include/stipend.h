// For writing stipend tasks in C. A task defines `stipend_task` and has no `main`.
//
// Strings end in NUL and must be UTF-8. A `char *` that a function returns is the caller's to free,
// though each attempt starts with fresh memory. The functions abort if memory runs out.
#ifndef STIPEND_H
#define STIPEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "stipend_json.h"

// The task: takes JSON and returns JSON, which is copied, or the result of `stipend_fail`.
const char *stipend_task(const char *input);

// Why an attempt failed.
typedef struct {
    const char *message;
    const char *code;        // The task's own name for this kind of failure, or NULL.
    bool retryable;          // Allows another attempt. Without it the task fails for good.
    uint64_t retry_after_ms; // The least time to wait before another attempt.
} stipend_failure;

// Copies `failure` and returns NULL, for `stipend_task` to return.
const char *stipend_fail(stipend_failure failure);

// What one piece of work spent.
typedef struct {
    uint64_t input;         // All prompt tokens, `cached` and `cache_written` included.
    uint64_t cached;        // The part of `input` read from the provider's cache.
    uint64_t cache_written; // The part of `input` written to the provider's cache.
    uint64_t output;        // All generated tokens, reasoning included.
    const char *provider;   // Who served `model`, where its price depends on that, or NULL.
    const char *model;      // The model that spent the tokens. Without it or `cost` they have no price.
    const uint64_t *cost;   // In billionths of a US dollar, in place of the price of the tokens, or NULL.
    bool incomplete;        // The counts are only a lower bound.
} stipend_usage;

// Something that a budget can limit.
typedef enum {
    STIPEND_ATTEMPTS,
    STIPEND_REQUESTS,
    STIPEND_TOOL_CALLS,
    STIPEND_RESUMES,
    STIPEND_INPUT,
    STIPEND_CACHED,
    STIPEND_CACHE_WRITTEN,
    STIPEND_OUTPUT,
    STIPEND_TOKENS, // Input plus output.
    STIPEND_COST,   // In billionths of a US dollar.
    STIPEND_TIME,   // In milliseconds.
    STIPEND_CPU,    // In milliseconds.
} stipend_dimension;

// Adds `usage` to the totals. Does not return if that stops the task.
// Requests to a configured provider are counted by the host: do not report them.
void stipend_report_usage(stipend_usage usage);

// Like `stipend_report_usage`, unless this task has already recorded `receipt`, of 1 to 512 bytes,
// in any attempt of this run. Returns whether `usage` was added.
bool stipend_report_usage_once(const char *receipt, stipend_usage usage);

// Sets `left` to what is left under the tightest limit that covers this task. False if none does.
bool stipend_remaining(stipend_dimension dimension, uint64_t *left);

// The ID of the run.
char *stipend_run_id(void);

// This task's key in the workflow.
char *stipend_task_key(void);

// Counts from 1, and keeps rising over retries, rounds and resumes.
uint32_t stipend_attempt(void);

// The same on every retry and replay of this piece of work, and on no other.
char *stipend_idempotency_key(void);

// The JSON output of a task named in this task's `after`, or NULL.
char *stipend_output_of(const char *task);

// Why the previous round of a loop was rejected, or why the task is being redone, or NULL.
char *stipend_feedback(void);

// Shows `message` to whoever watches the run, and resets the idle timer.
void stipend_progress(const char *message);

typedef struct {
    const char *name;
    const char *value;
} stipend_header;

typedef struct {
    const char *method; // NULL for GET.
    const char *url;    // Starts with http:// or https://.
    const stipend_header *headers;
    size_t header_count;
    const void *body;
    size_t body_size;
} stipend_request;

typedef struct {
    char *error; // Why no whole reply came. NULL if one did, whatever its status.
    uint16_t status;
    stipend_header *headers;
    size_t header_count;
    char *body; // A NUL follows its `body_size` bytes.
    size_t body_size;
} stipend_response;

// Sends `request` and waits for the whole reply. Does not follow redirects.
stipend_response stipend_fetch(stipend_request request);

// The first header of that name, in any case, or NULL. It belongs to `response`.
const char *stipend_response_header(const stipend_response *response, const char *name);

// Frees all that `response` points to.
void stipend_response_free(stipend_response *response);

#endif
