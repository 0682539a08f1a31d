#include "daemon/machine/perf_map_name.h"

#include "base/text.h"

#include <string.h>

/* The module stands between spaces. One in the return type has none after it. NULL if there is none before `end`. */
static char *find_module(char *text, const char *end) {
    for (char *at = strstr(text, " ["); at != NULL && at < end; at = strstr(at + 1, " [")) {
        const char *close = at + 2 + strcspn(at + 2, "[]");
        if (close < end && close[0] == ']' && close[1] == ' ')
            return at + 2;
    }
    return NULL;
}

/* The name of an explicit implementation can have a tuple among its type arguments. */
static char *find_parameters(char *method) {
    for (int depth = 0; *method != '\0' && (*method != '(' || depth > 0); method++)
        depth += (*method == '<') - (*method == '>');
    return method;
}

static enum method_tier tier_of(const char *text) {
    if (text_ends_with(text, "OSR]"))
        return METHOD_REPLACEMENT;
    bool is_unoptimized = text_ends_with(text, "[QuickJitted]") || text_ends_with(text, "[InstrumentedTier]") ||
                          text_ends_with(text, "[MinOptJitted]");
    return is_unoptimized ? METHOD_UNOPTIMIZED : METHOD_OPTIMIZED;
}

bool perf_map_name_parse(char *text, struct perf_map_name *parsed) {
    char *separator = strstr(text, "::");
    char *module = separator != NULL ? find_module(text, separator) : NULL;
    if (module == NULL)
        return false;
    parsed->tier = tier_of(text);
    char *module_end = strchr(module, ']');
    *module_end = *separator = *find_parameters(separator + 2) = '\0';
    text_copy(parsed->module, sizeof parsed->module, module);
    csharp_method_name(module_end + 2, separator + 2, parsed->name);
    return true;
}

bool perf_map_name_is_stub(const char *text) {
    return text_starts_with(text, "stub ") || text_starts_with(text, "stub<");
}
