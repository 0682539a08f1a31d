/* How often a process's threads are switched onto a core. */
#ifndef DOTPROF_TARGET_SWITCH_METER_H
#define DOTPROF_TARGET_SWITCH_METER_H

#include "daemon/target/part.h"

/* All zeros has read nothing. It must not move while it reads. */
struct switch_meter {
    struct side_job *job;
    int64_t read_ns;
    uint64_t switches; /* of the threads that were alive then */
    unsigned readings;
    double per_second; /* between the latest two */
};

/* Starts a reading if one is due. Those of many threads are rare, and an idle process has none. */
void switch_meter_step(struct switch_meter *meter, const struct target_context *context, unsigned threads,
                       double busy_cores, int64_t now_ns);

void switch_meter_close(struct switch_meter *meter);

#endif
