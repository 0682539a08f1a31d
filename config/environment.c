#include "base/error.h"
#include "base/log.h"
#include "config/sources.h"
#include "config/spelling.h"

#include <ctype.h>
#include <string.h>

static void warn_of_slip(const char *name) {
    struct spelling search = {.typed = name};
    spelling_consider(&search, "config");
    spelling_consider(&search, "service");
    if (search.distance == 0)
        return;
    for (const struct setting *setting = SETTINGS_TABLE; setting->key != NULL; setting++)
        spelling_consider(&search, setting->key);
    if (!spelling_is_close(&search) || strncmp(name, "SERVICE_", 8) == 0)
        return;
    char nearest[VALUE_TEXT_SIZE] = "";
    for (size_t i = 0; search.nearest[i] != '\0'; i++)
        nearest[i] = (char)toupper((unsigned char)search.nearest[i]);
    log_warn("ignoring the unknown variable " CONFIG_VARIABLE_PREFIX "%s; did you mean " CONFIG_VARIABLE_PREFIX "%s?",
             name, nearest);
}

int settings_read_environment(struct settings *settings, enum command_id command, char *const *environment,
                              struct error *err) {
    const size_t prefix = strlen(CONFIG_VARIABLE_PREFIX);
    for (; *environment != NULL; environment++) {
        const char *equals = strchr(*environment, '=');
        if (strncmp(*environment, CONFIG_VARIABLE_PREFIX, prefix) != 0 || equals == NULL || equals[1] == '\0')
            continue;
        char name[VALUE_TEXT_SIZE];
        snprintf(name, sizeof name, "%.*s", (int)(equals - *environment - (ptrdiff_t)prefix), *environment + prefix);
        const struct setting *setting = setting_find(name);
        if (setting == NULL)
            warn_of_slip(name);
        else if ((setting->commands & command) != 0 && setting_assign(setting, settings, equals + 1, err) < 0)
            return error_prefix(err, CONFIG_VARIABLE_PREFIX "%s", name);
    }
    return 0;
}
