/* Plain values that describe a profiled process. They copy by assignment, and all their text is clean. */
#ifndef DOTPROF_PROFILE_PROCESS_H
#define DOTPROF_PROFILE_PROCESS_H

#include "base/profile_type.h"
#include "daemon/profile/requests.h"
#include "daemon/profile/vitals.h"

#include <stddef.h>
#include <stdint.h>

enum { PROCESS_MAX_LABELS = 24 };

struct process_label {
    char name[64];
    char value[192];
};

struct process_identity {
    uint64_t instance; /* tells apart processes that share a pid; the same across restarts of the daemon */
    int pid;           /* under our /proc if the process is there, else as it sees itself */
    char service[128];
    char runtime[48]; /* "8.0.15"; "" until it is known */
    size_t label_count;
    struct process_label labels[PROCESS_MAX_LABELS]; /* host, unit, container, pod, version and the user's own */
};

/* The entry assembly's, once that has been read, unless the user has given one. */
#define PROCESS_LABEL_VERSION "version"

/* In any letter case; NULL if there is none. */
const char *process_get_label(const struct process_identity *process, const char *name);

/* Adds or replaces a label. False if there is no room. */
bool process_set_label(struct process_identity *process, const char *name, const char *value);

enum gc_generation { GC_GEN0, GC_GEN1, GC_GEN2, GC_LARGE_HEAP, GC_PINNED_HEAP, GC_GENERATION_COUNT };

/* What the garbage collector did, in a window or since attaching. */
struct gc_summary {
    int64_t collections[GC_GEN2 + 1]; /* by the oldest generation collected */
    int64_t pauses;
    int64_t pause_ns;
    int64_t longest_pause_ns;
    int64_t allocated_bytes;                 /* known at each collection, for the time since the one before */
    int64_t heap_bytes[GC_GENERATION_COUNT]; /* after the latest collection; all 0 before the first */
};

int64_t gc_summary_heap_bytes(const struct gc_summary *gc);

/* Extends `sum` by a period that follows it. */
void gc_summary_append(struct gc_summary *sum, const struct gc_summary *later);

enum process_state {
    PROCESS_ATTACHING,
    PROCESS_PROFILING,
    PROCESS_IDLE,         /* no type is on */
    PROCESS_WAITING,      /* over the limit of processes */
    PROCESS_HOLDING_BACK, /* followed, but too near a limit for a session; shown as waiting */
    PROCESS_RETRYING,     /* unreachable, or its session failed */
    PROCESS_STOPPING,
};

const char *process_state_name(enum process_state state);

enum { PROCESS_MAX_NOTES = 8, PROCESS_MAX_MISSING_PDBS = 32 };

struct missing_pdb {
    char assembly[96];
    const char *reason; /* static */
};

/* Counters run from the moment of attaching. */
struct process_status {
    uint64_t id; /* unique in one run of the daemon; pids are not, between containers */
    struct process_identity identity;
    char assembly[128]; /* two more names that a TARGET may use; "" if unknown */
    char program[128];
    enum process_state state;
    char reason[512]; /* for a state other than profiling */
    size_t note_count;
    char notes[PROCESS_MAX_NOTES][512]; /* whole sentences: a better CPU source, bursts, a runtime's known fault */
    size_t missing_pdb_count;
    struct missing_pdb missing_pdbs[PROCESS_MAX_MISSING_PDBS]; /* of the user's assemblies that stacks have hit */
    unsigned types;
    unsigned captured_types;             /* that a capture has on beside them */
    const char *cpu_source;              /* "kernel", "runtime" or "none"; static */
    double observed[PROFILE_TYPE_COUNT]; /* share of time listened to now: 1, less in bursts, 0 if off */
    double overhead_percent;             /* estimated; of the process's CPU time, or of one core if that is more */
    double budget_percent;
    int64_t followed_ns;
    uint64_t sessions_started;
    uint64_t sessions_open;
    uint64_t captures;
    uint64_t windows;
    int64_t window_end_unix_ns; /* of the next one to be stored; 0 if none is open */
    uint64_t events;
    uint64_t events_lost;
    uint64_t stacks_overflowed;
    uint64_t memory_bytes; /* of our tables for this process */
    struct gc_summary gc;
    double allocated_bytes_per_second;  /* in the last window */
    int64_t counts[PROFILE_TYPE_COUNT]; /* summed over closed windows; for a level, the last one */
    int64_t values[PROFILE_TYPE_COUNT];
    struct vitals vitals; /* the latest readings, while they are fresh */
    struct long_requests long_requests;
    /* For request_rows_of: of all closed windows, and of the last. Borrowed until the loop turns; or NULL. */
    const struct series_set *requests;
    const struct series_set *latest_requests;
};

/* Notes past the limit are dropped. */
void process_status_note(struct process_status *status, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
