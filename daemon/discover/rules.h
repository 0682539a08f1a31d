/* Judges a process by the TARGET arguments and by the include and exclude rules. */
#ifndef DOTPROF_DISCOVER_RULES_H
#define DOTPROF_DISCOVER_RULES_H

#include "daemon/discover/discovery.h"
#include "daemon/discover/scanner.h"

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
