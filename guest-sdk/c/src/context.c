#include "stipend.h"
#include "text.h"

static char *ask(void (*import)(guest_string_t *)) {
    guest_string_t answer;
    import(&answer);
    return take(&answer);
}

char *stipend_run_id(void) { return ask(stipend_task_context_run_id); }

char *stipend_task_key(void) { return ask(stipend_task_context_task_key); }

uint32_t stipend_attempt(void) { return stipend_task_context_attempt(); }

char *stipend_idempotency_key(void) { return ask(stipend_task_context_idempotency_key); }

char *stipend_output_of(const char *task) {
    guest_string_t key = lend(task), output;
    return stipend_task_context_output_of(&key, &output) ? take(&output) : NULL;
}

char *stipend_feedback(void) {
    guest_string_t feedback;
    return stipend_task_context_feedback(&feedback) ? take(&feedback) : NULL;
}

void stipend_progress(const char *message) {
    guest_string_t text = lend(message);
    stipend_task_context_progress(&text);
}
