#include "stipend.h"
#include "text.h"

#define SAME(name) _Static_assert(STIPEND_##name == STIPEND_TASK_BUDGET_DIMENSION_##name, "differs from the WIT")
SAME(ATTEMPTS);
SAME(REQUESTS);
SAME(TOOL_CALLS);
SAME(RESUMES);
SAME(INPUT);
SAME(CACHED);
SAME(CACHE_WRITTEN);
SAME(OUTPUT);
SAME(TOKENS);
SAME(COST);
SAME(TIME);
SAME(CPU);

static stipend_task_budget_usage_t lower(stipend_usage usage) {
    return (stipend_task_budget_usage_t){
        .input = usage.input,
        .cached = usage.cached,
        .cache_written = usage.cache_written,
        .output = usage.output,
        .provider = lend_optional(usage.provider),
        .model = lend_optional(usage.model),
        .cost = {.is_some = usage.cost != NULL, .val = usage.cost ? *usage.cost : 0},
        .complete = !usage.incomplete,
    };
}

void stipend_report_usage(stipend_usage usage) {
    stipend_task_budget_usage_t lowered = lower(usage);
    stipend_task_budget_report_usage(&lowered);
}

bool stipend_report_usage_once(const char *receipt, stipend_usage usage) {
    guest_string_t text = lend(receipt);
    stipend_task_budget_usage_t lowered = lower(usage);
    return stipend_task_budget_report_usage_once(&text, &lowered);
}

bool stipend_remaining(stipend_dimension dimension, uint64_t *left) {
    uint64_t value = 0;
    bool limited = stipend_task_budget_remaining((stipend_task_budget_dimension_t)dimension, &value);
    if (limited)
        *left = value;
    return limited;
}
