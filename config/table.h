/* The table of settings, for the code that reads, writes and describes them. Others need only config/settings.h. */
#ifndef DOTPROF_CONFIG_TABLE_H
#define DOTPROF_CONFIG_TABLE_H

#include "config/fields.h"

/* How a value is written, and the type of its field. */
enum setting_kind {
    SETTING_BOOL,     /* bool */
    SETTING_CHOICE,   /* an enum */
    SETTING_TYPES,    /* unsigned */
    SETTING_PERCENT,  /* double */
    SETTING_COUNT,    /* uint32_t */
    SETTING_DURATION, /* int64_t */
    SETTING_SIZE,     /* uint64_t */
    SETTING_TEXT,     /* char[] */
    SETTING_URL,      /* char[] */
    SETTING_ADDRESS,  /* struct setting_address */
    SETTING_PATHS,    /* struct setting_list */
    SETTING_PREFIXES, /* struct setting_list */
    SETTING_RULES,    /* struct setting_list */
    SETTING_LABELS,   /* struct setting_labels */
};

/* The least that it takes to change a setting of a running daemon. */
enum setting_change { CHANGE_BY_SET, CHANGE_BY_RELOAD, CHANGE_BY_RESTART };

struct setting {
    const char *key;
    size_t offset; /* of its field in struct settings */
    size_t size;
    enum setting_kind kind;
    enum setting_change change;
    unsigned commands; /* COMMAND_* */
    const char *value_name;
    const char *help;
    const char *fallback;         /* the default; NULL for none */
    const char *one_off_fallback; /* the default outside the daemon, where it differs */
    const char *least;            /* numbers: the range, written like a value */
    const char *most;
    const char *const *choices;
    const char *singular; /* lists: the flag that adds one item, if it is not the key */
    char letter;          /* its short flag, or 0 */
    bool advanced;        /* listed by --help-all only */
};

/* Ends in a row whose key is NULL. */
extern const struct setting SETTINGS_TABLE[];

/* The row of a key in any spelling (config/spelling.h), or NULL. */
const struct setting *setting_find(const char *key);

/* The same, with an error that gives the nearest key. */
const struct setting *setting_require(const char *key, struct error *err);

const char *setting_default(const struct setting *setting, enum command_id command);
size_t setting_row(const struct setting *setting);
bool setting_is_list(const struct setting *setting);

/* Parses `text` into the setting's field, and marks it as given. Text for a list is split at commas. These two return 0
 * or -EINVAL, with an error that does not name the setting, and may leave a list partly changed. */
int setting_assign(const struct setting *setting, struct settings *settings, const char *text, struct error *err);
int setting_append(const struct setting *setting, struct settings *settings, const char *text, struct error *err);

/* Adds one item to a list, commas and all. */
int setting_append_item(const struct setting *setting, struct settings *settings, const char *item, struct error *err);

#endif
