#include "base/where.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* False if it is empty or does not fit. */
static bool copy_trimmed(char *out, size_t size, const char *start, const char *end) {
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    if (start == end || (size_t)(end - start) >= size)
        return false;
    snprintf(out, size, "%.*s", (int)(end - start), start);
    text_clean(out);
    return true;
}

/* An item without a key is one more value for the condition before it. */
static bool parse_item(const char *item, const char *end, struct where_condition *condition) {
    const char *equals = memchr(item, '=', (size_t)(end - item));
    if (equals != NULL) {
        condition->is_negated = equals > item && equals[-1] == '!';
        if (!copy_trimmed(condition->key, sizeof condition->key, item, equals - condition->is_negated))
            return false;
        item = equals + 1 + (equals[1] == '=');
    }
    return condition->key[0] != '\0' && copy_trimmed(condition->value, sizeof condition->value, item, end);
}

int where_add(struct where *where, const char *text, struct error *err) {
    struct where_condition condition = {0};
    for (const char *item = text, *end = ","; *end != '\0'; item = end + 1) {
        end = item + strcspn(item, ",");
        if (!parse_item(item, end, &condition))
            return error_set(err, -EINVAL, "'%.60s' is not KEY=VALUE or KEY!=VALUE, as in pid=4242 or version!=1.4.*",
                             text);
        if (where->count == WHERE_MAX_CONDITIONS)
            return error_set(err, -EINVAL, "at most %d values can be given; a * stands for any text",
                             WHERE_MAX_CONDITIONS);
        where->conditions[where->count++] = condition;
    }
    return 0;
}

int where_add_to_base(struct where *base, const char *text, struct error *err) {
    if (strcasecmp(text, "rest") == 0)
        base->is_rest = true;
    else if (where_add(base, text, err) < 0)
        return err->code;
    if (base->is_rest && base->count > 0)
        return error_set(err, -EINVAL, "'rest' cannot be joined with conditions; write it as KEY!=VALUE");
    return 0;
}

struct where where_of_base(const struct where *where, const struct where *base) {
    struct where chosen = base->count > 0 ? *base : *where;
    chosen.is_rest = base->is_rest;
    return chosen;
}

bool where_value_fits(const struct where_condition *condition, const char *value) {
    return value[0] != '\0' &&
           (strcasecmp(condition->value, value) == 0 || fnmatch(condition->value, value, FNM_CASEFOLD) == 0);
}

static bool has_any_value(const struct where *where, const char *key, where_test *has, const void *process) {
    for (const struct where_condition *each = where->conditions; each < where->conditions + where->count; each++)
        if (!each->is_negated && strcasecmp(each->key, key) == 0 && has(each, process))
            return true;
    return false;
}

bool where_matches(const struct where *where, where_test *has, const void *process) {
    for (const struct where_condition *each = where->conditions; each < where->conditions + where->count; each++)
        if (each->is_negated ? has(each, process) : !has_any_value(where, each->key, has, process))
            return where->is_rest;
    return !where->is_rest;
}

struct where_text where_text(const struct where *where) {
    struct where_text all = {""};
    size_t length = (size_t)snprintf(all.text, sizeof all.text, "%s", where->is_rest ? "all but " : "");
    for (size_t i = 0; i < where->count && length < sizeof all.text; i++) {
        const struct where_condition *each = &where->conditions[i];
        bool goes_on = i > 0 && each->is_negated == each[-1].is_negated && strcasecmp(each->key, each[-1].key) == 0;
        char *at = all.text + length;
        size_t room = sizeof all.text - length;
        length += (size_t)(goes_on ? snprintf(at, room, ",%s", each->value)
                                   : snprintf(at, room, "%s%s%s%s", i > 0 ? ", " : "", each->key,
                                              each->is_negated ? "!=" : "=", each->value));
    }
    text_clean(all.text);
    return all;
}
