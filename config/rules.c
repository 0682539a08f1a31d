#include "config/rules.h"

#include "base/error.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

static const char *const FIELDS[] = {"service", "command",   "pid", "uid",       "user",
                                     "unit",    "container", "pod", "namespace", NULL};

/* Splits a rule into the index of its field and its pattern. */
static int rule_split(const char *rule, unsigned *field, const char **pattern, struct error *err) {
    const char *colon = strchr(rule, ':');
    *field = 0;
    *pattern = rule;
    if (colon == NULL)
        return 0;
    char name[VALUE_TEXT_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)(colon - rule), rule);
    *pattern = colon + 1 + strspn(colon + 1, " ");
    return value_parse_choice(name, FIELDS, field, err);
}

int rule_check(const char *rule, struct error *err) {
    unsigned field;
    const char *pattern;
    if (rule_split(rule, &field, &pattern, err) < 0)
        return -EINVAL;
    if (*pattern == '\0')
        return error_set(err, -EINVAL, "the rule '%.40s' has no pattern; write one such as service:shop*", rule);
    return 0;
}

static bool any_rule_matches(const struct setting_list *rules, const struct rule_subject *subject) {
    const char *values[] = {subject->service, subject->command,   subject->pid, subject->uid,          subject->user,
                            subject->unit,    subject->container, subject->pod, subject->pod_namespace};
    for (size_t i = 0; i < rules->count; i++) {
        unsigned field;
        const char *pattern;
        struct error err;
        if (rule_split(rules->items[i], &field, &pattern, &err) < 0 || values[field] == NULL)
            continue;
        if (values[field][0] != '\0' && fnmatch(pattern, values[field], FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

bool rules_allow(const struct settings *settings, const struct rule_subject *subject) {
    if (any_rule_matches(&settings->exclude, subject))
        return false;
    return settings->include.count == 0 || any_rule_matches(&settings->include, subject);
}
