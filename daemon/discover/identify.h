/* Asks a runtime who it is, and makes a candidate of the answer. On the loop. */
#ifndef DOTPROF_DISCOVER_IDENTIFY_H
#define DOTPROF_DISCOVER_IDENTIFY_H

#include "config/settings.h"
#include "daemon/discover/process_facts.h"
#include "ipc/request.h"

struct identified {
    struct process_facts facts;
    struct ipc_cookie cookie; /* all zeros on .NET Core 3, as are the next two */
    struct ipc_version version;
    char runtime[48];
};

struct identify_call {
    uv_loop_t *loop;
    struct ipc_endpoint *endpoint;
    uint64_t timeout_ms; /* for each request */
    /* Once, unless cancelled, and never from inside identify_start. Either process or failure is NULL. */
    void (*on_done)(void *context, const struct identified *process, const struct error *failure);
    void *context;
};

struct identification;

/* known is what /proc or a socket's name has told. NULL on failure. */
struct identification *identify_start(const struct identify_call *call, const struct process_facts *known,
                                      struct error *err);

/* No callback follows. Accepts NULL. */
void identify_cancel(struct identification *identification);

/* Fills all but id and suspended. The candidate borrows the endpoint. */
void identify_make_candidate(const struct identified *process, struct ipc_endpoint *endpoint,
                             const struct setting_labels *labels, struct candidate *candidate);

#endif
