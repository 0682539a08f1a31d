/* Turning text into the field of a setting, kind by kind. */
#include "base/error.h"
#include "config/rules.h"
#include "config/table.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/* A long double holds every value of the four numeric kinds exactly. */
static int parse_number(enum setting_kind kind, const char *text, long double *number, struct error *err) {
    double fraction = 0;
    int64_t ns = 0;
    uint64_t whole = 0;
    int result = kind == SETTING_PERCENT    ? value_parse_percent(text, &fraction, err)
                 : kind == SETTING_DURATION ? value_parse_duration(text, &ns, err)
                 : kind == SETTING_SIZE     ? value_parse_size(text, &whole, err)
                                            : value_parse_count(text, &whole, err);
    *number = (long double)fraction + (long double)ns + (long double)whole;
    return result;
}

static int assign_number(const struct setting *setting, void *field, const char *text, struct error *err) {
    long double number;
    long double least;
    long double most;
    if (parse_number(setting->kind, text, &number, err) < 0 ||
        parse_number(setting->kind, setting->least, &least, err) < 0 ||
        parse_number(setting->kind, setting->most, &most, err) < 0)
        return -EINVAL;
    if (number < least || number > most)
        return error_set(err, -EINVAL, "'%.40s' is out of range; give %s to %s", text, setting->least, setting->most);
    if (setting->kind == SETTING_PERCENT)
        *(double *)field = (double)number;
    else if (setting->kind == SETTING_COUNT)
        *(uint32_t *)field = (uint32_t)number;
    else if (setting->kind == SETTING_DURATION)
        *(int64_t *)field = (int64_t)number;
    else
        *(uint64_t *)field = (uint64_t)number;
    return 0;
}

/* Control characters are refused because such text goes into HTTP headers and log lines. The rest of the field is
 * zeroed, so that equal settings have equal bytes. */
static int assign_text(char *field, size_t size, const char *text, size_t length, struct error *err) {
    memset(field, 0, size);
    if (!value_trim(text, length, field, size))
        return error_set(err, -EINVAL, "the value is longer than %zu bytes", size - 1);
    for (const char *c = field; *c != '\0'; c++)
        if (iscntrl((unsigned char)*c))
            return error_set(err, -EINVAL, "the value holds a line break or another control character; remove it");
    return 0;
}

/* The URL is never quoted, since it may hold a password. */
static int assign_url(const struct setting *setting, char *field, const char *text, struct error *err) {
    bool is_push = strcmp(setting->key, "push") == 0;
    if (assign_text(field, setting->size, text, strlen(text), err) < 0)
        return -EINVAL;
    if (field[0] == '\0')
        return 0;
    size_t scheme = strncasecmp(field, "https://", 8) == 0 ? 8 : strncasecmp(field, "http://", 7) == 0 ? 7 : 0;
    if (scheme == 0 || field[scheme] == '\0' || field[scheme] == '/' || strchr(field, ' ') != NULL)
        return error_set(err, -EINVAL, "the value is not a URL; write one such as %s",
                         is_push ? "http://pyroscope:4040" : "https://example.com/symbols");
    if (strchr(field, '@') != NULL)
        return error_set(err, -EINVAL, "the URL holds a user name or password, which other users could read%s",
                         is_push ? "; put USER:PASSWORD in a file and give push_basic_auth_file" : "");
    return 0;
}

/* Splits HOST:PORT or [IPV6]:PORT in place. A bare PORT means loopback, and :PORT every address. */
static bool split_address(char *text, const char **host, const char **port) {
    char *colon = strrchr(text, ':');
    *host = colon == NULL ? "127.0.0.1" : colon == text ? "0.0.0.0" : text;
    *port = colon == NULL ? text : colon + 1;
    if (colon == NULL || colon == text)
        return true;
    *colon = '\0';
    if (text[0] != '[')
        return text[strspn(text, LETTERS DIGITS ".-_")] == '\0';
    size_t length = strspn(text + 1, LETTERS DIGITS ":.%");
    if (length == 0 || strcmp(text + 1 + length, "]") != 0)
        return false;
    text[1 + length] = '\0';
    *host = text + 1;
    return true;
}

static int assign_address(struct setting_address *address, const char *text, struct error *err) {
    char copy[SETTINGS_ITEM_SIZE];
    memset(address, 0, sizeof *address);
    if (assign_text(copy, sizeof copy, text, strlen(text), err) < 0)
        return -EINVAL;
    if (copy[0] == '\0')
        return 0;
    char *last = copy + strlen(copy) - 1;
    if (*last == '/')
        *last = '\0';
    const char *host;
    const char *port_text;
    uint64_t port = 0;
    if (!split_address(copy + (strncasecmp(copy, "http://", 7) == 0 ? 7 : 0), &host, &port_text) ||
        value_parse_count(port_text, &port, err) < 0 || port > UINT16_MAX)
        return error_set(err, -EINVAL, "'%.40s' is not HOST:PORT; write 127.0.0.1:6060 or [::1]:6060", text);
    snprintf(address->host, sizeof address->host, "%s", host);
    address->port = (uint16_t)port;
    return 0;
}

static int refuse_item(struct error *err) {
    return error_set(err, -EINVAL, "a list holds at most %d items", SETTINGS_MAX_ITEMS);
}

static int append_label(struct setting_labels *labels, const char *item, struct error *err) {
    struct setting_label label;
    const char *equals = strchr(item, '=');
    if (equals == NULL)
        return error_set(err, -EINVAL, "'%.40s' is not NAME=VALUE", item);
    if (assign_text(label.name, sizeof label.name, item, (size_t)(equals - item), err) < 0 ||
        assign_text(label.value, sizeof label.value, equals + 1, strlen(equals + 1), err) < 0)
        return -EINVAL;
    if (strspn(label.name, LETTERS "_") == 0 || label.name[strspn(label.name, LETTERS DIGITS "_")] != '\0' ||
        strncmp(label.name, "__", 2) == 0)
        return error_set(err, -EINVAL, "'%s' is not a label name; use letters, digits and _, and start with a letter",
                         label.name);
    if (label.value[0] == '\0')
        return error_set(err, -EINVAL, "the label '%s' has no value", label.name);

    size_t index = 0;
    while (index < labels->count && strcmp(labels->items[index].name, label.name) != 0)
        index++;
    if (index == SETTINGS_MAX_ITEMS)
        return refuse_item(err);
    labels->items[index] = label;
    labels->count += index == labels->count;
    return 0;
}

/* People write "Shop.", "Shop.*" and "Shop.dll" for "Shop". */
static int tidy_prefix(char *item, struct error *err) {
    size_t length = strlen(item);
    if (strcspn(item, "*?/\\; ") < length - (item[length - 1] == '*') || item[0] == '.')
        return error_set(err, -EINVAL,
                         "'%.40s' is no namespace or assembly; write Shop or Shop*, with commas between several", item);
    const char *ending = strrchr(item, '.');
    if (ending != NULL && (ending[1] == '\0' || strcmp(ending, ".*") == 0 || strcasecmp(ending, ".dll") == 0))
        memset(item + (ending - item), 0, strlen(ending));
    return 0;
}

static int append_span(const struct setting *setting, struct settings *settings, const char *text, size_t length,
                       struct error *err) {
    void *field = (char *)settings + setting->offset;
    char item[SETTINGS_ITEM_SIZE];
    if (assign_text(item, sizeof item, text, length, err) < 0)
        return -EINVAL;
    if (item[0] == '\0')
        return 0;
    if (setting->kind == SETTING_LABELS)
        return append_label(field, item, err);
    if (setting->kind == SETTING_RULES && rule_check(item, err) < 0)
        return -EINVAL;
    if (setting->kind == SETTING_PREFIXES && tidy_prefix(item, err) < 0)
        return -EINVAL;
    struct setting_list *list = field;
    if (list->count == SETTINGS_MAX_ITEMS)
        return refuse_item(err);
    memcpy(list->items[list->count++], item, sizeof item);
    return 0;
}

int setting_append_item(const struct setting *setting, struct settings *settings, const char *item, struct error *err) {
    return append_span(setting, settings, item, strlen(item), err);
}

int setting_append(const struct setting *setting, struct settings *settings, const char *text, struct error *err) {
    while (*text != '\0') {
        size_t length = strcspn(text, ",");
        if (append_span(setting, settings, text, length, err) < 0)
            return -EINVAL;
        text += length + (text[length] == ',');
    }
    return 0;
}

int setting_assign(const struct setting *setting, struct settings *settings, const char *text, struct error *err) {
    void *field = (char *)settings + setting->offset;
    settings->given.rows[setting_row(setting)] = true;
    switch (setting->kind) {
    case SETTING_BOOL:
        return value_parse_bool(text, field, err);
    case SETTING_CHOICE:
        return value_parse_choice(text, setting->choices, field, err);
    case SETTING_TYPES:
        return value_parse_types(text, field, err);
    case SETTING_PERCENT:
    case SETTING_COUNT:
    case SETTING_DURATION:
    case SETTING_SIZE:
        return assign_number(setting, field, text, err);
    case SETTING_TEXT:
        return assign_text(field, setting->size, text, strlen(text), err);
    case SETTING_URL:
        return assign_url(setting, field, text, err);
    case SETTING_ADDRESS:
        return assign_address(field, text, err);
    case SETTING_PATHS:
    case SETTING_PREFIXES:
    case SETTING_RULES:
    case SETTING_LABELS:
        break;
    }
    memset(field, 0, setting->size);
    return setting_append(setting, settings, text, err);
}
