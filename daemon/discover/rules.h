/* Judges a process by the TARGET arguments and by the include and exclude rules. */
#ifndef DOTPROF_DISCOVER_RULES_H
#define DOTPROF_DISCOVER_RULES_H

#include "config/settings.h"
#include "daemon/discover/scanner.h"

struct discovery_options {
    /* Read: include, exclude, the socket folders, the diagnostic port, the least age and the labels. Copied. */
    const struct settings *settings;
    /* Pids and names (see candidate_matches); none means all. With any, include rules and the least age do not apply.
     * Copied. */
    const char *const *targets;
    size_t target_count;
    /* For commands that look and end: no port, no least age, and less patience with a silent process. */
    bool survey;
};

struct discovery_rules {
    struct scan_scope scope;
    struct settings settings;
    struct settings exclusions; /* the same, without include rules */
};

enum verdict {
    VERDICT_UNWANTED, /* and so it is sent nothing */
    VERDICT_WANTED,
    VERDICT_ASK, /* it depends on what only the runtime can tell */
};

void discovery_rules_init(struct discovery_rules *rules, const struct discovery_options *options);

/* Never VERDICT_ASK once the process is identified. */
enum verdict discovery_rules_judge(const struct discovery_rules *rules, const struct process_facts *facts,
                                   bool identified);

#endif
