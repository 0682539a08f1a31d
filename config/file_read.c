#include "base/byte_order_mark.h"
#include "base/error.h"
#include "base/text.h"
#include "config/sources.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* More than there are settings, so a file with more keys fails at one whose line is known. */
#define MAX_KEYS 65

/* One pass over the text does the two things that jansson does not: it blanks out comments and trailing commas, and
 * notes the line of each top-level key. */
struct scan {
    int line;
    int depth;
    char *last; /* the latest character that is neither blank nor comment */
    size_t key_count;
    int key_lines[MAX_KEYS];
};

/* Returns the comment's last character. One that never ends is left for jansson to report. */
static char *blank_comment(struct scan *scan, char *at) {
    char *end = at[1] == '/' ? at + strcspn(at, "\n") : strstr(at + 2, "*/");
    if (end == NULL)
        return at + strlen(at) - 1;
    for (end += at[1] == '/' ? 0 : 2; at < end; at++) {
        if (*at == '\n')
            scan->line++;
        else
            *at = ' ';
    }
    return end - 1;
}

/* Returns the string's last character. */
static char *skip_string(char *at) {
    for (at++; *at != '\0' && *at != '"'; at++)
        if (at[0] == '\\' && at[1] != '\0')
            at++;
    return *at == '\0' ? at - 1 : at;
}

static void scan_text(struct scan *scan, char *text) {
    for (char *at = text; *at != '\0'; at++) {
        if (at[0] == '/' && (at[1] == '/' || at[1] == '*')) {
            at = blank_comment(scan, at);
            continue;
        }
        if (isspace((unsigned char)*at)) {
            scan->line += *at == '\n';
            continue;
        }
        if (*at == '"') {
            at = skip_string(at);
        } else if (*at == '{' || *at == '[') {
            scan->depth++;
        } else if (*at == '}' || *at == ']') {
            scan->depth--;
            if (scan->last != NULL && *scan->last == ',')
                *scan->last = ' ';
        } else if (*at == ':' && scan->depth == 1 && scan->key_count < MAX_KEYS) {
            scan->key_lines[scan->key_count++] = scan->line;
        }
        scan->last = at;
    }
}

/* A string, number or boolean as a user would have typed it in a flag; NULL for anything else. */
static const char *scalar_text(const json_t *value, char buffer[VALUE_TEXT_SIZE]) {
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (!json_is_number(value))
        return json_string_value(value);
    snprintf(buffer, VALUE_TEXT_SIZE, "%.15g", json_number_value(value));
    return buffer;
}

static int apply_labels(const struct setting *setting, struct settings *settings, json_t *object, struct error *err) {
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        char buffer[VALUE_TEXT_SIZE];
        char item[SETTINGS_TEXT_SIZE];
        const char *text = scalar_text(value, buffer);
        if (text == NULL || strchr(name, '=') != NULL)
            return error_set(err, -EINVAL, "'%.40s' is not a label; write \"name\": \"value\"", name);
        snprintf(item, sizeof item, "%s=%s", name, text);
        if (setting_append_item(setting, settings, item, err) < 0)
            return -EINVAL;
    }
    return 0;
}

static int apply_array(const struct setting *setting, struct settings *settings, const json_t *array,
                       struct error *err) {
    char types[SETTINGS_TEXT_SIZE] = "";
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *item = json_string_value(json_array_get(array, i));
        if (item == NULL)
            return error_set(err, -EINVAL, "item %zu is not a string; put it in quotes", i + 1);
        size_t used = strlen(types);
        if (setting->kind != SETTING_TYPES) {
            if (setting_append_item(setting, settings, item, err) < 0)
                return -EINVAL;
        } else if ((size_t)snprintf(types + used, sizeof types - used, "%s,", item) >= sizeof types - used) {
            return error_set(err, -EINVAL, "the list is too long; name each type once");
        }
    }
    return setting->kind == SETTING_TYPES ? setting_assign(setting, settings, types[0] ? types : "none", err) : 0;
}

static int apply_value(const struct setting *setting, struct settings *settings, json_t *value, struct error *err) {
    char buffer[VALUE_TEXT_SIZE];
    const char *text = scalar_text(value, buffer);
    bool wants_name = setting->kind == SETTING_TEXT || setting_is_list(setting);
    if (json_is_boolean(value) && wants_name)
        return error_set(err, -EINVAL, "%s is no %s; write a string, or null for none", text, setting->value_name);
    if (text != NULL)
        return setting_assign(setting, settings, text, err);
    if (json_is_null(value))
        return 0;
    if (setting_is_list(setting) && setting_assign(setting, settings, "", err) < 0)
        return -EINVAL;
    if (json_is_object(value) && setting->kind == SETTING_LABELS)
        return apply_labels(setting, settings, value, err);
    if (json_is_array(value) && (setting_is_list(setting) || setting->kind == SETTING_TYPES))
        return apply_array(setting, settings, value, err);
    return error_set(err, -EINVAL, "this setting does not take %s; write a string",
                     json_is_array(value) ? "a list" : "an object");
}

static int apply_object(struct settings *settings, enum command_id command, json_t *object, const struct scan *scan,
                        const char *path, struct error *err) {
    struct settings others = *settings; /* takes what is meant for other commands, so that it is checked too */
    const int *line = scan->key_lines;
    struct setting_marks seen = {0};
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        const struct setting *setting = setting_require(key, err);
        if (setting == NULL)
            return error_prefix(err, "%s:%d", path, *line);
        if (seen.rows[setting_row(setting)])
            return error_set(err, -EINVAL, "%s:%d: %s is set twice; keep one", path, *line, setting->key);
        seen.rows[setting_row(setting)] = true;
        if (apply_value(setting, setting->commands & command ? settings : &others, value, err) < 0)
            return error_prefix(err, "%s:%d: %s", path, *line, setting->key);
        line++;
    }
    return 0;
}

static int apply_text(struct settings *settings, enum command_id command, char *text, const char *path,
                      struct error *err) {
    if (text_starts_with(text, UTF8_MARK))
        text += strlen(UTF8_MARK);
    struct scan scan = {.line = 1};
    scan_text(&scan, text);
    if (scan.last == NULL || text[strspn(text, " \t\r\n")] != '{')
        return error_set(err, -EINVAL, "%s does not start with '{'; write JSON such as {\"window\": \"30s\"}", path);
    json_error_t problem;
    json_t *object = json_loads(text, JSON_REJECT_DUPLICATES, &problem);
    if (object == NULL)
        return error_set(err, -EINVAL, "%s:%d: not valid JSON: %s", path, problem.line, problem.text);
    int result = apply_object(settings, command, object, &scan, path, err);
    json_decref(object);
    return result;
}

/* `text` has room for one byte past the limit, and is zeroed. */
static int read_text(const char *path, char *text, struct error *err) {
    FILE *file = fopen(path, "re");
    size_t length = file == NULL ? 0 : fread(text, 1, CONFIG_FILE_MAX_SIZE + 1, file);
    int failure = file == NULL || ferror(file) ? errno : 0;
    if (file != NULL)
        fclose(file);
    if (failure != 0)
        return error_system(err, -failure, "cannot read the configuration file %s", path);
    if (length > CONFIG_FILE_MAX_SIZE)
        return error_set(err, -EINVAL, "%s is larger than 1 MiB, so it is no configuration file", path);
    if (strlen(text) != length)
        return error_set(err, -EINVAL, "%s is UTF-16 or binary; save it as UTF-8", path);
    return 0;
}

int settings_read_file(struct settings *settings, enum command_id command, const char *path, struct error *err) {
    char *text = calloc(CONFIG_FILE_MAX_SIZE + 1, 1);
    if (text == NULL)
        return error_out_of_memory(err);
    int result = read_text(path, text, err);
    if (result == 0)
        result = apply_text(settings, command, text, path, err);
    free(text);
    return result;
}
