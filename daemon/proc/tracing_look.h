/* What /proc tells of who traces a process, and of whether it serves or makes HTTP requests. */
#ifndef DOTPROF_PROC_TRACING_LOOK_H
#define DOTPROF_PROC_TRACING_LOOK_H

#include "base/side_job.h"

#include <sys/types.h>

struct tracing_look {
    int sessions;    /* of any tool, by their threads; -1 if that cannot be seen */
    bool has_server; /* this and the next: their assemblies are mapped, which a single file hides */
    bool has_client;
};

typedef void tracing_look_callback(void *context, const struct tracing_look *look);

/* Reads off the loop. The assemblies are looked for only `with_assemblies`. NULL if there is no thread or memory. */
struct side_job *tracing_look_start(uv_loop_t *loop, pid_t pid, bool with_assemblies, tracing_look_callback *done,
                                    void *context);

#endif
