/* How much more a process may take before it meets a limit, and what that lets us ask of it.
 *
 * A runtime that cannot start a session's thread can never exit, and .NET 8 spins while it cannot accept a connection.
 */
#ifndef DOTPROF_PROC_HEADROOM_H
#define DOTPROF_PROC_HEADROOM_H

#include "base/error.h"
#include "daemon/proc/code_heaps.h"

#include <sys/types.h>

struct room {
    int64_t free;      /* INT64_MAX without a limit */
    const char *limit; /* the name of the tightest one; static */
};

struct headroom {
    bool is_known; /* false, and all zeros, if the process is out of our sight */
    struct room threads;
    struct room descriptors;
    struct room memory;   /* bytes that it may still touch */
    struct room mappings; /* bytes that it may still map, touched or not */
    int64_t stack_bytes;  /* of a new thread */
    bool knows_code;
    struct code_heaps code;
};

/* Blocks, perhaps for ever. `with_code` reads the memory map too, where we may. `pid` is under our /proc, or 0 if the
 * process is not there. Returns 0, or -errno if we are short of something. */
int headroom_read(pid_t pid, bool with_code, struct headroom *headroom);

bool headroom_has_few_threads(const struct headroom *headroom);

/* The rest is pure. Each returns 0, or -EBUSY with a reason that holds no number and follows "because". */

int headroom_check_connection(const struct headroom *headroom, struct error *err);

/* Whether a session of counters that is open may stay so. */
int headroom_check_counters(const struct headroom *headroom, struct error *err);

struct session_needs {
    uint64_t buffer_bytes; /* wanted; comes back as what fits, in whole MiB */
    uint64_t other_bytes;  /* that the runtime takes whatever the buffer is */
    unsigned memory_parts; /* the session may have one in so many parts of what is free */
};

int headroom_fit_session(const struct headroom *headroom, struct session_needs *needs, struct error *err);

#endif
