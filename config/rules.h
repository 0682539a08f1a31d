/* Include and exclude rules: which processes the daemon follows.
 *
 * A rule is FIELD:PATTERN, or a bare PATTERN for the service name. A pattern is a shell glob that must match the whole
 * value, in any letter case. */
#ifndef DOTPROF_CONFIG_RULES_H
#define DOTPROF_CONFIG_RULES_H

#include "config/settings.h"

/* What is known of a process. A NULL or empty field matches no rule. */
struct rule_subject {
    const char *service;
    const char *command; /* the command line, joined by spaces */
    const char *pid;     /* in decimal, as is uid */
    const char *uid;
    const char *user;
    const char *unit;
    const char *container;
    const char *pod;
    const char *pod_namespace;
};

/* True if no exclude rule matches, and either an include rule does or there is none. */
bool rules_allow(const struct settings *settings, const struct rule_subject *subject);

/* Returns 0, or -EINVAL for a rule with an unknown field or no pattern. */
int rule_check(const char *rule, struct error *err);

#endif
