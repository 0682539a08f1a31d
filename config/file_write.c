#include "base/error.h"
#include "config/sources.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

/* Each of these returns NULL if memory runs out or a string is not UTF-8. */

static json_t *list_to_json(const struct setting_list *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++) {
        if (json_array_append_new(array, json_string(list->items[i])) < 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static json_t *labels_to_json(const struct setting_labels *labels) {
    json_t *object = json_object();
    for (size_t i = 0; i < labels->count; i++) {
        if (json_object_set_new(object, labels->items[i].name, json_string(labels->items[i].value)) < 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

static json_t *address_to_json(const struct setting_address *address) {
    if (address->host[0] == '\0')
        return json_string("");
    return json_sprintf(strchr(address->host, ':') != NULL ? "[%s]:%u" : "%s:%u", address->host, address->port);
}

static json_t *field_to_json(const struct setting *setting, const void *field) {
    char text[VALUE_TEXT_SIZE];
    switch (setting->kind) {
    case SETTING_BOOL:
        return json_boolean(*(const bool *)field);
    case SETTING_CHOICE:
        return json_string(setting->choices[*(const unsigned *)field]);
    case SETTING_TYPES:
        return json_string(profile_type_list(*(const unsigned *)field).text);
    case SETTING_PERCENT:
        return json_sprintf("%.12g%%", *(const double *)field * 100);
    case SETTING_COUNT:
        return json_integer(*(const uint32_t *)field);
    case SETTING_DURATION:
        return json_string(value_format_duration(*(const int64_t *)field, text));
    case SETTING_SIZE:
        return json_string(value_format_size(*(const uint64_t *)field, text));
    case SETTING_ADDRESS:
        return address_to_json(field);
    case SETTING_PATHS:
    case SETTING_PREFIXES:
    case SETTING_RULES:
        return list_to_json(field);
    case SETTING_LABELS:
        return labels_to_json(field);
    case SETTING_TEXT:
    case SETTING_URL:
        break;
    }
    return json_string(field);
}

int settings_write_file(const struct settings *settings, FILE *out, struct error *err) {
    json_t *object = json_object();
    int result = 0;
    for (const struct setting *setting = SETTINGS_TABLE; setting->key != NULL && result == 0; setting++) {
        const void *field = (const char *)settings + setting->offset;
        if ((setting->commands & COMMAND_DAEMON) != 0 &&
            json_object_set_new(object, setting->key, field_to_json(setting, field)) < 0)
            result = error_set(err, -EINVAL, "cannot write %s as JSON; its value must be UTF-8", setting->key);
    }
    if (result == 0 && (json_dumpf(object, out, JSON_INDENT(2)) < 0 || fputc('\n', out) == EOF))
        result = error_set(err, -EIO, "cannot write the settings: %s", strerror(errno));
    json_decref(object);
    return result;
}
