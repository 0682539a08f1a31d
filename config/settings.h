/* Making, changing and checking settings. */
#ifndef DOTPROF_CONFIG_SETTINGS_H
#define DOTPROF_CONFIG_SETTINGS_H

#include "base/text_list.h"
#include "config/fields.h"

/* The defaults of one command. */
void settings_init(struct settings *settings, enum command_id command);

/* Sets any one setting from its text; a list is replaced. `-` and `_` in a key are the same.
 * Returns 0, or -EINVAL and changes nothing. */
int settings_set(struct settings *settings, const char *key, const char *value, struct error *err);

/* The same, but refuses a setting that cannot be changed for one running process. To apply several or none, work on
 * a copy. */
int settings_set_for_process(struct settings *settings, const char *key, const char *value, struct error *err);

/* Whether the file, the environment, a flag or settings_set gave this key, which is spelled as in the table. */
bool settings_was_given(const struct settings *settings, const char *key);

/* The items are borrowed from `list`. */
struct text_list setting_list_texts(const struct setting_list *list);

/* Refuses settings that contradict each other. */
int settings_check(const struct settings *settings, struct error *err);

/* For SIGHUP: takes from `fresh` all that can change while running, and logs a warning for each changed setting that
 * needs a restart. */
void settings_adopt(struct settings *running, const struct settings *fresh);

#endif
