#include "config/settings.h"

#include "base/error.h"
#include "base/log.h"
#include "config/table.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

void settings_init(struct settings *settings, enum command_id command) {
    memset(settings, 0, sizeof *settings);
    for (const struct setting *setting = SETTINGS_TABLE; setting->key != NULL; setting++) {
        const char *text = setting_default(setting, command);
        struct error err; /* a unit test checks that every default parses */
        if (text != NULL)
            setting_assign(setting, settings, text, &err);
    }
    settings->given = (struct setting_marks){0};
}

static int assign_or_keep(const struct setting *setting, struct settings *settings, const char *value,
                          struct error *err) {
    struct settings changed = *settings;
    if (setting_assign(setting, &changed, value, err) < 0)
        return error_prefix(err, "%s", setting->key);
    *settings = changed;
    return 0;
}

int settings_set(struct settings *settings, const char *key, const char *value, struct error *err) {
    const struct setting *setting = setting_require(key, err);
    return setting == NULL ? -EINVAL : assign_or_keep(setting, settings, value, err);
}

int settings_set_for_process(struct settings *settings, const char *key, const char *value, struct error *err) {
    const struct setting *setting = setting_require(key, err);
    if (setting == NULL)
        return -EINVAL;
    if (setting->change != CHANGE_BY_SET)
        return error_set(err, -EINVAL,
                         "%s cannot be set for one process; change it in the configuration and %s the daemon",
                         setting->key, setting->change == CHANGE_BY_RELOAD ? "reload" : "restart");
    return assign_or_keep(setting, settings, value, err);
}

bool settings_was_given(const struct settings *settings, const char *key) {
    const struct setting *setting = SETTINGS_TABLE;
    while (setting->key != NULL && strcmp(setting->key, key) != 0)
        setting++;
    return setting->key != NULL && settings->given.rows[setting_row(setting)];
}

static bool is_loopback(const char *host) {
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           (strncmp(host, "127.", 4) == 0 && host[strspn(host, "0123456789.")] == '\0');
}

int settings_check(const struct settings *settings, struct error *err) {
    const char *host = settings->listen.host;
    bool has_token = settings->listen_token_file[0] != '\0';
    if (host[0] != '\0' && !is_loopback(host) && !has_token && !settings->listen_without_token)
        return error_set(err, -EINVAL,
                         "listening on %.60s lets other machines read profiles; give --listen-token-file, or waive the "
                         "token with --listen-without-token",
                         host);
    if (settings->push_basic_auth_file[0] != '\0' && settings->push_token_file[0] != '\0')
        return error_set(err, -EINVAL, "push_basic_auth_file and push_token_file are both set; keep one of them");
    if (settings->rundown_buffer_size > settings->max_rundown_buffer_size)
        return error_set(err, -EINVAL, "rundown_buffer_size is above max_rundown_buffer_size; raise that too");
    return 0;
}

void settings_adopt(struct settings *running, const struct settings *fresh) {
    for (const struct setting *setting = SETTINGS_TABLE; setting->key != NULL; setting++) {
        char *field = (char *)running + setting->offset;
        const char *fresh_field = (const char *)fresh + setting->offset;
        if (setting->change != CHANGE_BY_RESTART) {
            memcpy(field, fresh_field, setting->size);
            running->given.rows[setting_row(setting)] = fresh->given.rows[setting_row(setting)];
        } else if (memcmp(field, fresh_field, setting->size) != 0) {
            log_warn("%s has changed, which takes effect only after a restart", setting->key);
        }
    }
}

struct text_list setting_list_texts(const struct setting_list *list) {
    _Static_assert(SETTINGS_MAX_ITEMS <= TEXT_LIST_MAX_ITEMS, "a text list holds any setting's");
    struct text_list texts = {.count = list->count};
    for (size_t i = 0; i < list->count; i++)
        texts.items[i] = list->items[i];
    return texts;
}
