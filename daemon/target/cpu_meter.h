/* Reads a process's CPU time from /proc on the thread pool, and gives what was used since the reading before. */
#ifndef DOTPROF_TARGET_CPU_METER_H
#define DOTPROF_TARGET_CPU_METER_H

#include "daemon/collect/thread_times.h"

#include <sys/types.h>
#include <uv.h>

/* Borrowed until the callback returns. */
struct cpu_reading {
    int64_t time_ns;
    unsigned threads;
    bool has_threads;                  /* it was asked for by thread */
    double busy_cores;                 /* negative until there are two readings far enough apart */
    const struct thread_reading *used; /* NULL for the first; by thread if this one and the last asked for it */
};

/* `reading` is NULL if the process is gone or may not be read. There is no call if we are short of something. */
typedef void cpu_reading_callback(void *context, const struct cpu_reading *reading);

/* `start_ticks` tells the process from a later one with its pid. NULL if out of memory. */
struct cpu_meter *cpu_meter_new(uv_loop_t *loop, pid_t pid, uint64_t start_ticks, cpu_reading_callback *done,
                                void *context);

/* No callback follows. Accepts NULL. */
void cpu_meter_close(struct cpu_meter *meter);

/* Does nothing while a reading is under way. */
void cpu_meter_read(struct cpu_meter *meter, bool by_thread);

#endif
