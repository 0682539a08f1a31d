/* Turns the events of one process of a trace in format 6 into its profiles. */
#ifndef DOTPROF_FILES_TRACED_PROCESS_H
#define DOTPROF_FILES_TRACED_PROCESS_H

#include "daemon/collect/pipeline.h"
#include "daemon/machine/machine.h"
#include "nettrace/v6_sink.h"

/* What all processes of a trace share. */
struct traced_plan {
    struct collect_limits limits;
    struct nettrace_header header;
    unsigned types;
    bool activities;
};

/* It borrows both. NULL on failure. */
struct traced_process *traced_process_new(const struct traced_plan *plan, struct machine_process *process,
                                          struct error *err);
void traced_process_free(struct traced_process *traced);

/* A sample of the CPU clock, which stands for so much time. */
void traced_process_add_sample(struct traced_process *traced, const struct nettrace_event *event,
                               const struct nettrace_origin *origin, int64_t time_ns);

/* A thread was off its CPU for so long. */
void traced_process_add_switch(struct traced_process *traced, const struct nettrace_event *event, int64_t time_ns);

/* Any event of the process's own. */
void traced_process_add_event(struct traced_process *traced, const struct nettrace_event *event);

/* Events were lost, which may have been this process's. */
void traced_process_lose(struct traced_process *traced, int64_t time_ns);

/* No older event is to come. */
void traced_process_settle(struct traced_process *traced, int64_t time_ns);

size_t traced_process_bytes(const struct traced_process *traced);

/* With `has_switches`, `wall` is made of samples and switches. Adds to `heard_feeds`. NULL without memory. */
struct window_result *traced_process_finish(struct traced_process *traced, int64_t end_ns, bool has_switches,
                                            unsigned *heard_feeds, struct error *err);

#endif
