#include "daemon/cli/command_words.h"

#include "base/error.h"
#include "config/spelling.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* `name` is a flag as typed, up to its value. */
static bool flag_is_named(const struct flag *flag, const char *name) {
    if (name[1] != '-')
        return name[1] == flag->letter;
    return spelling_equal(name, flag->name) || (flag->setting != NULL && spelling_equal(name, flag->setting->key));
}

static bool find_flag(unsigned commands, const char *name, struct flag *flag) {
    for (size_t cursor = 0; flag_next(commands, &cursor, flag);)
        if (flag_is_named(flag, name))
            return true;
    return false;
}

static int refuse_flag(const struct command *command, const char *name, struct error *err) {
    struct flag flag;
    for (const struct command *other = COMMANDS; other->name != NULL; other++)
        if (find_flag(other->id, name, &flag))
            return error_set(err, -EINVAL, "%s is an option of '%s', not of '%s'", name, other->name, command->name);

    struct spelling search = {.typed = name + strspn(name, "-")};
    struct flag nearest = {.name = ""};
    for (size_t cursor = 0; flag_next(command->id, &cursor, &flag);) {
        size_t before = search.nearest == NULL ? SIZE_MAX : search.distance;
        spelling_consider(&search, flag.name);
        if (search.distance < before)
            nearest = flag;
    }
    if (spelling_is_close(&search))
        return error_set(err, -EINVAL, "unknown option %s; did you mean --%s?", name, nearest.name);
    return error_set(err, -EINVAL, "unknown option %s", name);
}

static bool find_negated_flag(unsigned commands, const char *name, struct flag *flag) {
    char plain[VALUE_TEXT_SIZE];
    if (strncmp(name, "--no-", 5) != 0)
        return false;
    snprintf(plain, sizeof plain, "--%s", name + 5);
    return find_flag(commands, plain, flag) && flag->setting != NULL && flag->setting->kind == SETTING_BOOL;
}

static int read_flag(struct word_reader *reader, const char *text, struct word *word, struct error *err) {
    char name[VALUE_TEXT_SIZE];
    size_t length = text[1] == '-' ? strcspn(text, "=") : 2;
    snprintf(name, sizeof name, "%.*s", (int)length, text);
    word->value = text[length] == '\0' ? NULL : text + length + (text[length] == '=');

    /* `-name` or `-duration` would otherwise be -n or -d with the rest as its value. */
    char doubled[VALUE_TEXT_SIZE];
    snprintf(doubled, sizeof doubled, "-%.*s", (int)strcspn(text, "="), text);
    if (text[1] != '-' && find_flag(reader->command->id, doubled, &word->flag))
        return error_set(err, -EINVAL, "unknown option %s; did you mean --%s?", doubled + 1, word->flag.name);

    if (word->value == NULL && find_negated_flag(reader->command->id, name, &word->flag)) {
        word->value = "false";
        return 1;
    }
    if (!find_flag(reader->command->id, name, &word->flag))
        return refuse_flag(reader->command, name, err);
    if (word->value != NULL)
        return 1;
    if (word->flag.value_name == NULL)
        word->value = "true";
    else if (reader->next < reader->end && strncmp(*reader->next, "--", 2) != 0)
        word->value = *reader->next++;
    else
        return error_set(err, -EINVAL, "%s needs a value: %s %s", name, name, word->flag.value_name);
    return 1;
}

int word_next(struct word_reader *reader, struct word *word, struct error *err) {
    if (reader->next == reader->end)
        return 0;
    const char *text = *reader->next++;
    if (strcmp(text, "--") == 0)
        return 0;
    word->is_flag = text[0] == '-' && text[1] != '\0';
    word->value = text;
    return word->is_flag ? read_flag(reader, text, word, err) : 1;
}
