#include <stipend.h>

const char *stipend_task(const char *input) {
    const char *name = sjson_as_string(sjson_get(sjson_parse(input), "name"));
    if (!name)
        return stipend_fail((stipend_failure){.message = "the input needs a name", .code = "invalid-input"});

    // Report what you spend yourself. The host counts calls to a configured provider.
    stipend_report_usage((stipend_usage){.input = 10, .output = 5});
    return sjson_print(sjson_set(sjson_object(), "greeting", sjson_format("Hello, %s!", name)));
}
