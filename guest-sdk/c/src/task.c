// The export that the host calls.
#include <stdio.h>

#include "stipend.h"
#include "text.h"

static exports_stipend_task_handler_failure_t recorded;

const char *stipend_fail(stipend_failure failure) {
    exports_stipend_task_handler_failure_free(&recorded);
    recorded = (exports_stipend_task_handler_failure_t){
        .code.is_some = failure.code != NULL,
        .retryable = failure.retryable,
        .retry_after_ms = {.is_some = failure.retry_after_ms > 0, .val = failure.retry_after_ms},
    };
    guest_string_dup(&recorded.message, failure.message ? failure.message : "the task failed");
    if (failure.code)
        guest_string_dup(&recorded.code.val, failure.code);
    return NULL;
}

bool exports_stipend_task_handler_run(guest_string_t *input, guest_string_t *output,
                                      exports_stipend_task_handler_failure_t *failure) {
    stipend_fail((stipend_failure){.message = "stipend_task returned NULL without calling stipend_fail"});
    char *json = take(input);
    const char *result = stipend_task(json);
    if (result)
        guest_string_dup(output, result);
    else
        *failure = recorded;
    bool succeeded = result != NULL;
    free(json);
    // The program never exits, so nothing else would write out what it has printed.
    fflush(NULL);
    return succeeded;
}
