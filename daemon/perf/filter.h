/* A BPF program that drops the samples of other processes from events of the whole machine, before the kernel copies
 * their stacks. */
#ifndef DOTPROF_PERF_FILTER_H
#define DOTPROF_PERF_FILTER_H

#include "daemon/perf/events.h"

struct kernel_filter;

/* It lets nothing through yet. NULL without CAP_BPF, or outside the machine's own PID namespace. */
struct kernel_filter *kernel_filter_open(void);
void kernel_filter_close(struct kernel_filter *filter); /* accepts NULL */

/* These return whether they worked. */
bool kernel_filter_attach(const struct kernel_filter *filter, const struct kernel_events *events);
bool kernel_filter_set(const struct kernel_filter *filter, pid_t pid, bool passes);

#endif
