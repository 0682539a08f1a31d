/* Diagnoses a running process from a capture of a few seconds: the daemon's where one follows it, or else our own. */
#ifndef DOTPROF_DIAGNOSE_LIVE_H
#define DOTPROF_DIAGNOSE_LIVE_H

#include "config/invocation.h"
#include "daemon/findings/diagnosis.h"

#define LIVE_SHORTEST_NS (7 * NS_PER_SECOND) /* the runtime's counters come every 5 s */
#define LIVE_LONGEST_NS NS_PER_HOUR

/* All zeros before. The caller frees the diagnosis in any case. */
struct live_diagnosis {
    struct diagnosis diagnosis;
    struct process_identity process;
    bool is_in_history;
};

/* These block for the invocation's duration. The first leaves `is_in_history` false, and does not fail, if there is no
 * daemon that follows the process and takes our orders. */
int live_diagnose_by_daemon(const struct invocation *invocation, struct live_diagnosis *live, struct error *err);
int live_diagnose_alone(const struct invocation *invocation, struct live_diagnosis *live, struct error *err);

#endif
