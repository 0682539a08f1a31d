/* A close look at one process: its facts and its socket. Those lie on the process's file systems, which may hang, so
 * each look has a thread of its own and is waited for only briefly. Use the set from one thread at a time. */
#ifndef DOTPROF_DISCOVER_INSPECTION_H
#define DOTPROF_DISCOVER_INSPECTION_H

#include "daemon/discover/diagnostic_socket.h"

struct inspection {
    int code; /* of process_facts_read, or else of diagnostic_socket_find */
    struct process_facts facts;
    struct diagnostic_socket socket;
    bool is_dotnet; /* without a socket: as diagnostic_socket_expected says */
};

/* The looks that have not come back. All zeros has none. */
struct inspections {
    struct unfinished_inspection *items;
    size_t count;
    size_t capacity;
};

/* `is_asked_for` makes it thorough. Returns 0; -EINPROGRESS if it should be asked for again; -ETIMEDOUT if that has
 * been so for long; or -ENOMEM. */
int inspect(struct inspections *unfinished, pid_t pid, bool is_asked_for, struct inspection *result);

/* Gives up the looks at processes that are gone. */
void inspections_prune(struct inspections *unfinished);
void inspections_free(struct inspections *unfinished);

#endif
