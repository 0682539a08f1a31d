/* Finds a process's diagnostic socket, or the reason why it has none that we can use. These calls block. */
#ifndef DOTPROF_DISCOVER_DIAGNOSTIC_SOCKET_H
#define DOTPROF_DISCOVER_DIAGNOSTIC_SOCKET_H

#include "daemon/discover/process_facts.h"

struct diagnostic_socket {
    int fd;       /* O_PATH, and the caller's to close; -1 unless somebody listens and we may connect */
    uint64_t key; /* the same for every path to one file; 0 if there is no such file */
    uid_t owner;
    int64_t modified_unix_ns;
};

/* Reads "dotnet-diagnostic-PID-TICKS-socket". */
bool diagnostic_socket_parse_name(const char *name, pid_t *pid, uint64_t *start_ticks);

/* Follows no link. Returns 0, -EACCES, -ECONNREFUSED for a stale socket, or another -errno. */
int diagnostic_socket_open(int folder_fd, const char *name, struct diagnostic_socket *socket);

/* The same for a process's own socket, looked for inside its root. -ENOENT if there is none. */
int diagnostic_socket_find(const struct process_facts *facts, struct diagnostic_socket *socket);

/* Whether a process without a usable socket runs .NET. thorough also reads its list of mappings, which can be long. */
bool diagnostic_socket_expected(const struct process_facts *facts, bool thorough);

/* The cause and the remedy of a failure of one of the above on a .NET process. */
void diagnostic_socket_explain(const struct process_facts *facts, int code, struct error *reason);

/* TMPDIR or /tmp. */
const char *diagnostic_socket_own_folder(void);

#endif
