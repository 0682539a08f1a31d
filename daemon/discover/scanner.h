/* Looks through /proc and socket folders for .NET processes, without talking to any.
 *
 * It remembers what it has seen and looks at each thing less and less often, so a scan costs little more than listing
 * the folders. Scans block; use a scanner on one thread at a time. */
#ifndef DOTPROF_DISCOVER_SCANNER_H
#define DOTPROF_DISCOVER_SCANNER_H

#include "config/settings.h"
#include "daemon/discover/diagnostic_socket.h"

#define SCAN_MAX_SIGHTINGS 1024 /* the rest wait for the next scan */

/* A process, or a socket of unknown origin (facts.pid is 0). One that lasts is sighted again now and then. */
struct sighting {
    uint64_t source; /* names the entry of /proc or of a folder that it came from */
    struct process_facts facts;
    struct diagnostic_socket socket;
    bool is_silent;       /* a Native AOT program that has no socket, in whose place socket.fd is a pidfd */
    struct error problem; /* why socket.fd is -1 */
};

struct scan_scope {
    bool proc;
    struct setting_list folders;
    bool folders_given; /* by the user, and not merely our own TMPDIR */
    int64_t min_age_ns;
    const char *const *targets;
    size_t target_count;
};

struct scan {
    struct sighting *sightings;
    size_t count;
    size_t capacity;
    bool starting;        /* a target is too young to have a socket: look again soon */
    struct error failure; /* code 0 unless something could not be looked at */
};

struct scanner;

struct scanner *scanner_new(void);
void scanner_free(struct scanner *scanner);

/* scan starts as all zeros. */
void scanner_scan(struct scanner *scanner, const struct scan_scope *scope, struct scan *scan);

/* Closes the sockets that nobody took by setting fd to -1, and leaves all zeros. */
void scan_clear(struct scan *scan);

/* Whether a sighting's source was still a .NET process or a live socket when it was last looked at. */
bool scanner_still_sees(const struct scanner *scanner, uint64_t source);

/* The next scan looks at the source afresh. */
void scanner_forget(struct scanner *scanner, uint64_t source);

/* Whether there are targets, and all are pids. */
bool scan_scope_is_pids(const struct scan_scope *scope);

bool scan_scope_names(const struct scan_scope *scope, pid_t pid, const struct candidate_names *names);

#endif
