#include <cJSON.h>
#include <stdio.h>
#include <stipend.h>

const char *stipend_task(const char *input) {
    const char *name = cJSON_GetStringValue(cJSON_GetObjectItem(cJSON_Parse(input), "name"));
    char *greeting;
    if (!name || asprintf(&greeting, "Hello, %s!", name) < 0)
        return stipend_fail((stipend_failure){.message = "the input needs a name", .code = "invalid-input"});

    // Report what you spend yourself. The host counts calls to a configured provider.
    stipend_report_usage((stipend_usage){.input = 10, .output = 5});
    cJSON *output = cJSON_CreateObject();
    cJSON_AddStringToObject(output, "greeting", greeting);
    return cJSON_PrintUnformatted(output);
}
